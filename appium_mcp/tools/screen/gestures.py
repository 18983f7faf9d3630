"""appium_gesture."""

from collections.abc import Awaitable, Callable
from typing import Literal

from pydantic import Field

from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.toolkit import Access, Context, Operation, Recorded, Result, Tool, on_session
from appium_mcp.toolkit.tool import invalid
from appium_mcp.tools.screen.targeting import (
    QUERY,
    TARGET_ARGUMENTS,
    Coordinate,
    Targeted,
    about,
    line_of,
    name_of,
    numbers,
    point_of,
    strokes_of_tap,
    traced,
)
from appium_mcp_devices.drivers import touches
from appium_mcp_devices.drivers.touches import Stroke
from appium_mcp_devices.interaction.resolver import (
    Purpose,
    TargetResolver,
    go_back,
    require_on_screen,
)
from appium_mcp_devices.interaction.settling import let_settle, settled_if_possible
from appium_mcp_devices.interaction.targets import Found, Query, Ref, Target
from appium_mcp_devices.screen.geometry import Direction, Point, Rect
from appium_mcp_devices.session import Session

_LONG_PRESS_MS = 2000
_SHORTEST_LONG_PRESS_MS = 500
_PINCH_VELOCITY = 2.2
_SWIPE_TIMES_MS = {"slow": (250, 600), "normal": (200, 300), "fast": (0, 100)}  # Hold, move.
_SCROLL_SHARES = {"small": 0.25, "medium": 0.5, "large": 1.0}


class Gesture(Targeted):
    x: Coordinate = None
    y: Coordinate = None
    end_x: Coordinate = None
    end_y: Coordinate = None
    direction: Direction | None = None
    speed: Literal["slow", "normal", "fast"] | None = None
    duration: int | None = Field(None, ge=0, le=10_000, description="ms")
    scale: float | None = Field(None, ge=0.01, le=10, description="Over 1 zooms in")
    velocity: float | None = Field(None, ge=0.1, le=20)
    max_scroll_attempts: int = Field(10, ge=1, le=80)
    scroll_distance: float | None = Field(None, ge=0.05, le=1)
    scroll_distance_preset: Literal["small", "medium", "large"] | None = None

    def place(self) -> Target | None:
        """An element wins over x and y, as in appium-mcp."""
        return self.optional_target() or point_of(self.x, self.y, "'x' and 'y'")

    def required_place(self) -> Target:
        if (place := self.place()) is None:
            raise invalid("Give 'elementUUID', or 'strategy' and 'selector', or 'x' and 'y'")
        return place

    @property
    def scroll_share(self) -> float:
        preset = self.scroll_distance_preset
        return _SCROLL_SHARES[preset] if preset else self.scroll_distance or 1


async def tap(context: Context, session: Session, args: Gesture) -> Result:
    resolver = TargetResolver(session, Purpose.OPERATE, waits=args.timeout_ms > 0)
    found = await resolver.resolve(args.required_place())
    context.step.typed = typed.Tap(target=traced(found), strokes=strokes_of_tap(found))
    await resolver.tap(found)
    scrolled = f" after {len(found.scrolls)} scroll(s)" if found.scrolls else ""
    return about(found, f"Successfully tapped {name_of(found)}{scrolled}.")


async def double_tap(context: Context, session: Session, args: Gesture) -> Result:
    resolver = TargetResolver(session, Purpose.OPERATE, waits=args.timeout_ms > 0)
    found, point = await resolver.resolve_to_point(args.required_place())
    presses = [touches.press(point)] * 2
    context.step.typed = typed.Tap(target=traced(found), how="double", strokes=numbers(*presses))
    await resolver.touch(presses, found)
    return about(found, f"Successfully double tapped at {_pair(point)}.")


async def long_press(context: Context, session: Session, args: Gesture) -> Result:
    hold_ms = _LONG_PRESS_MS if args.duration is None else args.duration
    if hold_ms < _SHORTEST_LONG_PRESS_MS:
        raise invalid(f"'duration' must be at least {_SHORTEST_LONG_PRESS_MS} for a long press")
    resolver = TargetResolver(session, Purpose.OPERATE, waits=args.timeout_ms > 0)
    found, point = await resolver.resolve_to_point(args.required_place())
    press = touches.press(point, hold_ms)
    context.step.typed = typed.Tap(target=traced(found), how="long", strokes=numbers(press))
    await resolver.touch([press], found)
    return about(found, f"Successfully long pressed at {_pair(point)} for {hold_ms}ms.")


async def scroll(context: Context, session: Session, args: Gesture) -> Result:
    found, resolver = Found(), TargetResolver(session)
    if ends := _given_ends(args):
        await let_settle(session)
        await require_on_screen(session, ends[0])
        stroke = touches.scroll_between(*ends, args.duration)
    else:
        assert args.direction
        found, area = await _area(resolver, args)
        if area is None:
            screen = await settled_if_possible(session)
            area, *_ = await resolver.scroll_areas(screen, args.direction)
        stroke = touches.scroll(area, args.direction, args.scroll_share, args.duration)
    context.step.typed = _drawn("scroll", found, args, stroke)
    await resolver.touch([stroke], found)
    return about(found, f"Successfully scrolled {_path(args, stroke)}.")


async def swipe(context: Context, session: Session, args: Gesture) -> Result:
    found, resolver, speed = Found(), TargetResolver(session), args.speed or "normal"
    if args.timeout_ms and args.optional_target() is None:
        await let_settle(session)
    if ends := _given_ends(args):
        await require_on_screen(session, ends[0])
    else:
        assert args.direction
        found, area = await _area(resolver, args)
        ends = touches.across(area or await (await resolver.driver()).window(), args.direction)
    hold_ms, move_ms = _SWIPE_TIMES_MS[speed]
    stroke = Stroke(*ends, hold_ms, move_ms if args.duration is None else args.duration)
    context.step.typed = _drawn("swipe", found, args, stroke)
    await resolver.touch([stroke], found)
    return about(found, f"Successfully swiped {_path(args, stroke)} (speed={speed}).")


async def pinch_zoom(context: Context, session: Session, args: Gesture) -> Result:
    assert args.scale
    resolver, place = TargetResolver(session), args.place()
    await let_settle(session)
    driver = await resolver.driver()
    point = place if isinstance(place, Point) else None
    found = Found() if place is None or point else (await resolver.resolve_to_point(place))[0]
    area = found.area or await driver.window()
    if point and not area.holds(point):
        raise invalid(f"{_pair(point)} is outside the window, which is {area.width}x{area.height}")
    fingers = touches.pinch(area, point or area.centre, args.scale, 500)
    context.step.typed = _drawn("pinch", found, args, *fingers)
    await driver.pinch(area, point, found.id, args.scale, args.velocity or _PINCH_VELOCITY)
    way = "in" if args.scale >= 1 else "out"
    return about(found, f"Successfully pinched {way} (scale={args.scale:g}).")


async def scroll_to_element(context: Context, session: Session, args: Gesture) -> Result:
    target = args.target()
    if not isinstance(target, Ref | Query):
        raise invalid("scroll_to_element takes 'strategy' and 'selector', or a ref")
    resolver = TargetResolver(session, most_scrolls=args.max_scroll_attempts)
    found = await resolver.search(target, direction := args.direction or "down", args.scroll_share)
    context.step.typed = typed.ScrollTo(target=traced(found), direction=direction)
    if not found.moved:
        return about(found, f"Found {line_of(found)}, already visible.", verified=True)
    told = f"Successfully scrolled to {line_of(found)} after {len(found.scrolls) or 1} scroll(s)."
    return about(found, told, verified=True)


async def back(context: Context, session: Session, args: Gesture) -> Result:
    if button := await go_back(session):
        context.step.typed = typed.Back(target=traced(button), strokes=strokes_of_tap(button))
    return Result("Successfully went back.")


def _drawn(how: str, found: Found, args: Gesture, *fingers: Stroke) -> typed.Stroke:
    return typed.Stroke.of(
        {}, target=traced(found), how=how, fingers=numbers(*fingers), direction=args.direction
    )


def _given_ends(args: Gesture) -> tuple[Point, Point] | None:
    """The two points of the path; without them there is a direction."""
    start = point_of(args.x, args.y, "'x' and 'y'")
    end = point_of(args.end_x, args.end_y, "'endX' and 'endY'")
    if start and end:
        return start, end
    if end or not args.direction:
        raise invalid("Give either 'direction', or all of 'x', 'y', 'endX' and 'endY'")
    return None


async def _area(resolver: TargetResolver, args: Gesture) -> tuple[Found, Rect | None]:
    target = args.place()
    if target is None:
        return Found(), None
    found, point = await resolver.resolve_to_point(target)
    if found.row is not None and args.direction in ("left", "right"):
        return found, found.row
    if found.area is not None:
        return found, found.area
    window = await (await resolver.driver()).window()
    x, y = min(point.x, window.right - point.x), min(point.y, window.bottom - point.y)
    if min(x, y) <= 0:
        raise invalid(f"{_pair(point)} is not inside the window")
    return found, Rect(point.x - x, point.y - y, point.x + x, point.y + y)


def _pair(point: Point) -> str:
    return f"({point.x}, {point.y})"


def _path(args: Gesture, stroke: Stroke) -> str:
    if args.direction and not _given_ends(args):
        return args.direction
    return f"from {_pair(stroke.start)} to {_pair(stroke.end)}"


_KEPT = Recorded(arguments=(*QUERY, "direction", "scale"))


def _action(
    handler: Callable[[Context, Session, Gesture], Awaitable[Result]],
    *takes: str,
    needs: tuple[str, ...] = (),
    recorded: Recorded = _KEPT,
) -> Operation:
    async def handle(context: Context, session: Session, args: Gesture) -> Result:
        try:
            return await handler(context, session, args)
        finally:
            if context.channel.secret_text:  # Points on a keyboard spell what was typed.
                context.step.typed = typed.Unrepeatable(withheld="typed")

    return on_session(
        handle, Access.USE, needs=needs, takes=takes, observable=True, recorded=recorded
    )


_PLACE = (*TARGET_ARGUMENTS, "x", "y")
_PATH = (*_PLACE, "endX", "endY", "direction", "duration")
_SEARCH = ("elementUUID", "strategy", "selector", "direction", "maxScrollAttempts")
_DISTANCE = ("scrollDistance", "scrollDistancePreset")

GESTURE = Tool(
    "appium_gesture",
    "Touch the screen at elementUUID, at strategy+selector (waits; `text` is a whole visible "
    "label) or at x,y. Off-screen targets are scrolled to. scroll `down` shows what is below; "
    "swipe `up` moves the finger up; both also take x,y,endX,endY. "
    "scroll_to_element searches a long list.",
    Gesture,
    {
        "tap": _action(tap, *_PLACE),
        "double_tap": _action(double_tap, *_PLACE),
        "long_press": _action(long_press, *_PLACE, "duration"),
        "scroll": _action(scroll, *_PATH, *_DISTANCE),
        "swipe": _action(swipe, *_PATH, "speed"),
        "pinch_zoom": _action(pinch_zoom, *_PLACE, "velocity", needs=("scale",)),
        "scroll_to_element": _action(scroll_to_element, *_SEARCH, *_DISTANCE),
        "back": _action(back, recorded=Recorded.as_step(typed.Back)),
    },
    toolsets=("core", "screen"),
)
