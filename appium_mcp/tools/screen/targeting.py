"""The arguments that name an element, and how a reply and the trace name it back."""

from typing import Annotated, Any, Literal, Unpack

from pydantic import Field

from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.toolkit import Arguments, Result
from appium_mcp.toolkit.tool import invalid
from appium_mcp_base.result import Facts
from appium_mcp_devices.drivers.touches import Stroke, press
from appium_mcp_devices.interaction.targets import Found, Query, Target, named_target
from appium_mcp_devices.screen.geometry import Point
from appium_mcp_devices.screen.matching import index_among_alike, view_with_label
from appium_mcp_devices.screen.model import Element
from appium_mcp_devices.screen.rendering import describe
from appium_mcp_devices.screen.wording import cut, quoted

MAX_SELECTOR_LENGTH = 4_000
MAX_WAIT_MS = 300_000
MAX_COORDINATE = 100_000
TARGET_WAIT_MS = 5_000
TARGET_ARGUMENTS = ("elementUUID", "strategy", "selector", "timeoutMs")
QUERY = ("strategy", "selector", "timeoutMs")
"""Those of them that a trace keeps."""
_LONGEST_LABEL = 300

Strategy = Literal[
    "text",
    "accessibility id",
    "id",
    "-ios predicate string",
    "-ios class chain",
    "-android uiautomator",
    "xpath",
    "name",
    "class name",
    "css selector",
    "maestro",
]


def _unadvertised(schema: dict[str, Any]) -> None:
    """Bounds that no sensible call meets are checked, but not worth every agent's tokens."""
    for node in (schema, *schema.get("anyOf", ())):
        node.pop("minimum", None)
        node.pop("maximum", None)


Selector = Annotated[str, Field(min_length=1, max_length=MAX_SELECTOR_LENGTH)]
ElementName = Annotated[str, Field(min_length=1, max_length=300)]
Coordinate = Annotated[int | None, Field(ge=0, le=MAX_COORDINATE, json_schema_extra=_unadvertised)]
WaitMs = Annotated[int, Field(ge=0, le=MAX_WAIT_MS, json_schema_extra=_unadvertised)]


def query_of(strategy: str | None, selector: str | None, wait_ms: int) -> Query | None:
    if strategy is None and selector is None:
        return None
    if strategy is None or selector is None:
        raise invalid("'strategy' and 'selector' go together")
    return Query(strategy, selector, wait_ms / 1000)


def point_of(x: int | None, y: int | None, names: str) -> Point | None:
    if x is None and y is None:
        return None
    if x is None or y is None:
        raise invalid(f"{names} go together")
    return Point(x, y)


class Targeted(Arguments):
    element_uuid: ElementName | None = Field(None, description="Ref (e12) or element id")
    strategy: Strategy | None = None
    selector: Selector | None = None
    timeout_ms: WaitMs = TARGET_WAIT_MS

    def optional_target(self) -> Target | None:
        query = query_of(self.strategy, self.selector, self.timeout_ms)
        if self.element_uuid is None:
            return query
        if query is not None:
            raise invalid("Give 'elementUUID' or 'strategy' and 'selector', not both")
        return named_target(self.element_uuid)

    def target(self) -> Target:
        if (target := self.optional_target()) is None:
            raise invalid("Give 'elementUUID', or 'strategy' and 'selector'")
        return target


def about(found: Found, sentence: str, *, verified: bool = False, **facts: Unpack[Facts]) -> Result:
    """Scripts written for appium-mcp take the element's id from the first line."""
    if found.id is not None:
        sentence, facts["element_id"] = f"elementId '{found.id}'\n{sentence}", found.id
    return Result(sentence, verified=verified, facts=facts)


def name_of(found: Found) -> str:
    if element := found.element:
        return f"{element.role} {cut(element.name, 60)!r}"
    if found.drawn_text and found.point:
        return "{}, as read in the picture, at ({}, {})".format(
            quoted(found.drawn_text), *found.point
        )
    return "({}, {})".format(*found.point) if found.point and not found.id else "the element"


def line_of(found: Found) -> str:
    return describe(found.element) if found.element else "the element"


def traced(found: Found) -> typed.Target:
    """How a test could find the element again. Refs mean nothing outside the session."""
    locator = (found.locator.strategy, found.locator.selector) if found.locator else None
    target = typed.Target(element=found.id, locator=locator, scrolls=numbers(*found.scrolls))
    if element := found.element:
        target.name, target.role = cut(element.name, 60) or None, element.role.value
        target.label, target.identifier = _label(element) or None, element.node.identifier or None
        if found.screen:
            target.has_rows_label = bool(
                target.label and not view_with_label(element, target.label)
            )
            own_label = None if target.has_rows_label else target.label
            target.index = index_among_alike(found.screen, element, own_label)
    return target


def _label(element: Element) -> str | None:
    """Whole or not at all, since a test would look for it."""
    label = element.node.hint or (element.labels[0] if element.labels else element.caption)
    return label if len(label) <= _LONGEST_LABEL else None


def numbers(*strokes: Stroke) -> list[typed.StrokeNumbers]:
    return [(*each.start, *each.end, each.hold_ms, each.move_ms, each.rest_ms) for each in strokes]


def strokes_of_tap(found: Found) -> list[typed.StrokeNumbers]:
    """A tap that the driver's own click would not repeat is kept as a point."""
    return numbers(press(found.point)) if found.point and not found.clickable else []
