"""Looking for a flow's selector on the phone's screen."""

import asyncio

from pydantic import ValidationError

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers import Driver
from appium_mcp_devices.drivers.answers import parse_answer
from appium_mcp_devices.interaction.capture import ask_page
from appium_mcp_devices.interaction.targets import Found, Query
from appium_mcp_devices.screen.flow_selectors import STRATEGY, FlowSelector, match_flow_selector
from appium_mcp_devices.screen.model import Screen
from appium_mcp_devices.screen.sources.live_page import frames_around, number_of
from appium_mcp_devices.screen.sources.nodes import Node
from appium_mcp_devices.screen.sources.parsing import FailedCapture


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
