"""Between an element on the screen and the driver's id for it, which a page source lacks."""

from dataclasses import replace

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.interaction.capture import (
    capture_if_possible,
    compute,
)
from appium_mcp_devices.interaction.misses import MAX_CANDIDATES
from appium_mcp_devices.interaction.targets import (
    Found,
)
from appium_mcp_devices.interaction.web_targets import element_on_page, identify_on_page
from appium_mcp_devices.screen.controls import owners_of
from appium_mcp_devices.screen.locators import Locator, Locators
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.rendering import describe
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import Refused


async def identify(session: Session, found: Found) -> Found:
    """Asks the driver for the element that was seen on the screen."""
    screen, element = found.screen, found.element
    if found.id is not None or screen is None or element is None:
        return found
    if screen.tree.is_live_page:
        return await identify_on_page(session.driver, found, element)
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
    raise CallError(
        ErrorCode.STALE_ELEMENT,
        f"The screen changed while '{describe(element)}' was being found, so nothing was done.",
        for_agents="Take an appium_snapshot.",
    )


async def on_screen_element(session: Session, screen: Screen, found: Found) -> Found:
    """Adds the screen's element to what the driver found, if the screen has it.

    A source has no element ids, so it is known by its rectangle. Where several share one, as a
    sheet's button and the one beneath it may, the driver is asked which has this id.
    """
    if screen.tree.is_live_page:
        return await element_on_page(session.driver, screen, found)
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
    if screen is None or not listed:
        return None
    return await compute(screen.tree, lambda: Locators(screen.tree).best(listed[0].node))


async def elements_of_ids(session: Session, ids: list[str]) -> tuple[Screen | None, list[Element]]:
    screen = await capture_if_possible(session)
    if screen is None:
        return None, []
    placed = [await on_screen_element(session, screen, Found(each)) for each in ids]
    return screen, [each.element for each in placed if each.element]
