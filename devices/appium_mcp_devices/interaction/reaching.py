"""Getting a target under the finger: scrolled into view, and with nothing in the way."""

from dataclasses import replace

from appium_mcp_devices.errors import DeviceError
from appium_mcp_devices.interaction import touches
from appium_mcp_devices.interaction.capture import capture, capture_if_possible, compute
from appium_mcp_devices.interaction.finding import (
    Missing,
    Seeking,
    element_with_bounds,
    identify,
    nearest,
    patiently,
    sight,
)
from appium_mcp_devices.interaction.surfaces import Surface, surface_of
from appium_mcp_devices.interaction.targets import DriverId, Found, Query, Ref, Target
from appium_mcp_devices.interaction.touches import Stroke
from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.placement import (
    Covered,
    Direction,
    OffScreen,
    Reachable,
    reach,
    scroll_area,
)
from appium_mcp_devices.screen.rendering import content, describe
from appium_mcp_devices.screen.sources.nodes import Role, State
from appium_mcp_devices.session import Session

MAX_SCROLLS = 40
_ADVICE = {
    "the keyboard": "Hide the keyboard (appium_mobile_keyboard hide), then try again.",
    "an alert": "Answer the alert first.",
}


class Approach:
    """One call's way to its target, with the scrolls that it has taken so far."""

    def __init__(
        self,
        session: Session,
        *,
        typing: bool = False,
        must_be_enabled: bool = False,
        most_scrolls: int = MAX_SCROLLS,
    ) -> None:
        self._session = session
        self._typing = typing
        self._must_be_enabled = must_be_enabled
        self._most_scrolls = most_scrolls
        self._scrolls: list[Stroke] = []
        self._surface: Surface | None = None

    async def surface(self) -> Surface:
        self._surface = self._surface or await surface_of(self._session)
        return self._surface

    async def to(self, target: Target) -> Found:
        """A driver's id and a point are taken at their word, and cost no request."""
        if isinstance(target, DriverId):
            return Found(target.id)
        if isinstance(target, Point) and not self._typing:
            return Found(point=target, clickable=False)
        return await patiently(self._session, target, lambda: self._bring_into_view(target))

    async def to_point(self, target: Target) -> tuple[Found, Point]:
        found = await self.to(target)
        if found.point is not None:
            return found, found.point
        surface = await self.surface()
        bounds, moved = await surface.bounds_in_view(found.element_id)
        area = bounds.overlap(await surface.window())
        if area.empty:
            raise DeviceError(
                "element_obscured",
                f"Element '{found.id}' is off the screen, so nothing was done. "
                "Use scroll_to_element first, or name it by its ref or its text.",
            )
        return replace(found, area=area, moved=found.moved or moved), area.centre

    async def search(self, target: Ref | Query, direction: Direction, share: float) -> Found:
        """Scrolls until the target appears, for lists that make their rows as they go."""
        earlier = None
        while True:
            try:
                found = await self._bring_into_view(target)
            except Missing:
                screen = await capture(self._session)
                if len(self._scrolls) >= self._most_scrolls or content(screen) == earlier:
                    break
                earlier = content(screen)
                area = await self.main_list(screen)
                await self._scroll(touches.scroll(area, direction, share))
                continue
            if found.point is None:
                _, moved = await (await self.surface()).bounds_in_view(found.element_id)
                return replace(found, moved=found.moved or moved)
            return found
        assert isinstance(target, Query)
        sentence, labels = await nearest(self._session, target)
        ended = len(self._scrolls) < self._most_scrolls
        raise DeviceError(
            "element_not_found",
            f"Nothing matched {target} after {len(self._scrolls)} scroll(s) {direction}.{sentence} "
            + ("The screen stopped changing: try the other way." if ended else "Scroll further."),
            details={"nearest": labels},
        )

    async def main_list(self, screen: Screen | None) -> Rect:
        """Where to drag when the caller named no list: never on the keyboard, which would type."""
        area = screen and scroll_area(screen)
        return area if area and not area.empty else await (await self.surface()).window()

    async def _bring_into_view(self, target: Ref | Query | Point) -> Found:
        seeking = Seeking(prefer=Role.FIELD if self._typing else None)
        earlier = None
        while True:
            found = await self._placed(await sight(self._session, target, seeking))
            screen, element = found.screen, found.element
            if screen is None or element is None:
                break
            way = await _way_to(screen, element)
            if screen.tree.dialect == "web" and not isinstance(way, Covered):
                break
            if isinstance(way, Reachable):
                found = replace(found, point=way.point, area=way.area, clickable=way.at_centre)
                break
            if isinstance(way, Covered):
                untouched = self._typing and way.by == "the keyboard"
                if untouched and (await self.surface()).types_without_touch:
                    break
                raise _covered(element, way.by)
            stuck = content(screen) == earlier or len(self._scrolls) >= self._most_scrolls
            if way.scroll_area is None or way.scroll_area.empty or stuck:
                raise _out_of_reach(element, len(self._scrolls))
            earlier = content(screen)
            await self._scroll(touches.scroll_by(way.scroll_area, way.direction, way.distance))
        if self._must_be_enabled and element and State.DISABLED in element.states:
            raise DeviceError(
                "element_disabled",
                f"'{describe(element)}' is disabled, so nothing was done. "
                "Fill in what it needs, or use appium_wait with state enabled.",
            )
        found = await identify(self._session, found)
        return replace(found, scrolls=tuple(self._scrolls), moved=bool(self._scrolls))

    async def _placed(self, found: Found) -> Found:
        """Looks up on the screen what the driver found, to see what lies over it."""
        if found.screen is not None or found.id is None:
            return found
        surface = await self.surface()
        screen = None if surface.scrolls_by_itself else await capture_if_possible(self._session)
        if screen is None:
            return found
        bounds = await surface.bounds(found.id)
        unlisted = (Element.unlisted(n) for n in screen.tree.nodes if bounds.is_about(n.bounds))
        element = element_with_bounds(screen, bounds) or next(unlisted, None)
        return replace(found, screen=screen, element=element)

    async def _scroll(self, stroke: Stroke) -> None:
        await touches.perform(self._session.driver, [stroke])
        self._scrolls.append(stroke)


async def _way_to(screen: Screen, element: Element) -> Reachable | OffScreen | Covered:
    return await compute(screen.tree, lambda: reach(screen, element.node))


def _covered(element: Element, cover: str) -> DeviceError:
    advice = _ADVICE.get(cover, "Close that first; a screenshot shows what is in the way.")
    return DeviceError(
        "element_obscured",
        f"'{describe(element)}' is behind {cover[:120]}, so nothing was done. {advice}",
    )


def _out_of_reach(element: Element, scrolls: int) -> DeviceError:
    return DeviceError(
        "element_obscured",
        f"'{describe(element)}' is still out of view after {scrolls} scroll(s), so it was not "
        "touched. Scroll or swipe to it, then try again.",
    )
