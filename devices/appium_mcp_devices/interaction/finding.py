"""From a target to the driver's element, waiting for it where the caller asked to.

The error for one that is gone, absent or one of several says what to try instead.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from pydantic import ValidationError

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.waiting import in_seconds, retry
from appium_mcp_devices.drivers import Driver
from appium_mcp_devices.interaction.capture import (
    ask_page,
    capture,
    capture_if_possible,
    compute,
    kept_refs,
    load_refs,
)
from appium_mcp_devices.interaction.driver_ids import elements_of_ids, identify, unique_locator
from appium_mcp_devices.interaction.settling import Targets, let_settle, settled
from appium_mcp_devices.interaction.targets import (
    MAX_CANDIDATES,
    TEXT,
    DriverId,
    Found,
    Query,
    Ref,
    Target,
    named_target,
)
from appium_mcp_devices.screen.cheap_reads import views_to_confirm
from appium_mcp_devices.screen.flow_selectors import STRATEGY, FlowSelector, match_flow_selector
from appium_mcp_devices.screen.geometry import Point
from appium_mcp_devices.screen.locators import Locator
from appium_mcp_devices.screen.matching import match_text, nearest_labels
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.refs import Refs, RefTable
from appium_mcp_devices.screen.rendering import describe
from appium_mcp_devices.screen.sources.live_page import frames_around, number_of
from appium_mcp_devices.screen.sources.nodes import Node, Role
from appium_mcp_devices.screen.sources.parsing import FailedCapture
from appium_mcp_devices.screen.touch_points import element_at
from appium_mcp_devices.screen.wording import quoted
from appium_mcp_devices.session import Session
from appium_mcp_devices.sight import Need
from appium_mcp_devices.webdriver import parse_answer

_T = TypeVar("_T")
POLL_SECONDS = 0.2
# What is covered or changing may be in the middle of an animation, which is soon over.
_ANIMATION_SECONDS = 1
_PASSING = frozenset(
    {ErrorCode.ELEMENT_OBSCURED, ErrorCode.ELEMENT_DISABLED, ErrorCode.STALE_ELEMENT}
)


class Missing(Exception):
    """Nothing matches the query now."""

    def __init__(self, screen: Screen | None = None) -> None:
        self.screen = screen


@dataclass(frozen=True, slots=True)
class Matching:
    prefer: Collection[Role] = ()
    partial: bool = False
    """Part of a label will do."""
    first: bool = False
    """Of several matches for a driver's strategy, take the first."""
    need: Need = Need.ACTION


EXACTLY = Matching()


async def driver_element_id(session: Session, element_uuid: str) -> str:
    """The driver's id for a ref, a point or an id. An id costs no request."""
    return (await find(session, named_target(element_uuid))).element_id


async def find(session: Session, target: Target, matching: Matching = EXACTLY) -> Found:
    if isinstance(target, DriverId):
        await let_settle(session, matching.need)
        return Found(target.id)

    async def attempt() -> Found:
        return await identify(session, await look_for(session, target, matching))

    return await retry_while_waiting(session, target, attempt)


async def retry_while_waiting(
    session: Session, target: Target, attempt: Callable[[], Awaitable[_T]]
) -> _T:
    """Repeats an attempt for as long as its query waits. The attempt must tap nothing."""
    deadline = patience_ends = in_seconds(target.seconds if isinstance(target, Query) else 0)

    def may_pass(error: Exception) -> bool:
        nonlocal patience_ends
        if isinstance(error, Missing):
            return time.monotonic() < max(deadline, session.sight.reacted_by * session.is_patient)
        if is_passing := isinstance(error, CallError) and error.code in _PASSING:
            patience_ends = min(patience_ends, in_seconds(_ANIMATION_SECONDS))
        return (is_passing or isinstance(error, FailedCapture)) and time.monotonic() < patience_ends

    try:
        return await retry(attempt, Exception, may_pass, pause=POLL_SECONDS, sleep=session.pause)
    except Missing as missing:
        raise await not_found(session, target, missing.screen) from None


async def look_for(session: Session, target: Target, matching: Matching) -> Found:
    """One look. A driver's strategy gives an id; a ref, a text or a point gives an element."""
    if isinstance(target, DriverId):
        return Found(target.id)
    if isinstance(target, Query) and target.strategy == STRATEGY:
        if (match := await look_for_flow(session, target, matching.need)).element is None:
            raise Missing(match.screen)
        return match
    if isinstance(target, Query) and target.strategy != TEXT:
        await let_settle(session, matching.need)
        return await _ask_driver(session, target, matching)
    table = await load_refs(session) if isinstance(target, Ref) else RefTable()

    def matches_on(screen: Screen) -> list[Element]:
        if isinstance(target, Query):
            prefer, in_part = matching.prefer, matching.partial
            return match_text(screen.elements, target.selector, prefer=prefer, partial=in_part)
        if isinstance(target, Point):
            return list(filter(None, [element_at(screen, target)]))
        return list(filter(None, [Refs(table.model_copy(deep=True), screen).find(target.name)]))

    async def matched(screen: Screen) -> list[Element]:
        return await compute(screen.tree, lambda: matches_on(screen))

    screen, found = await settled(
        session, matching.need, matched, partial(_is_clear_of_keys, matched)
    )
    matches = list(found)
    if len(matches) == 1 or isinstance(target, Point):
        point = target if isinstance(target, Point) else None
        return Found(screen=screen, element=matches[0] if matches else None, point=point)
    if isinstance(target, Ref):
        raise stale(target, table)
    if not matches:
        raise Missing(screen)
    raise await ambiguous(session, target, len(matches), screen, matches)


async def look_for_flow(
    session: Session, query: Query, need: Need, *, only_in_view: bool = False
) -> Found:
    """From a cheap read where that and the driver's word are enough, and else from a full one."""
    found = Found()

    async def matched(screen: Screen) -> list[Element]:
        nonlocal found
        if found.screen is not screen:
            found = await flow_match(screen, query, session.driver)
        is_wanted = found.element and (found.element.place is Place.ON_SCREEN or not only_in_view)
        return [found.element] if found.element and is_wanted else []

    enough = partial(_is_clear_of_keys, matched)
    screen, _ = await settled(session, need, matched, enough, in_full=False)
    if not screen.tree.is_cheap:
        return found
    if confirmed := await _confirmed(session, query, screen, found):
        return confirmed
    await settled(session, need, matched, enough)
    return found


async def _confirmed(session: Session, query: Query, screen: Screen, found: Found) -> Found | None:
    selector, sight = FlowSelector.from_text(query.selector), session.sight
    look = sight.still_look if sight.still_look and sight.still_look.screen is screen else None
    displayed = look.displayed if look else {}
    with suppress(ValueError, CallError):  # The full read meets the same, and tells of it.
        views = await asyncio.to_thread(views_to_confirm, screen, selector, found.flow_match)
        for view in set(views or ()) - displayed.keys():
            known = await identify(session, Found(screen=screen, element=screen.unlisted(view)))
            if not await session.driver.is_displayed(known.element_id):
                return None
            displayed[view] = known.element_id, known.locator
            if look:
                sight.keep_for_a_moment(look)
        if found.element and found.element.node in displayed:
            driver_id, locator = displayed[found.element.node]
            found = replace(found, id=driver_id, locator=locator)
        return None if views is None else found
    return None


async def _is_clear_of_keys(targets_on: Targets, screen: Screen) -> bool:
    """A text may lead on to the input below it, which the keyboard may cover."""
    matches = await targets_on(screen)
    keys, element = screen.tree.keyboard_area, matches[0] if len(matches) == 1 else None
    if keys is None or element is None or element.bounds is None or not element.is_control:
        return False
    return element.place is Place.ON_SCREEN and keys.overlap(element.bounds).empty


async def element_of_ref(session: Session, screen: Screen, ref: Ref) -> Element:
    table = await load_refs(session)
    element = await compute(screen.tree, lambda: Refs(table, screen).find(ref.name))
    if element is None:
        raise stale(ref, table)
    return element


async def same_element_now(session: Session, found: Found) -> Element:
    """The element on a new capture. Raises `stale_element` when it has gone."""
    assert found.screen and found.element
    table = RefTable()
    ref = Ref(Refs(table, found.screen).of(found.element) or "e1")
    if (element := Refs(table, await capture(session)).find(ref.name)) is None:
        raise stale(ref, table)
    return element


async def _ask_driver(session: Session, query: Query, matching: Matching) -> Found:
    ids = await session.driver.find(query.strategy, query.selector)
    if not ids:
        raise Missing
    if len(ids) == 1:
        return Found(ids[0], Locator(query.strategy, query.selector))
    if matching.first:
        return Found(ids[0], await unique_locator(session, ids[0]), matches=len(ids))
    screen, elements = await elements_of_ids(session, ids[:MAX_CANDIDATES])
    # iOS gives a row and its title one name, and they are one thing to tap.
    if len(elements) == len(ids) and len(set(elements)) == 1:
        return Found(screen=screen, element=elements[0])
    raise await ambiguous(session, query, len(ids), screen, list(dict.fromkeys(elements)))


async def flow_match(screen: Screen, query: Query, driver: Driver) -> Found:
    """In a thread whatever the screen's size, since the caller's pattern also sets the cost."""
    try:
        selector = await asyncio.to_thread(FlowSelector.from_text, query.selector)
        written = {each.css for each in selector.parts() if each.css is not None}
        by_css = {css: await _nodes_matching(driver, screen, css) for css in written}
        match = await asyncio.to_thread(match_flow_selector, screen, selector, by_css)
    except ValueError as error:
        problem = str(error)
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            problem = " ".join([*map(str, first["loc"]), first["msg"]])
        message = f"The selector cannot be used: {problem}. Correct it and call again."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message) from None
    return Found(screen=screen, element=match.element if match else None, flow_match=match)


async def _nodes_matching(driver: Driver, screen: Screen, css: str) -> set[Node]:
    """Raises ValueError where finding nothing would not mean that nothing is there."""
    if not screen.tree.is_live_page:
        raise ValueError("css needs a web page, and this screen is none")
    answer = await ask_page(driver, "numbersMatching", css)
    if answer is None:
        raise FailedCapture("the page changed while it was being read")
    if answer is False:
        raise ValueError("the browser cannot read its css")
    if (numbers := set(parse_answer(answer, list[int]))) == {-1}:
        raise ValueError("its css matches only what has no text and is no control")
    listed = (node for node in screen.tree.nodes[1:] if "index" in node.xml.attrib)
    return {node for node in listed if number_of(node) in numbers and not frames_around(node)}


def sought_text(query: Query) -> str:
    """What to compare labels with, when nothing matched."""
    if query.strategy != STRATEGY:
        return query.selector
    selector = FlowSelector.from_text(query.selector)
    return selector.text or selector.id or ""


def stale(ref: Ref, table: RefTable) -> CallError:
    known = int(ref.name[1:]) <= table.issued
    why = "is no longer on the screen" if known else "was never given out in this session"
    return CallError(
        ErrorCode.STALE_ELEMENT,
        f"{ref.name} {why}, so nothing was done.",
        for_agents="Take an appium_snapshot and use its refs.",
    )


async def nearest(query: Query, screen: Screen | None) -> tuple[str, list[str]]:
    """A sentence about the labels most like the selector, and those labels."""
    if screen is None:
        return "", []
    labels = await compute(screen.tree, lambda: nearest_labels(screen, sought_text(query)))
    sentence = f" The nearest labels are {', '.join(map(quoted, labels))}." if labels else ""
    return sentence + (f" Not read: {screen.unread}." if screen.unread else ""), labels


async def not_found(session: Session, target: Target, screen: Screen | None) -> CallError:
    assert isinstance(target, Query)
    screen = screen or await capture_if_possible(session)
    sentence, labels = await nearest(target, screen)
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
