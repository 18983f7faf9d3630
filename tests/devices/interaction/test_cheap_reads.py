"""A flow's selector gives the same verdict and the same tap, whether iOS is read cheaply or not."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from appium_mcp_devices.screen.cheap_reads import as_if_read_cheaply, views_to_confirm
from appium_mcp_devices.screen.controls import tapped_control
from appium_mcp_devices.screen.flow_selectors import FlowSelector, match_flow_selector
from appium_mcp_devices.screen.reading import read_screen
from appium_mcp_devices.screen.touch_points import reach
from appium_mcp_devices.simulated import SimulatedPhone
from appium_mcp_devices.simulated.controls import CONTROLS_ID, PAGES

FOLDER = os.environ.get("APPIUM_MCP_SAMPLE_SCREENS")


def outcome(screen, selector):
    """None if nothing matches; else whether it shows, and how it would be touched."""
    if (match := match_flow_selector(screen, selector)) is None:
        return None
    control = tapped_control(screen, match.element)
    way = reach(screen, control)
    return match.element.is_on_screen, match.text, getattr(way, "point", way), control.states


def compare(source):
    """Tries every label and identifier. An element's `displayed` is its `visible`."""
    full, counts = read_screen(source), Counter()
    cheap = as_if_read_cheaply(full)
    nodes = full.tree.nodes
    texts = {"On no screen", *(text for n in nodes for text in (n.text, n.description, n.hint))}
    selectors = [FlowSelector(text=re.escape(text)) for text in texts if text]
    selectors += [
        FlowSelector(id=re.escape(name)) for name in {n.identifier for n in nodes} if name
    ]
    for selector in selectors:
        views = views_to_confirm(cheap, selector, match_flow_selector(cheap, selector))
        if views is None or any(nodes[view.index].xml.get("visible") != "true" for view in views):
            counts["read in full"] += 1
        else:
            assert outcome(cheap, selector) == outcome(full, selector), selector
            counts["read cheaply"] += 1
    return counts


@pytest.mark.skipif(not FOLDER, reason="APPIUM_MCP_SAMPLE_SCREENS is not set")
def test_on_real_screens():
    files = [each for each in Path(FOLDER).glob("ios-*.xml") if "failed" not in each.name]
    counts = sum((compare(each.read_text()) for each in files), Counter())
    print(len(files), counts)
    assert counts["read cheaply"] > counts["read in full"] > 0


@pytest.mark.parametrize("over_it", ["", "keyboard", "alert"])
def test_on_every_page_of_the_simulated_phone(over_it):
    phone, counts = SimulatedPhone("ios", "phone"), Counter()
    phone.activate(CONTROLS_ID)
    for page in PAGES:
        phone.controls.open(page)
        phone.controls.keyboard, phone.controls.alert = over_it == "keyboard", over_it == "alert"
        counts += compare(phone.screen.source)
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
