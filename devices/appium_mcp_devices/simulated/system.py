"""The `mobile:` methods that concern a simulated phone itself, and not its screen or apps."""

import base64
import datetime
from typing import Any

from appium_mcp_devices.simulated.actions import press_key_code
from appium_mcp_devices.simulated.phone import PERMISSIONS, SimulatedPhone
from appium_mcp_devices.simulated.refusal import Refusal


def run_system(phone: SimulatedPhone, name: str, arguments: dict[str, Any]) -> Any:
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
            if phone.obeys(name, detail=arguments.get("seconds")):
                phone.locked = name == "lock" and not arguments.get("seconds")
        case _, "isLocked":
            return phone.locked
        case ("android", "openNotifications") | (
            "ios",
            "shake" | "resetPermission" | "clearKeychains",
        ):
            phone.note(name, detail=arguments.get("service"))
        case ("android", "pressKey") | ("ios", "pressButton"):
            key = arguments["keycode" if name == "pressKey" else "name"]
            if not phone.obeys("long_key" if arguments.get("isLongPress") else "key", detail=key):
                return None
            if key == "home":
                phone.go_home()
            elif name == "pressKey":
                press_key_code(phone, key, arguments.get("metastate") or 0)
        case _, "getClipboard":
            return base64.b64encode(phone.clipboard.encode()).decode()
        case _, "setClipboard" | "setGeolocation" | "setSimulatedLocation" | "pushFile" if (
            name in phone.ignored
        ):
            pass
        case _, "setClipboard":
            phone.clipboard = base64.b64decode(arguments["content"]).decode()
        case ("android", "setGeolocation") | ("ios", "setSimulatedLocation"):
            altitude = arguments.get("altitude", 0.0)
            phone.location = arguments["latitude"], arguments["longitude"], altitude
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
            if phone.obeys("dark_mode"):
                phone.dark_mode = (arguments.get("value") or arguments["style"]) in ("yes", "dark")
        case "android", "setConnectivity":
            phone.radios |= {each: arguments[each] for each in arguments.keys() & {"wifi", "data"}}
            if "airplaneMode" in arguments and phone.obeys("airplane_mode"):
                phone.airplane_mode = arguments["airplaneMode"]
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
            return NotImplemented
    return None
