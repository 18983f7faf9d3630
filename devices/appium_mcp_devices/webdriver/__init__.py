"""WebDriver over aiohttp. The official clients supply everything but the socket."""

from appium_mcp_devices.webdriver.connection import AppiumConnection, Timeouts
from appium_mcp_devices.webdriver.driver import WebDriver, element_id
from appium_mcp_devices.webdriver.replies import (
    Coordinate,
    NotSent,
    OutcomeUnknown,
    Refused,
    parse_answer,
    unless_refused,
    where_supported,
)

__all__ = [
    "AppiumConnection",
    "Coordinate",
    "NotSent",
    "OutcomeUnknown",
    "Refused",
    "Timeouts",
    "WebDriver",
    "element_id",
    "parse_answer",
    "unless_refused",
    "where_supported",
]
