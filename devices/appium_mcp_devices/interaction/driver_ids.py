"""Between an element on the screen and the driver's id for it, which a page source lacks.

No selector reaches into a live page's shadow roots or frames, so the page's script is asked for an
element by its number.
"""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.waiting import in_seconds, poll
from appium_mcp_devices.drivers import Driver
from appium_mcp_devices.interaction.capture import ask_page, capture_if_possible, compute
from appium_mcp_devices.interaction.targets import MAX_CANDIDATES, Found
from appium_mcp_devices.screen.covers import Covered
from appium_mcp_devices.screen.geometry import Point, Rect
from appium_mcp_devices.screen.locators import Locator, Locators, stated_locators
from appium_mcp_devices.screen.matching import owners_of
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.rendering import describe
from appium_mcp_devices.screen.sources.live_page import cover_in_words, frames_around, number_of
from appium_mcp_devices.screen.sources.nodes import Node, Role
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import (
    Coordinate,
    Refused,
    element_id,
    parse_answer,
    unless_refused,
)
from appium_mcp_devices.webdriver.driver import element_reference, framed_id, split_framed_id

_SETTLE_SECONDS = 1.5
_STILL_SECONDS = 0.06
_Sides = tuple[Coordinate, Coordinate, Coordinate, Coordinate]

_SWITCHES_NOTE = "switches"
_MOST_SWITCHES = 200


async def identify(session: Session, found: Found) -> Found:
    """Asks the driver for the element that was seen on the screen."""
    screen, element = found.screen, found.element
    if found.id is not None or screen is None or element is None:
        return found
    if screen.tree.is_live_page:
        return await _identify_on_page(session.driver, found, element)
    locators = await compute(screen.tree, lambda: Locators(screen.tree))
    # A driver may count other nodes than its source shows; its XPath runs on that source.
    path = Locator("xpath", locators.by_strategy(element.node)["xpath"])
    for locator in dict.fromkeys([locators.best(element.node) or path, path]):
        try:
            ids = await session.driver.find(locator.strategy, locator.selector)
        except Refused as error:
            if error.code != ErrorCode.INVALID_ARGUMENTS or locator == path:
                raise
            continue
        if len(ids) == 1:
            return replace(found, id=ids[0], locator=locator)
    raise _changed("screen", element)


async def on_screen_element(session: Session, screen: Screen, found: Found) -> Found:
    """Adds the screen's element to what the driver found, if the screen has it.

    A source has no element ids, so it is known by its rectangle. Where several share one, as a
    sheet's button and the one beneath it may, the driver is asked which has this id.
    """
    if screen.tree.is_live_page:
        return await _element_on_page(session.driver, screen, found)
    bounds = await session.driver_showing(screen.tree).bounds(found.element_id)
    owners = await compute(screen.tree, lambda: owners_of(screen, bounds))
    if len(owners) > 1:
        locators = await compute(screen.tree, lambda: Locators(screen.tree))
        for owner, node in [(e, node) for e in owners for node in owners[e]][:MAX_CANDIDATES]:
            path = locators.by_strategy(node)["xpath"]
            if await session.driver.find("xpath", path) == [found.id]:
                owners = {owner: [node]}
                break
    # Of those that are left, a covered one is taken, since a refusal is the safer mistake.
    element = max(owners, key=lambda e: (e.place is Place.COVERED, e.is_control), default=None)
    is_whole = element is None or element.node in owners[element]
    return replace(found, screen=screen, element=element, is_whole_element=is_whole)


async def unique_locator(session: Session, element: str) -> Locator | None:
    """For an element that the caller's selector matches among others."""
    screen, listed = await elements_of_ids(session, [element])
    return await best_locator(screen, listed[0].node) if screen and listed else None


async def best_locator(screen: Screen, node: Node) -> Locator | None:
    return await compute(screen.tree, lambda: Locators(screen.tree).best(node))


async def elements_of_ids(session: Session, ids: list[str]) -> tuple[Screen | None, list[Element]]:
    screen = await capture_if_possible(session)
    if screen is None:
        return None, []
    placed = [await on_screen_element(session, screen, Found(each)) for each in ids]
    return screen, [each.element for each in placed if each.element]


class _Aim(BaseModel):
    element: Any
    still: bool
    point: tuple[Coordinate, Coordinate] | None = None
    area: _Sides = (0, 0, 0, 0)
    row: _Sides = (0, 0, 0, 0)
    moved: bool = False
    click: Any = None
    cover: str = ""
    cover_name: str = Field("", alias="cover-name")

    def obstacle(self) -> Covered:
        return Covered(cover_in_words(self.cover, self.cover_name) or "the edge of the page")


async def _identify_on_page(driver: Driver, found: Found, element: Element) -> Found:
    frames = await _frame_ids(driver, element)
    async with driver.wire.inside(frames):
        own = element_id(await _ask(driver, element, "element", number_of(element.node)))
    locator = next(stated_locators(element.node), None)
    return replace(found, id=framed_id(frames, own), locator=locator)


async def aim_on_page(driver: Driver, found: Found, element: Element) -> Found | Covered:
    """Scrolls to the element, lets it come to rest, and has the browser say where it is hit."""
    frames = await _frame_ids(driver, element)
    async with driver.wire.inside(frames):
        aim = await _aim_when_still(driver, element)
    if aim.point is None:
        return aim.obstacle()
    point = inner = Point(*map(round, aim.point))
    moved = aim.moved
    for depth, frame in reversed(list(enumerate(frames_around(element.node)))):
        async with driver.wire.inside(frames[:depth]):
            answer = await _ask(driver, element, "aimThrough", number_of(frame), *point)
        if (outer := parse_answer(answer, _Aim)).point is None:
            return outer.obstacle()
        point, moved = Point(*map(round, outer.point)), moved or outer.moved
    corner = Point(point.x - inner.x, point.y - inner.y)
    return replace(
        found,
        id=framed_id(frames, element_id(aim.element)),
        locator=found.locator or next(stated_locators(element.node), None),
        point=point,
        area=Rect(*map(round, aim.area)).moved(corner),
        row=Rect(*map(round, aim.row)).moved(corner),
        clickable=aim.click is not None,
        click_id=aim.click and framed_id(frames, element_id(aim.click)),
        moved=moved,
    )


async def _element_on_page(driver: Driver, screen: Screen, found: Found) -> Found:
    """Adds the listed element that the driver's element is, labels or holds."""
    frames, own = split_framed_id(found.element_id)
    async with driver.wire.inside(frames):
        number = await ask_page(driver, "numberFor", element_reference(own))
    for element in screen.elements:
        for node in (element.node, *element.label_nodes):
            if number_of(node) == number and len(frames_around(node)) == len(frames):
                return replace(found, screen=screen, element=element)
    return found


async def _aim_when_still(driver: Driver, element: Element) -> _Aim:
    aims: list[_Aim] = []

    async def is_still() -> bool:
        aims.append(parse_answer(await _ask(driver, element, "aim", number_of(element.node)), _Aim))
        return aims[-1].still

    await poll(is_still, pause=_STILL_SECONDS, deadline=in_seconds(_SETTLE_SECONDS))
    return aims[-1].model_copy(update={"moved": any(each.moved for each in aims)})


async def _frame_ids(driver: Driver, element: Element) -> list[str]:
    ids: list[str] = []
    for frame in frames_around(element.node):
        async with driver.wire.inside(ids):
            found = await _ask(driver, element, "element", number_of(frame))
        ids = [*ids, element_id(found)]
    return ids


async def _ask(driver: Driver, element: Element, method: str, *arguments: object) -> Any:
    if (answer := await ask_page(driver, method, *arguments)) is None:
        raise _changed("page", element)
    return answer


def _changed(what: str, element: Element) -> CallError:
    cause = f"The {what} changed while '{describe(element)}' was being found, so nothing was done."
    return CallError(ErrorCode.STALE_ELEMENT, cause, for_agents="Take an appium_snapshot.")


async def is_wide_switch(session: Session, element: str) -> bool:
    """Whether this id was given out for an iOS switch, which may span a row. A tap must not go to
    its centre, as a tap by a driver's id otherwise does, with no look at the screen."""
    may_be = session.driver.has_wide_switches
    return may_be and element in await session.notes.items(_SWITCHES_NOTE)


async def note_if_wide_switch(session: Session, found: Found) -> None:
    """For an id that the caller is about to get. Of one that no screen showed, the driver tells."""
    driver = session.driver
    if not (found.id and driver.has_wide_switches):
        return
    if found.element:
        is_switch = found.element.role is Role.SWITCH
    else:
        kind = await unless_refused(driver.attribute(found.id, "type"))
        is_switch = str(kind).endswith(("Switch", "Toggle"))
    if is_switch:
        await session.notes.add(_SWITCHES_NOTE, found.id, _MOST_SWITCHES)
