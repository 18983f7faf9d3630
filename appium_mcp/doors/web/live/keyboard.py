"""What a person enters with the phone's own keyboard, which must stay out of the trace."""

from appium_mcp.toolkit import CallError
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import Refused

# Of the window's height, at most. Its true place would cost a page source for every key.
_UPRIGHT_SHARE, _SIDEWAYS_SHARE = 0.5, 0.7


async def may_be_on_keyboard(session: Session, window: Rect, y: int) -> bool:
    share = _UPRIGHT_SHARE if window.height >= window.width else _SIDEWAYS_SHARE
    if session.platform is Platform.GENERAL or y < window.height * (1 - share):
        return False
    try:
        return await session.phone.is_keyboard_shown()
    except Refused:
        return True


async def focused_text(session: Session) -> str:
    """Empty if it cannot be read, as when the last digit of a code has left the screen."""
    driver = session.driver
    try:
        return await driver.read_value(await driver.focused_element())
    except CallError:
        return ""
