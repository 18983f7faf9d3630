"""The standard WebDriver commands of one session on a simulated phone."""

import base64
from dataclasses import replace
from itertools import takewhile
from typing import Any

from appium_mcp_devices.simulated import actions
from appium_mcp_devices.simulated.app import PlainApp
from appium_mcp_devices.simulated.elements import AndroidElements, IosElements
from appium_mcp_devices.simulated.phone import SimulatedPhone
from appium_mcp_devices.simulated.phone_state import LogLine, logcat_line, syslog_line
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.screen import HOME_IDS, Screen, screen_of

NATIVE = "NATIVE_APP"
_DEPTHS = {"android": 70, "ios": 50}


class SimulatedSession:
    def __init__(self, phone: SimulatedPhone, capabilities: dict[str, Any]) -> None:
        self.phone = phone
        self.capabilities = capabilities
        agent = AndroidElements if phone.platform == "android" else IosElements
        self.elements: AndroidElements | IosElements = agent(phone, self.screen)
        self.settings: dict[str, Any] = {"snapshotMaxDepth": _DEPTHS.get(phone.platform, 0)}
        self.settings |= capabilities.get("settings", {})
        for name, value in capabilities.items():
            if name.startswith("settings["):
                self.settings[name.removeprefix("settings[").removesuffix("]")] = value
        self.tested_app = capabilities.get("bundleId")
        self.expects_app = self.tested_app in phone.running
        self._last_read: LogLine | None = None
        # logcat replays its buffer to a new reader; an iPhone's log starts when it is opened.
        if phone.platform == "ios" or capabilities.get("clearDeviceLogsOnStart"):
            phone.log.clear()

    def screen(self) -> Screen:
        """What the agent reports, under its settings."""
        scene, settings = self._screen_of_the_app().scene, self.settings
        all_windows, depth = bool(settings.get("enableMultiWindows")), settings["snapshotMaxDepth"]
        return screen_of(replace(scene, all_windows=all_windows, max_depth=depth))

    def _screen_of_the_app(self) -> Screen:
        """On iOS that is one app (FBSession.m, activeApplication)."""
        phone, screen = self.phone, self.phone.screen
        if phone.platform == "android":
            return screen
        shown, chosen = screen.scene.app_id, self.settings.get("defaultActiveApplication")
        if chosen == HOME_IDS["ios"] and screen.app_id != chosen:
            return phone.screen_with(PlainApp("home"), chosen)
        is_found = chosen in (HOME_IDS["ios"], shown) or self.tested_app == shown
        if self.expects_app and self.tested_app not in phone.running and not is_found:
            raise Refusal(
                "invalid element state",
                f"The application under test with bundle id '{self.tested_app}' is not running, "
                "possibly crashed",
            )
        return screen

    def run(self, method: str, route: list[str], body: Any) -> Any:
        """Answer the command whose path, after the session's id, has the segments `route`."""
        phone, elements = self.phone, self.elements
        match method, *route:
            case "GET", "element", "active":
                return elements.active()
            case _, "element", element_id, *rest:
                return self._on_element(method, element_id, rest, body)
            case "POST", "element":
                return elements.find(body["using"], body["value"])
            case "POST", "elements":
                return elements.find_all(body["using"], body["value"])
            case "GET", "source":
                return self.screen().source
            case "GET", "screenshot":
                return base64.b64encode(phone.screen.png).decode()
            case "GET", "window", "rect":
                return phone.screen.scene.window.times(phone.screen.scene.unit)._asdict()
            case "POST", "actions":
                actions.perform(phone, elements, body["actions"])
            case "POST", "back":
                elements.back()
            case "GET", "alert", "text":
                return "\n".join(v.text for v in phone.alert().children if v.kind == "label")
            case "POST", "alert", "accept" | "dismiss" as answer:
                phone.answer_alert(answer == "accept", body.get("buttonLabel") or body.get("name"))
            case "GET", "orientation":
                return phone.orientation
            case "POST", "orientation":
                phone.change("orientation", body["orientation"])
            case "GET", "ime", "active_engine" if phone.platform == "android":
                return phone.input_method
            case "POST", "ime", "activate" if phone.platform == "android":
                phone.input_method = body["engine"]
            case "GET", "appium", "settings":
                return self.settings
            case "POST", "appium", "settings":
                self.settings.update(body["settings"])
            case ("GET", "appium", "context") | ("GET", "context"):
                return NATIVE
            case ("GET", "appium", "contexts") | ("GET", "contexts"):
                return [NATIVE]
            case ("POST", "appium", "context") | ("POST", "context"):
                if body["name"] != NATIVE:
                    raise Refusal("no such context", "No such context found.")
            case "POST", "appium", "start_recording_screen":
                phone.start_recording()
            case "POST", "appium", "stop_recording_screen":
                return base64.b64encode(phone.stop_recording()).decode()
            case "POST", "se", "log":
                return [] if body["type"] == "crashlog" else self._new_log_entries()
            case "GET", "se", "log", "types":
                return ["logcat"] if phone.platform == "android" else ["syslog", "crashlog"]
            case "GET", "appium", "capabilities":
                return {"capabilities": self.capabilities}
            case ("GET",):
                return self.capabilities
            case "GET", "timeouts":
                seconds = self.capabilities.get("newCommandTimeout", 60)
                return {"command": seconds * 1000, "implicit": 0}
            case ("POST", "timeouts") | ("DELETE", "actions"):
                pass
            case _:
                raise _unknown(method, route)
        return None

    def _new_log_entries(self) -> list[dict[str, Any]]:
        unread = takewhile(lambda line: line is not self._last_read, reversed(self.phone.log))
        lines = list(unread)[::-1]
        self._last_read = lines[-1] if lines else self._last_read
        written = logcat_line if self.phone.platform == "android" else syslog_line
        return [
            {"timestamp": int(line.time * 1000), "level": "ALL", "message": written(line)}
            for line in lines
        ]

    def _on_element(self, method: str, element_id: str, route: list[str], body: Any) -> Any:
        elements = self.elements
        match method, *route:
            case "GET", "text":
                return elements.text(element_id)
            case "GET", "attribute", name:
                return elements.attribute(element_id, name)
            case "GET", "rect":
                return elements.rect(element_id)._asdict()
            case "GET", "name":
                return elements.node(element_id).tag
            case "GET", "displayed" | "enabled" | "selected" as name:
                return elements.flag(element_id, name)
            case "GET", "screenshot":
                png = self.phone.screen.png_of(elements.view(element_id).rect)
                return base64.b64encode(png).decode()
            case "POST", "click":
                elements.click(element_id)
            case "POST", "value":
                elements.type(element_id, body.get("text") or "".join(body.get("value", ())))
            case "POST", "clear":
                elements.clear(element_id)
            case "POST", "element":
                return elements.find(body["using"], body["value"], element_id)
            case "POST", "elements":
                return elements.find_all(body["using"], body["value"], element_id)
            case _:
                raise _unknown(method, ["element", element_id, *route])
        return None


def _unknown(method: str, route: list[str]) -> Refusal:
    return Refusal("unknown command", f"The simulated phone has no {method} {'/'.join(route)}")
