"""One node of a page source, in words that no longer depend on the platform."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from lxml import etree

from appium_mcp_devices.screen.geometry import Rect

Dialect = Literal["android", "ios", "web"]
XmlElement = etree._Element
BEHIND_A_DIALOG = "the page behind the dialog"
BEHIND_A_PROMPT = "the app behind the system's prompt"
TOO_DEEP = "views nested deeper than the setting snapshotMaxDepth"

_SMALLEST_PAGE = 40
"""Trackers and bridges live in web views of a few points, which show nothing."""


class Role(StrEnum):
    BUTTON = "button"
    LINK = "link"
    FIELD = "field"
    SWITCH = "switch"
    CHECKBOX = "checkbox"
    RADIO = "radio"
    SLIDER = "slider"
    PICKER = "picker"
    TAB = "tab"
    ROW = "row"
    ITEM = "item"  # Has a name, and the source does not say whether it takes taps.
    LIST = "list"
    TEXT = "text"
    IMAGE = "image"
    PROGRESS = "progress"
    TOAST = "toast"
    ALERT = "alert"
    DIALOG = "dialog"
    KEYBOARD = "keyboard"
    # The rest are never listed.
    BAR = "bar"  # Stays in place while content scrolls beneath it.
    GROUP = "group"
    DECORATION = "decoration"  # Left out with all that it holds.


TOGGLES = frozenset({Role.SWITCH, Role.CHECKBOX, Role.RADIO})
INPUTS = TOGGLES | {Role.FIELD, Role.SLIDER, Role.PICKER}
CONTROLS = INPUTS | {Role.BUTTON, Role.LINK, Role.TAB, Role.ROW, Role.ITEM}


class State(StrEnum):
    DISABLED = "disabled"
    FOCUSED = "focused"
    SELECTED = "selected"
    CHECKED = "checked"
    UNCHECKED = "unchecked"
    EXPANDED = "expanded"
    SCROLLABLE = "scrollable"
    PASSWORD = "password"
    INVALID = "invalid"
    UNCONFIRMED = "unconfirmed"  # iOS calls it invisible, though nothing lies over it.


# Stands for a password's value, whatever its length.
MASK = "•••"


@dataclass(slots=True, eq=False)
class Node:
    """A dialect fills in what the node is; the parser then fills in where it is in the tree."""

    xml: XmlElement
    role: Role
    bounds: Rect | None = None
    text: str = ""  # Drawn on the screen.
    description: str = ""  # Spoken by a screen reader.
    hint: str = ""
    hint_is_inferred: bool = False  # The driver gave it as the text, so typing will take it away.
    value: str = ""
    error: str = ""  # What the app says is wrong with the value.
    identifier: str = ""
    states: tuple[State, ...] = ()
    visible: bool | None = None  # None where the source does not say, or cannot be believed.
    clickable: bool = False  # The source says so, which on iOS it never does.
    recycles: bool = False  # A list that shows other data in the same views as it scrolls.
    layer: int = 0  # Among siblings, a higher one is drawn later.
    # Only a live web page tells these two.
    in_view: Rect | None = None  # The part that is not clipped or scrolled away.
    cover: str = ""  # What the browser's hit test finds over it.

    index: int = 0
    end: int = 0  # One past the index of its last descendant.
    parent: "Node | None" = None

    def holds(self, other: "Node") -> bool:
        return self.index <= other.index < self.end

    def ancestors(self) -> Iterator["Node"]:
        node = self
        while node.parent is not None:
            node = node.parent
            yield node


@dataclass(frozen=True, slots=True)
class Tree:
    """The nodes in document order, so that a subtree is a slice."""

    dialect: Dialect
    nodes: list[Node]
    window: Rect | None  # None for plain HTML, which has no geometry.
    title: str  # The app and the heading in its top bar: what tells one page from another.
    keyboard: Node | None = None
    keyboard_area: Rect | None = None
    unread: str = ""  # The part of the screen that the source leaves out, if it can be told.
    app_id: str | None = None  # Of the app in front, where the source leaves no doubt.
    lists_keyboard: bool = False  # Android's source has every window, and so the keyboard's.
    is_cheap: bool = False  # iOS was not asked which views are visible.
    is_live_page: bool = False  # The browser has said what is in view and what is covered.


def unread_in_app(nodes: list[Node]) -> str:
    """A web view may expose nothing."""
    for node in nodes:
        is_empty = node.end == node.index + 1 and node.xml.tag.endswith("WebView")
        if is_empty and node.bounds and min(node.bounds.width, node.bounds.height) > _SMALLEST_PAGE:
            return "a web view"
    return ""


def depth_of(nodes: list[Node]) -> int:
    """Both agents stop at their snapshotMaxDepth without a word."""
    depths: list[int] = []
    for node in nodes:
        depths.append(depths[node.parent.index] + 1 if node.parent else 0)
    return max(depths)
