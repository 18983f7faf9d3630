"""Keys, the keyboard, the lock screen and alerts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from selenium.common.exceptions import NoAlertPresentException
from selenium.webdriver.remote.command import Command

from appium_mcp_devices.commands.outcomes import is_android, unsupported, where_supported
from appium_mcp_devices.errors import DeviceError
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import Refused

Key = Literal[
    "BACK",
    "HOME",
    "APP_SWITCH",
    "VOLUME_UP",
    "VOLUME_DOWN",
    "UP",
    "DOWN",
    "LEFT",
    "RIGHT",
    "MENU",
    "PLAY_PAUSE",
    "SELECT",
]

KEY_CODES: dict[str | None, int] = {
    "HOME": 3,
    "BACK": 4,
    "UP": 19,
    "DOWN": 20,
    "LEFT": 21,
    "RIGHT": 22,
    "SELECT": 23,
    "VOLUME_UP": 24,
    "VOLUME_DOWN": 25,
    "MENU": 82,
    "PLAY_PAUSE": 85,
    "APP_SWITCH": 187,
}
_LONG_PRESS_SECONDS = 1


async def press_key(session: Session, key: Key | None, code: int | None, *, long: bool) -> str:
    """Returns what was pressed. Android prefers the code; iOS has names only."""
    if is_android(session, "Pressing a key"):
        keycode = KEY_CODES[key] if code is None else code
        await session.driver.mobile("pressKey", {"keycode": keycode, "isLongPress": long})
        return str(key if code is None else code)
    if key is None:
        raise unsupported(session, "'keyCode'", "Give 'key'.")
    if key in ("BACK", "APP_SWITCH"):
        raise unsupported(session, f"The {key} key", "Use appium_gesture back, or HOME.")
    name, seconds = key.lower().replace("_", ""), _LONG_PRESS_SECONDS if long else None
    with where_supported():
        await session.driver.mobile("pressButton", {"name": name, "durationSeconds": seconds})
    return key


async def is_keyboard_shown(session: Session) -> bool:
    is_android(session, "The keyboard")
    return bool(await session.driver.mobile("isKeyboardShown", read=True))


async def hide_keyboard(session: Session, keys: Sequence[str] | None) -> None:
    """iOS has no command for it: the driver taps the first of `keys` that it finds, or Done."""
    arguments = {} if is_android(session, "The keyboard") else {"keys": keys}
    await session.driver.mobile("hideKeyboard", arguments)


async def lock(session: Session, seconds: int | None) -> None:
    is_android(session, "Locking")
    timeout = session.driver.timeouts.command + (seconds or 0)
    await session.driver.mobile("lock", {"seconds": seconds}, timeout=timeout)


async def unlock(session: Session) -> None:
    is_android(session, "Unlocking")
    await session.driver.mobile("unlock")


async def shake(session: Session) -> None:
    if is_android(session, "Shaking"):
        raise unsupported(session, "Shaking", "Only an iOS simulator can be shaken.")
    with where_supported():
        await session.driver.mobile("shake")


async def open_notifications(session: Session) -> None:
    if not is_android(session, "Opening notifications"):
        raise unsupported(session, "Opening notifications", "Swipe down from the top edge.")
    await session.driver.mobile("openNotifications")


async def alert_text(session: Session) -> str:
    with _expecting_an_alert():
        text = await session.driver.execute(Command.W3C_GET_ALERT_TEXT)
    if text is None:
        raise _no_alert()
    return str(text)


async def answer_alert(session: Session, *, accept: bool, button: str | None) -> None:
    driver = session.driver
    with _expecting_an_alert():
        if button is None:
            await driver.execute(Command.W3C_ACCEPT_ALERT if accept else Command.W3C_DISMISS_ALERT)
        elif is_android(session, "'buttonLabel'"):
            await driver.mobile(
                "acceptAlert" if accept else "dismissAlert", {"buttonLabel": button}
            )
        else:
            action = "accept" if accept else "dismiss"
            await driver.mobile("alert", {"action": action, "buttonLabel": button})


@contextmanager
def _expecting_an_alert() -> Iterator[None]:
    try:
        yield
    except Refused as error:
        if error.kind is NoAlertPresentException:
            raise _no_alert() from error
        raise


def _no_alert() -> DeviceError:
    return DeviceError(
        "element_not_found",
        "No alert is open. If the app draws its own dialog, tap its button with appium_gesture.",
    )
