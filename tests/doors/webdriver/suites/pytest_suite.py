"""An ordinary suite for Appium's Python client. `lab` is what `config python` prints."""

import base64
import json
import os

import pytest
from appium.webdriver.common.appiumby import AppiumBy
from lab import connect
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver.support.wait import WebDriverWait

APP = "com.example.demo"
PHONES = json.loads(os.environ["PHONES"])


@pytest.fixture(scope="module", params=PHONES, ids=lambda phone: phone["platformName"])
def driver(request):
    with connect(request.param) as driver:
        yield driver


def named(driver, name):
    return driver.find_element(AppiumBy.ACCESSIBILITY_ID, name)


def test_signing_in(driver):
    driver.implicitly_wait(0.1)
    named(driver, "username").send_keys("Zoë")
    named(driver, "password").send_keys("open sesame")
    button = named(driver, "sign-in")
    button.click()
    assert WebDriverWait(driver, 5).until(lambda _: named(driver, "greeting")).is_displayed()
    assert "Welcome, Zoë" in driver.page_source
    with pytest.raises(StaleElementReferenceException):
        button.click()
    with pytest.raises(NoSuchElementException):
        named(driver, "sign-in")


def test_alerts_and_gestures(driver):
    named(driver, "show-alert").click()
    assert "Delete draft?" in driver.switch_to.alert.text
    driver.switch_to.alert.dismiss()
    size = driver.get_window_size()
    x, y = size["width"] // 2, size["height"] // 2
    driver.swipe(x, y * 3 // 2, x, y, 100)
    assert driver.get_screenshot_as_png().startswith(b"\x89PNG")


def test_the_device(driver):
    driver.orientation = "LANDSCAPE"
    assert driver.orientation == "LANDSCAPE"
    driver.orientation = "PORTRAIT"
    driver.update_settings({"snapshotMaxDepth": 60})
    assert driver.get_settings()["snapshotMaxDepth"] == 60
    assert driver.current_context == "NATIVE_APP"
    assert not driver.is_keyboard_shown()
    if driver.capabilities["platformName"] == "Android":
        assert driver.current_package == APP
        data = base64.b64encode(b"a receipt").decode()
        driver.push_file("/sdcard/Download/receipt.txt", data)
        assert driver.pull_file("/sdcard/Download/receipt.txt") == data


def test_restarting_the_app(driver):
    assert driver.is_app_installed(APP)
    assert driver.terminate_app(APP)
    assert driver.query_app_state(APP) == 1
    driver.activate_app(APP)
    assert named(driver, "title").text == "Demo"


def test_that_is_meant_to_fail(driver):
    named(driver, "basket").click()
