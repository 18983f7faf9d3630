"""The stand-ins carry what the real drivers send, before any of the product is involved."""

import subprocess

import pytest
from appium import webdriver
from appium.options.common import AppiumOptions

from tests.standins.apps import app_file
from tests.standins.fixtures import *  # noqa: F403
from tests.support.programs import free_port


@pytest.mark.real
@pytest.mark.xdist_group("appium")
@pytest.mark.parametrize(
    ("udid", "automation"), [("android-0", "UiAutomator2"), ("ios-0", "XCUITest")]
)
def test_the_official_client_signs_in_through_a_real_driver(
    real_appium, udid, automation, tmp_path
):
    phone = real_appium.phones[udid]
    name, contents = app_file(phone.platform, "com.example.demo")
    (tmp_path / name).write_bytes(contents)
    phone.uninstall("com.example.demo")
    capabilities = {"platformName": phone.platform, "automationName": automation, "udid": udid}
    capabilities |= {
        "systemPort": free_port(),
        "wdaLocalPort": free_port(),
        "mjpegServerPort": free_port(),
        "app": str(tmp_path / name),
    }
    options = AppiumOptions().load_capabilities(capabilities | real_appium.capabilities(udid))
    with webdriver.Remote(real_appium.url, options=options) as driver:
        driver.find_element("accessibility id", "username").send_keys("first")
        driver.find_element("accessibility id", "password").send_keys("secret")
        driver.find_element("accessibility id", "sign-in").click()
        assert driver.find_element("accessibility id", "greeting").text == "Welcome, first"
        assert phone.app.password == "secret"
    assert real_appium.sessions() == []


@pytest.mark.slow
def test_a_test_decides_what_adb_lists(stand_in_adb):
    stand_in_adb.states["android-1"] = "unauthorized"
    output = subprocess.check_output(
        ["adb", "devices", "-l"], env=stand_in_adb.environment, text=True
    )
    listed = [line.split()[:2] for line in output.strip().splitlines()[1:]]
    assert listed == [["android-0", "device"], ["android-1", "unauthorized"]]
