"""A team's builds, runs and evidence are its present members' alone, whichever tool asks."""

import uuid
from itertools import product
from types import SimpleNamespace

import pytest

from appium_mcp.rules.secrets import Secret
from tests.rules.runs.reporter import Reporter, bundle, history
from tests.rules.teams.conftest import BANK, SHOP, set_team
from tests.rules.teams.test_builds import APP, build
from tests.tools.catalogue.calls import OPERATIONS, label, schema_of, smallest_call

pytestmark = pytest.mark.promise(42)
OUTSIDERS = pytest.mark.parametrize("who", ["second", "admin", "first"])
"""Of another team, an admin who is no member, and a member who is then removed."""
TEST = "pay with the shop's card"


@pytest.fixture
async def shops(lab):
    """A failed run of the team shop, with its build, its evidence and its phone on hold."""
    await set_team(lab, "shop", SHOP)
    await set_team(lab, "bank", BANK)
    await lab.services.secrets.stored.save(
        Secret(name="PIN", value="s3cret", allow=["key:bot", "key:first"])
    )
    bot, artifact_id = lab.caller("bot"), await build(lab, b"one", "main")
    session_id = await bot.create(device="android-0", app=artifact_id)
    session = {"sessionId": session_id}
    await bot.call("appium_app_lifecycle", action="activate", id="com.example.demo", **session)
    await bot.call(
        "appium_set_value", strategy="text", selector="Password", secret="PIN", **session
    )
    run = await Reporter.start(lab)
    await run.tried(session_id, "failed", TEST, evidence=bundle("failed", "Pay"), video=b"frames")
    offer = {"action": "hand_over", "to": "team:shop", "holdSeconds": 600}
    await bot.call("appium_session_management", **offer, **session)
    await run.report({"test": TEST, "lane": "android", "held": True}, ended=True)
    found = await history(lab, runId=run.id, test=TEST, evidence=True)
    assert found["result"]["held"]["sessionId"] == session_id
    return SimpleNamespace(
        run=run, build=artifact_id, session_id=session_id, **found["attempts"][0]
    )


async def status_of(lab, url):
    async with lab.http.get(url) as response:
        return response.status


async def told_apart(caller, shops):
    """Each tool's argument whose answer differs between a thing of the team's and no thing."""
    await caller.create(device="android-1")
    builds = (f"build:{APP}@main", "build:com.example.none@main")
    artifacts = (shops.build, "artifact:" + "0" * 32)
    pairs = [
        ("runId", (shops.run.id, shops.run.id[:-4] + "0000")),
        ("team", ("shop", "nosuchteam")),
        ("test", (TEST, "no such test")),
        *product(("artifactId", "app", "path"), (artifacts, builds)),
        ("appId", (APP, "com.example.none")),
        ("sessionId", (shops.session_id, str(uuid.uuid4()))),
    ]
    found = set()
    for (name, pair), (tool, action) in product(pairs, OPERATIONS):
        if name not in schema_of(tool, action)["properties"]:
            continue
        if name == "appId" and tool.name != "appium_artifacts":
            continue  # Elsewhere it is an app on the phone.
        arguments = smallest_call(tool, action)
        arguments |= {"platform": "ios"} if action == "create" else {}
        real, unreal = [
            (await caller.attempt(tool.name, **arguments | {name: each})).text.replace(each, "")
            for each in pair
        ]
        if real != unreal:
            found.add((name, label(tool, action)))
    return found


@OUTSIDERS
async def test_no_tool_tells_a_teams_things_from_ones_that_do_not_exist(lab, shops, who):
    await set_team(lab, "shop", ["key:bot"])
    assert await told_apart(lab.caller(who), shops) == set()


async def test_a_member_tells_each_of_them_apart(lab, shops):
    """So the test above asks in ways that would find a leak."""
    names = {name for name, _ in await told_apart(lab.caller(), shops)}
    assert names == {"runId", "team", "test", "artifactId", "app", "path", "appId", "sessionId"}


async def test_whoever_made_them_loses_them_too_on_being_removed(lab, shops):
    await set_team(lab, "shop", ["key:first"])
    found = await told_apart(lab.caller("bot"), shops)
    assert {name for name, _ in found} == {"sessionId"}  # It keeps the session that it holds.


@OUTSIDERS
async def test_no_search_shows_them(lab, shops, who):
    searches = [
        *({"view": view, **more} for view in ("runs", "tests") for more in ({}, {"failed": True})),
        *({"view": view, "outcome": "held"} for view in ("runs", "sessions")),
        {"test": TEST},
        {"runId": shops.run.id, "test": TEST, "evidence": True},
    ]
    await set_team(lab, "shop", ["key:bot"])
    for search in searches:
        assert shops.run.id in (await lab.caller("bot").call("appium_history", **search)).text
        answer = await lab.caller(who).attempt("appium_history", **search)
        assert shops.run.id not in answer.text and TEST not in answer.text, search


async def test_a_phone_that_is_held_for_an_outsider_tells_nothing_of_the_run(lab, shops):
    offer = {"action": "hand_over", "to": "key:second", "holdSeconds": 60}
    await lab.caller("bot").call("appium_session_management", **offer, sessionId=shops.session_id)
    (held,) = (await history(lab, "second", outcome="held"))["sessions"]
    assert held.keys() == {"sessionId", "device", "until"}


async def test_links_to_evidence_end_when_their_member_is_removed(lab, shops):
    links = shops.evidenceUrl, shops.videoUrl
    assert [await status_of(lab, each) for each in links] == [200, 200]
    await set_team(lab, "shop", ["key:bot"])
    assert [await status_of(lab, each) for each in links] == [404, 404]


async def test_a_video_is_only_for_those_whom_its_secrets_allow(lab, shops):
    async def links(who):
        found = await history(lab, who, runId=shops.run.id, test=TEST, evidence=True)
        return found["attempts"][0].keys() & {"evidenceUrl", "videoUrl", "videoWithheld"}

    assert await links("tester") == {"evidenceUrl", "videoWithheld"}
    for artifact in await lab.services.artifacts.ledger.everything():
        asking = {"action": "get", "artifactId": artifact.id}
        answer = await lab.caller("tester").attempt("appium_artifacts", **asking)
        assert (answer.code is None) == (artifact.id == shops.build)
    await lab.services.secrets.stored.save(Secret(name="PIN", value="s3cret", allow=["role:qa"]))
    assert ("videoUrl" in await links("tester"), "videoUrl" in await links("first")) == (
        True,
        False,
    )
    await lab.services.secrets.stored.delete("PIN")
    assert ("videoUrl" in await links("tester"), "videoUrl" in await links("first")) == (
        False,
        True,
    )


async def test_a_video_whose_secrets_are_not_known_is_its_makers_alone(lab, shops):
    await lab.caller("bot").delete(shops.session_id)
    await shops.run.tried(shops.session_id, "failed", "late", video=b"frames")
    for who, has_it in ("bot", True), ("first", False):
        found = await history(lab, who, runId=shops.run.id, test="late", evidence=True)
        assert ("videoUrl" in found["attempts"][0]) == has_it


async def test_reading_a_run_gives_no_right_to_its_phone_or_to_its_results(lab, shops):
    first = lab.caller()
    driving = await first.refused("appium_snapshot", sessionId=shops.session_id)
    forging = await first.refused("appium_runs", action="report", runId=shops.run.id, ended=True)
    attempt = {"id": "1", "sessionId": shops.session_id, "ending": "failed"}
    borrowing = await first.refused(
        "appium_runs",
        action="report",
        runId=(await Reporter.start(lab, "first")).id,
        results=[{"test": "a", "lane": "a", "attempt": attempt}],
    )
    codes = [each["code"] for each in (driving, forging, borrowing)]
    assert codes == ["not_session_owner", "not_allowed", "not_session_owner"]
