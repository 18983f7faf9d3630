"""What operations declare, and how their steps are kept in the store."""

import random
from types import SimpleNamespace

import pytest

from appium_mcp.rules.record import Step, Trace, step_log, typed_steps
from appium_mcp.rules.record.trace import MAX_STEPS
from appium_mcp.toolkit import Access, Arguments, Plugin, Recorded, Result, Tool, on_session
from appium_mcp_store import open_store
from tests.support.lab import running_lab
from tests.support.programs import ROOT
from tests.tools.screen.flows import by_text, sign_in_steps, signed_in, step
from tests.tools.screen.test_traces import on_android, trace_of, trace_with

RECORD = SimpleNamespace(
    id="s",
    lease_id="l",
    device="d",
    platform="android",
    automation="a",
    app_id=None,
    created_at=0,
    started_with={},
)


async def typed_steps_of(caller):
    return [did for _, did in Trace.model_validate(await trace_of(caller)).typed_steps()]


async def test_a_typed_step_names_its_element_as_a_person_would(driving):
    await driving.caller.call("appium_batch", steps=sign_in_steps())
    name, password, tap, wait = await typed_steps_of(driving.caller)
    assert (name.kind, name.text, name.target.role) == ("set_value", "first", "field")
    assert (password.text, password.withheld) == (None, "password")
    assert (tap.kind, tap.target.label, tap.target.role) == ("tap", "Sign in", "button")
    assert tap.target.identifier
    assert (wait.kind, wait.state) == ("expect", "visible")


@on_android
async def test_scrolls_keep_their_direction_and_an_id_keeps_its_locator(driving):
    signed_in(driving.phone)
    switch = await driving.caller.find("notifications")
    steps = [
        step("gesture", action="tap", elementUUID=switch),
        step("gesture", action="scroll_to_element", **by_text("Item 20")),
        step("gesture", action="scroll", direction="up"),
    ]
    await driving.caller.call("appium_batch", steps=steps)
    found, tap, search, scroll = await typed_steps_of(driving.caller)
    assert tap.target.locator == found.target.locator == ("accessibility id", "notifications")
    assert (search.target.label, search.target.scroll_direction) == ("Item 20", "down")
    assert (scroll.how, scroll.direction) == ("scroll", "up")


async def test_a_plugin_declares_its_step_or_its_handler_gives_it(tmp_path):
    class Wake(Arguments):
        key: str
        seconds: int

    async def wake(context, session, args):
        return Result("Awake.")

    async def light(context, session, args):
        context.step.typed = typed_steps.Unrepeatable(target=typed_steps.Target(name="Lamp"))
        return Result("Lit.")

    declared = Recorded(
        lambda step: typed_steps.MobileCommand(method="wake", arguments=step.arguments), ["seconds"]
    )

    class Lamps(Plugin):
        tools = (
            Tool("wake", "Wakes.", Wake, on_session(wake, Access.USE, recorded=declared)),
            Tool("appium_wake", "Wakes.", Wake, on_session(light, Access.USE)),
        )

    async with running_lab(tmp_path, plugins=[Lamps()]) as lab:
        caller = lab.caller()
        await caller.create()
        for tool in ("wake", "appium_wake"):
            await caller.call(tool, key="private", seconds=3)
        steps = (await trace_of(caller))["steps"]
        code = (await caller.call("appium_generate_tests", partial=True)).text
    kept = [(each["typed"].get("target"), each.get("arguments")) for each in steps]
    assert kept == [(None, {"seconds": 3}), ({"name": "Lamp"}, None)]
    assert "mobile(driver, 'wake', {'seconds': 3})\n    # Left out: appium_wake" in code


@pytest.mark.parametrize("platform", ["android", "ios"])
async def test_a_trace_that_the_first_release_saved_exports_as_it_did(driving, platform):
    """The files are that release's own trace, and the lines that it exported."""
    saved = ROOT / "tests" / "whole" / "install" / f"format_1_trace_{platform}.json"
    services = driving.lab.services
    owner = (await services.lab.ownership.find(driving.session_id)).owner
    artifact = await services.artifacts.save(owner, "trace.json", saved.read_bytes())
    which = {"artifactId": artifact.id, "partial": True}  # It did not keep the clipboard's step.
    code = (await driving.caller.call("appium_generate_tests", **which)).text
    afresh, lines = code.partition("def test_flow(driver):\n")[2].split("\n", 1)
    assert "terminateApp" in afresh
    assert lines == saved.with_suffix(".txt").read_text().replace(
        "not_recorded(driver, 'appium_mobile_clipboard set')  # TODO",
        "# Left out: appium_mobile_clipboard set",
    )


@pytest.mark.parametrize("share_of_looks", [0.3, 0.9])
async def test_appended_chunks_stay_bounded_and_read_as_one_trace(tmp_path, share_of_looks):
    chance, store = random.Random(7), await open_store(tmp_path)
    steps = [
        Step(at=at, tool=f"tool_{at}", read=chance.random() < share_of_looks)
        for at in range(3 * MAX_STEPS)
    ]
    log, seen = step_log.StepLog(store, RECORD, 0), {}
    for start in range(0, len(steps), 50):
        await log.append(step_log.Batch(steps[start : start + 50], 0))
        chunks = {k: v for k, v in (await store.scan("trace-log/")).items() if "tally" not in k}
        assert all(seen.setdefault(key, chunk) == chunk for key, chunk in chunks.items())
        assert sum(len(chunk.splitlines()) for chunk in chunks.values()) <= MAX_STEPS + 150
    assert await log.read() == trace_with(steps)
    closed, _ = await log.close("done")
    assert closed.dropped == (await log.read()).dropped
    await store.close()


def test_a_step_that_the_history_filed_with_loose_fields_reads_as_a_typed_one():
    typing = {"at": 1, "tool": "appium_set_value", "name": "Pin", "secret": True, "keys": "\ue006"}
    junk = {"at": 2, "tool": "appium_gesture", "action": "tap", "strokes": 7}
    stored = trace_with([]).as_data() | {"steps": [typing, junk]}
    pin, tap = (each.typed for each in Trace.model_validate(stored).steps)
    assert (pin.target.name, pin.withheld, pin.then_keys) == ("Pin", "password", "\ue006")
    assert tap.kind == "unrepeatable"
