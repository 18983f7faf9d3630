"""Reading a reply's body, as Appium, a Selenium Grid or a device cloud writes it."""

import json
import re
import sys
from typing import Any

from appium_mcp_base.bounded_json import has_more_values
from appium_mcp_base.errors import CallError, ErrorCode

MAX_REPLY_VALUES = 4_000_000
"""A log of a million lines."""

_STRING_VALUE = b'{"value":"'
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")
_LARGEST_NUMBER = 2**63
"""That orjson can write again as a whole one."""
_SESSION_GONE = "invalid session id"
# The numbers of the protocol before W3C's, which some clouds still answer in.
_OLD_STATUSES = {
    6: _SESSION_GONE,
    7: "no such element",
    9: "unknown method",
    10: "stale element reference",
    21: "timeout",
    27: "no such alert",
    32: "invalid selector",
}
_PARTS_OF_AN_ERROR = frozenset({"message", "stacktrace", "stackTrace", "class", "screen"})
# Matched at the start only, since a driver's message may quote what a caller wrote.
_SAYS_SESSION_GONE = re.compile(
    r"\W*(error\W+)?(invalid session id|no such session|unable to find (the )?session"
    r"|the test with session id \S+ has already finished"
    r"|(a |the )?session( id)?( \S+)? (is either |is |was |has )?(been |already )?"
    r"(not started|not found|terminated|timed out|ended|expired|does not exist))",
    re.IGNORECASE,
)


def body_of(payload: bytearray) -> Any:
    """The JSON, or None if it is none."""
    # A screenshot is one long plain string; cutting it out holds the event loop a tenth as long.
    start = len(_STRING_VALUE)
    is_one_string = payload.startswith(_STRING_VALUE) and payload.endswith(b'"}')
    if is_one_string and payload.find(b'"', start) == len(payload) - 2 and b"\\" not in payload:
        return {"value": str(memoryview(payload)[start:-2], "utf-8", "replace")}
    if has_more_values(payload, MAX_REPLY_VALUES):
        message = f"Appium's reply has over {MAX_REPLY_VALUES:,} values. Ask for less at a time."
        raise CallError(ErrorCode.TOO_LARGE, message)
    try:
        # Other threads get a turn at each call of the hook, and would get none from orjson.
        return _mended(json.loads(payload.decode(errors="replace"), object_hook=lambda same: same))
    except (ValueError, RecursionError):
        return None


def _mended(value: Any) -> Any:
    """An app that cuts text in the middle of an emoji leaves half a pair, which Node passes on."""
    if isinstance(value, str):
        return value if value.isascii() else _HALF_A_PAIR.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_mended(name): _mended(each) for name, each in value.items()}
    if isinstance(value, list):
        for index, each in enumerate(value):  # In place, or a long log would be in memory twice.
            value[index] = _mended(each)
    elif isinstance(value, int | float) and not abs(value) < _LARGEST_NUMBER:
        return float(value) if abs(value) < sys.float_info.max else None
    return value


def error_in(body: Any, status: int, payload: bytearray) -> dict[str, Any] | None:
    """The W3C error that a reply holds or stands for."""
    envelope = body if isinstance(body, dict) else {}
    value = envelope.get("value", envelope)
    fields = value if isinstance(value, dict) else {}
    if "error" in fields and "message" in fields and "value" in envelope:
        vague = fields["error"] == "unknown error"
        return _gone(fields["message"] if vague else None) or fields
    old_status = envelope.get("status")
    if isinstance(old_status, int) and 0 < old_status < 100 and "value" in envelope:
        message = fields.get("message") or (value if isinstance(value, str) else "")
        error = _OLD_STATUSES.get(old_status, "unknown error")
        return _gone(message) or {"error": error, "message": message}
    if status == 200 and not ("message" in fields and fields.keys() <= _PARTS_OF_AN_ERROR):
        return None
    message = fields.get("message") or fields.get("error") or value
    if gone := _gone(payload[:500].decode(errors="replace") if body is None else message):
        return gone
    # Other statuses may be a proxy's, which cannot know whether the command ran.
    if status in (200, 400, 404) and "value" in envelope and fields.keys() & {"error", "message"}:
        return {"error": fields.get("error", "unknown error"), "message": message}
    return None


def _gone(message: object) -> dict[str, Any] | None:
    if isinstance(message, str) and _SAYS_SESSION_GONE.match(message):
        return {"error": _SESSION_GONE, "message": message}
    return None
