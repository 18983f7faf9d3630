"""Drag and drop, and W3C actions as the caller writes them."""

from typing import Any, Literal

from pydantic import Field

from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.toolkit import Access, Arguments, Context, Recorded, Result, Tool, on_session
from appium_mcp.toolkit.tool import invalid
from appium_mcp.tools.screen.targeting import (
    MAX_COORDINATE,
    TARGET_WAIT_MS,
    Coordinate,
    ElementName,
    Selector,
    Strategy,
    name_of,
    numbers,
    point_of,
    query_of,
)
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers import touches
from appium_mcp_devices.interaction.finding import driver_element_id
from appium_mcp_devices.interaction.resolver import TargetResolver
from appium_mcp_devices.interaction.settling import let_settle
from appium_mcp_devices.interaction.targets import Found, Target, named_target
from appium_mcp_devices.interaction.values.request import unquoted
from appium_mcp_devices.screen.geometry import Point
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver.driver import element_reference

MAX_SOURCES = 10
MAX_ACTIONS = 2_000
MAX_ACTIONS_MS = 60_000
_DROP_REST_MS = 150


class DragAndDrop(Arguments):
    source_element_uuid: ElementName | None = None
    source_selector: Selector | None = None
    source_x: Coordinate = None
    source_y: Coordinate = None
    target_element_uuid: ElementName | None = None
    target_selector: Selector | None = None
    target_x: Coordinate = None
    target_y: Coordinate = None
    strategy: Strategy | None = None
    duration: int = Field(1200, ge=100, le=5000)
    long_press_duration: int = Field(600, ge=400, le=2000)

    def end(self, side: str) -> Target:
        name, selector, x, y = (
            getattr(self, f"{side}_{part}") for part in ("element_uuid", "selector", "x", "y")
        )
        place = (
            (name and named_target(name))
            or (selector and query_of(self.strategy, selector, TARGET_WAIT_MS))
            or point_of(x, y, f"'{side}X' and '{side}Y'")
        )
        if place is None:
            raise invalid(f"Give '{side}ElementUUID', '{side}Selector', or '{side}X' and '{side}Y'")
        return place


async def drag_and_drop(context: Context, session: Session, args: DragAndDrop) -> Result:
    source, target = args.end("source"), args.end("target")
    resolver = TargetResolver(session)
    lifted, start = await resolver.resolve_to_point(source)
    dropped, end = await resolver.resolve_to_point(target)
    if dropped.moved:  # Showing the target may have moved the source.
        again, start = await TargetResolver(session, most_scrolls=0).resolve_to_point(source)
        if again.moved:
            raise CallError(
                ErrorCode.ELEMENT_OBSCURED,
                "The source and the target do not fit on the screen together, so nothing was "
                "dragged. Drag in several shorter moves.",
            )
    stroke = touches.Stroke(start, end, args.long_press_duration, args.duration, _DROP_REST_MS)
    shown = typed.Target(scrolls=numbers(*(dropped.scrolls or lifted.scrolls)))
    context.step.typed = typed.Stroke(target=shown, how="drag", fingers=numbers(stroke))
    await resolver.touch([stroke], lifted if lifted.id else dropped)
    return Result(f"Successfully dragged from {_end(lifted, start)} to {_end(dropped, end)}.")


def _end(found: Found, point: Point) -> str:
    at = f"({point.x}, {point.y})"
    if found.id is None:
        return at
    return f"{name_of(found) if found.element else f'element {found.id}'} at {at}"


class Action(Arguments):
    type: Literal[
        "pointerMove", "pointerDown", "pointerUp", "pointerCancel", "keyDown", "keyUp", "pause"
    ]
    duration: int | None = Field(None, ge=0)
    x: int | None = None
    y: int | None = None
    button: int | None = None
    value: str | None = Field(None, min_length=1, max_length=32)
    origin: ElementName | None = Field(None, description="viewport, pointer or element")


class Parameters(Arguments):
    pointer_type: Literal["touch", "mouse", "pen"] = "touch"


class Source(Arguments):
    type: Literal["pointer", "key", "none"]
    id: str = Field(min_length=1, max_length=100)
    parameters: Parameters | None = None
    actions: list[Action] = Field(max_length=MAX_ACTIONS)


class PerformActions(Arguments):
    actions: list[Source] = Field(min_length=1, max_length=MAX_SOURCES)


async def perform_actions(context: Context, session: Session, args: PerformActions) -> Result:
    for source in args.actions:
        _check(source)
    await let_settle(session)
    origins = {action.origin for source in args.actions for action in source.actions}
    elements = {
        name: element_reference(await driver_element_id(session, name))
        for name in origins - {"viewport", "pointer"}
        if name
    }
    sources = [_encoded(source, elements) for source in args.actions]
    has_keys = any(source.type == "key" for source in args.actions)
    if not has_keys and not elements:
        context.step.typed = typed.Actions(sources=sources)
    with unquoted(secret=has_keys):
        await session.driver.perform(sources)
    return Result(f"Successfully performed actions for {len(sources)} input source(s).")


def _check(source: Source) -> None:
    if sum(action.duration or 0 for action in source.actions) > MAX_ACTIONS_MS:
        raise invalid(f"The 'duration's of one source may add up to {MAX_ACTIONS_MS} ms")
    for action in source.actions:
        if action.type != "pause" and not action.type.startswith(source.type):
            raise invalid(f"A source of 'type' {source.type} cannot do {action.type}")
        if action.type.startswith("key") and action.value is None:
            raise invalid(f"{action.type} needs a 'value'")
        if max(abs(action.x or 0), abs(action.y or 0), abs(action.button or 0)) > MAX_COORDINATE:
            raise invalid(f"'x', 'y' and 'button' must be within {MAX_COORDINATE}")


def _encoded(source: Source, elements: dict[str, dict[str, str]]) -> dict[str, Any]:
    encoded = source.model_dump(by_alias=True, exclude_none=True)
    if source.type == "pointer":
        encoded.setdefault("parameters", {"pointerType": "touch"})
    for action in encoded["actions"]:
        if action["type"] in ("pointerDown", "pointerUp"):
            action.setdefault("button", 0)
        if action.get("origin") in elements:
            action["origin"] = elements[action["origin"]]
    return encoded


DRAG_AND_DROP = Tool(
    "appium_drag_and_drop",
    "Long-press the source, drag it to the target and let go. Each is a ref or id, a selector "
    "or a point. Times are in ms.",
    DragAndDrop,
    on_session(
        drag_and_drop, Access.USE, observable=True, recorded=Recorded(arguments=["strategy"])
    ),
    toolsets=("screen",),
)
PERFORM_ACTIONS = Tool(
    "appium_perform_actions",
    "Send W3C actions, for gestures that appium_gesture lacks. Sources run side by side.",
    PerformActions,
    on_session(perform_actions, Access.USE, observable=True),
    toolsets=("screen",),
)
