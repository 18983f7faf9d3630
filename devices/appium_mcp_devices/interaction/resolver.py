"""The one way from a target to a control: found, scrolled into view, and with nothing over it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers import Driver, touches
from appium_mcp_devices.drivers.touches import Stroke
from appium_mcp_devices.interaction.capture import capture, compute
from appium_mcp_devices.interaction.driver_ids import (
    aim_on_page,
    best_locator,
    identify,
    is_wide_switch,
    note_if_wide_switch,
    on_screen_element,
)
from appium_mcp_devices.interaction.finding import (
    Matching,
    Missing,
    look_for,
    nearest,
    retry_while_waiting,
)
from appium_mcp_devices.interaction.ocr import find_drawn
from appium_mcp_devices.interaction.settling import let_settle, settled, settled_if_possible
from appium_mcp_devices.interaction.targets import DriverId, Found, Query, Ref, Target
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.screen.covers import ALERT, KEYBOARD, UNKNOWN_VIEW, Covered
from appium_mcp_devices.screen.flow_selectors import STRATEGY
from appium_mcp_devices.screen.geometry import Direction, Point, Rect
from appium_mcp_devices.screen.matching import back_button, input_of, tapped_control
from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.rendering import content, describe
from appium_mcp_devices.screen.sources.nodes import INPUTS, Role, State
from appium_mcp_devices.screen.touch_points import (
    OffScreen,
    Reachable,
    reach,
    scroll_areas,
    way_to,
)
from appium_mcp_devices.session import Session
from appium_mcp_devices.sight import Stir, TappedField

MAX_SCROLLS = 40
_ADVICE = {
    KEYBOARD: "Hide the keyboard (appium_mobile_keyboard hide), then try again.",
    ALERT: "Answer the alert first.",
}


class Purpose(Enum):
    POINT_AT = auto()
    """To drag or scroll from. The element is taken as it is named."""
    OPERATE = auto()
    """To tap. A label stands for its control, which must be enabled."""
    SET_VALUE = auto()
    """A label or a wrapper stands for its input, which must be enabled."""


@dataclass
class TargetResolver:
    """One call's way to its target, with the scrolls that it has taken so far."""

    session: Session
    purpose: Purpose = Purpose.POINT_AT
    most_scrolls: int = MAX_SCROLLS
    waits: bool = True
    _is_searching: bool = False
    _is_for_a_flow: bool = False
    _scrolls: list[Stroke] = field(default_factory=list)
    _driver: Driver | None = None

    async def driver(self) -> Driver:
        self._driver = self._driver or await self.session.driver_in_context()
        return self._driver

    async def resolve(self, target: Target) -> Found:
        """A driver's id and a point are taken at their word, once the screen has settled."""
        if isinstance(target, Point | DriverId) and self.waits:
            await let_settle(self.session)
        if isinstance(target, Point):
            if self.waits:
                await require_on_screen(self.session, target)
            return Found(point=target, clickable=False)
        if isinstance(target, DriverId) and not await is_wide_switch(self.session, target.id):
            return Found(target.id)
        return await self.resolve_on_screen(target)

    async def resolve_on_screen(self, target: Target) -> Found:
        return await retry_while_waiting(
            self.session, target, lambda: self._bring_into_view(target)
        )

    async def resolve_to_point(self, target: Target) -> tuple[Found, Point]:
        found = await self.resolve(target)
        if found.point is not None:
            return found, found.point
        driver = await self.driver()
        bounds, moved = await driver.bounds_in_view(found.element_id)
        area = bounds.overlap(await driver.window())
        if area.empty:
            raise CallError(
                ErrorCode.ELEMENT_OBSCURED,
                f"Element '{found.id}' is off the screen, so nothing was done. "
                "Use scroll_to_element first, or name it by its ref or its text.",
            )
        return replace(found, area=area, moved=found.moved or moved), area.centre

    async def reach(self, screen: Screen, element: Element) -> Found:
        """For an element of a native screen that was just read. It is not scrolled to."""
        if isinstance(way := reach(screen, element), OffScreen):
            raise _out_of_reach(element, 0)
        return await self._arrive(Found(screen=screen, element=element), way)

    async def tap(self, found: Found) -> Found:
        """The driver's own click, unless the element's centre is not the place to touch."""
        if found.element and found.under_keyboard:
            raise _covered(found.element, KEYBOARD)
        sight, driver = self.session.sight, self.session.driver
        screen, element = found.screen, found.element
        is_field = element and element.role is Role.FIELD
        with sight.stirring(Stir.FOCUSES if is_field else Stir.CHANGES):
            if found.point and element and not (found.id or found.click_id):
                await driver.tap(found.point)
            elif found.point is None or found.clickable:
                await driver.click(found.click_id or found.element_id)
            else:
                await self._touch([touches.press(found.point)], found)
        if is_field and found.id and screen and element:
            sight.tapped_field = TappedField(found.id, screen, element)
        return found

    async def touch(self, strokes: Sequence[Stroke], found: Found) -> None:
        """The strokes were worked out from where `found` is, if it is an element."""
        # A finger that rests before it lifts flings and dismisses nothing.
        is_scroll = all(stroke.rest_ms and not stroke.hold_ms for stroke in strokes)
        with self.session.sight.stirring(Stir.SCROLLS if is_scroll else Stir.CHANGES):
            await self._touch(strokes, found)

    async def _touch(self, strokes: Sequence[Stroke], found: Found) -> None:
        if self._driver is None and self.session.platform is not Platform.GENERAL:
            await self.session.driver.touch(strokes)  # Not worth asking for the context.
        else:
            await (await self.driver()).touch(strokes, near=found.id)

    async def search(self, target: Ref | Query, direction: Direction, share: float) -> Found:
        """Scrolls until the target appears, for lists that make their rows as they go."""
        earlier, lists_done, self._is_searching = None, 0, True
        while True:
            try:
                found = await self._bring_into_view(target)
            except Missing as missing:
                screen = missing.screen or await capture(self.session)
                if screen.tree.is_cheap and len(scroll_areas(screen, direction)) > 1:
                    screen = await capture(self.session)  # Some of them may be hidden.
                areas = await self.scroll_areas(screen, direction)
                lists_done += content(screen) == earlier
                if len(self._scrolls) >= self.most_scrolls or lists_done >= len(areas):
                    break
                earlier = content(screen)
                await self._scroll(touches.scroll_far(areas[lists_done], direction, share))
                continue
            if found.point is None:
                _, moved = await (await self.driver()).bounds_in_view(found.element_id)
                return replace(found, moved=found.moved or moved)
            return found
        assert isinstance(target, Query)
        sentence, labels = await nearest(target, screen)
        ended = len(self._scrolls) < self.most_scrolls
        raise CallError(
            ErrorCode.ELEMENT_NOT_FOUND,
            f"Nothing matched {target} after {len(self._scrolls)} scroll(s) {direction}.{sentence} "
            + ("The screen stopped changing: try the other way." if ended else "Scroll further."),
            details={"nearest": labels},
        )

    async def scroll_areas(self, screen: Screen | None, direction: Direction) -> list[Rect]:
        """Where to drag when the caller named no list."""
        areas = scroll_areas(screen, direction) if screen else []
        return areas or [await (await self.driver()).window()]

    async def _bring_into_view(self, target: Target) -> Found:
        matching = Matching(prefer=INPUTS if self.purpose is Purpose.SET_VALUE else ())
        self._is_for_a_flow = isinstance(target, Query) and target.strategy == STRATEGY
        earlier = None
        while True:
            found = await self._as_control(await self._look_for(target, matching))
            screen, element = found.screen, found.element
            if screen is None or element is None:
                return await self._arrive(found, None)
            if screen.tree.is_live_page:
                return await self._arrive_on_page(found, element)
            way = await compute(screen.tree, lambda: reach(screen, element))  # noqa: B023
            if way == Covered(KEYBOARD) and self._is_searching:
                way_out = way_to(screen, element.node)
                way = way_out if way_out.scroll_area else way  # A list may bring it up.
            if screen.tree.dialect == "web" and not isinstance(way, Covered):
                return await self._arrive(found, None)
            if not isinstance(way, OffScreen):
                return await self._arrive(found, way)
            stuck = content(screen) == earlier or len(self._scrolls) >= self.most_scrolls
            if way.scroll_area is None or stuck:
                raise _out_of_reach(element, len(self._scrolls))
            earlier = content(screen)
            await self._scroll(touches.scroll_by(way.scroll_area, way.direction, way.distance))

    async def _look_for(self, target: Target, matching: Matching) -> Found:
        try:
            return await look_for(self.session, target, matching)
        except Missing as missing:
            takes_point = self.purpose is not Purpose.SET_VALUE
            if takes_point and (drawn := await find_drawn(self.session, target, missing.screen)):
                return drawn
            raise

    async def _as_control(self, found: Found) -> Found:
        """Places what the driver found on the screen, and goes from a label to its control."""
        setting = self.purpose is Purpose.SET_VALUE
        if found.screen is None and found.id is not None:
            driver = await self.driver()
            looks = setting or not driver.scrolls_by_itself
            if looks and (screen := await settled_if_possible(self.session)):
                found = await on_screen_element(self.session, screen, found)
        screen, named = found.screen, found.element
        if screen is None or named is None:
            return found
        self._driver = self.session.driver_showing(screen.tree)
        if self.purpose is Purpose.POINT_AT:
            return found
        control = input_of(screen, named) if setting else tapped_control(screen, named)
        # The driver's element may be only a label or a wrapper, whose centre does nothing.
        is_another = control is not named or (control.role in INPUTS and not found.is_whole_element)
        # Compose names an input by a child of the same size, which takes no value.
        has_parts = screen.tree.dialect == "android" and len(control.node.xml) > 0
        is_another |= setting and has_parts and control.role in INPUTS
        return Found(screen=screen, element=control) if is_another else found

    async def _arrive_on_page(self, found: Found, element: Element) -> Found:
        aimed = await aim_on_page(self.session.driver, found, element)
        if isinstance(aimed, Covered):
            raise _covered(element, aimed.by)
        return replace(await self._arrive(aimed, None), moved=aimed.moved or bool(self._scrolls))

    async def _arrive(self, found: Found, way: Reachable | Covered | None) -> Found:
        element = found.element
        if element and element.role is Role.TOAST and self.purpose is not Purpose.POINT_AT:
            raise CallError(
                ErrorCode.NOT_SUPPORTED, "That is a toast, which takes no touch or text."
            )
        if isinstance(way, Reachable):
            clickable = way.at_centre and found.is_whole_element
            found = replace(found, point=way.point, area=way.area, clickable=clickable)
        elif element and way:
            typing = self.purpose is Purpose.SET_VALUE and element.role is Role.FIELD
            if not (typing and way.by == KEYBOARD and (await self.driver()).types_without_touch):
                raise _covered(element, way.by)
            found = replace(found, under_keyboard=True)
        if element and State.DISABLED in element.states and self.purpose is not Purpose.POINT_AT:
            raise CallError(
                ErrorCode.ELEMENT_DISABLED,
                f"'{describe(element)}' is disabled, so nothing was done.",
                for_agents="Fill in what it needs, or use appium_wait with state enabled.",
            )
        if self._needs_id(found):
            found = await identify(self.session, found)
            if element:
                await note_if_wide_switch(self.session, found)
        elif found.screen and element and not found.locator:
            found = replace(found, locator=await best_locator(found.screen, element.node))
        return replace(found, scrolls=tuple(self._scrolls), moved=bool(self._scrolls))

    def _needs_id(self, found: Found) -> bool:
        """An agent is told the driver's id. A flow's touch goes to a point, in one request."""
        is_touch = self._is_for_a_flow and self.purpose is not Purpose.SET_VALUE
        is_native = found.screen is not None and found.screen.tree.dialect != "web"
        is_field = found.element is None or found.element.role is Role.FIELD
        return is_field or not (is_touch and is_native and found.point)

    async def _scroll(self, stroke: Stroke) -> None:
        await self.touch([stroke], Found())
        self._scrolls.append(stroke)


def _covered(element: Element, cover: str) -> CallError:
    advice = _ADVICE.get(cover, "Close that first; a screenshot shows what is in the way.")
    if cover == UNKNOWN_VIEW and element.bounds:
        advice += " If it shows nothing there, tap x={}, y={}.".format(*element.bounds.centre)
    return CallError(
        ErrorCode.ELEMENT_OBSCURED,
        f"'{describe(element)}' is behind {cover[:120]}, so nothing was done.",
        next_step="" if cover == KEYBOARD else advice,
        for_agents=advice if cover == KEYBOARD else "",
    )


def _out_of_reach(element: Element, scrolls: int) -> CallError:
    return CallError(
        ErrorCode.ELEMENT_OBSCURED,
        f"'{describe(element)}' is still out of view after {scrolls} scroll(s), so it was not "
        "touched. Scroll or swipe to it, then try again.",
    )


async def require_on_screen(session: Session, point: Point) -> None:
    """A person in the live view can touch only what they see."""
    if session.is_patient and await session.driver.is_off_screen(point):
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            f"({point.x}, {point.y}) is off the screen, so nothing was touched.",
            for_agents="appium_screenshot tells how its picture's points map to taps.",
        )


async def go_back(session: Session) -> Found | None:
    """Gives the button that was tapped, where there is no key for it.

    The iOS driver's own `back` taps the first button of the navigation bar, whatever that does,
    and reports success when there is none.
    """
    resolver = TargetResolver(session, Purpose.OPERATE)
    if session.driver.has_back_key or (await resolver.driver()).has_back_key:
        await let_settle(session)
        await session.driver.back()
        return None
    screen, _ = await settled(session)
    if (button := back_button(screen)) is None:
        raise CallError(
            ErrorCode.ELEMENT_NOT_FOUND,
            "iOS goes back through a back button and this screen has none, so nothing was tapped.",
            for_agents="Tap the app's own button, or swipe right from the left edge.",
            for_people="This screen has no back button, so nothing was tapped.",
        )
    return await resolver.tap(await resolver.reach(screen, button))
