"""Waiting for the screen to settle, and telling what changed on it."""

import time

from appium_mcp_base.errors import CallError
from appium_mcp_devices.errors import AppCrashed
from appium_mcp_devices.interaction.capture import capture, compute, kept_refs
from appium_mcp_devices.interaction.settling import settled
from appium_mcp_devices.screen.model import Screen
from appium_mcp_devices.screen.rendering import changes, content
from appium_mcp_devices.session import Session
from appium_mcp_store import StoreUnavailable

_STILL_SECONDS = 0.2


async def until_still(session: Session, seconds: float) -> tuple[Screen, bool]:
    """The latest screen, and whether nothing at all changes on it any more."""
    deadline = time.monotonic() + seconds
    screen, _ = await settled(session, give_up=deadline)
    while True:
        await session.pause(_STILL_SECONDS)
        earlier, screen = screen, await capture(session)
        still = content(earlier) == content(screen)
        if still or time.monotonic() >= deadline:
            return screen, still


async def tell_changes(session: Session, screen: Screen) -> str:
    async with kept_refs(session, screen) as refs:
        return await compute(screen.tree, lambda: changes(screen, refs))


async def what_changed(session: Session) -> str:
    """What differs from the caller's last look, once the screen has settled.

    It follows an action that has already happened, so a failure to look is told, not raised.
    """
    try:
        screen, _ = await settled(session)
        told = await tell_changes(session, screen)
    except AppCrashed as crash:
        return f"(done, and then {crash.message})"
    except CallError as error:
        return f"(done, but the screen could not be read: {error.code}; take a snapshot)"
    except StoreUnavailable:
        return "(done, but the screen could not be read: unavailable; take a snapshot)"
    return told if session.sight.is_still else f"{told}\n(still moving)"
