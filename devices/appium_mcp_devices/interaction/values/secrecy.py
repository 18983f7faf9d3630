"""Keeping what is typed into a password field out of replies."""

from collections.abc import Iterator
from contextlib import contextmanager

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers import Driver
from appium_mcp_devices.interaction.targets import Found
from appium_mcp_devices.interaction.values.request import ValueRequest
from appium_mcp_devices.screen.sources.nodes import Role, State
from appium_mcp_devices.webdriver import Refused

_UNQUOTED_ADVICE: dict[str, str] = {
    ErrorCode.STALE_ELEMENT: "Take a snapshot and find the field again.",
    ErrorCode.ELEMENT_NOT_FOUND: "Take a snapshot and find the field again.",
    ErrorCode.SESSION_ENDED: "Create a new session.",
}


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
        raise CallError(
            error.code,
            f"Appium refused to type{where} ({error.kind.__name__}); "
            f"its message is withheld, as it may quote a password.",
            for_agents=advice,
        ) from None


async def holds_password(driver: Driver, found: Found) -> bool:
    if found.element and State.PASSWORD in found.element.states:
        return True
    if found.id is None or (found.element and found.element.role is not Role.FIELD):
        return False
    try:
        return bool(await driver.is_password(found.id))
    except Refused:
        return False


async def admit_secret(request: ValueRequest, *, is_field: bool, is_password: bool) -> None:
    if (named := request.named) is None:
        return
    if not (is_password or (is_field and named.any_field)):
        fit = "one text field" if named.any_field else "a password field"
        message = f"This secret goes only into {fit}, so nothing was typed. Name such a field."
        raise CallError(ErrorCode.NOT_ALLOWED, message)
    await named.start_masking()
