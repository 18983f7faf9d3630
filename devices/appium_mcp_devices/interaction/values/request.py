"""What a caller asks to have set, and what came of it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from appium_mcp_devices.interaction.targets import Found
from appium_mcp_devices.verdicts import Outcome, Verdict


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
