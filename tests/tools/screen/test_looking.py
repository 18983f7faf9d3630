"""Snapshots, waits and batches."""

import asyncio
import itertools
import json

import pytest
from aiohttp import web
from lxml import etree

from appium_mcp.tools.screen import TOOLS
from appium_mcp.tools.screen.batch import MAX_STEPS
from tests.devices.screen.sources import android, label
from tests.support.lab import running_lab, until
from tests.tools.screen.flows import (
    answering,
    by_text,
    refs,
    sent,
    sign_in_steps,
    signed_in,
    step,
    tapped,
)

on_android = pytest.mark.parametrize("platform", ["android"])


@pytest.mark.parametrize("platform", ["ios"])
async def test_a_list_of_2000_rows_is_a_bounded_reply(driving):
    signed_in(driving.phone)
    driving.phone.app.row_count = 2000
    caller = driving.caller
    brief = (await caller.call("appium_snapshot")).text
    assert len(brief) < 600
    assert brief.endswith("(1989 offscreen: pass all=true)")
    assert "pass offset=200" in (await caller.call("appium_snapshot", all=True)).text
    assert "Item 1999" in (await caller.call("appium_snapshot", text="item 1999")).text
    inside = await caller.call("appium_snapshot", within=(await refs(caller))("list"))
    assert "Sign out" not in inside.text


async def test_waiting_on_an_unchanged_screen_then_one_change(driving):
    signed_in(driving.phone)
    await driving.caller.call("appium_snapshot")
    assert (await driving.caller.call("appium_wait")).text == "(no change)"
    driving.phone.app.username = "second"
    changed, gone = (await driving.caller.call("appium_wait")).text.splitlines()
    assert changed.startswith("text Welcome, second")
    assert gone.startswith("(gone: text Welcome, first")


async def test_an_action_tells_what_changed_only_when_asked(driving):
    signed_in(driving.phone)
    switch = (await refs(driving.caller))("Notifications")
    reply = await driving.caller.call(
        "appium_gesture", action="tap", elementUUID=switch, observe=True
    )
    (change,) = reply.text.splitlines()[2:]
    assert change.startswith(f"{switch} checked switch Notifications")
    assert (await driving.caller.call("appium_snapshot", changes=True)).text == "(no change)"

    reply = await driving.caller.call(
        "appium_gesture", action="tap", **by_text("Show alert"), observe=True
    )
    assert "\nalert Delete draft?" in reply.text
    await driving.caller.call("appium_alert", action="dismiss")
    await driving.caller.call("appium_gesture", action="tap", elementUUID=switch)
    assert not driving.phone.app.switch_on


@on_android
async def test_a_failed_capture_is_never_an_empty_screen(driving):
    caller = driving.caller
    answering(driving.lab, "/source", "<hierarchy><node")
    assert (await caller.refused("appium_snapshot"))["retryable"]
    error = await caller.refused("appium_wait", **by_text("Demo", state="gone", timeoutMs=0))
    assert error["code"] == "device_error"
    done = await caller.call("appium_gesture", action="tap", x=1, y=1, observe=True)
    assert "could not be read" in done.text


@on_android
async def test_a_screen_that_never_settles_times_out(driving):
    frames = itertools.count()

    async def animate(received):
        return web.json_response({"value": android(label(f"{next(frames)} %", 0))})

    driving.lab.appium.intercept = animate
    assert (await driving.caller.refused("appium_wait", timeoutMs=1))["code"] == "timeout"
    driving.lab.appium.intercept = None


@pytest.mark.parametrize(
    ("here", "later"),
    [
        (by_text("Sign in"), by_text("Sign out")),
        ({"strategy": "id", "selector": "username"}, {"strategy": "id", "selector": "greeting"}),
    ],
)
async def test_waiting_for_each_state(driving, here, later):
    caller = driving.caller
    await caller.call("appium_wait", **here, state="enabled")
    assert (await caller.refused("appium_wait", **later, timeoutMs=0))["code"] == "timeout"
    assert (await caller.refused("appium_wait", **here, state="gone", timeoutMs=0))["retryable"]
    driving.lab.appium.requests.clear()
    waiting = asyncio.create_task(caller.call("appium_wait", **later))
    await until(driving.lab.commands)
    signed_in(driving.phone)
    assert (await waiting).text.startswith("Visible")
    assert (await caller.call("appium_wait", **here, state="gone")).text.startswith("Gone")


async def test_a_text_is_not_gone_while_a_label_still_holds_it(driving):
    signed_in(driving.phone)
    error = await driving.caller.refused(
        "appium_wait", **by_text("Welcome"), state="gone", timeoutMs=0
    )
    assert error["code"] == "timeout"


@on_android
async def test_a_cancelled_wait_stops_polling_and_frees_the_session(driving):
    waiting = asyncio.create_task(
        driving.caller.call("appium_wait", **by_text("Never", timeoutMs=300_000))
    )
    await until(lambda: sent(driving.lab, "/source"))
    waiting.cancel()
    async with asyncio.timeout(20):
        await driving.caller.call("appium_gesture", action="tap", x=540, y=615)
    assert driving.lab.commands()[-1].path.endswith("/actions")


async def test_the_page_source_is_fenced_and_text_cannot_close_the_fence(driving):
    driving.phone.app.username = "```"
    _, fenced, _ = (await driving.caller.call("appium_get_page_source")).text.split("```")
    assert etree.fromstring(fenced.removeprefix("xml").strip().encode()).xpath('//*[@*="```"]')


async def test_each_generated_locator_finds_its_element_alone(driving):
    signed_in(driving.phone)
    listed = (await driving.caller.call("generate_locators")).data["interactableElements"]
    assert len(listed) > 10
    elements = driving.lab.appium.sessions[driving.session_id].elements
    for each in listed:
        found = [elements.find_all(*locator) for locator in each["locators"].items()]
        assert len(found[0]) == 1
        assert all(other == found[0] for other in found)


async def test_a_batch_signs_in_and_each_step_is_audited(driving):
    reply = await driving.caller.call("appium_batch", steps=sign_in_steps(), observe=True)
    assert driving.phone.app.signed_in
    assert "row Item 1" in reply.text
    assert [line["tool"] for line in driving.lab.audit][-5:] == [
        *(each["tool"] for each in sign_in_steps()),
        "appium_batch",
    ]


@on_android
async def test_a_batch_of_five_whose_third_fails(driving):
    labels = ["Need help?", "Sign in", "Nothing", "Sign in", "Sign in"]
    steps = [step("gesture", action="tap", **by_text(each, timeoutMs=0)) for each in labels]
    error = await driving.caller.refused("appium_batch", steps=json.dumps(steps))
    assert (error["code"], error["index"], error["skipped"]) == ("element_not_found", 2, 2)
    assert len(error["done"]) == 2
    assert tapped(driving.phone) == ["help", "sign-in"]


async def test_each_step_is_scope_checked(tmp_path):
    auth = {"tool_scopes": {"appium_gesture.back": "appium:navigate"}}
    async with running_lab(tmp_path, auth=auth) as lab:
        caller = lab.caller()
        await caller.create("android")
        steps = [step("snapshot"), step("gesture", action="back")]
        error = await caller.refused("appium_batch", steps=steps)
        assert (error["code"], error["index"], sent(lab, "/back")) == ("insufficient_scope", 1, [])


@pytest.mark.promise(1)
@on_android
async def test_a_batch_stays_on_its_session_and_does_not_nest(driving):
    caller, theirs = driving.caller, await driving.lab.caller("second").create("android")
    driving.lab.appium.requests.clear()
    back = step("gesture", action="back")
    for steps, code in [
        ([step("gesture", action="back", sessionId=theirs)], "not_session_owner"),
        ([step("session_management", action="list")], "not_allowed"),
        ([back, step("batch", steps=[back])], "invalid_arguments"),
        ([back] * (10 * MAX_STEPS), "invalid_arguments"),
    ]:
        assert (await caller.refused("appium_batch", steps=steps))["code"] == code
    assert driving.lab.commands() == []
    await caller.call("appium_batch", steps=[back] * MAX_STEPS)


async def test_the_tools_are_cheap_to_list(lab):
    listed = {tool["name"]: tool for tool in await lab.caller().tools()}

    def size(tools):
        return len(json.dumps([listed[tool.name] for tool in tools], separators=(",", ":")))

    assert size(TOOLS) <= 12_500
    assert size(tool for tool in TOOLS if "core" in tool.toolsets) <= 7_000
    assert not listed["appium_batch"]["annotations"].get("readOnlyHint")
