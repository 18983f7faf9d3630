"""The ways in which a caller names what to act on, and what comes of looking for it."""

import re
from dataclasses import dataclass

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers.touches import Stroke
from appium_mcp_devices.screen.flow_selectors import FlowMatch
from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.screen.locators import Locator
from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.refs import REF

TEXT = "text"
MAX_CANDIDATES = 8
_POINT = re.compile(r"ai-element:\s*(\d{1,6})(?:\.\d+)?\s*,\s*(\d{1,6})(?:\.\d+)?(?:[:,].*)?")


@dataclass(frozen=True, slots=True)
class DriverId:
    id: str


@dataclass(frozen=True, slots=True)
class Ref:
    name: str


@dataclass(frozen=True, slots=True)
class Query:
    strategy: str
    selector: str
    seconds: float = 0
    """How long to wait for a match."""

    def __str__(self) -> str:
        return f"{self.strategy} {self.selector[:200]!r}"


Target = DriverId | Ref | Query | Point


def named_target(element_uuid: str) -> DriverId | Ref | Point:
    name = element_uuid.strip()
    if REF.fullmatch(name):
        return Ref(name)
    if not name.startswith("ai-element:"):
        return DriverId(name)
    if point := _POINT.fullmatch(name):
        return Point(int(point[1]), int(point[2]))
    raise CallError(
        ErrorCode.INVALID_ARGUMENTS, "Write a point as ai-element:x,y with whole numbers."
    )


@dataclass(frozen=True, slots=True)
class Found:
    """Each part is known only if finding the target gave it at no further cost."""

    id: str | None = None
    locator: Locator | None = None
    """It matches this element alone, so a test can use it."""
    screen: Screen | None = None
    element: Element | None = None
    matches: int = 1
    point: Point | None = None
    area: Rect | None = None
    clickable: bool = True
    """The driver's click would land on it."""
    click_id: str | None = None
    """On a web page, the label or the component to click in its place."""
    row: Rect | None = None
    """On a web page, the row that it is in, which a sideways swipe has to cross."""
    is_whole_element: bool = True
    """The id is that of `element` itself, and not of a label or a wrapper that belongs to it."""
    drawn_text: str | None = None
    """No element has it. It was read in the picture, at `point`."""
    under_keyboard: bool = False
    scrolls: tuple[Stroke, ...] = ()
    moved: bool = False
    """The screen was scrolled to show it."""
    flow_match: FlowMatch | None = None

    @property
    def element_id(self) -> str:
        if self.id is None:
            raise CallError(
                ErrorCode.ELEMENT_NOT_FOUND,
                "No element is there.",
                for_agents="Take a snapshot, and pass a ref.",
            )
        return self.id
