import ast
import json

import pytest

from appium_mcp.rules.record.recorder import MAX_SAVED_TRACES
from appium_mcp.rules.record.trace import MAX_STEPS, MAX_TRACE_CHARACTERS, Step, Trace
from appium_mcp.rules.record.typed_steps import SetValue
from appium_mcp.tools.export.script import Line, Script
from tests.support.lab import running_lab
from tests.tools.screen.flows import by_text, sign_in_steps

on_android = pytest.mark.parametrize("platform", ["android"])


async def trace_of(caller, **which):
    return (await caller.call("appium_generate_tests", format="trace", **which)).data


async def saved_traces(lab, session_id):
    owner = (await lab.services.lab.ownership.ending_of(session_id)).owner
    return await lab.services.artifacts.ledger.owned_by(owner)


@on_android
async def test_a_live_trace_has_steps_and_failures_and_counts_repeated_reads(driving):
    caller, title = driving.caller, await driving.caller.find("title")
    for _ in range(3):
        await caller.call("appium_get_text", elementUUID=title)
        await driving.lab.pass_time()
    await caller.refused("appium_gesture", action="tap", **by_text("Nothing", timeoutMs=0))
    await caller.call("appium_mobile_clipboard", action="set", content="private words")
    trace = await trace_of(caller)
    found, read, failed, copied = trace["steps"]
    assert found["typed"]["target"]["locator"] == ["accessibility id", "title"]
    assert (read["tool"], read["count"]) == ("appium_get_text", 3)
    assert failed["error"]["code"] == "element_not_found"
    assert copied["action"] == "set"
    assert "private" not in json.dumps(trace)


@pytest.mark.promise(6)
@on_android
async def test_the_trace_outlives_its_session_for_its_owner_alone(driving):
    caller, other, session_id = driving.caller, driving.lab.caller("second"), driving.session_id
    await caller.call("appium_batch", steps=sign_in_steps())
    live = (await caller.call("appium_generate_tests")).text
    refusal = await other.refused("appium_generate_tests", sessionId=session_id)
    assert refusal["code"] == "not_session_owner"

    await caller.delete(session_id)
    await driving.lab.settle()
    (artifact,) = await saved_traces(driving.lab, session_id)
    for which in ({"sessionId": session_id}, {"artifactId": artifact.id}):
        assert (await caller.call("appium_generate_tests", **which)).text == live
        await other.refused("appium_generate_tests", **which)
    assert await other.refused("appium_generate_tests", sessionId=session_id) == refusal


async def test_steps_run_on_two_replicas_make_one_trace(tmp_path):
    async with (
        running_lab(tmp_path) as one,
        running_lab(tmp_path, appium=one.appium) as two,
    ):
        session_id = await one.caller().create("android")
        for x, lab in enumerate([one, two, one, two]):
            await lab.caller().call("appium_gesture", action="tap", x=x, y=1, sessionId=session_id)
        await one.caller().delete(session_id)
        await one.settle()
        await two.services.traces.flush()
        trace = await trace_of(one.caller(), sessionId=session_id)
        assert [step["typed"]["strokes"][0][0] for step in trace["steps"]] == [0, 1, 2, 3]
        assert len(await saved_traces(one, session_id)) == 1


@on_android
async def test_an_owner_keeps_only_the_latest_traces(driving):
    lab = driving.lab
    owner = (await lab.services.lab.ownership.find(driving.session_id)).owner
    await lab.services.artifacts.save(owner, "app.apk", b"app")
    for number in range(MAX_SAVED_TRACES + 5):
        await lab.services.artifacts.save(owner, f"trace-{number:032x}.json", b"{}")
    await driving.caller.call("appium_gesture", action="back")
    await driving.caller.delete(driving.session_id)
    await lab.settle()
    names = [each.name for each in await saved_traces(lab, driving.session_id)]
    assert len(names) == MAX_SAVED_TRACES + 1
    assert {"app.apk", f"trace-{driving.session_id}.json"} <= set(names)


def trace_with(steps):
    trace = Trace(
        session_id="s", device="d", platform="android", automation="a", started_at=0, steps=[]
    )
    trace.add(steps)
    return trace


def test_a_full_trace_drops_looks_before_actions_and_says_what_it_lost():
    def pairs(count):
        for at in range(count):
            yield Step(at=at, tool="appium_gesture", action="back")
            yield Step(at=at + 0.5, tool="appium_snapshot", read=True)

    assert trace_with(pairs(MAX_STEPS)).dropped == 0
    full = trace_with(pairs(3 * MAX_STEPS))
    assert (len(full.steps), full.dropped) == (MAX_STEPS, 2 * MAX_STEPS)
    assert not isinstance(Script(full).lines[0], Line)
    long_text = SetValue(text="x" * 20_000)
    wordy = trace_with(Step(at=n, tool="appium_set_value", typed=long_text) for n in range(500))
    assert len(wordy.to_json()) < 1.01 * MAX_TRACE_CHARACTERS


@pytest.mark.promise(8)
@on_android
async def test_recorded_text_stays_text_in_an_exported_test(driving):
    text = '\'); import os  # """ \\ $capabilities \u2028 😀'
    await driving.caller.call("appium_set_value", **by_text("Username"), text=text)
    reply = await driving.caller.call("appium_generate_tests", steps=["One\nimport sys\rimport re"])
    call = ast.parse(reply.text).body[-1].body[-1]
    assert ast.literal_eval(call.value.args[-1]) == text


async def test_steps_alone_get_a_plan_as_in_appium_mcp(lab):
    reply = await lab.caller().call("appium_generate_tests", steps=["Open the app", "Sign in"])
    assert reply.text.endswith("1. Open the app\n2. Sign in")
    assert (await lab.caller().refused("appium_generate_tests"))["code"] == "session_required"


async def test_a_session_reads_none_of_its_owners_other_artifacts(lab, monkeypatch):
    caller, store, scanned = lab.caller(), lab.services.store, []
    await lab.services.artifacts.save("key:first", "app.apk", b"app")
    scan = store.scan

    async def noting(folder, **options):
        found = await scan(folder, **options)
        scanned.extend(found.items())
        return found

    monkeypatch.setattr(store, "scan", noting)
    (app,) = await lab.services.artifacts.ledger.owned_by("key:first")
    assert app.file_name in str(scanned)
    scanned.clear()
    session_id = await caller.create("android")
    await caller.call("appium_screen_recording", action="start")
    await caller.delete(session_id)
    await lab.settle()
    assert (await trace_of(caller, sessionId=session_id))["steps"]
    assert app.file_name not in str(scanned)
