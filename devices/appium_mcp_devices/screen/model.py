"""A screen as a person would describe it: the things to read and the things to touch."""

from dataclasses import dataclass
from enum import StrEnum

from appium_mcp_devices.screen.covers import Covered, Covers, Layout, Shown
from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.sources.nodes import CONTROLS, Node, Role, State, Tree


class Place(StrEnum):
    ON_SCREEN = "on screen"
    OFF_SCREEN = "offscreen"
    COVERED = "covered"


@dataclass(frozen=True, slots=True, eq=False)
class Element:
    node: Node  # What a tap or a locator goes to.
    role: Role
    labels: tuple[str, ...]  # Its own and those of the texts in it, the title first.
    label_nodes: tuple[Node, ...]  # Where the labels came from.
    caption: str  # A name from its surroundings, for a control that has none of its own.
    value: str
    states: tuple[State, ...]
    place: Place
    parent: "Element | None"
    depth: int
    context: str  # The row or the alert that it belongs to.
    label_beside: Node | None = None  # The text that stands next to an input, or above it.
    inferred_hint: str = ""  # No part of its name, since typing takes it away and a ref must last.

    @property
    def is_on_screen(self) -> bool:
        return self.place is Place.ON_SCREEN

    @property
    def is_unlisted(self) -> bool:
        return not self.label_nodes

    @property
    def name(self) -> str:
        return self.labels[0] if self.labels else self.caption or self.node.identifier

    @property
    def shown_labels(self) -> tuple[str, ...]:
        if not (hint := self.inferred_hint):
            return self.labels
        others = self.labels or filter(None, [self.caption])
        return (*(each for each in others if each.casefold() != hint.casefold()), hint)

    @property
    def bounds(self) -> Rect | None:
        return self.node.bounds

    @property
    def is_control(self) -> bool:
        return self.role in CONTROLS

    @property
    def takes_ref(self) -> bool:
        return self.role in CONTROLS or self.role is Role.LIST

    def within(self, other: "Element") -> bool:
        """Whether this is `other` or is listed beneath it."""
        element: Element | None = self
        while element is not None and element.depth > other.depth:
            element = element.parent
        return element is other


@dataclass(frozen=True, slots=True)
class Screen:
    tree: Tree
    elements: list[Element]
    layout: Layout
    covers: Covers

    def unlisted(self, node: Node) -> Element:
        """A wrapper that no snapshot shows, but that a caller's own selector found."""
        place = place_of(Shown(node, Role.ITEM, ()), self.layout, self.covers)
        return Element(node, Role.ITEM, (), (), "", "", node.states, place, None, 0, "")

    @property
    def unread(self) -> str:
        """What may be on the screen without being among the elements."""
        return self.tree.unread or ("" if self.elements else "whatever the app draws by itself")


def place_of(shown: Shown, layout: Layout, covers: Covers) -> Place:
    if (area := layout.area(shown.node)) is None:
        return Place.COVERED if covers.is_behind_alert(shown.node) else Place.ON_SCREEN
    if area.empty:
        return Place.OFF_SCREEN
    return Place.COVERED if isinstance(covers.free_area(shown, area), Covered) else Place.ON_SCREEN
