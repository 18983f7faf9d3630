"""Typing, and reading back whether the text arrived."""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from selenium.webdriver.remote.command import Command

from appium_mcp_devices.errors import DeviceError, EffectAbsent
from appium_mcp_devices.interaction import touches
from appium_mcp_devices.interaction.finding import POLL_SECONDS
from appium_mcp_devices.interaction.surfaces import Surface
from appium_mcp_devices.interaction.targets import Found
from appium_mcp_devices.screen.sources.nodes import Role, State
from appium_mcp_devices.webdriver import Refused, WebDriver, element_id

_ECHO_SECONDS = 1
# Return, Tab, Backspace and WebDriver's other keys, after which a field may hold anything.
_COMMAND_KEYS = re.compile("[\b\t\n\r\x7f\ue000-\ue05d]")
# Tab and Return may move on to the next field, which is often the password's.
_INTO_ANOTHER_FIELD = re.compile("[\t\n\r\ue004\ue006\ue007].", re.DOTALL)
_UNQUOTED_ADVICE = {
    "stale_element": "Take a snapshot and find the field again.",
    "element_not_found": "Take a snapshot and find the field again.",
    "session_ended": "Create a new session.",
}


@dataclass(frozen=True, slots=True)
class Typed:
    secret: bool
    seen: bool
    """False when the effect could not be checked."""
    shown: str | None = None
    """What the field holds, when that is neither a secret nor just the text."""


@contextmanager
def unquoted(secret: bool, element: str | None = None) -> Iterator[None]:
    """Drivers echo keys escaped, split or cut short, so none of their words are passed on."""
    try:
        yield
    except Refused as error:
        if not secret:
            raise
        advice = _UNQUOTED_ADVICE.get(error.code, "Check the field before you type again.")
        where = f" into element '{element}'" if element else ""
        raise DeviceError(
            error.code,
            f"Appium refused to type{where} ({error.kind.__name__}); "
            f"its message is withheld, as it may quote a password. {advice}",
        ) from None


async def active_element(driver: WebDriver) -> str:
    return element_id(await driver.execute(Command.W3C_GET_ACTIVE_ELEMENT))


async def holds_password(surface: Surface, found: Found) -> bool | None:
    """None where it cannot be told."""
    if found.element and State.PASSWORD in found.element.states:
        return True
    if found.element and found.element.role is not Role.FIELD:
        return None  # A row or a wrapper passes the keys to whatever field it holds.
    try:
        return None if found.id is None else await surface.is_password(found.id)
    except Refused:
        return None


async def type_text(
    surface: Surface, field: Found, text: str, *, clear: bool, as_keys: bool, secret: bool = False
) -> Typed:
    """Keys go to whatever has the focus, which `field` names if the driver can."""
    driver, element = surface.driver, field.id
    secret = secret or (as_keys and bool(_INTO_ANOTHER_FIELD.search(text)))
    secret = secret or await holds_password(surface, field) is not False
    with unquoted(secret, element):
        uncleared = await _read(surface, element) if clear else None
        if clear:
            await driver.execute(Command.CLEAR_ELEMENT, element=field.element_id)
        before = await _read(surface, element)
        if text and as_keys:
            await touches.press_keys(driver, text)
        elif text:
            keys = {"text": text}
            await driver.execute(
                Command.SEND_KEYS_TO_ELEMENT, keys, element=field.element_id, hide=text
            )
    if not text:
        return Typed(
            secret, seen=clear and before is not None and (not before or before != uncleared)
        )

    deadline = time.monotonic() + _ECHO_SECONDS
    while (after := await _read(surface, element)) is not None and before is not None:
        # Android may replace a field's text where iOS adds to it.
        if after != before or _is_same(after, text, secret):
            return Typed(secret, True, None if secret or after == text else after)
        unknowable = secret and not after and surface.hides_password_length
        if unknowable or _COMMAND_KEYS.search(text):
            break
        if time.monotonic() >= deadline:
            raise EffectAbsent(
                f"Appium accepted the text, but element '{element}' did not change. "
                "Check that it is a field, is enabled, has room and takes these characters."
            )
        await asyncio.sleep(POLL_SECONDS)
    return Typed(secret, seen=False)


async def _read(surface: Surface, element: str | None) -> str | None:
    """None when the field cannot be read, as when typing has moved the app on."""
    try:
        return None if element is None else await surface.field_text(element)
    except DeviceError:
        return None


def _is_same(shown: str, text: str, secret: bool) -> bool:
    """Allows for a mask, and for a field that adds spaces and brackets or changes case."""
    if secret and len(shown) == len(text) and len(set(shown)) == 1:
        return True
    bare = [re.sub(r"\W", "", each).casefold() or each for each in (shown, text)]
    return bare[0] == bare[1]
