"""The errors for a target that is gone, absent or one of several, with what to try instead."""

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.interaction.capture import (
    capture_if_possible,
    compute,
    kept_refs,
)
from appium_mcp_devices.interaction.flow_queries import sought_text
from appium_mcp_devices.interaction.targets import (
    Query,
    Ref,
    Target,
)
from appium_mcp_devices.screen.matching import nearest_labels
from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.refs import RefTable
from appium_mcp_devices.screen.rendering import describe
from appium_mcp_devices.screen.wording import quoted
from appium_mcp_devices.session import Session

MAX_CANDIDATES = 8


def stale(ref: Ref, table: RefTable) -> CallError:
    known = int(ref.name[1:]) <= table.issued
    why = "is no longer on the screen" if known else "was never given out in this session"
    return CallError(
        ErrorCode.STALE_ELEMENT,
        f"{ref.name} {why}, so nothing was done.",
        for_agents="Take an appium_snapshot and use its refs.",
    )


async def nearest(
    session: Session, query: Query, screen: Screen | None = None
) -> tuple[str, list[str]]:
    """A sentence about the labels most like the selector, and those labels."""
    seen = screen or await capture_if_possible(session)
    if seen is None:
        return "", []
    labels = await compute(seen.tree, lambda: nearest_labels(seen, sought_text(query)))
    sentence = f" The nearest labels are {', '.join(map(quoted, labels))}." if labels else ""
    return sentence + (f" Not read: {seen.unread}." if seen.unread else ""), labels


async def not_found(session: Session, target: Target, screen: Screen | None) -> CallError:
    assert isinstance(target, Query)
    screen = screen or await capture_if_possible(session)
    sentence, labels = await nearest(session, target, screen)
    return CallError(
        ErrorCode.ELEMENT_NOT_FOUND,
        f"Failed to find element. Nothing matched {target} in {target.seconds:g} s.{sentence}",
        for_agents="Take an appium_snapshot, or use scroll_to_element in a long list.",
        details={"nearest": labels}
        | ({"unread": screen.unread} if screen and screen.unread else {}),
    )


async def ambiguous(
    session: Session, query: Query, count: int, screen: Screen | None, elements: list[Element]
) -> CallError:
    candidates = []
    if screen is not None:
        async with kept_refs(session, screen) as refs:
            for element in elements[:MAX_CANDIDATES]:
                where = " at {},{}".format(*element.bounds.centre) if element.bounds else ""
                row = f" in {element.context[:60]!r}" if element.context else ""
                candidates.append(describe(element, refs.of(element)) + row + where)
    return CallError(
        ErrorCode.AMBIGUOUS_ELEMENT,
        f"{count} elements match {query}, so nothing was done.",
        for_agents="Pass one candidate's ref as elementUUID, or narrow the selector.",
        details={"candidates": candidates},
    )
