"""The steps of `certify` on a phone that you attach, with Appium running:

APPIUM_MCP_TEST_UDID=<udid> APPIUM_MCP_TEST_PLATFORM=android .venv/bin/pytest -m hardware

APPIUM_MCP_TEST_APPIUM_URL names another Appium; APPIUM_MCP_TEST_INVENTORY names an inventory file
instead, for a phone that needs capabilities such as iOS signing.
"""

import os
from pathlib import Path

import pytest

from appium_mcp.cli.certify import STEPS
from appium_mcp.cli.certify.phone import Verdict
from tests.cli.certify.runs import certify, with_verdict
from tests.support.lab import inventory_for, running_lab
from tests.support.programs import ROOT

NOT_JUDGED = {
    "android": {"cheap reads", "appium_mobile_device_control shake"},
    "ios": {
        "appium_mobile_device_control open_notifications",
        "appium_mobile_device_control shake",
        "appium_mobile_file pull",
        "appium_mobile_permissions get",
    },
}


@pytest.mark.hardware
@pytest.mark.timeout(3600)
async def test_on_a_phone(tmp_path):
    platform = os.environ.get("APPIUM_MCP_TEST_PLATFORM", "android").lower()
    udid, path = os.environ.get("APPIUM_MCP_TEST_UDID"), os.environ.get("APPIUM_MCP_TEST_INVENTORY")
    assert udid or path, __doc__
    url = os.environ.get("APPIUM_MCP_TEST_APPIUM_URL", "http://127.0.0.1:4723")
    inventory = (ROOT / Path(path)).read_text() if path else inventory_for(url, {udid: platform})
    async with running_lab(tmp_path, inventory=inventory, environment=os.environ) as lab:
        findings = await certify(lab, udid, platform)
    assert with_verdict(findings) == {}
    assert findings["appium_gesture tap"].verdict is Verdict.WORKS


@pytest.mark.real
@pytest.mark.xdist_group("appium")
@pytest.mark.timeout(300)
async def test_the_same_steps_through_the_real_drivers(tmp_path, real_appium, platform):
    phone = real_appium.phones[f"{platform}-0"]
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        findings = await certify(lab, phone.udid)
    assert with_verdict(findings) == {}
    passed = with_verdict(findings, Verdict.WORKS) | with_verdict(findings, Verdict.UNCHECKED)
    assert {step.name for step in STEPS} - passed.keys() == NOT_JUDGED[platform]
    assert (phone.orientation, phone.location, phone.page) == ("PORTRAIT", None, "home")
    assert not phone.settings.switched
    assert not real_appium.sessions()


@pytest.mark.real
@pytest.mark.xdist_group("appium")
async def test_an_agent_that_only_says_yes_fails_by_name(tmp_path, real_appium, platform):
    phone = real_appium.phones[f"{platform}-0"]
    phone.ignored = {"drag"}
    steps = {"appium_gesture tap", "appium_gesture swipe"}
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        findings = await certify(lab, phone.udid, only=steps, patience=0.3)
    assert list(with_verdict(findings)) == ["appium_gesture swipe"]
