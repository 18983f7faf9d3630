"""Where a finger would work an element and touch nothing else."""

import unicodedata
from dataclasses import dataclass

from appium_mcp_devices.screen.covers import ALERT, Covered, Shown
from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.scrolling import OffScreen, way_to
from appium_mcp_devices.screen.sources.nodes import Role, State

# In points. A row may end at its knob or some 20 points past it, and this part is knob in both.
_KNOB_FROM_END = (24, 46)
_WIDEST_PLAIN_SWITCH = 120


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


def way_out_from_under_keys(screen: Screen, element: Element) -> OffScreen | None:
    """None where it is in no list that could bring it up."""
    way = way_to(screen, element.node)
    return way if way.scroll_area else None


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
        if element.place is Place.ON_SCREEN and area and area.holds(point) and not under_keys:
            hits.append((area.area, -element.node.index, element))
    return min(hits, key=lambda hit: hit[:2])[2] if hits else None


def _reads_right_to_left(text: str) -> bool:
    directions = (unicodedata.bidirectional(character) for character in text)
    return next((each for each in directions if each in ("L", "R", "AL")), "L") != "L"
