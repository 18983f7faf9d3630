"""The verbs by which the lab works a phone or a browser. Only this package spells a command.

A `Driver` has the plain W3C verbs, and a `Phone` adds those of Appium's mobile drivers.
"""

from appium_mcp_devices.drivers.android.phone import AndroidPhone
from appium_mcp_devices.drivers.android.uiautomator2 import UiAutomator2
from appium_mcp_devices.drivers.driver import Driver
from appium_mcp_devices.drivers.ios.phone import IosPhone
from appium_mcp_devices.drivers.ios.xcuitest import XCUITest
from appium_mcp_devices.drivers.phone import Phone
from appium_mcp_devices.drivers.web.page import IosWebPage, WebPage
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session_record import SessionRecord

__all__ = ["Driver", "Phone", "driver_for"]

_USUAL: dict[str, type[Phone]] = {"android": UiAutomator2, "ios": XCUITest}
_OTHER: dict[str, type[Phone]] = {"android": AndroidPhone, "ios": IosPhone}
# A session that names only its browser, or nothing, has its platform's usual driver.
_USUAL_NAMES = frozenset({"uiautomator2", "xcuitest", "chrome", "safari", ""})


def driver_for(record: SessionRecord, dialect: str | None = None) -> type[Driver]:
    """`dialect` is that of a page source which the session has just given.

    A driver such as Espresso's gets the plain verbs for its screen. It keeps its platform's for
    the device, so that a reset is tried, and a phone that it fails on is not handed on.
    """
    if dialect == "web":
        return IosWebPage if record.platform is Platform.IOS else WebPage
    if record.platform is Platform.GENERAL:
        return _USUAL[dialect] if dialect else Driver
    return (_USUAL if record.automation.lower() in _USUAL_NAMES else _OTHER)[record.platform]
