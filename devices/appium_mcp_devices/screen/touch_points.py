"""Where a finger would work an element and nothing else, or which list to drag to reach it."""

import unicodedata
from dataclasses import dataclass

from appium_mcp_devices.screen.covers import ALERT, Covered, Shown
from appium_mcp_devices.screen.geometry import NOWHERE, Direction, Point, Rect
from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.sources.nodes import Node, Role, State

_SIDEWAYS_CLASSES = ("HorizontalScrollView", "ViewPager", "HorizontalGridView", "Gallery")
# In points. A row may end at its knob or some 20 points past it, and this part is knob in both.
_KNOB_FROM_END = (24, 46)
_WIDEST_PLAIN_SWITCH = 120


@dataclass(frozen=True, slots=True)
class OffScreen:
    direction: Direction  # Where the content is that has to come into view.
    scroll_area: Rect | None  # None when nothing that scrolls holds it.
    distance: int | None


def scroll_areas(screen: Screen, direction: Direction) -> list[Rect]:
    """Where a finger can scroll that way, the likeliest first. It is never on the keyboard."""
    window = screen.tree.window
    lists = [e.node for e in screen.elements if e.role is Role.LIST and e.is_on_screen]
    sideways = direction in ("left", "right")
    fitting = [node for node in lists if _scrolls_sideways(screen, node) is sideways]
    areas = [area for node in fitting or lists if (area := _drag_area(screen, node))]
    if not (sideways and fitting):
        # A strip of tabs or chips scrolls too, but is not what "scroll down" means.
        tall = [area for area in areas if not window or area.height * 4 > window.height]
        areas = tall if fitting or sideways else []
    areas.sort(key=lambda area: -area.area)
    return areas or list(filter(None, [_drag_area(screen, None)]))


def way_to(screen: Screen, node: Node) -> OffScreen:
    layout, window = screen.layout, screen.tree.window or NOWHERE
    box, scroller = node.bounds or window, layout.scrollers[node.index]
    # A list that is itself scrolled away has to come into view first.
    while scroller and layout.is_off_screen(scroller):
        box, scroller = scroller.bounds or box, layout.scrollers[scroller.index]
    if scroller is None and screen.tree.dialect != "web":
        return OffScreen("down", None, None)
    view = _drag_area(screen, scroller) or window
    if box.empty:  # Android gives no position to what is outside; the order tells the side.
        seen = (e.node for e in screen.elements if e.is_on_screen)
        passed = any(n.index < node.index and layout.scrollers[n.index] is scroller for n in seen)
        if scroller and _scrolls_sideways(screen, scroller):
            return OffScreen("right" if passed else "left", view, None)
        return OffScreen("down" if passed else "up", view, None)
    across, down = box.centre.x - view.centre.x, box.centre.y - view.centre.y
    if abs(across) * view.height > abs(down) * view.width:
        return OffScreen("right" if across > 0 else "left", view, abs(across))
    return OffScreen("down" if down > 0 else "up", view, abs(down))


def _drag_area(screen: Screen, scroller: Node | None) -> Rect | None:
    area = screen.layout.area(scroller) if scroller else screen.tree.window
    if area and (keys := screen.tree.keyboard_area):
        area = area.without(keys)
    return None if area is None or area.empty else area


def _scrolls_sideways(screen: Screen, scroller: Node) -> bool:
    """No source gives a list's axis. Its content overflows along it, or is lined up along it."""
    frame = scroller.bounds
    if frame is None or scroller.xml.tag.endswith(_SIDEWAYS_CLASSES):
        return frame is not None
    own = [
        node
        for node in screen.tree.nodes[scroller.index + 1 : scroller.end]
        if screen.layout.scrollers[node.index] is scroller and node.role is not Role.DECORATION
    ]
    boxes = [node.bounds for node in own if node.bounds and not node.bounds.empty]
    content = Rect.around([frame, *boxes])
    if content != frame:
        return content.width - frame.width > content.height - frame.height
    items = [node.bounds for node in own if node.parent is scroller and node.bounds]
    in_one_line = all(box.top < items[0].centre.y < box.bottom for box in items)
    return in_one_line and len({box.left for box in items}) > 1


@dataclass(frozen=True, slots=True)
class Reachable:
    point: Point | None  # None on a page without geometry.
    area: Rect | None
    at_centre: bool  # The driver's own click, which aims at the centre, is safe.


def reach(screen: Screen, element: Element) -> Reachable | OffScreen | Covered:
    layout, covers, node = screen.layout, screen.covers, element.node
    area = layout.area(node)
    if area is None or node.bounds is None:
        return Reachable(None, None, at_centre=True)
    if covers.is_behind_alert(node):
        return Covered(ALERT)
    # The children of a row that iOS has not laid out have made-up positions.
    rows = [row for row in node.ancestors() if row.role is Role.ROW and layout.is_off_screen(row)]
    if rows or covers.too_small(area, node.bounds):
        return way_to(screen, rows[-1] if rows else node)
    working = knob_of(screen, element) or node.bounds
    if covers.too_small(working.overlap(area), working):
        return way_to(screen, node)
    free = covers.free_area(Shown(node, element.role, element.labels), working.overlap(area))
    if isinstance(free, Covered):
        return free
    point = working.centre if free.holds(working.centre) else free.centre
    # iOS's own click first asks whether the view is hittable, which an "invisible" one is not.
    at_centre = point == node.bounds.centre and State.UNCONFIRMED not in element.states
    return Reachable(point, area, at_centre)


def knob_of(screen: Screen, element: Element) -> Rect | None:
    """SwiftUI reports a whole row as the switch, and only the knob at its end works it."""
    box = element.bounds
    if screen.tree.dialect != "ios" or element.role is not Role.SWITCH or box is None:
        return None
    if box.width <= _WIDEST_PLAIN_SWITCH:
        return None
    near, far = _KNOB_FROM_END
    if _reads_right_to_left(element.name):
        return box._replace(left=box.left + near, right=box.left + far)
    return box._replace(left=box.right - far, right=box.right - near)


def element_at(screen: Screen, point: Point) -> Element | None:
    """The listed element that a tap at this point is meant for."""
    hits = []
    for element in screen.elements:
        area, keys = screen.layout.area(element.node), screen.layout.keys_over(element.node)
        under_keys = keys is not None and keys.holds(point)
        if element.is_on_screen and area and area.holds(point) and not under_keys:
            hits.append((area.area, -element.node.index, element))
    return min(hits, key=lambda hit: hit[:2])[2] if hits else None


def _reads_right_to_left(text: str) -> bool:
    directions = (unicodedata.bidirectional(character) for character in text)
    return next((each for each in directions if each in ("L", "R", "AL")), "L") != "L"
