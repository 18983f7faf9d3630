"""The agents' quirks, alike on the simulated server and through the real drivers."""

import io

import pytest
from lxml import etree
from PIL import Image
from selenium.common import exceptions
from selenium.webdriver import ActionChains

from tests.devices.simulated.conftest import connect
from tests.standins.controls import CONTROLS_ID, PAGES
from tests.standins.faulty_keyboards import FAULTY_KEYBOARDS

REAL = pytest.param("real", marks=[pytest.mark.real, pytest.mark.xdist_group("appium")])
both_ways = pytest.mark.parametrize("server", ["simulated", REAL])
APP_KEYS = {"android": "appPackage", "ios": "bundleId"}


class Hand:
    """The official client, in a session on the app of awkward controls."""

    def __init__(self, driver, phone):
        self.driver, self.phone, self.app = driver, phone, phone.controls

    def open(self, page):
        self.app.open(page)
        self.phone.epoch += 1

    def __getitem__(self, name):
        node = self.phone.screen.nodes[name]
        return self.driver.find_element("xpath", node.getroottree().getpath(node))

    def source(self, xpath):
        return etree.fromstring(self.driver.page_source.encode()).xpath(xpath)

    def keys(self, text):
        ActionChains(self.driver).send_keys(text).perform()

    def drag(self, *points):
        self.driver.swipe(*(side * self.phone.screen.scene.unit for side in points))


@pytest.fixture
def server():
    return "simulated"


@pytest.fixture
def start(request, server):
    def started(platform, **capabilities):
        if server == "real":
            appium = request.getfixturevalue("real_appium")
            url, phone = appium.url, appium.phones[f"{platform}-0"]
            driver = {"android": "UiAutomator2", "ios": "XCUITest"}[platform]
            capabilities |= {**appium.capabilities(phone.udid), "automationName": driver}
        else:
            appium, url = request.getfixturevalue("served")
            phone = appium.phones[platform]
        capabilities[APP_KEYS[platform]] = CONTROLS_ID
        return Hand(connect(url, platform, udid=phone.udid, **capabilities), phone)

    return started


@both_ways
def test_android_sets_text_and_presses_no_key(start):
    hand = start("android")
    app = hand.app
    hand.open("Fields")
    for name in ("email", "city", "nickname", "passphrase"):
        hand[name].send_keys("a")
        hand[name].send_keys("b")
    assert (app.email, app.city, app.nickname, app.focus) == ("b", "ab", "", None)
    assert app.passphrase == "•" * 11 + "b"
    hand["nickname"].click()
    hand["nickname"].send_keys("c")
    assert app.nickname == "c"

    hand["search"].click()
    hand["search"].send_keys("tea\n")
    assert (app.search, app.searched) == ("tea\n", ())
    hand["search"].send_keys("tea\\n")
    assert app.searched == ("tea\\n",)
    with pytest.raises(exceptions.InvalidElementStateException):
        hand["first-name-label"].send_keys("x")
    assert hand.source("//*[@error='Enter a valid address']/@hint") == ["Email"]
    with pytest.raises(exceptions.WebDriverException, match="attribute is unknown"):
        hand["email"].get_attribute("error")


@both_ways
def test_android_keys_need_the_focus_and_a_key(start):
    hand = start("android")
    hand.open("Fields")
    hand.keys("lost")
    hand["first-name"].click()
    with pytest.raises(exceptions.InvalidArgumentException, match="KeyCharacterMap"):
        hand.keys("ab😀c")
    for code in (67, 61):
        hand.driver.execute_script("mobile: pressKey", {"keycode": code})
    assert (hand.app.first_name, hand.app.focus) == ("a", "last-name")
    assert hand.driver.switch_to.active_element == hand["last-name"]


@both_ways
def test_android_input_methods_type_any_text_and_submit(start):
    hand = start("android")
    hand.open("Fields")
    hand["search"].click()
    hand.driver.execute_script("mobile: type", {"text": "日本😀 a&b%sc"})
    hand.driver.execute_script("mobile: performEditorAction", {"action": "search"})
    assert hand.app.searched == ("日本😀 a&b c",)


def test_androids_picker_and_slider(start):
    hand = start("android")
    hand.open("Choices")
    hand["numberpicker_input"].click()
    hand["numberpicker_input"].clear()
    hand["numberpicker_input"].send_keys("July")
    assert (hand["numberpicker_input"].text, hand.app.month) == ("July", "March")
    hand.keys("\ue007")
    hand["next-month"].click()
    assert hand.app.month == "August"
    hand["volume"].send_keys("170")
    assert hand["volume"].text == "100.0"
    with pytest.raises(exceptions.InvalidArgumentException):
        hand["volume"].send_keys("loud")


def test_android_finds_a_stale_element_again_by_its_locator(start):
    hand = start("android")
    single = hand.driver.find_element("id", "toolbar")
    (listed,) = hand.driver.find_elements("id", "items")
    hand.phone.epoch += 1
    assert single.is_displayed()
    with pytest.raises(exceptions.StaleElementReferenceException):
        listed.is_displayed()


@both_ways
@pytest.mark.parametrize("keep", [False, True])
def test_the_android_driver_clears_the_apps_data_unless_told_not_to(start, keep):
    hand = start("android", noReset=keep)
    assert any(event.kind == "clear_app" for event in hand.phone.events) is not keep


@both_ways
def test_ios_taps_what_it_is_to_type_into(start):
    hand = start("ios")
    app = hand.app
    hand.open("Fields")
    for name in ("email", "passphrase"):
        hand[name].send_keys("a")
        hand[name].send_keys("b")
    assert (app.email, app.passphrase, hand["passphrase"].text) == ("nobodyab", "ab", "••")
    hand["email"].clear()
    assert (app.email, hand["email"].get_attribute("value")) == ("", "Email")
    hand["search"].send_keys("teb\ue003a")
    with pytest.raises(exceptions.InvalidElementStateException, match="dismiss the keyboard"):
        hand.driver.execute_script("mobile: hideKeyboard", {})
    hand.keys("😀\ue007")
    assert app.searched == ("tea😀",)
    hand.open("Basket")
    hand["delete"].send_keys("x")
    assert app.deleted == 1


@both_ways
def test_ios_wheels_sliders_and_switches(start):
    hand = start("ios")
    app = hand.app
    hand.open("Choices")
    for month in ("July", "Smarch"):
        hand["month"].send_keys(month)
        assert app.month == "July"
    asked = {"elementId": hand["month"].id, "order": "previous", "value": "May"}
    hand.driver.execute_script("mobile: selectPickerWheelValue", asked)
    assert app.month == "June"
    hand["volume"].send_keys("0.7")
    with pytest.raises(exceptions.InvalidArgumentException):
        hand["volume"].send_keys("20")
    assert hand["volume"].text == "70%"
    hand["wifi"].click()
    hand["bluetooth"].click()
    assert (app.wifi, app.bluetooth) == (False, False)
    hand["wifi-knob"].click()
    hand.driver.tap([(350, 172)])
    assert (app.wifi, app.bluetooth) == (True, True)


@both_ways
def test_back_on_ios_taps_the_first_button_of_the_bar(start):
    hand = start("ios")
    hand.open("Basket")
    hand.driver.back()
    assert (hand.app.page, hand.app.editing) == ("root", False)
    hand.driver.back()
    assert hand.app.editing


@both_ways
@pytest.mark.parametrize(
    ("capabilities", "shown"),
    [
        ({}, False),
        ({"settings[respectSystemAlerts]": True}, True),
        ({"settings": {"defaultActiveApplication": "com.apple.springboard"}}, True),
    ],
)
def test_an_ios_prompt_is_in_the_source_only_if_asked_for(start, capabilities, shown):
    hand = start("ios", **capabilities)
    hand.open("Messages")
    hand.app.press("use-camera")
    assert bool(hand.source("//*[@label='Allow']")) is shown
    assert bool(hand.source("//*[@label='Save draft']")) is not shown
    hand.driver.switch_to.alert.accept()
    assert hand.app.camera == "allowed"


def test_a_toast_is_brief_and_has_no_bounds_on_android(start, platform):
    hand = start(platform)
    hand.open("Messages")
    hand.phone.clock = lambda: 0
    hand["save-draft"].click()
    (toast,) = hand.source("//*[@text='Draft saved' or @label='Draft saved']")
    if platform == "android":
        assert (toast.getparent().tag, toast.get("bounds")) == ("hierarchy", None)
    hand.phone.clock = lambda: 4
    assert "Draft saved" not in hand.driver.page_source


def test_a_sheet_takes_the_tap_that_was_meant_for_the_page(start, platform):
    hand = start(platform)
    hand.open("Basket")
    hand["review"].click()
    assert hand["delete"].rect == hand["pay"].rect
    hand["delete"].click()
    assert (hand.app.paid, hand.app.deleted) == (1, 0)


def test_a_drag_moves_the_list_that_scrolls_that_way(start, platform):
    hand = start(platform)
    hand.open("Gallery")
    hand.drag(300, 700, 100, 700)
    hand.drag(300, 400, 150, 400)
    hand.drag(100, 400, 100, 300)
    assert (hand.app.carousel, hand.app.scrolled) == (150, 100)
    assert ("Card 9" in hand.driver.page_source) is (platform == "ios")


def test_code_boxes_move_the_focus_on_and_a_mask_formats(start, platform):
    hand = start(platform)
    hand.open("Verification")
    hand["code-1"].send_keys("482913")
    assert hand.app.code == {"android": "4", "ios": "482913"}[platform]
    hand["phone-number"].send_keys("5550109999")
    assert hand["phone-number"].text == "(555) 010-9999"


def test_every_page_opens_from_its_row_and_is_drawn(start, platform):
    hand, pictures = start(platform), set()
    for number, page in enumerate(PAGES, 1):
        hand[f"row-{number}"].click()
        assert hand.app.page == page
        picture = Image.open(io.BytesIO(hand.driver.get_screenshot_as_png()))
        pictures.add(picture.crop((0, 300, 1000, 2000)).tobytes())
        hand["BackButton"].click()
    assert len(pictures) == len(PAGES)


def test_faulty_keyboards_and_an_agent_that_only_says_yes(start, platform):
    hand, arrived = start(platform), {}
    hand.open("Fields")
    for name, fault in FAULTY_KEYBOARDS.items():
        hand.phone.keyboard_fault = fault
        hand["city"].clear()
        hand["city"].send_keys("Oslo")
        arrived[name] = hand.app.city
    assert arrived == {"drop": "Oso", "double": "Osllo", "change": "Os7o", "nothing": ""}
    hand.phone.ignored = {"tap", "rotate"}
    hand["BackButton"].click()
    hand.driver.orientation = "LANDSCAPE"
    assert (hand.app.page, hand.phone.orientation) == ("Fields", "PORTRAIT")
