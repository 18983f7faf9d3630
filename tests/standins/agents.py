"""The on-device agents: UiAutomator2's server and WebDriverAgent."""

import uuid
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from aiohttp import web

from appium_mcp_devices.simulated.mobile import run_mobile
from appium_mcp_devices.simulated.refusal import Refusal
from tests.standins.session import StandInSession


@dataclass(frozen=True)
class AgentCall:
    udid: str
    method: str
    path: str
    """Without /session/<id>."""
    body: Any


class Agent:
    def __init__(self, phone, calls):
        self.phone, self._calls = phone, calls
        self.session_id, self.session = None, StandInSession(phone, {})

    async def listen(self, port=0):
        """Returns the runner, whose `cleanup` closes the port."""
        runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.05)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        return runner

    def mobile(self, name, /, **arguments):
        given = {key: value for key, value in arguments.items() if value is not None}
        return run_mobile(self.session, name, given)

    async def _handle(self, request):
        body = await request.json() if request.body_exists else {}
        route = [unquote(part) for part in request.rel_url.raw_path.strip("/").split("/")]
        try:
            status, value = 200, self._answer(request.method, route, body)
        except Refusal as refusal:
            status, value = refusal.status, refusal.to_json()
        return web.json_response({"sessionId": self.session_id, "value": value}, status=status)

    def _answer(self, method, route, body):
        match method, *route:
            case "GET", "status":
                build = {"version": "1.0.0", "productBundleIdentifier": "stand-in"}
                return {"ready": True, "state": "success", "build": build, "os": {}, "ios": {}}
            case "GET", "sessions":
                return []
            case "POST", "session":
                self.session_id, self.session = str(uuid.uuid4()), StandInSession(self.phone, {})
                self.started(body["capabilities"]["firstMatch"][0])
                return {"sessionId": self.session_id, "capabilities": {}}
            case _, "session", session_id, *route:
                if session_id != self.session_id:
                    raise Refusal("invalid session id", f"Session {session_id} is not known")
                if method == "DELETE" and not route:
                    self.session_id = None
                    return None
        self._calls.append(AgentCall(self.phone.udid, method, "/" + "/".join(route), body))
        return self.command(method, route, body)

    def started(self, capabilities):
        pass

    def command(self, method, route, body):
        return self.session.run(method, route, body)


class UiAutomator2Server(Agent):
    def command(self, method, route, body):
        match route:
            case ["element" | "elements" as how_many] if "strategy" in body:
                within = ["element", body["context"]] if body.get("context") else []
                locator = {"using": body["strategy"], "value": body["selector"]}
                return super().command(method, [*within, how_many], locator)
            case ["element", element_id, "value"] if body.get("replace"):
                return self.mobile("replaceElementValue", elementId=element_id, text=body["text"])
            case ["window", "current", "size"]:
                return super().command("GET", ["window", "rect"], {})
            case ["appium", "gestures", gesture]:
                first, *others = gesture.split("_")
                name = first + "".join(map(str.title, others)) + "Gesture"
                element_id = next(iter((body.get("origin") or {}).values()), None)
                return self.mobile(name, elementId=element_id, **body.get("offset") or {})
            case ["appium", "device", name]:
                return self._device(name, body)
        return super().command(method, route, body)

    def _device(self, name, body):
        match name:
            case "pixel_ratio":
                return 3
            case "system_bars":
                return {"statusBar": 120}
            case "info":
                return self.mobile("deviceInfo")
            case "battery_info":
                battery = self.mobile("batteryInfo")
                return {"level": battery["level"], "status": battery["state"]}
            case "press_keycode" | "long_press_keycode":
                return self.mobile("pressKey", **body, isLongPress=name.startswith("long"))
            case "set_clipboard":
                return self.mobile("setClipboard", **body)
            case "open_notifications":
                return self.mobile("openNotifications")
        raise Refusal("unknown command", f"The stand-in has no appium/device/{name}")


class WebDriverAgent(Agent):
    """As on a real iPhone, the pasteboard works only while this agent's own app is in front."""

    in_front = False

    def started(self, capabilities):
        if bundle_id := capabilities.get("bundleId"):
            self.phone.activate(bundle_id)
            self.session = StandInSession(self.phone, {"bundleId": bundle_id})

    def command(self, method, route, body):
        if body.get("using") in ("predicate string", "class chain"):
            body = {**body, "using": f"-ios {body['using']}"}
        match route:
            case ["wda", "element", element_id, gesture]:
                return self.mobile(gesture, **body, elementId=element_id)
            case ["wda", "pickerwheel", element_id, "select"]:
                return self.session.elements.step_wheel(element_id, body)
            case ["wda", "keyboard", "dismiss"]:
                return self.mobile("hideKeyboard", keys=body.get("keyNames"))
            case ["wda", "apps", "activate"] if body["bundleId"].endswith(".xctrunner"):
                self.in_front = True
                return None
            case ["wda", "apps", "activate"] if self.in_front:
                self.in_front = False
                return self.mobile("activateApp", **body)
            case ["wda", "getPasteboard" | "setPasteboard"] if not self.in_front:
                return ""
            case ["wda", "apps", action]:
                return self.mobile("queryAppState" if action == "state" else f"{action}App", **body)
            case ["wda", "simulatedLocation"]:
                verb = {"GET": "get", "POST": "set", "DELETE": "reset"}[method]
                return self.mobile(f"{verb}SimulatedLocation", **body)
            case ["wda", "homescreen" | "deactivateApp"]:
                return self.mobile("backgroundApp", seconds=body.get("duration"))
            case ["wda", "alert", "buttons"]:
                return self.mobile("alert", action="getButtons")
            case ["wda", "resetAppAuth"]:
                return self.mobile("resetPermission", service=body["resource"])
            case ["wda", "keys"]:
                return self.phone.type("".join(body["value"]))
            case ["wda", "device", "appearance"]:
                return self.mobile("setAppearance", style=body["name"])
            case ["wda", "device", "info"]:
                style = self.mobile("getAppearance")["style"]
                return {**self.mobile("deviceInfo"), "userInterfaceStyle": style}
            case ["wda", "screen"]:
                return {"statusBarSize": {"width": 390, "height": 40}, "scale": 3}
            case ["wda", *rest]:
                path = "/".join(rest)
                return self.mobile(WDA_NAMES.get(path, path), **body)
            case ["window", "size"]:
                return super().command("GET", ["window", "rect"], {})
            case ["url"]:
                return self.mobile("deepLink", **body)
        return super().command(method, route, body)


WDA_NAMES = {
    "getPasteboard": "getClipboard",
    "locked": "isLocked",
    "setPasteboard": "setClipboard",
}
