"""The drivers' `mobile:` methods on a simulated phone."""

import shlex
from typing import Any

from appium_mcp_devices.simulated.actions import commit_text, perform_editor_action
from appium_mcp_devices.simulated.demo import APP_ID
from appium_mcp_devices.simulated.elements import AndroidElements, IosElements
from appium_mcp_devices.simulated.phone import SimulatedPhone
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.session import SimulatedSession
from appium_mcp_devices.simulated.settings_app import SETTINGS_IDS
from appium_mcp_devices.simulated.system import run_system

_APP_KEYS = {"android": "appId", "ios": "bundleId"}


def run_mobile(session: SimulatedSession, name: str, arguments: dict[str, Any]) -> Any:
    if name in {"terminateApp", "launchApp"} and arguments.get("bundleId") == session.tested_app:
        session.expects_app = name == "launchApp"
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
        case "android", "scrollGesture" | "swipeGesture":
            phone.note(name, detail=arguments["direction"])
            sign = {"down": 1, "up": -1}.get(arguments["direction"].lower(), 0)
            before, points = phone.front.scrolled, round(300 * arguments["percent"])
            phone.scroll_by(sign * (points if name == "scrollGesture" else -points))
            if name == "scrollGesture":  # Whether it can scroll further.
                return abs(phone.front.scrolled - before) == points
        case _, "replaceElementValue" if isinstance(elements, AndroidElements):
            elements.type(arguments["elementId"], arguments["text"], replace=True)
        case _, "selectPickerWheelValue" if isinstance(elements, IosElements):
            order, offset = arguments["order"].lower(), arguments.get("offset", 0.2)
            elements.step_wheel(arguments["elementId"], order, offset)
        case "android", "type":
            commit_text(phone, str(arguments["text"]))
            return True
        case "android", "performEditorAction":
            perform_editor_action(phone, str(arguments["action"]))
        case "ios", "keys":
            phone.type("".join(arguments["keys"]))
        case "ios", "source":
            return session.screen().source_without(arguments.get("excludedAttributes", ""))
        case "ios", "activeAppInfo":
            return {"bundleId": session.screen().app_id}
        case "android", "acceptAlert" | "dismissAlert":
            phone.answer_alert(name == "acceptAlert", arguments.get("buttonLabel"))
        case "ios", "alert" if arguments["action"] == "getButtons":
            return [view.text for view in phone.alert().children if view.kind == "button"]
        case "ios", "alert":
            phone.answer_alert(arguments["action"] == "accept", arguments.get("buttonLabel"))
        case _, "isKeyboardShown":
            return phone.screen.scene.keyboard
        case "android", "hideKeyboard":
            was_shown = phone.screen.scene.keyboard
            phone.hide_keyboard()
            return was_shown
        case "ios", "hideKeyboard":
            _dismiss_keyboard(phone, [*arguments.get("keys", ()), "done"])
        case _:
            return NotImplemented
    return None


def _dismiss_keyboard(phone: SimulatedPhone, key_names: list[str]) -> None:
    """XCUIApplication+FBHelpers.m can only tap a key, with all that the key does in the app."""
    if not phone.screen.scene.keyboard or not phone.obeys("hide_keyboard"):
        return
    for name in key_names:
        if key := phone.screen.view(f"key-{name}"):
            phone.touch("tap", *key.rect.centre)
    if phone.focus:
        raise Refusal("invalid element state", "Did not know how to dismiss the keyboard.")
    phone.front.keyboard = False


def _point(session: SimulatedSession, arguments: dict[str, Any]) -> tuple[float, float]:
    if "elementId" not in arguments:
        return arguments["x"], arguments["y"]
    rect = session.elements.rect(arguments["elementId"])
    return (rect.x + arguments["x"], rect.y + arguments["y"]) if "x" in arguments else rect.centre


def _apps(phone: SimulatedPhone, name: str, arguments: dict[str, Any]) -> Any:
    key = _APP_KEYS[phone.platform]
    match phone.platform, name:
        case _, "activateApp":
            phone.activate(arguments[key])
        case "ios", "launchApp":
            if arguments.get("arguments") and arguments[key] not in phone.running:
                phone.note("launch_arguments", arguments[key], arguments["arguments"])
            phone.activate(arguments[key])
        case _, "terminateApp":
            return phone.terminate(arguments[key])
        case _, "removeApp":
            return phone.uninstall(arguments[key], keep_data=bool(arguments.get("keepData")))
        case _, "isAppInstalled":
            return arguments[key] in phone.installed
        case _, "queryAppState":
            return phone.app_state(arguments[key])
        case _, "clearApp":
            phone.clear_data(arguments[key])
            return True
        case "android", "listApps":
            return {
                app_id: {"packageName": app_id, "versionCode": str(phone.build_of(app_id).version)}
                for app_id in phone.installed
            }
        case "ios", "listApps":
            system = arguments.get("applicationType") == "System"
            return {
                app_id: {
                    "CFBundleDisplayName": title,
                    "CFBundleVersion": str(phone.build_of(app_id).version),
                }
                for app_id, title in phone.installed.items()
                if system == (app_id == SETTINGS_IDS["ios"])
            }
        case _, "backgroundApp":
            phone.note("background", phone.foreground, arguments.get("seconds"))
            if arguments.get("seconds", -1) < 0:
                phone.go_home()
        case _, "deepLink":
            app_id = arguments.get("package") or arguments.get("bundleId") or APP_ID
            url = arguments["url"]
            if phone.platform == "android":  # It passes through a shell, with only `&` escaped.
                url = shlex.split(url.replace("&", r"\&"))[0]
            phone.open_link(app_id, url)
        case "android", "startActivity":
            component = arguments.get("component") or arguments.get("intent") or ""
            if extras := arguments.get("extras"):  # The driver joins them into a line for a shell.
                line = " ".join(f"--e{kind} {' '.join(map(str, rest))}" for kind, *rest in extras)
                phone.note("launch_arguments", arguments.get("package"), shlex.split(line))
            phone.activate(arguments.get("package") or component.partition("/")[0])
        case "android", "getCurrentActivity":
            return ".MainActivity"
        case "android", "getCurrentPackage":
            return phone.screen.app_id
        case _:
            return NotImplemented
    return None
