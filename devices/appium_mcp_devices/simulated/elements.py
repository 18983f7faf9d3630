"""Elements of a simulated phone, by the ids that a session was given."""

import re
from typing import Any

from appium_mcp_devices.simulated import locators
from appium_mcp_devices.simulated.phone import SimulatedPhone
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.screen import Node
from appium_mcp_devices.simulated.views import LIST_TOP, Rect, View

W3C_KEY = "element-6066-11e4-a52e-4f735466cecf"
_ID = re.compile(r"([0-9a-f]{8})-0000-0000-ffff-([0-9a-f]{12})")
_ALIASES = {"contentDescription": "content-desc", "resourceId": "resource-id", "className": "class"}


class Elements:
    def __init__(self, phone: SimulatedPhone) -> None:
        self._phone = phone
        self._numbers: dict[str, int] = {}
        self._names: list[str] = []

    def find_all(self, strategy: str, selector: str, within: str | None = None) -> list[Any]:
        screen = self._phone.screen
        scope = self.node(within) if within else screen.root
        found = locators.find(self._phone.platform, scope, strategy, selector)
        return [self._reference(screen.views[node].name) for node in found if node in screen.views]

    def find(self, strategy: str, selector: str, within: str | None = None) -> Any:
        for reference in self.find_all(strategy, selector, within):
            return reference
        raise Refusal("no such element", "An element could not be located on the page")

    def active(self) -> dict[str, str]:
        if focus := self._phone.screen.scene.focus:
            return self._reference(focus)
        raise Refusal("no such element", "No element has the focus")

    def node(self, element_id: str) -> Node:
        parts = _ID.fullmatch(element_id)
        if not parts or int(parts[2], 16) >= len(self._names):
            raise Refusal("no such element", f"The element '{element_id}' is not known")
        node = self._phone.screen.nodes.get(self._names[int(parts[2], 16)])
        if node is None or int(parts[1], 16) != self._phone.epoch:
            raise Refusal("stale element reference", f"The element '{element_id}' is gone")
        return node

    def view(self, element_id: str) -> View:
        return self._phone.screen.views[self.node(element_id)]

    def rect(self, element_id: str) -> Rect:
        return self.view(element_id).rect.times(self._phone.screen.scene.unit)

    def text(self, element_id: str) -> str:
        node = self.node(element_id)
        return node.get("text") or node.get("value") or node.get("label") or ""

    def attribute(self, element_id: str, name: str) -> str | None:
        if self._phone.platform == "ios" and name == "focused":
            return str(self.view(element_id).focused).lower()
        return self.node(element_id).get(_ALIASES.get(name, name))

    def flag(self, element_id: str, name: str) -> bool:
        node = self.node(element_id)
        return node.get("visible" if name == "displayed" else name, node.get(name)) == "true"

    def click(self, element_id: str) -> None:
        """Both agents touch the centre, whatever covers it; the iOS one scrolls there first."""
        view, window = self.view(element_id), self._phone.screen.scene.window
        if view.name.startswith("row-") and not LIST_TOP <= view.rect.centre[1] < window.height:
            self._phone.scroll_by(view.rect.y - LIST_TOP)
        self._phone.touch("tap", *self.rect(element_id).centre)

    def type(self, element_id: str, text: str) -> None:
        self._phone.app.press(self._field(element_id))
        self._phone.type(text)

    def clear(self, element_id: str) -> None:
        field = self._field(element_id)
        self._phone.note("clear", field)
        setattr(self._phone.app, field, "")

    def _field(self, element_id: str) -> str:
        view = self.view(element_id)
        if view.kind not in {"field", "secret"}:
            raise Refusal("invalid element state", "The element takes no text")
        return view.name

    def _reference(self, name: str) -> dict[str, str]:
        if name not in self._numbers:
            self._numbers[name] = len(self._names)
            self._names.append(name)
        element_id = f"{self._phone.epoch:08x}-0000-0000-ffff-{self._numbers[name]:012x}"
        return {W3C_KEY: element_id, "ELEMENT": element_id}
