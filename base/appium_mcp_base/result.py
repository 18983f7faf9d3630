"""What a tool answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypedDict

import orjson


@dataclass(frozen=True, slots=True)
class Image:
    base64: str
    mime_type: str


FACTS_KEY = "appiumFacts"
"""In a request's `_meta` it asks for the facts, and in the result's it holds them."""
SCREENS_KEY = "appiumScreens"
"""In a request's `_meta` it asks for the facts that a trace of the caller's steps is made of."""


class Facts(TypedDict, total=False):
    """What a result in prose says, for the programs that would otherwise have to read the prose.

    They stay out of `structuredContent`, which some clients show a model in place of the text.
    """

    element_id: str
    text: str
    """Of an element, one of its attributes, the clipboard or the orientation."""
    is_cut: bool
    is_unchecked: bool
    """The effect could not be read back."""
    changed_nothing: bool
    """Of an action that was observed."""
    is_hidden: bool
    """What was typed is a password or a secret."""
    had_no_field: bool
    width: int
    height: int
    latitude: float
    screenshot_url: str
    contexts: list[str]
    context: str
    app_ids: list[str]
    is_installed: bool
    app_state: int
    permissions: list[str]
    new_lines: int
    crashes: list[str]
    log: str
    timed_log: list[tuple[float, str, str]]
    """Of each line, whatever the filter: its age in seconds when the call came, level and text."""
    screen: str
    """A drawing, as JSON, of the screen that the call read."""
    target: list[int]
    has_hidden_text: bool
    """A secret or a password has been typed in this session."""
    cause: str
    """Of a call that failed."""
    for_people: str
    """The failure of a call or of a task, as a page says it."""


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    """Complete by itself. It may be empty only beside an image."""
    data: Mapping[str, Any] | None = None
    """Sent as `structuredContent`."""
    image: Image | None = None
    verified: bool = False
    """The effect was read back, which makes a task `success` and not `success_unverified`."""
    warning: str | None = None
    """A doubt that the text raises, for a page that does not show the text."""
    facts: Facts = field(default_factory=Facts)

    @classmethod
    def of(cls, data: Mapping[str, Any], *, verified: bool = False) -> Self:
        """Data as JSON text, with the same value in `structuredContent`."""
        return cls(orjson.dumps(data).decode(), data, verified=verified)
