"""What a caller asks to have set, what came of it, and keeping a password out of both."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers import Driver
from appium_mcp_devices.interaction.targets import Found
from appium_mcp_devices.screen.sources.nodes import Role, State
from appium_mcp_devices.verdicts import Outcome, Verdict
from appium_mcp_devices.webdriver import Refused, unless_refused

_UNQUOTED_ADVICE: dict[str, str] = {
    ErrorCode.STALE_ELEMENT: "Take a snapshot and find the field again.",
    ErrorCode.ELEMENT_NOT_FOUND: "Take a snapshot and find the field again.",
    ErrorCode.SESSION_ENDED: "Create a new session.",
}


@dataclass(frozen=True, slots=True)
class NamedSecret:
    """It goes into one text field. Other controls would show it in pieces, or as a choice."""

    any_field: bool
    start_masking: Callable[[], Awaitable[None]]
    """Awaited once the field is known, and before anything is typed."""


@dataclass(frozen=True, slots=True)
class ValueRequest:
    text: str = field(repr=False)
    clear: bool = False
    as_keys: bool = False
    private: bool = False
    """The text is kept out of replies and traces, whatever kind of field it goes into."""
    named: NamedSecret | None = None
    on_password: Callable[[str], Awaitable[None]] | None = None
    """Given the text before it goes into a password field, or into what may be one."""


@dataclass(frozen=True, slots=True)
class ValueSet:
    """All that a reply may say, and that a test needs in order to do the same."""

    control: Found
    outcome: Outcome[str] = field(default=Outcome(Verdict.UNCHECKED), repr=False)
    kind: Literal["text", "code", "wheel", "choice", "slider", "toggle"] = "text"
    text: str = field(default="", repr=False)
    keys: str = ""
    """Keys such as Return, which were pressed after the text."""
    secret: bool = False
    """The text must not be shown, because it went or may have gone into a password field."""
    length_matches: bool = False
    """The field hides its text, and shows as many characters as it should."""
    had_no_field: bool = False
    """The keys were pressed while the driver named nothing that has the focus."""
    tapped: bool = False
    sent: str | None = field(default=None, repr=False)
    """What the driver was given, where that is not `text`: the old text too, or a fraction."""
    parts: tuple[tuple[str, str], ...] = ()
    """A locator for each code box."""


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
    return bool(await unless_refused(driver.is_password(found.id)))


async def admit_secret(request: ValueRequest, *, is_field: bool, is_password: bool) -> None:
    if (named := request.named) is None:
        return
    if not (is_password or (is_field and named.any_field)):
        fit = "one text field" if named.any_field else "a password field"
        message = f"This secret goes only into {fit}, so nothing was typed. Name such a field."
        raise CallError(ErrorCode.NOT_ALLOWED, message)
    await named.start_masking()
