"""Whether a node can be seen, and where a finger would reach it and nothing else."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.sources.nodes import CONTROLS, Node, Role, State, Tree

Direction = Literal["up", "down", "left", "right"]

# A strip thinner than this share of the window's short side is too small to hit.
_THINNEST_TARGET = 1 / 100
_MOST_BARS = 8


class Layout:
    """What hides what, worked out once for the whole tree."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        nodes = tree.nodes
        self.scrollers: list[Node | None] = []
        self._clips: list[Rect | None] = []
        for node in nodes:
            scroller, clip = None, tree.window
            if parent := node.parent:
                scroller, clip = self.scrollers[parent.index], self._clips[parent.index]
                if parent.role is Role.LIST or State.SCROLLABLE in parent.states:
                    scroller = parent if parent.role is Role.LIST else scroller
                    clip = clip and parent.bounds and clip.overlap(parent.bounds)
            self.scrollers.append(scroller)
            self._clips.append(clip)
        # iOS calls a wrapper invisible while showing what is in it.
        self._visible = [node.visible for node in nodes]
        for node in reversed(nodes):
            if self._visible[node.index] and node.parent:
                self._visible[node.parent.index] = True
        shown = [n for n in nodes if n.role in (Role.ALERT, Role.BAR) and self._in_sight(n)]
        self.alert = next((node for node in reversed(shown) if node.role is Role.ALERT), None)
        self._bars = [node for node in shown if node.role is Role.BAR][:_MOST_BARS]
        # The bar of buttons above the keys is part of the keyboard's panel.
        panel = tree.keyboard
        while panel and panel.bounds != tree.keyboard_area and panel.parent and panel.parent.parent:
            panel = panel.parent
        self._panel = panel

    def place(self, node: Node) -> Place:
        area = self.area(node)
        if area is not None and area.empty:
            return Place.OFF_SCREEN
        return Place.COVERED if self.cover(node, area) else Place.ON_SCREEN

    def area(self, node: Node) -> Rect | None:
        """The part of the node that is in the window and not scrolled away or under a bar."""
        clip, window = self._clips[node.index], self._tree.window
        if node.bounds is None or clip is None or window is None:
            return None
        area = node.bounds.overlap(clip)
        if node.role is Role.LIST or self.scrollers[node.index] is not None:
            for bar in self._bars:
                if bar.bounds and not bar.holds(node):
                    area = area.without(bar.bounds)
        if area.empty and self._visible[node.index]:
            return node.bounds.overlap(window)  # The driver knows of views that overflow.
        return area

    def cover(self, node: Node, area: Rect | None) -> str | None:
        """What hides all of the node, if anything does."""
        if self._with_keyboard(node):
            return None
        if self.alert and not self.alert.holds(node) and not node.holds(self.alert):
            return "an alert"
        keys = self._tree.keyboard_area
        if keys and area and keys.encloses(area):
            return "the keyboard"
        return "another view" if self._visible[node.index] is False else None

    def keys_over(self, node: Node) -> Rect | None:
        return None if self._with_keyboard(node) else self._tree.keyboard_area

    def _with_keyboard(self, node: Node) -> bool:
        return self._panel is not None and self._panel.holds(node)

    def _in_sight(self, node: Node) -> bool:
        area = self._tree.window and node.bounds and node.bounds.overlap(self._tree.window)
        return self._visible[node.index] is not False and not (area and area.empty)


@dataclass(frozen=True, slots=True)
class Reachable:
    point: Point | None  # None on a page without geometry.
    area: Rect | None
    at_centre: bool  # The driver's own click, which aims at the centre, is safe.


@dataclass(frozen=True, slots=True)
class OffScreen:
    direction: Direction  # Where the content is that has to come into view.
    scroll_area: Rect | None  # None when nothing that scrolls holds it.
    distance: int | None


@dataclass(frozen=True, slots=True)
class Covered:
    by: str


def reach(screen: Screen, node: Node) -> Reachable | OffScreen | Covered:
    """How to touch a node without touching something else."""
    layout, window = Layout(screen.tree), screen.tree.window
    # The children of a row that iOS has not laid out have made-up positions.
    for outer in _ancestors(node):
        if outer.role is Role.ROW and layout.place(outer) is Place.OFF_SCREEN:
            node = outer
    area = layout.area(node)
    if area is None or window is None or node.bounds is None:
        return Reachable(None, None, at_centre=True)
    cover = layout.cover(node, area)
    if cover == "an alert":
        return Covered(cover)
    thinnest = min(window.width, window.height) * _THINNEST_TARGET

    def too_small(part: Rect) -> bool:
        return part.empty or (part != node.bounds and min(part.width, part.height) < thinnest)

    if too_small(area):
        return _off_screen(screen, layout, node, window)
    if cover:
        return Covered(cover)
    if (keys := layout.keys_over(node)) and too_small(area := area.without(keys)):
        return Covered("the keyboard")
    free = area
    for other in _in_front(screen, node, area):
        if other.bounds is None:
            continue
        if not too_small(rest := free.without(other.bounds)):
            free = rest
        elif _blocks(other, node, window):
            return Covered(f'the {other.role} "{other.name}"' if other.name else "another view")
    centre = node.bounds.centre
    if free.holds(centre):
        return Reachable(centre, area, at_centre=True)
    return Reachable(free.centre, area, at_centre=False)


def scroll_area(screen: Screen, node: Node | None = None) -> Rect | None:
    """Where a finger can drag a list: this one, or else the largest, or else the window."""
    layout = Layout(screen.tree)
    lists = (e.node for e in screen.elements if e.role is Role.LIST and e.place is Place.ON_SCREEN)
    areas = [area for n in ([node] if node else lists) if (area := layout.area(n))]
    window = screen.tree.window
    # A strip of tabs or chips scrolls too, but is not what "scroll down" means.
    areas = [area for area in areas if node or not window or area.height * 4 > window.height]
    area = max(areas, key=lambda rect: rect.area, default=window)
    keys = screen.tree.keyboard_area
    return area.without(keys) if area and keys else area


def element_at(screen: Screen, point: Point) -> Element | None:
    """The listed element that a tap at this point is meant for."""
    layout = Layout(screen.tree)
    hits = []
    for element in screen.elements:
        area, keys = layout.area(element.node), layout.keys_over(element.node)
        under_keys = keys is not None and keys.holds(point)
        if element.place is Place.ON_SCREEN and area and area.holds(point) and not under_keys:
            hits.append((area.area, -element.node.index, element))
    return min(hits, key=lambda hit: hit[:2])[2] if hits else None


def _ancestors(node: Node) -> Iterator[Node]:
    while node.parent is not None:
        node = node.parent
        yield node


def _in_front(screen: Screen, node: Node, area: Rect) -> Iterator[Element]:
    """The controls that would take a tap on some part of the area."""
    line = [node, *_ancestors(node)]
    branch_under = {upper: lower for lower, upper in pairwise(line)}
    for other in screen.elements:
        theirs = other.node
        if not other.is_control or other.place is not Place.ON_SCREEN or theirs.holds(node):
            continue
        # A control of just the same size is how apps make something tappable.
        if (
            theirs.bounds is None
            or theirs.bounds == node.bounds
            or area.overlap(theirs.bounds).empty
        ):
            continue
        if node.holds(theirs):
            yield other
            continue
        while theirs.parent is not None and theirs.parent not in branch_under:
            theirs = theirs.parent
        ours = branch_under[theirs.parent] if theirs.parent else node
        if (theirs.layer, theirs.index) > (ours.layer, ours.index):
            yield other


def _blocks(other: Element, node: Node, window: Rect) -> bool:
    """Text under a small control is that control's face; under a large one it is hidden."""
    if node.holds(other.node) or other.role is Role.ITEM or other.bounds is None:
        return False
    return node.role in CONTROLS or other.bounds.area * 2 > window.area


def _off_screen(screen: Screen, layout: Layout, node: Node, window: Rect) -> OffScreen:
    box = node.bounds or window
    scroller = layout.scrollers[node.index]
    # A list that is itself scrolled away has to come into view first.
    while scroller and layout.place(scroller) is Place.OFF_SCREEN:
        box, scroller = scroller.bounds or box, layout.scrollers[scroller.index]
    if scroller is None and screen.tree.dialect != "web":
        return OffScreen("down", None, None)
    view = scroll_area(screen, scroller) or window
    if box.empty:  # Android gives no position to what is outside; the order tells the side.
        seen = (e.node for e in screen.elements if e.place is Place.ON_SCREEN)
        passed = any(n.index < node.index and layout.scrollers[n.index] is scroller for n in seen)
        return OffScreen("down" if passed else "up", view, None)
    across, down = box.centre.x - view.centre.x, box.centre.y - view.centre.y
    if abs(across) * view.height > abs(down) * view.width:
        return OffScreen("right" if across > 0 else "left", view, abs(across))
    return OffScreen("down" if down > 0 else "up", view, abs(down))
