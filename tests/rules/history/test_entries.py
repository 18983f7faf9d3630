"""Every session leaves an entry, however it began and ended."""

import pytest

from appium_mcp.rules.history.keys import DAY_SECONDS
from appium_mcp.rules.history.service import FILING_SECONDS
from appium_mcp_devices.simulated.session import SimulatedSession
from tests.doors.webdriver.client import Suite
from tests.rules.history.reading import MISSING, archived, details, labels, past_session, rows
from tests.support.lab import running_lab, until


def part(row, *names):
    return tuple(row.get(name) for name in names)


async def test_a_session_is_listed_while_it_runs_and_afterwards(stored_lab):
    caller = stored_lab.caller()
    session_id = await caller.create("ios", label="nightly 12")
    (row,) = await rows(caller)
    assert part(row, "sessionId", "label", "caller", "callerName", "device", "host") == (
        (session_id, "nightly 12", "key:first", "first", "ios-0", "localhost")
    )
    assert part(row, "outcome", "failed", "endedAt") == ("running", False, None)

    stored_lab.clock.offset += 90
    await caller.delete(session_id)
    (row,) = await rows(caller)
    assert part(row, "outcome", "ended", "steps") == ("completed", "its holder gave it back", 0)
    assert row["endedAt"] > row["startedAt"]
    assert 90 <= row["heldSeconds"] < 120


async def test_a_failure_shows_at_once_and_outlasts_the_trace_and_the_server(tmp_path):
    async with running_lab(tmp_path) as lab:
        session_id = await lab.caller().create()
        await lab.caller().refused("appium_gesture", **MISSING)
        assert part(*await rows(lab.caller()), "outcome", "failed") == ("running", True)
        await lab.caller().delete(session_id)
    async with running_lab(tmp_path) as lab:
        await lab.pass_time(30 * DAY_SECONDS)
        past = await details(lab.caller(), sessionId=session_id)
    assert part(past["session"], "outcome", "failures") == ("failed", 1)
    assert [step["error"]["code"] for step in past["steps"]] == ["element_not_found"]
    assert past["files"] == []


@pytest.mark.parametrize("ending", ["an admin released", "without use", "Appium no longer"])
async def test_a_session_that_was_not_given_back_is_interrupted(lab, ending):
    caller = lab.caller()
    await caller.create("ios")
    if "admin" in ending:
        await lab.caller("admin").call("appium_devices", action="release", device="ios-0")
    elif "Appium" in ending:
        lab.appium.sessions.clear()
        await lab.pass_time(120)
    else:
        await lab.pass_time(3600)
    (row,) = await rows(caller)
    assert row["outcome"] == "interrupted"
    assert ending in row["ended"]


async def test_an_attached_session_has_an_entry_for_each_time(lab):
    caller, capabilities = lab.caller(), {"platformName": "iOS", "udid": "ios-0"}
    lab.appium.sessions["theirs"] = SimulatedSession(lab.phones["ios-0"], capabilities)
    for label in ("once", "twice"):
        session = {"sessionId": "theirs"}
        await caller.call("appium_session_management", action="attach", label=label, **session)
        await caller.call("appium_session_management", action="detach", **session)
    assert await labels(caller) == ["twice", "once"]
    assert (await details(caller, sessionId="theirs"))["session"]["label"] == "twice"


@pytest.mark.parametrize(
    ("happens", "outcome", "failures"),
    [
        (["passed"], "passed", 0),
        (["failed", "passed"], "failed", 1),
        (["error", "passed"], "passed", 1),
        (["passed", "error"], "failed", 1),
    ],
)
async def test_a_suites_own_mark_counts(lab, happens, outcome, failures):
    suite = Suite.of(lab)
    await suite.start(label="pull request 7")
    for each in happens:
        if each == "error":
            assert (await suite.attempt("POST", "element/unknown/click")).error
        else:
            await suite.script("lab: result", status=each)
    await suite.command("DELETE")
    (row,) = await rows(lab.caller(), label="pull request 7")
    assert part(row, "outcome", "failures") == (outcome, failures)


async def test_a_peer_files_the_steps_of_a_replica_that_died_as_the_session_ended(
    tmp_path, store_url
):
    async with running_lab(tmp_path, store=store_url) as survivor:
        async with running_lab(tmp_path, store=store_url, appium=survivor.appium) as dying:
            session_id = await dying.caller().create()
            await dying.caller().refused("appium_gesture", **MISSING)
            await dying.services.traces.flush()
            dying.services.lab.on_end.clear()  # Nothing runs after the commit that ends it.
            await dying.caller().delete(session_id)
        assert part(*await rows(survivor.caller()), "outcome", "failures") == ("failed", 1)
        await survivor.pass_time(FILING_SECONDS)
        await survivor.pass_time(30 * DAY_SECONDS)
        past = await details(survivor.caller(), sessionId=session_id)
        assert (past["session"]["outcome"], len(past["steps"])) == ("failed", 1)
        assert any(key.startswith("archive/steps/") for key in await archived(survivor))
        assert await survivor.services.store.scan("history-unfiled/") == {}


async def test_a_step_that_another_replica_hands_in_late_is_counted(tmp_path):
    async with running_lab(tmp_path) as one, running_lab(tmp_path, appium=one.appium) as two:
        session_id = await one.caller().create()
        await one.caller().call("appium_get_window_size")
        await two.caller().refused("appium_gesture", **MISSING)
        await one.caller().delete(session_id)

        async def counted():
            await two.services.traces.flush()
            return part(*await rows(one.caller()), "steps", "outcome") == (2, "failed")

        await until(counted, 5)


async def test_nothing_is_left_of_a_session_that_is_older_than_the_setting(tmp_path, store_url):
    async with running_lab(tmp_path, store=store_url, history_days=2) as lab:
        old = await past_session(lab.caller(), "old", fails=True)
        await past_session(lab.caller("second"), "old too", "ios-0", fails=True)
        await lab.pass_time(DAY_SECONDS)
        await past_session(lab.caller(), "new")
        lab.clock.offset += DAY_SECONDS + 1
        assert await labels(lab.caller("admin")) == ["new"]
        await lab.caller().refused("appium_history", sessionId=old)
        await lab.pass_time()
        assert await labels(lab.caller("admin"), caller="first") == ["new"]
        await lab.pass_time(DAY_SECONDS)
        assert await archived(lab) == []
