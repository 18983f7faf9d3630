"""Going back."""

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.interaction.resolver import Purpose, TargetResolver
from appium_mcp_devices.interaction.settling import let_settle, settled
from appium_mcp_devices.interaction.targets import Found
from appium_mcp_devices.screen.controls import back_button
from appium_mcp_devices.session import Session


async def go_back(session: Session) -> Found | None:
    """Gives the button that was tapped, where there is no key for it.

    The iOS driver's own `back` taps the first button of the navigation bar, whatever that does,
    and reports success when there is none.
    """
    resolver = TargetResolver(session, Purpose.OPERATE)
    if session.driver.has_back_key or (await resolver.driver()).has_back_key:
        await let_settle(session)
        await session.driver.back()
        return None
    screen, _ = await settled(session)
    if (button := back_button(screen)) is None:
        raise CallError(
            ErrorCode.ELEMENT_NOT_FOUND,
            "iOS goes back through a back button and this screen has none, so nothing was tapped. "
            "Tap the app's own button, or swipe right from the left edge.",
        )
    return await resolver.tap(await resolver.reach(Found(screen=screen, element=button)))
