"""The drivers' `mobile:` methods on a simulated phone."""

from typing import Any

from appium_mcp_devices.simulated.demo import APP_ID
from appium_mcp_devices.simulated.phone import SimulatedPhone
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.session import SimulatedSession
from appium_mcp_devices.simulated.system import run_system

_APP_KEYS = {"android": "appId", "ios": "bundleId"}


def run_mobile(session: SimulatedSession, name: str, arguments: dict[str, Any]) -> Any:
    answer = _gesture(session, name, arguments)
    for topic in (_apps, run_system):
        if answer is NotImplemented:
            answer = topic(session.phone, name, arguments)
    if answer is NotImplemented:
        raise Refusal("unknown method", f"Unsupported execute method 'mobile: {name}'")
    return answer


def _gesture(session: SimulatedSession, name: str, arguments: dict[str, Any]) -> Any:
    phone, elements = session.phone, session.elements
    element_id = arguments.get("elementId")
    match phone.platform, name:
        case ("android", "clickGesture") | ("ios", "tap"):
            phone.touch("tap", *_point(session, arguments))
        case ("android", "doubleClickGesture") | ("ios", "doubleTap"):
            phone.touch("double_tap", *_point(session, arguments))
        case ("android", "longClickGesture") | ("ios", "touchAndHold"):
            phone.touch("long_press", *_point(session, arguments))
        case ("android", "pinchOpenGesture" | "pinchCloseGesture") | ("ios", "pinch"):
            spread = "Open" in name or arguments.get("scale", 0) > 1
            target = elements.view(element_id).name if element_id else None
            phone.note("pinch", target, "open" if spread else "close")
        case "ios", "scroll" | "swipe":
            phone.note(name, detail=arguments["direction"])
            sign = {"down": 1, "up": -1}.get(arguments["direction"], 0)
            phone.scroll_by(sign * (300 if name == "scroll" else -300))
        case "android", "replaceElementValue":
            elements.clear(arguments["elementId"])
            elements.type(arguments["elementId"], arguments["text"])
        case "android", "type":
            phone.type(arguments["text"])
        case "android", "acceptAlert" | "dismissAlert":
            phone.answer_alert(name == "acceptAlert", arguments.get("buttonLabel"))
        case "ios", "alert" if arguments["action"] == "getButtons":
            return [view.text for view in phone.alert().children if view.kind == "button"]
        case "ios", "alert":
            phone.answer_alert(arguments["action"] == "accept", arguments.get("buttonLabel"))
        case _, "isKeyboardShown":
            return phone.screen.scene.keyboard
        case _, "hideKeyboard":
            phone.note("hide_keyboard")
            phone.app.keyboard = False
        case _:
            return NotImplemented
    return None


def _point(session: SimulatedSession, arguments: dict[str, Any]) -> tuple[float, float]:
    if "elementId" not in arguments:
        return arguments["x"], arguments["y"]
    rect = session.elements.rect(arguments["elementId"])
    return (rect.x + arguments["x"], rect.y + arguments["y"]) if "x" in arguments else rect.centre


def _apps(phone: SimulatedPhone, name: str, arguments: dict[str, Any]) -> Any:
    key = _APP_KEYS[phone.platform]
    match phone.platform, name:
        case (_, "activateApp") | ("ios", "launchApp"):
            phone.activate(arguments[key])
        case _, "terminateApp":
            return phone.terminate(arguments[key])
        case _, "removeApp":
            return phone.uninstall(arguments[key])
        case _, "isAppInstalled":
            return arguments[key] in phone.installed
        case _, "queryAppState":
            return phone.app_state(arguments[key])
        case _, "clearApp":
            phone.terminate(arguments[key])
            phone.note("clear_app", arguments[key])
            return True
        case "android", "listApps":
            return {app_id: {"packageName": app_id} for app_id in phone.installed}
        case "ios", "listApps":
            apps = phone.installed if arguments.get("applicationType") != "System" else {}
            return {app_id: {"CFBundleDisplayName": title} for app_id, title in apps.items()}
        case _, "backgroundApp":
            phone.note("background", phone.foreground, arguments.get("seconds"))
            if arguments.get("seconds", -1) < 0:
                phone.go_home()
        case _, "deepLink":
            phone.note("deep_link", detail=arguments["url"])
            phone.activate(arguments.get("package") or arguments.get("bundleId") or APP_ID)
        case "android", "getCurrentPackage":
            return phone.screen.scene.app_id
        case "ios", "activeAppInfo":
            return {"bundleId": phone.screen.scene.app_id}
        case _:
            return NotImplemented
    return None
