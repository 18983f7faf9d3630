"""Page sources captured from real apps, from the folder that APPIUM_MCP_SAMPLE_SCREENS names."""

import os
from pathlib import Path

import pytest

from appium_mcp_base.errors import CallError
from appium_mcp_devices.screen.covers import Covered
from appium_mcp_devices.screen.locators import Locators
from appium_mcp_devices.screen.matching import match_text
from appium_mcp_devices.screen.reading import read_screen
from appium_mcp_devices.screen.refs import Refs, RefTable
from appium_mcp_devices.screen.touch_points import OffScreen, reach
from tests.devices.screen.sources import lines

FOLDER = os.environ.get("APPIUM_MCP_SAMPLE_SCREENS")
pytestmark = pytest.mark.skipif(not FOLDER, reason="APPIUM_MCP_SAMPLE_SCREENS is not set")


def sample(name):
    return Path(FOLDER, f"{name}.xml").read_text()


def reach_text(name, text):
    screen = read_screen(sample(name))
    (element,) = match_text(screen.elements, text)
    return reach(screen, element)


def test_taps_with_the_keyboard_up():
    scrolled_away = reach_text("ios-keyboard-up", "One-button alert")
    assert isinstance(scrolled_away, OffScreen)
    assert scrolled_away.direction == "up"
    assert reach_text("ios-keyboard-up", "Pinned to the bottom") == Covered("the keyboard")
    assert 557 <= reach_text("ios-keyboard-up", "Sign In").point.y < 566


def test_a_plain_hyphen_matches():
    assert reach_text("android-settings-switches", "Wi-Fi").at_centre


def test_labels_without_text_and_rows_without_labels():
    assert any("button New File" in line for line in lines(sample("android-raw-flutter-file-tree")))
    assert any("row Battery | 100%" in line for line in lines(sample("android-settings-list")))


def test_a_flutter_sheet_is_a_dialog_below_its_scrim():
    shown = lines(sample("android-raw-flutter-file-tree"))
    assert shown[:3] == ["e1 button Scrim", "dialog EXPLORER", " e2 button verify_app"]


def test_a_failed_capture():
    with pytest.raises(CallError, match="failed to capture"):
        read_screen(sample("ios-failed-capture-typeany"))


def test_every_control_has_its_own_ref_and_its_own_xpath():
    paths = [path for path in Path(FOLDER).glob("*.xml") if "failed" not in path.name]
    assert paths
    for path in paths:
        screen = read_screen(path.read_text())
        refs, locators = Refs(RefTable(), screen), Locators(screen.tree)
        for element in filter(lambda element: element.is_control, screen.elements):
            assert refs.find(refs.of(element)) is element
            xml = element.node.xml
            assert xml.xpath(locators.by_strategy(element.node)["xpath"]) == [xml]
