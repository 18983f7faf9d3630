"""Touching the screen, and checking what it shows."""

import asyncio
import time
from typing import Annotated, Self

from pydantic import Field, model_validator

from appium_mcp.flows.commands.command import Command, FlowContext, OnElement, Options, Written
from appium_mcp.flows.flow import check_failed
from appium_mcp.flows.phone import FlowPhone, is_absence
from appium_mcp.flows.values import Count, Direction, FlowPoint, Percentage, Point
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Result
from appium_mcp_devices.screen.flow_selectors import STRATEGY, FlowSelector
from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.sources.nodes import BEHIND_A_DIALOG, BEHIND_A_PROMPT

_GESTURE = "appium_gesture"
TAP, BACK = f"{_GESTURE}.tap", f"{_GESTURE}.back"
_TAPS = {"tapOn": "tap", "doubleTapOn": "double_tap", "longPressOn": "long_press"}
_LONG_PRESS_MS = 3000
_QUICK_DOUBLE_TAP_MS = 100
"""The pause in the tool's own double tap, which is one trip to the phone."""
_CENTRE = FlowPoint(50, 50, True)
# In percent of the window, as in Maestro's AndroidDriver.kt.
_SWIPES = {
    "up": ((50, 50), (50, 10)),
    "down": ((50, 20), (50, 90)),
    "left": ((90, 50), (10, 50)),
    "right": ((10, 50), (90, 50)),
}
_IOS_SWIPES = _SWIPES | {"up": ((50, 90), (50, 10))}
_NUDGES = 4


class Spot(OnElement):
    point: Point | None = None


class Touch(Spot):
    delay: Annotated[Count, Field(le=10_000)] = 100
    retry_tap_if_no_change: bool = False
    wait_until_visible: bool = False
    wait_to_settle_timeout_ms: Count | None = None


class RepeatedTouch(Touch):
    repeat: Annotated[int, Field(le=1000)] = 1


def _slow_double_tap_calls(options: Written) -> list[str]:
    return [TAP] if "delay" in options else []


async def tap(context: FlowContext, options: Touch) -> None:
    phone, action = context.phone, _TAPS[context.step.command]
    deadline = phone.deadline(optional=options.optional)
    more = {"duration": _LONG_PRESS_MS} if action == "long_press" else {}
    times = max(options.repeat, 1) if isinstance(options, RepeatedTouch) else 1
    if action == "double_tap" and options.delay > _QUICK_DOUBLE_TAP_MS:
        action, times = "tap", 2
    if options.wait_until_visible and not options.is_empty:
        await phone.wait(options, "visible", deadline)
    # A counter's label changes as it is tapped, so repeated taps go to where it first was.
    place = await _place(phone, options, deadline) if options.point or times > 1 else None

    async def touch(observe: bool | None = None, *, at_once: bool = False) -> Result:
        if place is None:
            return await phone.touch(action, options, deadline, observe=observe, **more)
        x, y = place
        at = {"x": x, "y": y, "timeoutMs": 0 if at_once else None}
        return await phone.do(_GESTURE, action=action, observe=observe, **at, **more)

    next_at = 0.0
    for turn in range(times):
        await asyncio.sleep(max(0, next_at - time.monotonic()))
        next_at = time.monotonic() + options.delay / 1000  # From start to start, as in Maestro.
        if options.retry_tap_if_no_change:
            await phone.read("appium_snapshot")
            if not (await touch(observe=True)).facts.get("changed_nothing"):
                continue
        await touch(at_once=turn > 0)
    await phone.settle(options.wait_to_settle_timeout_ms)


async def _place(phone: FlowPhone, options: Spot, deadline: float) -> tuple[int, int]:
    point = options.point or _CENTRE
    if not options.is_empty:
        box = await bounds_of(phone, options, deadline)
        return point.within(box.left, box.top, box.width, box.height)
    return _on_the_screen(point, await phone.window())


def _on_the_screen(point: FlowPoint, window: Rect) -> tuple[int, int]:
    """One that was written for a larger phone would touch nothing, and no driver need say so."""
    x, y = point.within(*window)
    if x > window.width or y > window.height:
        size = f"{window.width} by {window.height}"
        raise check_failed(f"{x},{y} is off this screen of {size}. Give it in percent: 50%,80%.")
    return x, y


async def bounds_of(phone: FlowPhone, selector: FlowSelector, deadline: float) -> Rect:
    if (box := (await phone.see(selector, deadline)).bounds) is None or box.empty:
        raise check_failed("That element has no place on the screen. Name another.")
    return box


class Swipe(Options):
    direction: Direction | None = None
    origin: Annotated[Spot | None, Field(alias="from")] = None
    start: Point | None = None
    end: Point | None = None
    duration: Annotated[int, Field(ge=0, le=10_000)] = 400
    wait_to_settle_timeout_ms: Count | None = None

    @model_validator(mode="after")
    def _has_a_path(self) -> Self:
        if bool(self.start) != bool(self.end) or bool(self.start) == bool(self.direction):
            raise ValueError("give direction, or both start and end")
        if self.origin and not self.direction:
            raise ValueError("from goes with direction, and not with start and end")
        return self


async def swipe(context: FlowContext, options: Swipe) -> None:
    phone = context.phone
    start, end = options.start, options.end
    if options.direction:
        paths = _IOS_SWIPES if phone.platform == "ios" else _SWIPES
        start, end = (FlowPoint(x, y, True) for x, y in paths[options.direction])
    assert start and end
    window = await phone.window()
    (x, y), (end_x, end_y) = _on_the_screen(start, window), end.within(*window)
    if options.origin and options.direction:
        deadline = phone.deadline(optional=options.optional or options.origin.optional)
        x, y = await _place(phone, options.origin, deadline)
        end_x, end_y = (x, end_y) if options.direction in ("up", "down") else (end_x, y)
    path = {"x": x, "y": y, "endX": end_x, "endY": end_y}
    await phone.do(_GESTURE, action="swipe", speed="fast", duration=options.duration, **path)
    await phone.settle(options.wait_to_settle_timeout_ms)


async def scroll(context: FlowContext, options: Options) -> None:
    await context.phone.do(_GESTURE, action="scroll", direction="down", scrollDistance=0.5)


class ScrollUntilVisible(Options):
    element: FlowSelector
    direction: Direction = "down"
    timeout: Count = 20_000
    speed: Percentage | None = None
    visibility_percentage: Percentage = 100
    center_element: bool = False
    wait_to_settle_timeout_ms: Count | None = None


async def scroll_until_visible(context: FlowContext, options: ScrollUntilVisible) -> None:
    phone, deadline = context.phone, time.monotonic() + options.timeout / 1000
    target = {"strategy": STRATEGY, "selector": options.element.to_json()}
    way = {"direction": options.direction}
    while True:
        try:
            if options.speed is None:
                await phone.do(
                    _GESTURE, action="scroll_to_element", maxScrollAttempts=5, **target, **way
                )
            else:
                await phone.wait(options.element, "visible", deadline=0)
            break
        except CallError as error:  # A list that has ended may yet load more.
            may_come = error.code in (ErrorCode.ELEMENT_NOT_FOUND, ErrorCode.STALE_ELEMENT)
            if not (may_come or is_absence(error)) or time.monotonic() >= deadline:
                raise phone.explained(error, "Scrolling had not shown it") from None
        if options.speed is not None:
            await _scroll_on(phone, options, 0.5)
    await _bring_further_in(phone, options)
    await phone.settle(options.wait_to_settle_timeout_ms)


async def _scroll_on(phone: FlowPhone, options: ScrollUntilVisible, share: float) -> None:
    """Maestro's speed of 0 is a stroke of a second, and 100 one of a millisecond."""
    duration = None if options.speed is None else round(10 * (100 - options.speed)) + 1
    way = {"direction": options.direction, "scrollDistance": share, "duration": duration}
    await phone.do(_GESTURE, action="scroll", **way)


async def _bring_further_in(phone: FlowPhone, options: ScrollUntilVisible) -> None:
    """Until enough of it shows. The centre is within a fifth of the window, or the list's end."""
    axis, sign = options.direction in ("up", "down"), options.direction in ("down", "right") or -1
    earlier = None
    for nudges_left in reversed(range(_NUDGES + 1)):
        seen = await phone.see(options.element, phone.deadline(optional=True))
        if not seen.bounds or not seen.window or seen.bounds.empty:
            return
        shown, middle = _percent_shown(seen.bounds, seen.window, axis), seen.window.centre[axis]
        is_central = sign * (seen.bounds.centre[axis] - middle) < middle * 0.4
        is_last = seen.bounds == earlier or not nudges_left
        if shown >= options.visibility_percentage:
            if is_last or is_central or not options.center_element:
                return
        elif is_last:
            raise check_failed(
                f"Only {shown:.0f}% of it came into view. Lower visibilityPercentage."
            )
        earlier = seen.bounds
        await _scroll_on(phone, options, 0.3)


def _percent_shown(box: Rect, window: Rect, is_vertical: bool) -> float:
    """Along the scroll, and of as much as could fit."""
    part, whole, room = (
        each.height if is_vertical else each.width for each in (box.overlap(window), box, window)
    )
    return 100 * part / min(whole, room)


async def back(context: FlowContext, options: Options) -> None:
    await context.phone.do(_GESTURE, action="back")


async def assert_shown(context: FlowContext, options: OnElement) -> None:
    state = "visible" if context.step.command == "assertVisible" else "gone"
    await context.phone.wait(options, state, context.phone.deadline(optional=options.optional))


class WaitUntil(Options):
    visible: FlowSelector | None = None
    not_visible: FlowSelector | None = None
    timeout: Count | None = None

    @model_validator(mode="after")
    def _waits_for_something(self) -> Self:
        if not (self.visible or self.not_visible):
            raise ValueError("give visible or notVisible")
        return self


async def wait_until(context: FlowContext, options: WaitUntil) -> None:
    deadline = context.phone.deadline(optional=False, timeout_ms=options.timeout)
    for selector, state in ((options.visible, "visible"), (options.not_visible, "gone")):
        if selector:
            await context.phone.wait(selector, state, deadline)


async def is_so(phone: FlowPhone, selector: FlowSelector, state: str) -> bool:
    """A screen that was read in part cannot say no. But what a dialog hides is not visible."""
    try:
        await phone.wait(selector, state, phone.deadline(optional=True))
    except CallError as error:
        unread = error.details.get("unread")
        is_hidden = state == "visible" and unread in (BEHIND_A_DIALOG, BEHIND_A_PROMPT)
        if not is_absence(error) or (unread and not is_hidden):
            raise
        return False
    return True


class WaitForAnimation(Options):
    short = "timeout"
    timeout: Count = 15_000


async def wait_for_animation(context: FlowContext, options: WaitForAnimation) -> str | None:
    is_still = await context.phone.settle(options.timeout)
    context.phone.restart_waits()
    return None if is_still else "The screen was still changing."


COMMANDS = {
    "tapOn": Command(RepeatedTouch, tap, [TAP]),
    "doubleTapOn": Command(Touch, tap, [f"{_GESTURE}.double_tap"], _slow_double_tap_calls),
    "longPressOn": Command(RepeatedTouch, tap, [f"{_GESTURE}.long_press"]),
    "swipe": Command(Swipe, swipe, [f"{_GESTURE}.swipe"]),
    "scroll": Command(Options, scroll, [f"{_GESTURE}.scroll"]),
    "scrollUntilVisible": Command(
        ScrollUntilVisible,
        scroll_until_visible,
        [f"{_GESTURE}.scroll_to_element", f"{_GESTURE}.scroll"],
    ),
    "back": Command(Options, back, [BACK]),
    "assertVisible": Command(OnElement, assert_shown),
    "assertNotVisible": Command(OnElement, assert_shown),
    "extendedWaitUntil": Command(WaitUntil, wait_until),
    "waitForAnimationToEnd": Command(WaitForAnimation, wait_for_animation),
}
