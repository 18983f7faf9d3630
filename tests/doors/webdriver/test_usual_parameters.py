"""Checked commands, with the parameters that clients really give them, reach the driver."""

import asyncio

import pytest
from aiohttp import web
from appium.options.common import AppiumOptions
from appium.webdriver import Remote
from appium.webdriver.client_config import AppiumClientConfig

from tests.doors.webdriver.client import Suite
from tests.support.faults import answer_with
from tests.support.lab import token

APP = "com.example.demo"
ON_BOTH = [
    ("activate_app", APP),
    ("app_strings", "en"),
    ("background_app", -1),
    ("execute_script", "mobile:deepLink", {"url": "shop://a/b?c=1&d=2", "package": APP}),
    ("execute_script", "mobile: getContexts", {"waitForWebviewMs": 5000}),
    ("execute_script", "return document.title"),
    ("get", "https://example.com/search?q=a%20b&page=2#top"),
    ("get_device_time", "YYYY-MM-DD HH:mm"),
    ("get_images_similarity", b"YQ==", b"Yg=="),
    ("hide_keyboard", "Done"),
    ("lock", 1),
    ("log_event", "shop", "checkout"),
    ("remove_app", APP),
    ("set_clipboard_text", "it's <b>&</b>"),
    ("set_location", -33.86, 151.2, 10),
    ("set_page_load_timeout", 30),
    ("start_recording_screen",),
    ("stop_recording_screen",),
    ("terminate_app", APP),
    ("update_settings", {"defaultActiveApplication": "com.apple.springboard"}),
]
ON_ONE = {
    "android": [
        ("execute_script", "mobile: startActivity", {"intent": f"{APP}/.MainActivity"}),
        ("finger_print", 1),
        ("get_log", "logcat"),
        ("get_performance_data", APP, "memoryinfo", 5),
        ("long_press_keycode", 4, 1),
        ("make_gsm_call", "+15551234567", "call"),
        ("pull_folder", "/sdcard/Download/"),
        ("push_file", f"@{APP}/files/a.txt", "YQ=="),
        ("send_sms", "+15551234567", "Your code is 123-456. Don't share it!"),
        ("set_network_speed", "lte"),
        ("set_power_capacity", 50),
        ("toggle_location_services",),
    ],
    "ios": [
        ("execute_script", "mobile: launchApp", {"bundleId": APP, "arguments": ["-a", "(b)"]}),
        ("get_log", "syslog"),
        ("press_button", "home"),
        ("shake",),
        ("toggle_touch_id_enrollment",),
        ("touch_id", True),
    ],
}


async def test_the_python_clients_calls_reach_the_driver(lab, platform):
    config = AppiumClientConfig(lab.origin, username="any", password=token("first"))
    options = AppiumOptions().set_capability("platformName", platform)
    driver = await asyncio.to_thread(Remote, lab.origin, options=options, client_config=config)
    answer_with(lab.appium, lambda _: True, lambda: web.json_response({"value": ""}))
    for name, *arguments in ON_BOTH + ON_ONE[platform]:
        lab.appium.requests.clear()
        await asyncio.to_thread(getattr(driver, name), *arguments)
        assert any(each.method == "POST" for each in lab.appium.requests), name


@pytest.mark.parametrize("context", ["WEBVIEW_com.example.demo", "WEBVIEW_4021.1", "CHROMIUM"])
async def test_a_web_views_name_reaches_the_driver(lab, context):
    await (suite := Suite.of(lab)).start()
    await suite.attempt("POST", "context", {"name": context})
    assert {"name": context} in [each.body for each in lab.commands()]
