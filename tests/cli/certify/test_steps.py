"""What `certify` finds on simulated phones, sound ones and faulty ones."""

import pytest

from appium_mcp.cli.certify import TOOL_STEPS, has_step
from appium_mcp.cli.certify.device_steps import why_not_tried
from appium_mcp.cli.certify.phone import Verdict, lines_of, operation, topics
from tests.cli.certify.runs import certify, with_verdict
from tests.standins.faulty_keyboards import FAULTY_KEYBOARDS
from tests.support.lab import running_lab
from tests.tools.catalogue.calls import OPERATIONS

CLIPBOARD, ORIENTATION = "appium_mobile_clipboard get, set", "appium_orientation get, set"


def test_every_tool_has_a_step_or_a_reason_and_every_step_a_tool():
    named = [(tool.name, action) for tool, action in OPERATIONS]
    forgotten = [each for each in named if not has_step(*each) and not why_not_tried(*each)]
    assert forgotten == [], "Add a step or a reason in appium_mcp/cli/certify."
    stepped = {name for step in TOOL_STEPS for name in step.operations}
    assert stepped <= {operation(*each) for each in named}


@pytest.mark.parametrize(
    ("ignored", "step"),
    [
        ("activate", "appium_app_lifecycle activate, query_state"),
        ("tap", "appium_gesture tap"),
        ("back", "appium_gesture back"),
        ("drag", "appium_gesture scroll"),
        ("drag", "appium_perform_actions"),
        ("type", "appium_set_value"),
        ("hide_keyboard", "appium_mobile_keyboard is_shown, hide"),
        ("key", "appium_mobile_press_key"),
        ("rotate", ORIENTATION),
        ("setClipboard", CLIPBOARD),
        ("setGeolocation", "appium_geolocation get, set, reset"),
    ],
)
async def test_a_command_that_does_nothing_fails_its_step(lab, ignored, step):
    lab.phones["android-0"].ignored = {ignored}
    findings = await certify(lab, "android-0", only={step}, patience=0)
    assert findings[step].verdict is Verdict.FAILS


async def test_a_keyboard_that_drops_a_letter_fails(lab):
    lab.phones["ios-0"].keyboard_fault = FAULTY_KEYBOARDS["drop"]
    findings = await certify(lab, "ios-0", only={"appium_set_value"}, patience=0)
    assert list(with_verdict(findings)) == ["appium_set_value"]


async def test_a_step_is_not_blamed_for_a_tool_that_it_needs(lab):
    lab.phones["android-0"].ignored = {"tap"}
    steps = {"appium_gesture tap", "appium_gesture back"}
    findings = await certify(lab, "android-0", only=steps, patience=0)
    assert list(with_verdict(findings)) == ["appium_gesture tap"]
    assert findings["appium_gesture back"].detail == "It needs appium_gesture tap, which fails."


async def test_it_puts_things_back_itself_where_the_lab_has_no_reset(tmp_path):
    async with running_lab(tmp_path, extra={"android-0": "reset = []"}) as lab:
        phone = lab.phones["android-0"]
        phone.clipboard = "the owner's\ntext"
        steps = {CLIPBOARD, ORIENTATION, "appium_screen_recording start, stop"}
        findings = await certify(lab, only=steps)
        assert steps < with_verdict(findings, Verdict.WORKS).keys()
        assert (phone.clipboard, phone.orientation) == ("the owner's\ntext", "PORTRAIT")
        assert "recording" not in (await lab.caller().call("appium_artifacts", action="list")).text


async def test_a_tool_that_the_server_does_not_offer_is_not_tried(tmp_path):
    async with running_lab(tmp_path, toolsets="core") as lab:
        findings = await certify(lab, only={CLIPBOARD})
    assert findings[CLIPBOARD].verdict is Verdict.NOT_TRIED
    assert with_verdict(findings) == {}


def test_no_row_is_tapped_that_has_a_switch_or_may_have_one():
    snapshot = """e1 button Search
e2 scrollable list
 e3 row Flugmodus
  e4 unchecked switch Flugmodus
 e5 checked row VPN
 e6 row Akku | 80 %
 e7 row Hotspot
 e8 unchecked switch Hotspot
 e9 row Bluetooth"""
    assert [row.title for row in topics(lines_of(snapshot))] == ["Akku"]
