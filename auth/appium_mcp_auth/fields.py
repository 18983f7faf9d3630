"""Field types that key records, issuers and settings share."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    StringConstraints,
    ValidationError,
)
from pydantic.alias_generators import to_camel

from appium_mcp_base.times import iso_time

MAX_NAME_LENGTH = 512


class Record(BaseModel):
    """Spelled in camelCase as JSON, and either way in Python."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        defer_build=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        serialize_by_alias=True,
        validate_by_name=True,
    )


def matching(pattern: str, expected: str) -> AfterValidator:
    """pydantic's own `pattern` would tell an operator only the expression."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(expected)
        return text

    return AfterValidator(check)


def describe(error: ValidationError) -> list[tuple[tuple[int | str, ...], str]]:
    """Where each fault is and what it is, never the value."""
    return [
        (
            fault["loc"],
            "unknown field"
            if fault["type"] == "extra_forbidden"
            else fault["msg"].removeprefix("Value error, "),
        )
        for fault in error.errors()
    ]


def _parse_time(value: object) -> datetime:
    try:
        if isinstance(value, str) and not value.strip().isdecimal():
            value = datetime.fromisoformat(value.strip())
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        if isinstance(value, int | float | str) and not isinstance(value, bool):
            return datetime.fromtimestamp(float(value) / 1000, UTC)
    except (ValueError, OverflowError, OSError):
        pass
    raise ValueError("expected an ISO 8601 time or epoch milliseconds")


def split_words(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _fold(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def listed(value: object) -> Sequence[object]:
    """One value where a list is expected is a list of one."""
    return value if isinstance(value, list | tuple) else [value]


AnyCase = BeforeValidator(_fold)
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH)
]
Names = Annotated[tuple[Name, ...], BeforeValidator(split_words)]
# RFC 6749, section 3.3
_SCOPE = matching(
    r"[!#-\[\]-~]+", "a scope is printable ASCII without spaces, quotes or backslashes"
)
Scopes = Annotated[tuple[Annotated[Name, _SCOPE], ...], BeforeValidator(split_words)]
Moment = Annotated[
    datetime,
    BeforeValidator(_parse_time),
    PlainSerializer(lambda moment: iso_time(moment.timestamp()), when_used="json"),
]
