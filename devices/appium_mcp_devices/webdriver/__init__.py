"""WebDriver over aiohttp. The official clients supply everything but the socket."""

from appium_mcp_devices.webdriver.connection import AppiumConnection, Timeouts
from appium_mcp_devices.webdriver.driver import WebDriver, element_id
from appium_mcp_devices.webdriver.replies import NotSent, OutcomeUnknown, Refused, unless_refused

__all__ = [
    "AppiumConnection",
    "NotSent",
    "OutcomeUnknown",
    "Refused",
    "Timeouts",
    "WebDriver",
    "element_id",
    "unless_refused",
]
