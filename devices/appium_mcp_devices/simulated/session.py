"""The standard WebDriver commands of one session on a simulated phone."""

import base64
import time
from typing import Any

from appium_mcp_devices.simulated import touch
from appium_mcp_devices.simulated.elements import Elements
from appium_mcp_devices.simulated.phone import SimulatedPhone
from appium_mcp_devices.simulated.refusal import Refusal

NATIVE = "NATIVE_APP"


class SimulatedSession:
    def __init__(self, phone: SimulatedPhone, capabilities: dict[str, Any]) -> None:
        self.phone = phone
        self.capabilities = capabilities
        self.elements = Elements(phone)
        self.settings: dict[str, Any] = {}
        self.created = time.time()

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
                return phone.screen.source
            case "GET", "screenshot":
                return base64.b64encode(phone.screen.png).decode()
            case "GET", "window", "rect":
                return phone.screen.scene.window.times(phone.screen.scene.unit)._asdict()
            case "POST", "actions":
                touch.perform(phone, elements, body["actions"])
            case "POST", "back":
                phone.back()
            case "GET", "alert", "text":
                return "\n".join(v.text for v in phone.alert().children if v.kind == "label")
            case "POST", "alert", "accept" | "dismiss" as answer:
                phone.answer_alert(answer == "accept", body.get("buttonLabel") or body.get("name"))
            case "GET", "orientation":
                return phone.orientation
            case "POST", "orientation":
                phone.note("rotate", detail=body["orientation"])
                phone.orientation = body["orientation"]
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
