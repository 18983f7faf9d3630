"""Waiting on the server for an element to appear, to go, or to be in some state."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from appium_mcp_base.errors import CallError, ErrorCode, ignoring
from appium_mcp_base.waiting import in_seconds, poll
from appium_mcp_devices.interaction.capture import UNREADABLE, capture_if_possible, compute
from appium_mcp_devices.interaction.crashes import require_no_logged_crash
from appium_mcp_devices.interaction.driver_ids import (
    best_locator,
    on_screen_element,
    unique_locator,
)
from appium_mcp_devices.interaction.finding import POLL_SECONDS, look_for_flow, nearest
from appium_mcp_devices.interaction.settling import let_settle, settled, settled_if_possible
from appium_mcp_devices.interaction.targets import MAX_CANDIDATES, TEXT, Found, Query
from appium_mcp_devices.screen.flow_selectors import STRATEGY
from appium_mcp_devices.screen.locators import Locator, text_locator
from appium_mcp_devices.screen.matching import input_of, match_text, tapped_control
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.sources.nodes import BEHIND_A_DIALOG, TOGGLES, State
from appium_mcp_devices.screen.sources.parsing import FailedCapture
from appium_mcp_devices.session import Session
from appium_mcp_devices.sight import Need

Condition = Literal["visible", "gone", "enabled", "disabled", "checked", "unchecked", "selected"]
_OF_TOGGLES = ("checked", "unchecked")
_DRIVERS_CAN_TELL = ("visible", "gone", "enabled", "disabled")


@dataclass(frozen=True, slots=True)
class Waited:
    found: Found
    """For `gone`, its element is one that is still there, out of view."""
    attribute: tuple[str, str | None] | None = None
    """The name and value by which a test can tell the state."""


async def wait_for(session: Session, query: Query, condition: Condition) -> Waited:
    deadline = in_seconds(query.seconds)
    check = {TEXT: _check_text, STRATEGY: _check_flow}.get(query.strategy, _check_drivers_matches)

    async def look() -> Waited | None:
        try:  # What was replaced as we looked is told by the next look.
            with ignoring(ErrorCode.STALE_ELEMENT, ErrorCode.ELEMENT_NOT_FOUND):
                return await check(session, query, condition)
        except FailedCapture:  # It shows nothing, which must not count as "gone".
            if time.monotonic() >= deadline:
                raise
        return None

    def is_over(seen: Waited | None) -> bool:
        is_late = time.monotonic() >= max(deadline, session.sight.reacted_by)
        return is_late or (seen is not None and not _doubt_about(seen.found, condition))

    if waited := await poll(look, is_over, pause=POLL_SECONDS, sleep=session.pause):
        if not (doubt := _doubt_about(waited.found, condition)):
            return waited
        raise CallError(
            ErrorCode.TIMEOUT,
            f"{query} was not seen within {query.seconds:g} s, but it may be there. Not read: "
            f"{doubt}.",
            next_step="Close what is over it, or wait for something that must be visible.",
            retryable=True,
            details={"nearest": [], "unread": doubt},
        )
    screen = None if condition == "gone" else await capture_if_possible(session)
    sentence, labels = await nearest(query, screen)
    raise CallError(
        ErrorCode.TIMEOUT,
        f"{query} was not {condition} within {query.seconds:g} s.{sentence}",
        for_agents="Take an appium_snapshot, or wait longer.",
        retryable=True,
        details=({"nearest": labels} if labels or query.strategy == STRATEGY else {})
        | ({"unread": screen.unread} if screen and screen.unread else {}),
    )


async def require_alive(session: Session, seconds: float) -> None:
    """Once the app has had its time to react, or after `seconds`. Raises AppCrashed, once."""
    sight = session.sight
    try:
        await sight.catch_up(session.notes)
        if not sight.crash and (seconds or sight.app_id):
            with ignoring(*UNREADABLE):
                await settled(session, Need.ABSENCE, give_up=in_seconds(seconds), in_full=False)
        earlier = sight.crash
        await require_no_logged_crash(session)
        if earlier:
            raise earlier
    finally:
        sight.crash = None


def _doubt_about(found: Found, condition: Condition) -> str | None:
    """What an alert covers is not gone: it is back as soon as the alert is answered."""
    if condition != "gone":
        return None
    if found.screen and found.element and found.screen.covers.is_behind_alert(found.element.node):
        return BEHIND_A_DIALOG if found.element.place is Place.COVERED else None
    return found.screen.unread if found.screen and not found.element else None


def _need(condition: Condition) -> Need:
    return Need.ABSENCE if condition == "gone" else Need.PRESENCE


def _in_view(elements: Sequence[Element]) -> list[Element]:
    return [element for element in elements if element.is_on_screen]


async def _check_text(session: Session, query: Query, condition: Condition) -> Waited | None:
    def matches(screen: Screen) -> list[Element]:
        """Part of a label in view counts for more than a whole one that is out of view."""
        partial = condition in ("visible", "gone")
        prefer = TOGGLES if condition in _OF_TOGGLES else ()
        found = match_text(
            _in_view(screen.elements), query.selector, prefer=prefer, partial=partial
        )
        return found or match_text(screen.elements, query.selector, partial=partial)

    async def targets(screen: Screen) -> list[Element]:
        elements[:] = await compute(screen.tree, lambda: matches(screen))
        return _in_view(elements)

    elements: list[Element] = []
    screen, _ = await settled(session, _need(condition), targets)
    locator = text_locator(screen.tree.dialect, query.selector) if condition == "gone" else None
    return await _judge(session, screen, elements, condition, locator)


async def _check_flow(session: Session, query: Query, condition: Condition) -> Waited | None:
    found = await look_for_flow(session, query, _need(condition), only_in_view=True)
    assert found.screen
    elements = [found.element] if found.element else []
    waited = await _judge(session, found.screen, elements, condition, None)
    return waited and replace(waited, found=replace(waited.found, flow_match=found.flow_match))


async def _check_drivers_matches(
    session: Session, query: Query, condition: Condition
) -> Waited | None:
    locator = Locator(query.strategy, query.selector)
    await let_settle(session, _need(condition))
    ids = await session.driver.find(query.strategy, query.selector)
    if (not ids and condition != "gone") or (len(ids) > MAX_CANDIDATES and condition == "gone"):
        return None
    # A browser knows best what is displayed. A phone's agent does not know what is covered.
    is_web = (await session.driver_in_context()).scrolls_by_itself
    screen = None if is_web and condition in _DRIVERS_CAN_TELL else await _screen(session, ids)
    if screen is not None:
        placed = [await on_screen_element(session, screen, Found(i)) for i in ids[:MAX_CANDIDATES]]
        if len(elements := [each.element for each in placed if each.element]) == len(placed):
            is_alone = len(ids) == 1 and condition in _DRIVERS_CAN_TELL
            known = locator if is_alone or condition == "gone" else None
            return await _judge(session, screen, elements, condition, known)
    return await _ask_driver(session, ids, locator, condition)


async def _screen(session: Session, ids: list[str]) -> Screen | None:
    """No match on a screen that failed to capture is no proof that anything is gone."""
    with ignoring(ErrorCode.NOT_SUPPORTED, ErrorCode.TOO_LARGE):
        return await settled_if_possible(session) if ids else (await settled(session))[0]
    return None


async def _judge(
    session: Session,
    screen: Screen,
    elements: list[Element],
    condition: Condition,
    locator: Locator | None,
) -> Waited | None:
    shown = _in_view(elements)
    if condition == "gone":
        still_there = elements[0] if elements else None
        return None if shown else Waited(Found(None, locator, screen, still_there))
    if condition in _OF_TOGGLES:
        shown = [input_of(screen, element, TOGGLES) for element in shown]
    elif condition != "visible":
        shown = [tapped_control(screen, element) for element in shown]
    element = next((each for each in shown if _is_in_state(each, condition)), None)
    if element is None:
        return None
    node, attribute = element.node, None
    if condition not in _DRIVERS_CAN_TELL:  # A row stands for the switch in it, and has no state.
        node = next((part for part in element.label_nodes if condition in part.states), node)
        attribute = session.driver_showing(screen.tree).state_attribute(node, State(condition))
    locator = locator or await best_locator(screen, node)
    return Waited(Found(None, locator, screen, element), attribute)


def _is_in_state(element: Element, condition: Condition) -> bool:
    if condition == "enabled":
        return State.DISABLED not in element.states
    return condition == "visible" or condition in element.states


async def _ask_driver(
    session: Session, ids: list[str], locator: Locator, condition: Condition
) -> Waited | None:
    for element in ids[:MAX_CANDIDATES] if condition in _DRIVERS_CAN_TELL else ():
        if not await session.driver.is_displayed(element):
            continue
        if condition == "gone":
            return None
        if condition == "visible" or (condition == "enabled") == (
            await session.driver.is_enabled(element)
        ):
            alone = await unique_locator(session, element) if len(ids) > 1 else None
            return Waited(Found(element, alone or locator))
    return Waited(Found(locator=locator)) if condition == "gone" else None
