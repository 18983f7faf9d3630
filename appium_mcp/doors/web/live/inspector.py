"""What is where on the screen, so that the page can name the element under the pointer."""

from typing import Any

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers.web.page import WebPage
from appium_mcp_devices.interaction.capture import capture, compute
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.locators import Locators
from appium_mcp_devices.screen.model import Place, Screen
from appium_mcp_devices.screen.wording import cut
from appium_mcp_devices.session import Session

MAX_ELEMENTS = 2000
_LONGEST_NAME = 200


async def window_of(session: Session) -> Rect:
    """The pictured area, in the units that the driver taps in."""
    driver = await session.driver_in_context()
    if isinstance(driver, WebPage) and session.platform is not Platform.GENERAL:
        raise CallError(
            ErrorCode.NOT_SUPPORTED,
            "The session is in a web view, whose points are not those of the picture.",
            for_agents="Switch it to NATIVE_APP with appium_context.",
            for_people="Its holder is inside a web view, where this cannot work.",
        )
    return await driver.window()


async def layout_of(session: Session) -> dict[str, Any]:
    window, screen = await window_of(session), await capture(session)
    elements = await compute(screen.tree, lambda: _in_sight(screen))
    return {"window": [window.width, window.height], "elements": elements}


def _in_sight(screen: Screen) -> list[dict[str, Any]]:
    """Each with the part of it that a finger can reach."""
    locators, layout = Locators(screen.tree), screen.layout
    listed: list[dict[str, Any]] = []
    for element in screen.elements:
        area, keys = layout.area(element.node), layout.keys_over(element.node)
        if element.place is Place.ON_SCREEN and area and len(listed) < MAX_ELEMENTS:
            if (locator := locators.best(element.node)) is None:
                continue  # It is in a web page's frame or shadow root.
            listed.append(
                {
                    "role": element.role,
                    "name": cut(element.name, _LONGEST_NAME),
                    "states": element.states,
                    "bounds": list(area.without(keys) if keys else area),
                    "locator": locator,
                }
            )
    return listed
