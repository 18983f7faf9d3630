"""Times as replies write them, which is ISO 8601 in UTC, and as callers may."""

import re
from datetime import UTC, datetime
from typing import Literal

from appium_mcp_base.errors import CallError, ErrorCode

_SPAN = re.compile(r"(\d{1,6})\s*([mhd])")
_SECONDS_IN = {"m": 60, "h": 3600, "d": 24 * 3600}


def iso_time(seconds: float, precision: Literal["seconds", "milliseconds"] = "milliseconds") -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def parse_time(name: str, given: str | None, now: float, *, is_ahead: bool = False) -> float | None:
    """An argument. A time without a zone is in UTC, and a date alone covers its whole day."""
    text = (given or "").strip()
    text = text.removeprefix("in ") if is_ahead else text.removesuffix(" ago")
    if not text:
        return None
    if text.lower() == "now":
        return now
    if span := _SPAN.fullmatch(text.lower()):
        return now + int(span[1]) * _SECONDS_IN[span[2]] * (1 if is_ahead else -1)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        like = (
            f"2026-03-01, 2026-03-01T14:30:00Z, or 30m, 2h or 7d {'ahead' if is_ahead else 'ago'}"
        )
        message = f"'{name}' must be like {like}. Correct it and call again."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message) from None
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    is_date = len(text) <= len("2026-03-01")
    return seconds + _SECONDS_IN["d"] if is_date and name == "until" else seconds
