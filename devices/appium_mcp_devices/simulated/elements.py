"""Elements of a simulated phone, by the ids that a session was given."""

import re
from collections.abc import Callable
from typing import Any

from appium_mcp_devices.simulated import locators
from appium_mcp_devices.simulated.page_source import Node
from appium_mcp_devices.simulated.phone import SimulatedPhone
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.screen import Screen
from appium_mcp_devices.simulated.views import Rect, View

W3C_KEY = "element-6066-11e4-a52e-4f735466cecf"
_ID = re.compile(r"([0-9a-f]{8})-0000-0000-ffff-([0-9a-f]{12})")


class Elements:
    """What both agents do alike. Each platform's own ways are in a subclass."""

    def __init__(self, phone: SimulatedPhone, screen: Callable[[], Screen]) -> None:
        self._phone, self._screen = phone, screen
        self._numbers: dict[str, int] = {}
        self._names: list[str] = []

    def find_all(self, strategy: str, selector: str, within: str | None = None) -> list[Any]:
        screen = self._screen()
        scope = self.node(within) if within else screen.root
        focused = screen.nodes.get(self._phone.focus or "")
        found = locators.find(self._phone.platform, scope, strategy, selector, focused)
        return [self._reference(screen.views[node].name) for node in found if node in screen.views]

    def find(self, strategy: str, selector: str, within: str | None = None) -> Any:
        for reference in self.find_all(strategy, selector, within):
            return reference
        raise Refusal("no such element", "An element could not be located on the page")

    def active(self) -> dict[str, str]:
        if (focus := self._phone.focus) and focus in self._screen().nodes:
            return self._reference(focus)
        raise Refusal("no such element", "No element has the focus")

    def node(self, element_id: str) -> Node:
        parts = _ID.fullmatch(element_id)
        if not parts or int(parts[2], 16) >= len(self._names):
            raise Refusal("no such element", f"The element '{element_id}' is not known")
        node = self._screen().nodes.get(self._names[int(parts[2], 16)])
        if node is None or int(parts[1], 16) != self._phone.epoch:
            return self._stale(element_id)
        return node

    def view(self, element_id: str) -> View:
        node = self.node(element_id)
        return self._screen().views[node]

    def rect(self, element_id: str) -> Rect:
        return self.view(element_id).rect.times(self._screen().scene.unit)

    def text(self, element_id: str) -> str:
        node = self.node(element_id)
        return node.get("text") or node.get("value") or node.get("label") or ""

    def flag(self, element_id: str, name: str) -> bool:
        node = self.node(element_id)
        return node.get("visible" if name == "displayed" else name, node.get(name)) == "true"

    def click(self, element_id: str) -> None:
        """A touch at the centre, whatever covers it (AxNodeInfoHelper.java, click)."""
        self._phone.touch("tap", *self.rect(element_id).centre)

    def attribute(self, element_id: str, name: str) -> str | None:
        raise NotImplementedError

    def type(self, element_id: str, text: str) -> None:
        raise NotImplementedError

    def clear(self, element_id: str) -> None:
        raise NotImplementedError

    def back(self) -> None:
        raise NotImplementedError

    def _stale(self, element_id: str) -> Node:
        raise Refusal("stale element reference", f"The element '{element_id}' is gone")

    def _reference(self, name: str) -> dict[str, str]:
        if name not in self._numbers:
            self._numbers[name] = len(self._names)
            self._names.append(name)
        element_id = f"{self._phone.epoch:08x}-0000-0000-ffff-{self._numbers[name]:012x}"
        return {W3C_KEY: element_id, "ELEMENT": element_id}
