"""Finding a web view from the native side, and the chromedriver that Android's need."""

import json

import pytest

from appium_mcp.cli.doctor.devices import check_chromedriver
from appium_mcp.cli.quickstart.installation import chromedriver_flags
from appium_mcp.settings import Settings
from appium_mcp_devices.inventory.entries import Inventory
from appium_mcp_devices.webdriver import Refused
from tests.devices.screen.sources import android, band, button, lines, view


def test_a_native_snapshot_tells_of_a_web_view():
    assert "appium_context" not in str(lines(android(button("Back", 0))))
    shown = lines(android(button("Back", 0), view("WebView", band(300, 900))))
    assert shown[-1] == "(a web view is here: appium_context lists it and switches into it)"


def test_appium_gets_the_download_alone_or_the_folder(tmp_path):
    def flags(**given):
        return chromedriver_flags(Settings(**given).chromedriver)

    (tmp_path / "chromedriver_140").touch()
    assert flags() == []
    assert flags(chromedriver="download") == [
        "--allow-insecure=uiautomator2:chromedriver_autodownload"
    ]
    name, value = flags(chromedriver=str(tmp_path))[0].split("=", 1)
    assert name == "--default-capabilities"
    assert json.loads(value) == {"appium:chromedriverExecutableDir": str(tmp_path.resolve())}


@pytest.mark.parametrize("name", ["", "missing"])
def test_doctor_fails_a_folder_with_no_chromedriver(tmp_path, name):
    (finding,) = check_chromedriver(Inventory(), tmp_path / name)
    assert (finding.status, "APPIUM_MCP_CHROMEDRIVER" in finding.message) == ("failed", True)


def test_the_drivers_complaint_gets_the_remedy():
    said = "No Chromedriver found that can automate Chrome '140.0.7339'."
    error = Refused(
        {"error": "unknown error", "message": said}, read=False, element=None, hide=None
    )
    assert "APPIUM_MCP_CHROMEDRIVER" in str(error)
