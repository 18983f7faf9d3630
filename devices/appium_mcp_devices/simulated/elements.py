"""Elements of a simulated phone, by the ids that a session was given."""

import re
from collections.abc import Callable
from typing import Any

from appium_mcp_devices.simulated import locators
from appium_mcp_devices.simulated.page_source import Node
from appium_mcp_devices.simulated.phone import SimulatedPhone
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.screen import Screen
from appium_mcp_devices.simulated.views import FIELDS, Rect, View

W3C_KEY = "element-6066-11e4-a52e-4f735466cecf"
_ID = re.compile(r"([0-9a-f]{8})-0000-0000-ffff-([0-9a-f]{12})")
# UiObject2Element.java, getAttribute: the source has more, such as `error`, than can be asked for.
_ANDROID_ATTRIBUTES = {
    name.replace("-", ""): name
    for name in (
        *("text", "content-desc", "class", "resource-id", "enabled", "checkable", "checked"),
        *("clickable", "focusable", "focused", "long-clickable", "scrollable", "selected"),
        *("displayed", "password", "bounds", "package", "hint", "selection-start"),
        *("selection-end", "extras", "is-collection", "is-collection-item"),
    )
} | {"name": "text", "contentdescription": "content-desc", "classname": "class"}
_IOS_ATTRIBUTES = frozenset(
    {"type", "value", "name", "label", "enabled", "visible", "accessible", "index", "traits"}
    | {"placeholderValue", "minValue", "maxValue"}
)
# The driver's prepareInputValue.
_AS_KEYS = str.maketrans({"\ue006": "\n", "\ue007": "\n", "\ue003": "\b", "\ue017": "\b"})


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

    def _stale(self, element_id: str) -> Node:
        raise Refusal("stale element reference", f"The element '{element_id}' is gone")

    def _reference(self, name: str) -> dict[str, str]:
        if name not in self._numbers:
            self._numbers[name] = len(self._names)
            self._names.append(name)
        element_id = f"{self._phone.epoch:08x}-0000-0000-ffff-{self._numbers[name]:012x}"
        return {W3C_KEY: element_id, "ELEMENT": element_id}


class AndroidElements(Elements):
    """As UiAutomator2's server works them. The files named are that project's."""

    def __init__(self, phone: SimulatedPhone, screen: Callable[[], Screen]) -> None:
        super().__init__(phone, screen)
        self._found_by: dict[str, tuple[str, str, str | None]] = {}

    def find(self, strategy: str, selector: str, within: str | None = None) -> Any:
        reference = super().find(strategy, selector, within)
        if reference[W3C_KEY] != within:
            self._found_by[reference[W3C_KEY]] = strategy, selector, within
        return reference

    def attribute(self, element_id: str, name: str) -> str | None:
        node, known = self.node(element_id), _ANDROID_ATTRIBUTES.get(name.replace("-", "").lower())
        if known is None:
            raise Refusal("unknown command", f"'{name}' attribute is unknown for the element.")
        return node.get(known)

    def type(self, element_id: str, text: str, *, replace: bool = False) -> None:
        view = self.view(element_id)
        if view.kind not in FIELDS:
            raise Refusal(
                "invalid element state",
                f"Cannot set the element to '{text}'. Did you interact with the correct element?",
            )
        self._phone.set_text(view, text, replace=replace)

    def clear(self, element_id: str) -> None:
        """Clear.java succeeds whether or not the element took the empty text."""
        if self._phone.takes_text(view := self.view(element_id)):
            self._phone.clear(view.name)

    def back(self) -> None:
        self._phone.back()

    def _stale(self, element_id: str) -> Node:
        """ElementsCache.java, restore: an element that was found singly is looked for again."""
        for reference in self.find_all(*by) if (by := self._found_by.get(element_id)) else ():
            return self.node(reference[W3C_KEY])
        return super()._stale(element_id)


class IosElements(Elements):
    """As WebDriverAgent works them. The files named are its own, or the XCUITest driver's."""

    def attribute(self, element_id: str, name: str) -> str | None:
        node = self.node(element_id)
        # wdFocused is the focus engine's hasFocus, not the keyboard's: ask for the active element.
        if name in {"focused", "selected"}:
            return "false"
        if name == "hittable":
            view = self.view(element_id)
            return str(view in self._phone.screen.under(*view.rect.centre)).lower()
        if name not in _IOS_ATTRIBUTES:
            raise Refusal("unknown error", f"The attribute '{name}' is unknown.")
        return node.get(name)

    def click(self, element_id: str) -> None:
        """XCTest scrolls an element into view before it taps."""
        views = self._screen().views
        for ancestor in self.node(element_id).iterancestors():
            if (holder := views.get(ancestor)) and holder.scrolling:
                rect, across = self.view(element_id).rect, holder.scrolling.axis == "x"
                place = rect.centre[0 if across else 1]
                start, length = holder.rect[0::2] if across else holder.rect[1::2]
                if not start <= place < start + length:
                    self._phone.scroll(holder, (rect.x if across else rect.y) - start)
        super().click(element_id)

    def type(self, element_id: str, text: str) -> None:
        """FBElementCommands.m, handleSetValue."""
        self._prepare_for_text(element_id)
        self._phone.type(text.translate(_AS_KEYS))

    def clear(self, element_id: str) -> None:
        """XCUIElement+FBTyping.m: it presses keys, and succeeds even if the text stays."""
        view, phone = self.view(element_id), self._phone
        if view.kind == "label" or not self.node(element_id).get("value"):
            return
        self._prepare_for_text(element_id)
        if phone.focus:
            phone.clear(phone.focus)

    def back(self) -> None:
        """The driver's nativeBack: the bar's Back, or else its first button. It never fails."""
        for bar in self.find_all("class name", "XCUIElementTypeNavigationBar")[:1]:
            buttons = self.find_all("class name", "XCUIElementTypeButton", bar[W3C_KEY])
            ids = [button[W3C_KEY] for button in buttons]
            for button in ([each for each in ids if self.text(each) == "Back"] or ids)[:1]:
                self.click(button)

    def _prepare_for_text(self, element_id: str) -> None:
        """Whatever the element is, it is tapped unless it or a descendant has the focus."""
        view = self.view(element_id)
        if all(part.name != self._phone.focus for part in view.walk()):
            self.click(element_id)
