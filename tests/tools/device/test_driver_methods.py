"""Drivers ignore parameters that they do not know, so ours are held against their own tables."""

import ast
import json
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from appium_mcp.tools.device import TOOLS
from appium_mcp_base.errors import CallError
from appium_mcp_devices.drivers import settings
from tests.support import programs
from tests.tools.device.conftest import answers, hold, upload_app

APP = "com.example.demo"
DEMO = {"id": APP}
FILE = {"remotePath": "/sdcard/a"}
GRANT = {"permissions": "all", "permissionChangeAction": "grant", "target": "pm"}
BY_ACTION = {
    "appium_alert": {
        "accept": {"buttonLabel": "OK"},
        "dismiss": {"buttonLabel": "OK"},
        "get_text": {},
    },
    "appium_app_lifecycle": {
        **dict.fromkeys(("is_installed", "query_state", "terminate", "clear", "activate"), DEMO),
        "install": {"path": "artifact:"},
        "uninstall": {"id": "com.example.notes", "keepData": True},
        "list": {"applicationType": "System"},
        "background": {"seconds": 1},
        "deep_link": {"url": "demo://a", "waitForLaunch": True, **DEMO},
    },
    "appium_context": {"list": {}, "switch": {"context": "NATIVE_APP"}},
    "appium_driver_settings": {"get": {}, "update": {"settings": {}}},
    "appium_geolocation": {
        "set": {"latitude": 1, "longitude": 2, "altitude": 3},
        "get": {},
        "reset": {},
    },
    "appium_mobile_clipboard": {"set": {"content": "a"}, "get": {}},
    "appium_mobile_device_control": {
        "lock": {"seconds": 1},
        "unlock": {},
        "shake": {},
        "set_dark_mode": {"on": True},
        "set_airplane_mode": {"on": True},
        "clear_keychain": {},
        "open_notifications": {},
    },
    "appium_mobile_device_info": {
        **{name: {} for name in ("info", "battery", "dark_mode", "airplane_mode")},
        "time": {"format": "YYYY"},
    },
    "appium_mobile_file": {"push": {**FILE, "payloadBase64": "YQ=="}, "pull": FILE},
    "appium_mobile_keyboard": {"hide": {"keys": ["Go"]}, "is_shown": {}},
    "appium_mobile_permissions": {
        "get": {**DEMO, "permissionFilter": "granted", "service": "camera"},
        "update": {**DEMO, **GRANT, "access": {"camera": "yes"}},
        "reset": {"service": "camera"},
    },
    "appium_orientation": {"get": {}, "set": {"orientation": "PORTRAIT"}},
    "appium_screen_recording": {"start": {}, "stop": {}},
}
EVERY_CALL = [
    ("appium_gesture", {"action": "pinch_zoom", "scale": 2}),
    (
        "appium_gesture",
        {"action": "pinch_zoom", "scale": 2, "strategy": "accessibility id", "selector": "title"},
    ),
    *(("appium_set_value", {"strategy": "text", "selector": "Username", "text": t}) for t in "ab"),
    ("appium_app_lifecycle", {"action": "activate", "id": APP, "arguments": {"on": True}}),
    ("appium_set_value", {"text": "日", "w3cActions": True}),
    *((tool, {}) for tool in ("appium_get_window_size", "appium_logs", "appium_screenshot")),
    ("appium_mobile_press_key", {"key": "VOLUME_UP", "isLongPress": True}),
    *(
        (tool, {"action": action, **arguments})
        for tool, actions in BY_ACTION.items()
        for action, arguments in actions.items()
    ),
]
SENDING = ("mobile", "_for_app")
TABLES = """
const { AndroidUiautomator2Driver: android } = await import('appium-uiautomator2-driver');
const { XCUITestDriver: ios } = await import('appium-xcuitest-driver');
console.log(JSON.stringify({ android: android.executeMethodMap, ios: ios.executeMethodMap }));
"""


def methods_in_the_source():
    """The name in every `.mobile(...)` call, which has to be written out for this to see it."""
    for package in ("appium_mcp", "devices"):
        for path in set((programs.ROOT / package).rglob("*.py")) - {Path(settings.__file__)}:
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in SENDING:
                    name = node.args[0]
                    if ast.unparse(node) == "self.wire.mobile(method, arguments, read=read)":
                        continue  # That is `_for_app` itself.
                    for each in (
                        (name.body, name.orelse) if isinstance(name, ast.IfExp) else (name,)
                    ):
                        assert isinstance(each, ast.Constant), f"{path}:{node.lineno}"
                        yield f"mobile: {each.value}"


@pytest.fixture(scope="module")
def tables():
    programs.node_package("appium")
    command = [programs.node(), "--input-type=module", "--eval", TABLES]
    return json.loads(subprocess.check_output(command, cwd=programs.NODE_PARTS))


def fits(body, table):
    known = table.get(body["script"], {}).get("params", {})
    required, given = set(known.get("required", ())), set(body["args"][0])
    return body["script"] in table and required <= given <= {*required, *known.get("optional", ())}


def test_the_list_here_has_every_action():
    listed = {(tool, arguments.get("action")) for tool, arguments in EVERY_CALL}
    for tool in TOOLS:
        for action, operation in tool.operations.items():
            assert (tool.name, action) in listed or not operation.on_session


@pytest.mark.real
async def test_every_setting_is_read_and_put_back_by_a_drivers_own_methods(driving, tables):
    lab, words = driving.lab, {"permissions": [APP], "permission": [APP, "camera"]}
    session = await lab.services.lab.peek(await lab.services.lab.ownership.find(driving.session_id))
    session.wire.witness = None
    for name, setting in settings.SETTINGS.items():
        for step, more in ((setting.read, []), (setting.write, [["a"]]), (setting.write, [""])):
            with suppress(CallError):
                await (step or setting.write)(
                    session.phone, *words.get(name, ()), *(more if step else [""])
                )
    bodies = [each.body for each in lab.appium.requests if "script" in (each.body or {})]
    assert len({each["script"] for each in bodies}) > 20
    assert not [each for each in bodies if not any(fits(each, table) for table in tables.values())]


@pytest.mark.real
async def test_every_mobile_call_fits_its_drivers_table(lab, tables):
    seen = set()
    for platform, table in tables.items():
        lab.appium.intercept = None
        held = await hold(lab, None, platform)
        app = await upload_app(held.caller, platform)
        lab.appium.requests.clear()
        for tool, arguments in EVERY_CALL:
            held.phone.app.alert = tool == "appium_alert"
            await held.caller.attempt(
                tool, **arguments | ({"path": app} if "path" in arguments else {})
            )
        flow = "appId: com.example.demo\n---\n- launchApp\n- tapOn: Sign in"
        await held.caller.call("appium_flow", flow=flow)
        in_front = "com.android.permissioncontroller"
        rare = {
            "context": "WEBVIEW_1",
            "deviceScreenInfo": {"scale": 3},
            "getCurrentPackage": in_front,
        }
        answers(lab.appium, rare | ({"queryAppState": 3} if platform == "android" else {}))
        await held.caller.call("appium_screenshot")
        await held.caller.call("appium_app_lifecycle", action="activate", **DEMO)
        await held.caller.delete(held.session_id)
        await lab.caller("admin").call("appium_devices", action="clean", device=held.phone.udid)

        for body in (each.body or {} for each in lab.appium.requests):
            if (script := body.get("script", "")).startswith("mobile:"):
                assert fits(body, table), (platform, body)
                seen.add(script)
    assert seen >= set(methods_in_the_source()), "Add a call that sends it to EVERY_CALL."
