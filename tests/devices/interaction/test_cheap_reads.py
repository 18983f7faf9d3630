"""A flow's selector gives the same verdict and the same tap, whether iOS is read cheaply or not."""

import os
from collections import Counter
from pathlib import Path

import pytest

from appium_mcp.cli.certify.cheap_reads import compare
from appium_mcp_devices.screen.cheap_reads import as_if_read_cheaply
from appium_mcp_devices.screen.reading import read_screen
from tests.standins.controls import CONTROLS_ID, PAGES
from tests.standins.simulated import StandInPhone

FOLDER = os.environ.get("APPIUM_MCP_SAMPLE_SCREENS")


def counted(source):
    full = read_screen(source)
    found = compare(full, as_if_read_cheaply(full))
    assert found.different == []
    return Counter({"read cheaply": found.same, "read in full": found.read_in_full})


@pytest.mark.skipif(not FOLDER, reason="APPIUM_MCP_SAMPLE_SCREENS is not set")
def test_on_real_screens():
    files = [each for each in Path(FOLDER).glob("ios-*.xml") if "failed" not in each.name]
    counts = sum((counted(each.read_text()) for each in files), Counter())
    print(len(files), counts)
    assert counts["read cheaply"] > counts["read in full"] > 0


@pytest.mark.parametrize("over_it", ["", "keyboard", "alert"])
def test_on_every_page_of_the_simulated_phone(over_it):
    phone, counts = StandInPhone("ios", "phone"), Counter()
    phone.activate(CONTROLS_ID)
    for page in PAGES:
        phone.controls.open(page)
        phone.controls.keyboard, phone.controls.alert = over_it == "keyboard", over_it == "alert"
        counts += counted(phone.screen.source)
    assert counts["read cheaply"] and counts["read in full"]


@pytest.mark.parametrize("platform", ["ios"])
async def test_a_flow_is_not_told_that_a_hidden_view_is_visible(driving):
    """The source has the form behind the alert, and only `visible` tells that it is hidden."""
    driving.phone.app.alert = True
    flow = "appId: com.example.demo\n---\n- extendedWaitUntil: {visible: Sign in, timeout: 100}"
    assert (await driving.caller.attempt("appium_flow", flow=flow)).error


@pytest.mark.parametrize("platform", ["ios"])
async def test_a_flow_reads_cheaply_and_a_snapshot_in_full(driving):
    def full_reads():
        return sum(each.path.endswith("/source") for each in driving.lab.commands())

    flow = "appId: com.example.demo\n---\n- tapOn: Sign in\n- assertVisible: Enter a username.*"
    await driving.caller.call("appium_flow", flow=flow, observe=False)
    assert (full_reads(), bool(driving.phone.app.error)) == (0, True)
    await driving.caller.call("appium_snapshot")
    assert full_reads() == 1
