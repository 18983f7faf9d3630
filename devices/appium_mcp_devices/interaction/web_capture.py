"""Reading a live web page, and then each of its frames."""

from contextlib import suppress
from typing import Any

from lxml import etree
from selenium.common.exceptions import JavascriptException

from appium_mcp_base.errors import ErrorCode
from appium_mcp_devices.drivers import Driver
from appium_mcp_devices.interaction.screen_workers import compute
from appium_mcp_devices.screen.sources.live_page import number_of
from appium_mcp_devices.screen.sources.nodes import XmlElement
from appium_mcp_devices.screen.sources.page_script import after_reading, reading_script
from appium_mcp_devices.screen.sources.parsing import FailedCapture, parse_markup
from appium_mcp_devices.webdriver import Refused, element_id

MOST_FRAMES = 8


async def read_live_page(driver: Driver) -> str | None:
    """None where scripts cannot run. A frame that cannot be read is left empty."""
    try:
        source = await _read_document(driver)
    except Refused as error:
        if error.code == ErrorCode.SESSION_ENDED:
            raise
        if error.kind is JavascriptException:
            raise FailedCapture("the page broke the script that reads it") from None
        return None
    if "<iframe " not in source:
        return source
    page = await compute(source, lambda: parse_markup(source))
    await _fill_frames(driver, page, MOST_FRAMES)
    return etree.tostring(page, encoding="unicode")


async def ask_page(driver: Driver, method: str, *arguments: object) -> Any:
    """Calls one of the methods that a reading leaves in the current document."""
    return await driver.run_script(after_reading(method), *arguments)


async def _read_document(driver: Driver) -> str:
    source = await driver.run_script(reading_script())
    if not isinstance(source, str) or not source.startswith('<?xml version="1.0"?><page'):
        raise FailedCapture("the page broke the script that reads it")
    return source


async def _fill_frames(driver: Driver, page: XmlElement, allowance: int) -> int:
    """Those in view come first. Gives what is left of the allowance."""
    for frame in sorted(page.iter("iframe"), key=lambda each: "." not in each.get("cells", "")):
        if allowance == 0:
            break
        allowance -= 1
        with suppress(Refused, FailedCapture):
            if element := await ask_page(driver, "element", number_of(frame)):
                async with driver.wire.inside([element_id(element)]):
                    source = await _read_document(driver)
                    inner = await compute(source, lambda: parse_markup(source))  # noqa: B023
                    allowance = await _fill_frames(driver, inner, allowance)
                frame.append(inner)
    return allowance
