"""Waiting on the server for an element to appear, go or become enabled."""

import asyncio
import time
from typing import Literal

from appium.webdriver.mobilecommand import MobileCommand
from selenium.webdriver.remote.command import Command

from appium_mcp_devices.errors import DeviceError
from appium_mcp_devices.interaction.capture import capture, compute
from appium_mcp_devices.interaction.finding import (
    MAX_CANDIDATES,
    POLL_SECONDS,
    Seeking,
    driver_matches,
    matching,
    nearest,
    unique_locator,
)
from appium_mcp_devices.interaction.targets import TEXT, Found, Query
from appium_mcp_devices.screen.locators import Locator, Locators, text_locator
from appium_mcp_devices.screen.model import Place
from appium_mcp_devices.screen.sources.nodes import State
from appium_mcp_devices.screen.sources.parsing import FailedCapture
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import Refused

Condition = Literal["visible", "gone", "enabled"]


async def wait_for(session: Session, query: Query, condition: Condition) -> Found:
    deadline = time.monotonic() + query.seconds
    check = _check_text if query.strategy == TEXT else _check_with_driver
    while True:
        try:
            if found := await check(session, query, condition):
                return found
        except FailedCapture:  # It shows nothing, which must not count as "gone".
            if time.monotonic() >= deadline:
                raise
        if time.monotonic() >= deadline:
            break
        await asyncio.sleep(POLL_SECONDS)
    sentence, labels = ("", []) if condition == "gone" else await nearest(session, query)
    raise DeviceError(
        "timeout",
        f"{query} was not {condition} within {query.seconds:g} s.{sentence} "
        "Take an appium_snapshot, or wait longer.",
        retryable=True,
        details={"nearest": labels} if labels else None,
    )


async def _check_text(session: Session, query: Query, condition: Condition) -> Found | None:
    screen = await capture(session)
    matches = await matching(screen, query.selector, Seeking(partial=condition != "enabled"))
    shown = [element for element in matches if element.place is Place.ON_SCREEN]
    if condition == "gone":
        locator = text_locator(screen.tree.dialect, query.selector)
        return None if shown else Found(locator=locator)
    if condition == "enabled":
        shown = [element for element in shown if State.DISABLED not in element.states]
    if not shown:
        return None
    locator = await compute(screen.tree, lambda: Locators(screen.tree).best(shown[0].node))
    return Found(locator=locator, screen=screen, element=shown[0])


async def _check_with_driver(session: Session, query: Query, condition: Condition) -> Found | None:
    locator = Locator(query.strategy, query.selector)
    ids = await driver_matches(session, query.strategy, query.selector)
    for element in ids[:MAX_CANDIDATES]:
        try:
            if not await session.driver.execute(
                MobileCommand.IS_ELEMENT_DISPLAYED, element=element
            ):
                continue
            if condition == "gone":
                return None
            if condition == "visible" or await session.driver.execute(
                Command.IS_ELEMENT_ENABLED, element=element
            ):
                alone = await unique_locator(session, element) if len(ids) > 1 else None
                return Found(element, alone or locator)
        except Refused as error:
            if error.code not in ("stale_element", "element_not_found"):
                raise
            return None  # It was replaced as we looked; the next look tells.
    all_hidden = condition == "gone" and len(ids) <= MAX_CANDIDATES
    return Found(locator=locator) if all_hidden else None
