"""Keys, the keyboard and the lock screen."""

from collections.abc import Sequence

from appium_mcp_devices.commands.key_names import Key
from appium_mcp_devices.commands.mobile import require_mobile
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Outcome, Verdict, expect


async def press_key(session: Session, key: Key | None, code: int | None, *, long: bool) -> str:
    """Returns what was pressed. Android prefers the code; iOS has names only."""
    return await require_mobile(session, "Pressing a key").press_key(key, code, long=long)


async def is_keyboard_shown(session: Session) -> bool:
    require_mobile(session, "The keyboard")
    return bool(await session.driver.mobile("isKeyboardShown", read=True))


async def hide_keyboard(session: Session, keys: Sequence[str] | None) -> Outcome[bool]:
    await require_mobile(session, "The keyboard").hide_keyboard(keys)
    still_up = "The keyboard is still up. Tap a text that is no control, or press ENTER to submit."
    return await expect(lambda: is_keyboard_shown(session), False, still_up)


async def lock(session: Session, seconds: int | None) -> Outcome[bool]:
    """With `seconds`, the driver unlocks the screen again before it answers."""
    require_mobile(session, "Locking")
    timeout = session.driver.timeouts.command + (seconds or 0)
    await session.driver.mobile("lock", {"seconds": seconds}, timeout=timeout)
    if seconds:
        return Outcome(Verdict.UNCHECKED)
    not_locked = "The screen is not locked. The device may have no lock screen."
    return await expect(lambda: _is_locked(session), True, not_locked)


async def unlock(session: Session) -> Outcome[bool]:
    require_mobile(session, "Unlocking")
    await session.driver.mobile("unlock")
    still_locked = "The screen is still locked. Ask the operator to take its passcode off."
    return await expect(lambda: _is_locked(session), False, still_locked)


async def _is_locked(session: Session) -> bool:
    return bool(await session.driver.mobile("isLocked", read=True))


async def shake(session: Session) -> None:
    await require_mobile(session, "Shaking").shake()


async def clear_keychain(session: Session) -> None:
    await require_mobile(session, "Clearing the keychain").clear_keychain()


async def open_notifications(session: Session) -> None:
    await require_mobile(session, "Opening notifications").open_notifications()
