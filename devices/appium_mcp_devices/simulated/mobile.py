"""The drivers' `mobile:` methods on a simulated phone."""

import base64
import datetime
import shlex
from typing import Any

from appium_mcp_devices.simulated.demo import APP_ID
from appium_mcp_devices.simulated.elements import AndroidElements
from appium_mcp_devices.simulated.phone import PERMISSIONS, SimulatedPhone
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.session import SimulatedSession
from appium_mcp_devices.simulated.settings_app import SETTINGS_IDS

_APP_KEYS = {"android": "appId", "ios": "bundleId"}


def run_mobile(session: SimulatedSession, name: str, arguments: dict[str, Any]) -> Any:
    """Each topic hands on what it does not know to the next."""
    if name in {"terminateApp", "launchApp"} and arguments.get("bundleId") == session.tested_app:
        session.expects_app = name == "launchApp"
    return _gesture(session, name, arguments)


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
        case "android", "type":
            # It goes through `adb shell input text`, which reads %s as a space.
            phone.commit_text(str(arguments["text"]).replace("%s", " "))
            return True
        case "android", "performEditorAction":
            phone.perform_editor_action(str(arguments["action"]))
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
            if phone.screen.scene.keyboard:
                phone.dismiss_keyboard([*arguments.get("keys", ()), "done"])
        case _:
            return _apps(phone, name, arguments)
    return None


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
            return _system(phone, name, arguments)
    return None


def _system(phone: SimulatedPhone, name: str, arguments: dict[str, Any]) -> Any:
    match phone.platform, name:
        case _, "deviceInfo":
            return {
                "manufacturer": "simulated",
                "model": "simulated",
                "locale": phone.locale,
                "timeZone": phone.time_zone,
                "bluetooth": {"state": "ON" if phone.radios["bluetooth"] else "OFF"},
            }
        case _, "batteryInfo":
            return {"level": phone.battery_percent / 100, "state": 2}
        case _, "getDeviceTime":
            return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        case _, "lock" | "unlock":
            phone.change("locked", name == "lock" and not arguments.get("seconds"))
        case _, "isLocked":
            return phone.locked
        case ("android", "openNotifications") | (
            "ios",
            "shake" | "resetPermission" | "clearKeychains",
        ):
            phone.note(name, detail=arguments.get("service"))
        case ("android", "pressKey") | ("ios", "pressButton"):
            key = arguments["keycode" if name == "pressKey" else "name"]
            is_long = bool(arguments.get("isLongPress"))
            phone.press_key(key, arguments.get("metastate") or 0, is_long=is_long)
        case _, "getClipboard":
            return base64.b64encode(phone.clipboard.encode()).decode()
        case _, "setClipboard":
            phone.change("clipboard", base64.b64decode(arguments["content"]).decode())
        case ("android", "setGeolocation") | ("ios", "setSimulatedLocation"):
            altitude = arguments.get("altitude", 0.0)
            phone.change("location", (arguments["latitude"], arguments["longitude"], altitude))
        case "android", "getGeolocation":
            place = phone.location or (0.0, 0.0, 0.0)
            return dict(zip(("latitude", "longitude", "altitude"), place, strict=True))
        case "ios", "getSimulatedLocation":
            latitude, longitude, _ = phone.location or (None, None, None)
            return {"latitude": latitude, "longitude": longitude}
        case ("android", "resetGeolocation") | ("ios", "resetSimulatedLocation"):
            phone.location = None
        case _, "pushFile":
            phone.files[arguments["remotePath"]] = base64.b64decode(arguments["payload"])
        case _, "pullFile":
            if arguments["remotePath"] not in phone.files:
                raise Refusal("unknown error", "The remote file does not exist")
            return base64.b64encode(phone.files[arguments["remotePath"]]).decode()
        case _, "deleteFile":
            return _delete(phone, arguments["remotePath"])
        case "android", "sendSms":
            phone.messages.append(arguments["message"])
        case _:
            return _modes(phone, name, arguments)
    return None


def _delete(phone: SimulatedPhone, path: str) -> bool | None:
    """Android's driver refuses a folder, and XCUITest deletes it with all that is in it."""
    inside = [each for each in phone.files if f"{each}/".startswith(f"{path}/")]
    if phone.platform == "android" and inside not in ([], [path]):
        raise Refusal("unknown error", f"The item at '{path}' is not a file")
    if phone.platform == "ios" and not inside:
        raise Refusal("unknown error", f"Path '{path}' does not exist on the device")
    for each in inside:
        del phone.files[each]
    return bool(inside) if phone.platform == "android" else None


def _modes(phone: SimulatedPhone, name: str, arguments: dict[str, Any]) -> Any:
    """As the drivers' appearance.ts and network.ts answer."""
    match phone.platform, name:
        case "android", "getUiMode":
            return "yes" if phone.dark_mode else "no"
        case "ios", "getAppearance":
            return {"style": "dark" if phone.dark_mode else "light"}
        case "android", "getConnectivity":
            found = {"airplaneMode": phone.airplane_mode, **phone.radios}
            asked = arguments.get("services") or ("wifi", "data", "airplaneMode")
            return {each: found[each] for each in ([asked] if isinstance(asked, str) else asked)}
        case "android", "isGpsEnabled":
            return phone.radios["gps"]
        case "android", "toggleGps":
            phone.radios["gps"] = not phone.radios["gps"]
        case "android", "bluetooth" if arguments["action"] != "unpairAll":
            phone.radios["bluetooth"] = arguments["action"] == "enable"
        case ("android", "setUiMode") | ("ios", "setAppearance"):
            style = arguments.get("value") or arguments["style"]
            phone.change("dark_mode", style in ("yes", "dark"))
        case "android", "setConnectivity":
            phone.radios |= {each: arguments[each] for each in arguments.keys() & {"wifi", "data"}}
            if "airplaneMode" in arguments:
                phone.change("airplane_mode", arguments["airplaneMode"])
        case _:
            return _permissions(phone, name, arguments)
    return None


def _permissions(phone: SimulatedPhone, name: str, arguments: dict[str, Any]) -> Any:
    app_id = arguments.get("appPackage") or arguments.get("bundleId", "")
    match phone.platform, name:
        case "android", "getPermissions":
            granted = [
                each for each in PERMISSIONS if phone.permissions.get((app_id, each)) == "yes"
            ]
            denied = [each for each in PERMISSIONS if each not in granted]
            return {"granted": granted, "denied": denied}.get(
                arguments.get("type", ""), PERMISSIONS
            )
        case "android", "changePermissions":
            names = arguments["permissions"]
            state = "yes" if arguments.get("action", "grant") in ("grant", "allow") else "no"
            for each in (
                PERMISSIONS if names == "all" else [names] if isinstance(names, str) else names
            ):
                phone.permissions[app_id, each] = state
        case "ios", "getPermission":
            return phone.permissions.get((app_id, arguments["service"]), "unset")
        case "ios", "setPermission":
            for service, state in arguments["access"].items():
                phone.permissions[app_id, service] = state
        case _:
            raise Refusal("unknown method", f"Unsupported execute method 'mobile: {name}'")
    return None
