"""The changes that a flow may make, known before it is played, by the tools that make them."""

from collections.abc import Iterator

from appium_mcp.flows.flow import Flow, Step

_APPS, _CONTROL = "appium_app_lifecycle", "appium_mobile_device_control"
_PERMISSIONS = "appium_mobile_permissions.update"
_CHANGES = {
    **dict.fromkeys(("stopApp", "killApp"), f"{_APPS}.terminate"),
    **dict.fromkeys(("openLink", "openBrowser"), f"{_APPS}.deep_link"),
    "clearState": f"{_APPS}.terminate {_APPS}.clear {_PERMISSIONS}",
    "clearKeychain": f"{_CONTROL}.clear_keychain",
    "setPermissions": _PERMISSIONS,
    **dict.fromkeys(("setAirplaneMode", "toggleAirplaneMode"), f"{_CONTROL}.set_airplane_mode"),
    **dict.fromkeys(("setDarkMode", "toggleDarkMode"), f"{_CONTROL}.set_dark_mode"),
    **dict.fromkeys(("setLocation", "travel"), "appium_geolocation.set"),
    "setOrientation": "appium_orientation.set",
    "tapOn": "appium_gesture.tap",
    "doubleTapOn": "appium_gesture.double_tap",
    "longPressOn": "appium_gesture.long_press",
    "swipe": "appium_gesture.swipe",
    "scroll": "appium_gesture.scroll",
    "scrollUntilVisible": "appium_gesture.scroll_to_element",
    "back": "appium_gesture.back",
    **dict.fromkeys(("inputText", "eraseText", "pasteText"), "appium_set_value"),
    "pressKey": "appium_mobile_press_key",
    "hideKeyboard": "appium_mobile_keyboard.hide",
}
_KEYS_OF_OTHER_TOOLS = {"back": _CHANGES["back"], "lock": f"{_CONTROL}.lock"}


def planned_calls(flow: Flow) -> set[str]:
    """Each as `tool` or `tool.action`, whatever conditions stand before it."""
    return {name for step in flow.every_step() for name in _changes(step)}


def _changes(step: Step) -> Iterator[str]:
    yield from _CHANGES.get(step.command, "").split()
    if step.command.startswith("inputRandom"):
        yield "appium_set_value"
    if step.command == "inputText" and "id" in step.options:
        yield _CHANGES["tapOn"]
    if step.command in ("openLink", "openBrowser") and "autoVerify" in step.options:
        yield _CHANGES["tapOn"]
    if step.command == "clearState" and "://" in str(step.options.get("appId")):
        yield _CHANGES["openLink"]
    if step.command == "scrollUntilVisible":
        yield _CHANGES["scroll"]
    if step.command == "pressKey":
        yield from _KEYS_OF_OTHER_TOOLS.get(str(step.options.get("key")).lower(), "").split()
    if step.command == "launchApp":
        if "://" in str(step.options.get("appId")):
            yield _CHANGES["openLink"]
        asked = {name for name, value in step.options.items() if str(value).lower() != "false"}
        yield from (f"{_APPS}.activate", f"{_APPS}.terminate")
        if "clearKeychain" in asked:
            yield _CHANGES["clearKeychain"]
        if "clearState" in asked:
            yield f"{_APPS}.clear"
        yield _PERMISSIONS
