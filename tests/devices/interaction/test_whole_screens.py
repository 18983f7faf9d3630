"""What a page source leaves out unless it is asked to, and what may not be concluded from it."""

from dataclasses import dataclass

import pytest

from appium_mcp.flows.phone import FlowPhone
from appium_mcp_devices.simulated.demo import DemoApp
from appium_mcp_devices.simulated.views import Rect, View
from tests.tools.device.conftest import any_lab, held, hold, real  # noqa: F401

pytestmark = pytest.mark.promise(40)


@dataclass(slots=True, unsafe_hash=True)
class Suggesting(DemoApp):
    def popup(self, frame):
        names = ("Ann", "Bob") if self.focus == "username" and not self.username else ()
        rows = [
            View("button", name, frame.line(140 + 45 * n), name) for n, name in enumerate(names)
        ]
        return (
            View("group", "popup", Rect(20, 140, 320, 90), children=tuple(rows)) if rows else None
        )

    def press(self, name):
        if name in ("Ann", "Bob"):
            self.username = name
        return DemoApp.press(self, name)


@dataclass(slots=True, unsafe_hash=True)
class Nested(DemoApp):
    levels: int = 0

    def layout(self, frame):
        view = View("label", "error", frame.line(300), "Card declined")
        for level in range(self.levels):
            view = View("group", f"level{level}", frame.line(300), children=(view,))
        return View("label", "title", frame.line(50), "Checkout"), view


def look_for(text, **more):
    return {"strategy": "text", "selector": text, "timeoutMs": 0, **more}


async def test_an_android_popup_that_takes_no_focus_is_read_and_tapped(any_lab, real):  # noqa: F811
    driving = await hold(any_lab, real, "android")
    caller, driving.phone.app = driving.caller, Suggesting()
    await caller.call("appium_gesture", action="tap", **look_for("Username"))
    under_it = await caller.refused("appium_gesture", action="tap", **look_for("Sign in"))
    assert under_it["code"] == "element_obscured"
    await caller.call("appium_gesture", action="tap", **look_for("Bob"))
    assert driving.phone.app.username == "Bob"
    assert "status" not in (await caller.call("appium_snapshot")).text


async def test_a_tree_is_read_as_deep_as_the_agent_can(held):  # noqa: F811
    held.phone.app = Nested(levels=55 if held.phone.platform == "ios" else 100)
    await held.caller.call("appium_wait", **look_for("Card declined"))
    assert "Gone" in (await held.caller.call("appium_wait", **look_for("Paid", state="gone"))).text


@pytest.mark.parametrize(("levels", "limit"), [(230, None), (30, 20)])
async def test_nothing_is_absent_from_a_tree_that_was_cut(driving, monkeypatch, levels, limit):
    monkeypatch.setattr(FlowPhone.__init__, "__defaults__", (0.2,))  # Its usual wait is 17 s.
    caller, driving.phone.app = driving.caller, Nested(levels=levels)
    if limit:
        await caller.call("appium_snapshot")
        settings = {"snapshotMaxDepth": limit}
        await caller.call("appium_driver_settings", action="update", settings=settings)
    for step in (
        "assertNotVisible: Card declined",
        "runFlow: {when: {visible: Card declined}, commands: [back]}",
        "runFlow: {when: {notVisible: Card declined}, commands: [back]}",
    ):
        error = await caller.refused("appium_flow", flow=f"appId: a.b\n---\n- {step}")
        assert "snapshotMaxDepth" in error["message"]


@dataclass(slots=True, unsafe_hash=True)
class Searching(DemoApp):
    signed_in: bool = True
    keyboard: bool = True


async def test_scrolling_to_a_row_brings_it_out_from_under_the_keyboard(driving):
    driving.phone.app = Searching()
    await driving.caller.call(
        "appium_gesture", action="scroll_to_element", strategy="text", selector="Item 8"
    )
    screen = driving.phone.screen
    assert screen.hit(*screen.view("row-8").rect.centre).name == "row-8"
