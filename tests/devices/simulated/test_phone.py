"""The simulated phone, driven by the official Appium client."""

import asyncio
import io

import aiohttp
import pytest
from aiohttp import web
from PIL import Image
from selenium.common import exceptions

from tests.devices.simulated.conftest import connect
from tests.standins.simulated import StandInAppium

ID = "accessibility id"


@pytest.fixture(params=["android", "ios"])
def phone(request, served):
    return served[0].phones[request.param]


@pytest.fixture
def driver(served, phone):
    return connect(served[1], phone.platform, udid=phone.udid)


def sign_in(driver):
    driver.find_element(ID, "username").send_keys("first")
    driver.find_element(ID, "password").send_keys("open sesame")
    assert "sesame" not in driver.page_source
    driver.find_element(ID, "sign-in").click()


def test_signing_in_changes_the_page_and_makes_its_elements_stale(driver):
    button = driver.find_element(ID, "sign-in")
    button.click()
    assert driver.find_element(ID, "error").text == "Enter a username and a password"
    assert driver.find_element(ID, "username").text == "Username"
    sign_in(driver)
    assert driver.find_element(ID, "greeting").text == "Welcome, first"
    with pytest.raises(exceptions.StaleElementReferenceException):
        button.click()


def test_the_keyboard_takes_taps_on_what_it_covers(driver, phone):
    driver.find_element(ID, "username").click()
    driver.find_element(ID, "help").click()
    assert phone.events[-1].target.startswith("key-")
    driver.hide_keyboard()
    driver.find_element(ID, "help").click()
    assert phone.events[-1].target == "help"


def test_a_drag_scrolls_the_list_as_far_as_the_finger_moved(driver, phone):
    sign_in(driver)
    unit = phone.screen.scene.unit
    driver.swipe(100 * unit, 700 * unit, 100 * unit, 300 * unit)
    assert phone.app.scrolled == 400
    driver.tap([(100 * unit, 240 * unit)])
    assert phone.events[-1].target == "row-8"


def test_an_alert_blocks_the_app_until_it_is_answered(driver, phone):
    sign_in(driver)
    x, y, *_ = driver.find_element(ID, "notifications").rect.values()
    driver.find_element(ID, "show-alert").click()
    driver.tap([(x + 5, y + 5)])
    assert not phone.app.switch_on
    assert driver.switch_to.alert.text == "Delete draft?\nThis cannot be undone."
    driver.switch_to.alert.accept()
    driver.tap([(x + 5, y + 5)])
    assert phone.app.switch_on


def test_a_screenshot_has_three_pixels_a_point_and_follows_rotation(driver, phone):
    expected = {"android": (1080, 2400), "ios": (1170, 2532)}[phone.platform]
    assert Image.open(io.BytesIO(driver.get_screenshot_as_png())).size == expected
    driver.orientation = "LANDSCAPE"
    assert Image.open(io.BytesIO(driver.get_screenshot_as_png())).size == expected[::-1]


@pytest.mark.parametrize(
    ("platform", "strategy", "selector"),
    [
        ("android", "id", "com.example.demo:id/sign_in"),
        ("android", "id", "sign_in"),
        ("android", "class name", "android.widget.Button"),
        ("android", "xpath", "//*[@text='Sign in']"),
        ("android", "-android uiautomator", 'new UiSelector().textContains("gn i").instance(0)'),
        ("ios", "name", "sign-in"),
        ("ios", "-ios predicate string", "label BEGINSWITH[c] 'sign' AND visible == 1"),
        ("ios", "-ios class chain", '**/XCUIElementTypeButton[`label == "Sign in"`][1]'),
    ],
)
def test_locators(served, platform, strategy, selector):
    assert connect(served[1], platform).find_element(strategy, selector).text == "Sign in"


def test_a_selector_that_cannot_be_read_is_refused(driver):
    for strategy in ("xpath", "-android uiautomator", "-ios predicate string", "css selector"):
        with pytest.raises(exceptions.InvalidSelectorException):
            driver.find_element(strategy, "][")


def test_a_second_session_ends_the_first_and_finds_the_phone_as_it_was(served, driver, phone):
    sign_in(driver)
    second = connect(served[1], phone.platform, udid=phone.udid)
    assert second.find_element(ID, "greeting").text == "Welcome, first"
    with pytest.raises(exceptions.InvalidSessionIdException):
        driver.find_element(ID, "greeting")


def test_a_session_needs_a_known_or_a_free_phone(served, driver, phone):
    for capabilities in ({"udid": "unknown"}, {}):
        with pytest.raises(exceptions.SessionNotCreatedException):
            connect(served[1], phone.platform, **capabilities)


async def test_faults_can_be_injected_and_the_server_restarted_on_its_port():
    appium = StandInAppium([])
    url = await appium.start()
    await appium.stop()
    assert await appium.start(int(url.rpartition(":")[2])) == url
    appium.intercept = lambda received: asyncio.sleep(0, web.Response(status=503))
    async with aiohttp.ClientSession() as http, http.get(f"{url}/status") as response:
        assert response.status == 503
    assert [received.path for received in appium.requests] == ["/status"]
    await appium.stop()
