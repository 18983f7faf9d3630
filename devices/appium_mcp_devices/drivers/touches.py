"""Fingers and keys: the keys that a caller can name, and both as W3C actions."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from selenium.webdriver.common.actions.interaction import POINTER_TOUCH
from selenium.webdriver.common.actions.key_input import KeyInput
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.keys import Keys

from appium_mcp_devices.screen.geometry import Direction, Point, Rect

KEY_CODES: dict[str | None, int] = {
    "BACK": 4,
    "HOME": 3,
    "APP_SWITCH": 187,
    "VOLUME_UP": 24,
    "VOLUME_DOWN": 25,
    "UP": 19,
    "DOWN": 20,
    "LEFT": 21,
    "RIGHT": 22,
    "MENU": 82,
    "PLAY_PAUSE": 85,
    "SELECT": 23,
    "ENTER": 66,
    "DELETE": 67,
    "TAB": 61,
    "SPACE": 62,
    "ESCAPE": 111,
}
"""The keys that a caller can name, with Android's codes for them."""
KEYBOARD_KEYS = {
    "ENTER": Keys.RETURN,
    "DELETE": Keys.BACKSPACE,
    "TAB": Keys.TAB,
    "SPACE": Keys.SPACE,
    "ESCAPE": Keys.ESCAPE,
}
"""iOS has no buttons for these, and takes them as typed keys."""

COMMAND_KEY = re.compile("[\b\t\n\r\x7f\ue000-\ue05d]")
"""Return, Tab, Backspace and WebDriver's other keys that are no characters."""
TAP_MS = 50
_BETWEEN_TAPS_MS = 100
# A drag stays this far inside its area, clear of the system's own gestures at the edges.
_MARGIN = 0.2
_SCROLL_MS = 500
# A finger that rests before it lifts gives the list no momentum.
_SCROLL_REST_MS = 200
_SHORTEST_SCROLL = 0.15
# Only where a finger lands must it keep clear of the edges. What stays in view after so long a drag
# is still more than a sticky header hides.
_LONGEST_DRAG, _QUICK_SCROLL_MS = 0.72, 250
_HEADINGS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
_OPPOSITES: dict[Direction, Direction] = {
    "up": "down",
    "down": "up",
    "left": "right",
    "right": "left",
}


class Stroke(NamedTuple):
    """One finger: down, hold, move, rest, up."""

    start: Point
    end: Point
    hold_ms: int = 0
    move_ms: int = 0
    rest_ms: int = 0


class Anchor(NamedTuple):
    """An element from whose centre points are given."""

    reference: dict[str, str]
    centre: Point


def press(point: Point, hold_ms: int = TAP_MS) -> Stroke:
    return Stroke(point, point, hold_ms)


def across(area: Rect, heading: Direction, share: float = 1) -> tuple[Point, Point]:
    """The ends of a finger's path through the middle of an area."""
    dx, dy = _HEADINGS[heading]
    half = share * (0.5 - _MARGIN)
    x, y = round(dx * area.width * half), round(dy * area.height * half)
    centre = area.centre
    return Point(centre.x - x, centre.y - y), Point(centre.x + x, centre.y + y)


def scroll_between(start: Point, end: Point, move_ms: int | None = None) -> Stroke:
    return Stroke(start, end, 0, _SCROLL_MS if move_ms is None else move_ms, _SCROLL_REST_MS)


def scroll(area: Rect, towards: Direction, share: float = 1, move_ms: int | None = None) -> Stroke:
    """Brings into view what lies `towards`, so the finger moves the other way."""
    return scroll_between(*across(area, _OPPOSITES[towards], share), move_ms)


def scroll_far(area: Rect, towards: Direction, share: float = 1) -> Stroke:
    """For a search, which wants as few strokes as can skip nothing."""
    start, end = across(area, _OPPOSITES[towards])
    stretch = share * _LONGEST_DRAG / (1 - 2 * _MARGIN)
    far = Point(*(round(a + (b - a) * stretch) for a, b in zip(start, end, strict=True)))
    return scroll_between(start, far, _QUICK_SCROLL_MS)


def scroll_by(area: Rect, towards: Direction, distance: int | None) -> Stroke:
    span = (area.width if towards in ("left", "right") else area.height) * (1 - 2 * _MARGIN)
    share = distance / span if distance and span else 1
    return scroll(area, towards, min(1, max(share, _SHORTEST_SCROLL)))


def pinch(area: Rect, centre: Point, scale: float, move_ms: int) -> list[Stroke]:
    """Two fingers on a level line, whose distance changes by `scale` as far as there is room."""
    room = min(centre.x - area.left, area.right - 1 - centre.x) * (1 - _MARGIN)
    near = max(room * min(scale, 1 / scale), room / 10)
    first, last = (near, room) if scale >= 1 else (room, near)

    def finger(side: int) -> Stroke:
        start, end = (Point(centre.x + round(side * gap), centre.y) for gap in (first, last))
        return Stroke(start, end, 0, move_ms)

    return [finger(-1), finger(1)]


def finger_actions(
    *fingers: Sequence[Stroke], moves: int = 1, anchor: Anchor | None = None
) -> list[dict[str, Any]]:
    """The fingers move at the same time, each through its strokes in turn, in so many moves."""
    sources = [_finger(f"finger{n}", strokes, moves) for n, strokes in enumerate(fingers, 1)]
    for action in (action for source in sources for action in source["actions"]):
        if anchor and action["type"] == "pointerMove":
            x, y = action["x"] - anchor.centre.x, action["y"] - anchor.centre.y
            action.update(origin=anchor.reference, x=x, y=y)
    return sources


def key_actions(text: str) -> list[dict[str, Any]]:
    keys = KeyInput("keyboard")
    for character in text:  # A code point, so an emoji is not split into its halves.
        keys.create_key_down(character)
        keys.create_key_up(character)
    return [keys.encode()]


def _finger(name: str, strokes: Sequence[Stroke], moves: int) -> dict[str, Any]:
    finger: Any = PointerInput(POINTER_TOUCH, name)  # type: ignore[no-untyped-call]
    for turn, stroke in enumerate(strokes):
        if turn:
            finger.create_pause(_BETWEEN_TAPS_MS / 1000)
        finger.create_pointer_move(0, *stroke.start, origin="viewport")
        finger.create_pointer_down(button=0)
        if stroke.hold_ms:
            finger.create_pause(stroke.hold_ms / 1000)
        for move in range(1, moves + 1) if stroke.end != stroke.start else ():
            ends = zip(stroke.start, stroke.end, strict=True)
            x, y = (round(start + (end - start) * move / moves) for start, end in ends)
            finger.create_pointer_move(stroke.move_ms // moves, x, y, origin="viewport")
        if stroke.rest_ms:
            finger.create_pause(stroke.rest_ms / 1000)
        finger.create_pointer_up(0)
    return dict(finger.encode())
