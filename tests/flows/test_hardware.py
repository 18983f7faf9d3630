"""A short flow on a phone that you attach, with Appium running:

APPIUM_MCP_TEST_UDID=<udid> APPIUM_MCP_TEST_PLATFORM=android .venv/bin/pytest -m hardware

APPIUM_MCP_TEST_APPIUM_URL names another Appium; APPIUM_MCP_TEST_INVENTORY names an inventory file
instead, for a phone that needs capabilities such as iOS signing.
"""

import os
from pathlib import Path

import pytest

from tests.support.lab import inventory_for, running_lab
from tests.support.programs import ROOT

SETTINGS_APP = {"android": "com.android.settings", "ios": "com.apple.Preferences"}


async def look_at_settings(lab, platform, app, udid=None):
    caller = lab.caller()
    session_id = await caller.create(platform, device=udid)
    try:
        await caller.call("appium_app_lifecycle", action="activate", id=app)
        await caller.call("appium_wait")
        assert "e1 " in (await caller.call("appium_snapshot")).text
        await caller.call("appium_gesture", action="scroll", direction="down")
        assert (await caller.call("appium_screenshot")).image
        await caller.call("appium_app_lifecycle", action="terminate", id=app)
    finally:
        deleted = await caller.delete(session_id)
    assert deleted.text.endswith("deleted successfully."), "The phone failed its reset."


@pytest.mark.hardware
@pytest.mark.timeout(900)
async def test_on_a_phone(tmp_path):
    platform = os.environ.get("APPIUM_MCP_TEST_PLATFORM", "android").lower()
    udid, path = os.environ.get("APPIUM_MCP_TEST_UDID"), os.environ.get("APPIUM_MCP_TEST_INVENTORY")
    assert udid or path, __doc__
    url = os.environ.get("APPIUM_MCP_TEST_APPIUM_URL", "http://127.0.0.1:4723")
    inventory = (ROOT / Path(path)).read_text() if path else inventory_for(url, {udid: platform})
    async with running_lab(tmp_path, inventory=inventory, environment=os.environ) as lab:
        await look_at_settings(lab, platform, SETTINGS_APP[platform], udid)


@pytest.mark.real
@pytest.mark.xdist_group("appium")
async def test_the_same_flow_on_the_stand_ins(tmp_path, real_appium, platform):
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        await look_at_settings(lab, platform, "com.example.demo")
