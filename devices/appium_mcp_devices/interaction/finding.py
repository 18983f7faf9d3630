"""From a target to the driver's element, waiting for it where the caller asked to."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from selenium.webdriver.remote.command import Command

from appium_mcp_devices.commands.answers import shaped
from appium_mcp_devices.errors import DeviceError
from appium_mcp_devices.interaction.capture import (
    capture,
    capture_if_possible,
    compute,
    kept_refs,
    load_refs,
)
from appium_mcp_devices.interaction.surfaces import surface_of
from appium_mcp_devices.interaction.targets import (
    TEXT,
    DriverId,
    Found,
    Query,
    Ref,
    Target,
    named_target,
)
from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.screen.locators import Locator, Locators
from appium_mcp_devices.screen.matching import match_text, nearest_labels
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.placement import element_at
from appium_mcp_devices.screen.refs import Refs
from appium_mcp_devices.screen.rendering import describe
from appium_mcp_devices.screen.sources.nodes import Role
from appium_mcp_devices.screen.sources.parsing import FailedCapture
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import Refused, element_id

_T = TypeVar("_T")
POLL_SECONDS = 0.2
MAX_CANDIDATES = 8
# What is covered or changing may be in the middle of an animation, which is soon over.
_ANIMATION_SECONDS = 1
_PASSING = frozenset({"element_obscured", "element_disabled", "stale_element"})


class Missing(Exception):
    """Nothing matches the query now."""


@dataclass(frozen=True, slots=True)
class Seeking:
    prefer: Role | None = None
    partial: bool = False
    """Part of a label will do."""
    first: bool = False
    """Of several matches for a driver's strategy, take the first."""


EXACTLY = Seeking()


async def driver_element_id(session: Session, element_uuid: str) -> str:
    """The driver's id for a ref, a point or an id. An id costs no request."""
    return (await find(session, named_target(element_uuid))).element_id


async def find(session: Session, target: Target, seeking: Seeking = EXACTLY) -> Found:
    if isinstance(target, DriverId):
        return Found(target.id)

    async def attempt() -> Found:
        return await identify(session, await sight(session, target, seeking))

    return await patiently(session, target, attempt)


async def patiently(session: Session, target: Target, attempt: Callable[[], Awaitable[_T]]) -> _T:
    """Repeats an attempt for as long as its query waits. The attempt must tap nothing."""
    seconds = target.seconds if isinstance(target, Query) else 0
    deadline = time.monotonic() + seconds
    patience_ends = None
    while True:
        try:
            return await attempt()
        except Missing:
            if time.monotonic() >= deadline:
                raise await not_found(session, target) from None
        except DeviceError as error:
            now = time.monotonic()
            if error.code in _PASSING:
                patience_ends = patience_ends or now + _ANIMATION_SECONDS
            elif not isinstance(error, FailedCapture):
                raise
            if now >= min(deadline, patience_ends or deadline):
                raise
        await asyncio.sleep(POLL_SECONDS)


async def sight(session: Session, target: Ref | Query | Point, seeking: Seeking) -> Found:
    """One look. A driver's strategy gives an id; any other target gives a screen's element."""
    if isinstance(target, Query) and target.strategy != TEXT:
        return await _ask_driver(session, target, seeking)
    screen = await capture(session)
    if isinstance(target, Ref):
        return Found(screen=screen, element=await element_of_ref(session, screen, target))
    if isinstance(target, Point):
        return Found(screen=screen, element=element_at(screen, target), point=target)
    matches = await matching(screen, target.selector, seeking)
    if not matches:
        raise Missing
    if len(matches) > 1:
        raise await _ambiguous(session, target, len(matches), screen, matches)
    return Found(screen=screen, element=matches[0])


async def matching(screen: Screen, text: str, seeking: Seeking) -> list[Element]:
    return await compute(
        screen.tree,
        lambda: match_text(screen, text, prefer=seeking.prefer, partial=seeking.partial),
    )


async def element_of_ref(session: Session, screen: Screen, ref: Ref) -> Element:
    table = await load_refs(session)
    element = await compute(screen.tree, lambda: Refs(table, screen).find(ref.name))
    if element is None:
        known = int(ref.name[1:]) <= table.issued
        why = "is no longer on the screen" if known else "was never given out in this session"
        raise DeviceError(
            "stale_element",
            f"{ref.name} {why}, so nothing was done. Take an appium_snapshot and use its refs.",
        )
    return element


async def identify(session: Session, found: Found) -> Found:
    """Asks the driver for the element that was seen on the screen."""
    screen, element = found.screen, found.element
    if found.id is not None or screen is None or element is None:
        return found
    locators = await compute(screen.tree, lambda: Locators(screen.tree))
    # A driver may count other nodes than its source shows; its XPath runs on that source.
    path = Locator("xpath", locators.by_strategy(element.node)["xpath"])
    for locator in dict.fromkeys([locators.best(element.node), path]):
        try:
            ids = await driver_matches(session, locator.strategy, locator.selector)
        except Refused as error:
            if error.code != "invalid_arguments" or locator == path:
                raise
            continue
        if len(ids) == 1:
            return replace(found, id=ids[0], locator=locator)
    raise DeviceError(
        "stale_element",
        f"The screen changed while '{describe(element)}' was being found, so nothing was done. "
        "Take an appium_snapshot.",
    )


async def driver_matches(session: Session, strategy: str, selector: str) -> list[str]:
    query = {"using": strategy, "value": selector}
    try:
        found = await session.driver.execute(Command.FIND_ELEMENTS, query)
    except Refused as error:
        if error.code == "element_not_found":
            return []
        raise
    return [element_id(each) for each in shaped(found or [], list[object])]


def element_with_bounds(screen: Screen, bounds: Rect) -> Element | None:
    """The source has no element ids, so a driver's element is known in it by its rectangle."""
    same = [e for e in screen.elements if bounds.is_about(e.bounds)]
    same = same or [
        e for e in screen.elements if any(bounds.is_about(n.bounds) for n in e.label_nodes)
    ]
    return max(same, key=lambda e: (e.place is Place.ON_SCREEN, e.is_control), default=None)


async def nearest(session: Session, query: Query) -> tuple[str, list[str]]:
    """A sentence about the labels most like the selector, and those labels."""
    screen = await capture_if_possible(session)
    if screen is None:
        return "", []
    labels = await compute(screen.tree, lambda: nearest_labels(screen, query.selector))
    named = ", ".join(json.dumps(label, ensure_ascii=False) for label in labels)
    return (f" The nearest labels are {named}." if labels else ""), labels


async def not_found(session: Session, target: Target) -> DeviceError:
    assert isinstance(target, Query)
    sentence, labels = await nearest(session, target)
    return DeviceError(
        "element_not_found",
        f"Failed to find element. Nothing matched {target} in {target.seconds:g} s.{sentence} "
        "Take an appium_snapshot, or use scroll_to_element in a long list.",
        details={"nearest": labels},
    )


async def _ask_driver(session: Session, query: Query, seeking: Seeking) -> Found:
    ids = await driver_matches(session, query.strategy, query.selector)
    if not ids:
        raise Missing
    if len(ids) == 1:
        return Found(ids[0], Locator(query.strategy, query.selector))
    if seeking.first:
        return Found(ids[0], await unique_locator(session, ids[0]), matches=len(ids))
    screen, elements = await _on_screen(session, ids[:MAX_CANDIDATES])
    # iOS gives a row and its title one name, and they are one thing to tap.
    if len(elements) == len(ids) and len(set(elements)) == 1:
        return Found(screen=screen, element=elements[0])
    raise await _ambiguous(session, query, len(ids), screen, list(dict.fromkeys(elements)))


async def unique_locator(session: Session, element: str) -> Locator | None:
    """For an element that the caller's selector matches among others."""
    screen, listed = await _on_screen(session, [element])
    if screen is None or not listed:
        return None
    return await compute(screen.tree, lambda: Locators(screen.tree).best(listed[0].node))


async def _on_screen(session: Session, ids: list[str]) -> tuple[Screen | None, list[Element]]:
    screen = await capture_if_possible(session)
    if screen is None:
        return None, []
    surface = await surface_of(session)
    listed = [element_with_bounds(screen, await surface.bounds(each)) for each in ids]
    return screen, [element for element in listed if element]


async def _ambiguous(
    session: Session, query: Query, count: int, screen: Screen | None, elements: list[Element]
) -> DeviceError:
    candidates = []
    if screen is not None:
        async with kept_refs(session, screen) as refs:
            for element in elements[:MAX_CANDIDATES]:
                where = " at {},{}".format(*element.bounds.centre) if element.bounds else ""
                row = f" in {element.context[:60]!r}" if element.context else ""
                candidates.append(describe(element, refs.of(element)) + row + where)
    return DeviceError(
        "ambiguous_element",
        f"{count} elements match {query}, so nothing was done. "
        "Pass one candidate's ref as elementUUID, or narrow the selector.",
        details={"candidates": candidates},
    )
