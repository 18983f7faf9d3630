"""The fixed parts of an exported pytest file."""

HEAD = """
import json
import os
from contextlib import suppress

import pytest
from appium import webdriver
from appium.options.common import AppiumOptions
from appium.webdriver.client_config import AppiumClientConfig
from selenium.common import StaleElementReferenceException, WebDriverException
from selenium.webdriver.remote.client_config import AuthType
from selenium.webdriver.support.wait import WebDriverWait

CAPABILITIES = $capabilities


@pytest.fixture
def driver():
    capabilities = CAPABILITIES | json.loads(os.environ.get("APPIUM_CAPABILITIES", "{}"))
    url = os.environ.get("APPIUM_URL", "http://127.0.0.1:4723")
    token = os.environ.get("APPIUM_MCP_TOKEN")
    if not token and capabilities.get("appium:app", "").startswith("artifact:"):
        del capabilities["appium:app"]  # Only a lab has that build, so the installed one is used.
    driver = webdriver.Remote(
        url,
        options=AppiumOptions().load_capabilities(capabilities),
        client_config=AppiumClientConfig(url, auth_type=AuthType.BEARER, token=token),
    )
    yield driver
    driver.quit()
"""

FUNCTIONS = {
    "until": """
def until(driver, locator, wanted, test, seconds=10):
    wait = WebDriverWait(driver, seconds, 0.2, [StaleElementReferenceException])
    return wait.until(lambda _: test(driver.find_elements(*locator)), f"{locator} is not {wanted}")
""",
    "find": '''
def find(driver, locator):
    """The one element that matches; with no locator, the one that has the focus."""
    if locator is None:
        return driver.switch_to.active_element
    return until(driver, locator, "one element", lambda found: len(found) == 1 and found[0])
''',
    "expect_visible": """
def expect_visible(driver, locator, seconds):
    until(driver, locator, "visible", lambda found: any(e.is_displayed() for e in found), seconds)
""",
    "expect_gone": """
def expect_gone(driver, locator, seconds):
    until(driver, locator, "gone", lambda found: not any(e.is_displayed() for e in found), seconds)
""",
    "expect_enabled": """
def expect_enabled(driver, locator, seconds):
    until(driver, locator, "enabled", lambda found: any(e.is_enabled() for e in found), seconds)
""",
    "expect_disabled": """
def expect_disabled(driver, locator, seconds):
    until(driver, locator, "disabled", lambda each: not all(e.is_enabled() for e in each), seconds)
""",
    "expect_attribute": """
def expect_attribute(driver, locator, name, value, seconds):
    def holds(found):
        return any(e.get_attribute(name) == value for e in found)

    until(driver, locator, f"{name}={value}", holds, seconds)
""",
    "expect_text": """
def expect_text(driver, locator, text, seconds):
    until(driver, locator, repr(text), lambda found: any(e.text == text for e in found), seconds)
""",
    "tap": """
def tap(driver, locator):
    find(driver, locator).click()
""",
    "clear": """
def clear(driver, locator):
    find(driver, locator).clear()
""",
    "type_text": """
def type_text(driver, locator, text):
    find(driver, locator).send_keys(text)
""",
    "type_code": """
def type_code(driver, boxes, code):
    for box, character in zip([find(driver, box) for box in boxes], code, strict=True):
        box.send_keys(character)
""",
    "turn_wheel": '''
def turn_wheel(driver, locator, value):
    """Android's wheel shows its value in a field, between buttons for the values next to it."""
    wheel = find(driver, locator)
    for side in (-1, 0):
        for _ in range(200):
            if wheel.find_element("class name", "android.widget.EditText").text == value:
                return
            wheel.find_elements("class name", "android.widget.Button")[side].click()
    pytest.fail(f"The wheel has no {value}")
''',
    "perform": """
def perform(driver, sources):
    driver.execute("actions", {"actions": sources})
""",
    "press_keys": """
def press_keys(driver, keys):
    actions = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
    perform(driver, [{"type": "key", "id": "keyboard", "actions": actions}])
""",
    "touch": '''
def touch(driver, *fingers):
    """Each finger's strokes are [x, y, end x, end y, hold ms, move ms, rest ms]."""
    sources = []
    for number, strokes in enumerate(fingers):
        actions = []
        for x, y, end_x, end_y, hold, move, rest in strokes:
            actions += [
                {"type": "pause", "duration": 100 if actions else 0},
                {"type": "pointerMove", "duration": 0, "x": x, "y": y},
                {"type": "pointerDown", "button": 0},
                {"type": "pause", "duration": hold},
                {"type": "pointerMove", "duration": move, "x": end_x, "y": end_y},
                {"type": "pause", "duration": rest},
                {"type": "pointerUp", "button": 0},
            ]
        finger = {"type": "pointer", "parameters": {"pointerType": "touch"}}
        sources.append(finger | {"id": f"finger{number}", "actions": actions})
    perform(driver, sources)
''',
    "press": """
def press(driver, locator, hold, times):
    box = find(driver, locator).rect
    centre = [int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2)]
    touch(driver, [[*centre, *centre, hold, 0, 0]] * times)
""",
    "go_back": """
def go_back(driver):
    driver.back()
""",
    "mobile": """
def mobile(driver, method, arguments):
    driver.execute_script(f"mobile: {method}", arguments)
""",
    "rotate": """
def rotate(driver, orientation):
    driver.orientation = orientation
""",
    "switch_context": """
def switch_context(driver, name):
    driver.switch_to.context(name)
""",
    "open_link": r"""
def open_link(driver, url, app):
    if CAPABILITIES["platformName"] == "Android":  # Its driver hands the link to a shell.
        url = url.replace(" ", "%20").replace('"', "%22")
        url = "".join("\\" + each if each in "'`$;|<>(){}\\" else each for each in url)
    mobile(driver, "deepLink", {"url": url, **app})
""",
    "open_page": """
def open_page(driver, url):
    driver.get(url)
""",
    "install_app": """
def install_app(driver, app):
    driver.install_app(app)
""",
    "set_clipboard": """
def set_clipboard(driver, text):
    driver.set_clipboard_text(text)
""",
    "set_pasteboard": '''
def set_pasteboard(driver, text, agent):
    """A real iPhone lets only the app in front use it, so WebDriverAgent goes there."""
    in_front = driver.execute_script("mobile: activeAppInfo")["bundleId"]
    with suppress(WebDriverException):  # A simulator needs none.
        driver.activate_app(agent)
    driver.set_clipboard_text(text)
    if driver.get_clipboard_text() != text:
        pytest.fail("The pasteboard did not take the text")
    driver.activate_app(in_front)
''',
    "update_settings": """
def update_settings(driver, settings):
    driver.update_settings(settings)
""",
}
