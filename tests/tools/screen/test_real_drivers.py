"""Through Appium's own UiAutomator2 and XCUITest drivers, asserting on what reached the device."""

import asyncio
import json
import os
import re
import sys

import pytest

from tests.conftest import Driving
from tests.standins.controls import CONTROLS_ID
from tests.support.lab import running_lab
from tests.support.programs import NODE_PARTS, node_for_webdriverio
from tests.tools.screen import awkward_flow
from tests.tools.screen.flows import (
    MARKER,
    PASSWORD,
    by_text,
    events,
    refs,
    sign_in_steps,
    signed_in,
    step,
    tapped,
)

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("appium")]


@pytest.fixture
async def driving(real_appium, platform, tmp_path):
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        caller, udid = lab.caller(), f"{platform}-0"
        yield Driving(
            lab, caller, await caller.create(platform, device=udid), real_appium.phones[udid]
        )


async def test_refs_typing_and_reading(driving):
    caller, phone = driving.caller, driving.phone
    ref = await refs(caller)
    typed = await caller.call("appium_set_value", elementUUID=ref("e1"), text="Zoë 😀")
    assert typed.text.endswith("verified.")
    await caller.call("appium_set_value", elementUUID=ref("e1"), text="日本", clear=True)
    await caller.call("appium_set_value", elementUUID=ref("e1"), text="😀", w3cActions=True)
    hidden = await caller.call(
        "appium_set_value", elementUUID=await caller.find("password"), text=PASSWORD
    )
    assert (phone.app.username, phone.app.password) == ("日本😀", PASSWORD)
    assert MARKER not in hidden.text
    tap = await caller.call("appium_gesture", action="tap", elementUUID=ref("password field"))
    assert (await caller.call("appium_get_active_element")).text[:40] == tap.text[:40]
    phone.events.clear()

    covered = await caller.refused("appium_gesture", action="tap", elementUUID=ref("Need help"))
    assert covered["code"] == "element_obscured"
    reply = await caller.call(
        "appium_gesture", action="tap", elementUUID=ref("Sign in"), observe=True
    )
    assert "text Welcome, 日本😀" in reply.text
    stale = await caller.refused("appium_gesture", action="tap", elementUUID=ref("Sign in"))
    assert (stale["code"], tapped(phone)) == ("stale_element", ["sign-in"])

    greeting = {"strategy": "accessibility id", "selector": "greeting"}
    await caller.call("appium_wait", **greeting, state="enabled")
    assert "Welcome, 日本😀" in (await caller.call("appium_get_text", **greeting)).text
    enabled = await caller.call("appium_get_element_attribute", **greeting, attribute="enabled")
    assert enabled.text.endswith("true")
    assert "Item 1" in (await caller.call("appium_get_page_source")).text


async def test_every_gesture(driving):
    caller, phone = driving.caller, driving.phone
    signed_in(phone)
    down_and_up = [
        {"type": "pointerMove", "x": 9, "y": 9},
        {"type": "pointerDown"},
        {"type": "pointerUp"},
    ]
    await caller.call(
        "appium_batch",
        steps=[
            step("gesture", action="double_tap", **by_text("Item 1")),
            step("gesture", action="long_press", **by_text("Item 2"), duration=600),
            step("gesture", action="pinch_zoom", scale=2, **by_text("Item 3")),
            step("gesture", action="pinch_zoom", scale=2),
            step("gesture", action="pinch_zoom", scale=0.5),
            step(
                "perform_actions", actions=[{"type": "pointer", "id": "f", "actions": down_and_up}]
            ),
        ],
    )
    assert events(phone, "double_tap", "long_press", "tap") == [
        ("double_tap", "row-1"),
        ("long_press", "row-2"),
        ("tap", "window"),
    ]
    assert [e.detail for e in phone.events if e.kind == "pinch"] == ["open", "open", "close"]

    positions = [phone.app.scrolled]
    for tool, arguments in [
        (
            "drag_and_drop",
            {"strategy": "text", "sourceSelector": "Item 5", "targetSelector": "Item 3"},
        ),
        ("gesture", {"action": "scroll", "direction": "down"}),
        ("gesture", {"action": "swipe", "direction": "up"}),
        ("gesture", {"action": "scroll_to_element", **by_text("Item 38")}),
    ]:
        await caller.call(f"appium_{tool}", **arguments)
        positions.append(phone.app.scrolled)
    assert positions == sorted(set(positions))
    back = await caller.attempt("appium_gesture", action="back")
    assert (phone.events[-1].kind == "back") == (back.error is None)


def command_for(kind, folder):
    if kind == "pytest":
        options = ["-q", "-p", "no:cacheprovider", "-c", os.devnull, "--rootdir", str(folder)]
        return folder / "test_flow.py", [sys.executable, "-m", "pytest", *options]
    (folder / "node_modules").symlink_to(NODE_PARTS / "node_modules")
    return folder / "flow.spec.mjs", [node_for_webdriverio(), "--test"]


async def run_exported(kind, code, folders, real_appium, phone, password):
    path, command = command_for(kind, folders.mktemp("exported"))
    path.write_text(code)
    device = {"appium:udid": phone.udid, **real_appium.capabilities(phone.udid)}
    environment = {
        "APPIUM_URL": real_appium.url,
        "APPIUM_CAPABILITIES": json.dumps(device),
        "APP_PASSWORD": password,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    process = await asyncio.create_subprocess_exec(
        *command,
        path,
        env=os.environ | environment,
        cwd=path.parent,
        stdout=asyncio.subprocess.PIPE,
    )
    output, _ = await process.communicate()
    assert process.returncode == 0, f"{output.decode()}\n{code}"


@pytest.mark.promise(27)
async def test_every_awkward_control_is_worked_by_its_label_and_again_by_the_export(
    driving, real_appium, tmp_path_factory
):
    caller, phone = driving.caller, driving.phone
    await caller.delete(driving.session_id)
    app = {"appPackage" if phone.platform == "android" else "bundleId": CONTROLS_ID}
    session_id = await caller.create(phone.platform, device=phone.udid, capabilities=app)
    for steps in awkward_flow.pages(phone.platform):
        await caller.call("appium_batch", steps=steps)
    assert awkward_flow.state_of(phone) == awkward_flow.END_STATE

    kinds = ("pytest", "webdriverio")
    exports = [(await caller.call("appium_generate_tests", format=kind)).text for kind in kinds]
    await caller.delete(session_id)
    for kind, code in zip(kinds, exports, strict=True):
        phone.wipe()
        await run_exported(
            kind, code, tmp_path_factory, real_appium, phone, awkward_flow.PASSPHRASE
        )
        assert awkward_flow.state_of(phone) == awkward_flow.END_STATE


@pytest.mark.promise(14)
@pytest.mark.parametrize("kind", ["pytest", "webdriverio"])
async def test_an_exported_test_runs(driving, real_appium, tmp_path_factory, kind):
    caller, phone = driving.caller, driving.phone
    await caller.call("appium_batch", steps=sign_in_steps('it\'s "me"'))
    ref, switch = await refs(caller), await caller.find("notifications")
    steps = [
        step("gesture", action="tap", elementUUID=switch),
        step("gesture", action="tap", elementUUID=ref("Show alert")),
        step("alert", action="dismiss"),
        step("wait", **by_text("Delete draft?"), state="gone"),
        step("wait", **by_text("Sign out"), state="enabled"),
        step("gesture", action="scroll_to_element", **by_text("Item 20")),
        step("gesture", action="long_press", **by_text("Item 20")),
    ]
    await caller.call("appium_batch", steps=steps)
    code = (await caller.call("appium_generate_tests", format=kind, steps=["Sign in"])).text
    assert MARKER not in code
    assert not re.search(r"\be\d+\b", code)
    recorded = events(phone, "type", "tap", "alert", "drag", "long_press")
    await caller.delete(driving.session_id)
    await driving.lab.settle()

    phone.wipe()
    await run_exported(kind, code, tmp_path_factory, real_appium, phone, PASSWORD)
    assert events(phone, "type", "tap", "alert", "drag", "long_press") == recorded
    assert ("type", "password") in recorded
    assert PASSWORD in [event.detail for event in phone.events]
