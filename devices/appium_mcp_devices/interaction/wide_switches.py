"""The ids given out for iOS switches that span a row, whose centre a tap must not go to.

A tap by a driver's id is otherwise one request, with no look at the screen.
"""

from contextlib import suppress

from appium_mcp_devices.interaction.targets import Found
from appium_mcp_devices.screen.sources.nodes import Role
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import Refused

_NOTE = "switches"
_MOST_REMEMBERED = 200


async def is_one(session: Session, element: str) -> bool:
    may_be = session.driver.has_wide_switches
    return may_be and element in await session.notes.items(_NOTE)


async def remember(session: Session, found: Found) -> None:
    """For an element that was seen on the screen."""
    is_switch = found.element is not None and found.element.role is Role.SWITCH
    if is_switch and found.id and session.driver.has_wide_switches:
        await session.notes.add(_NOTE, found.id, _MOST_REMEMBERED)


async def ask_and_remember(session: Session, found: Found) -> None:
    """For any element whose id is about to be given to the caller."""
    driver = session.driver
    if found.element or found.id is None or not driver.has_wide_switches:
        return await remember(session, found)
    with suppress(Refused):
        if str(await driver.attribute(found.id, "type")).endswith(("Switch", "Toggle")):
            await session.notes.add(_NOTE, found.id, _MOST_REMEMBERED)
    return None
