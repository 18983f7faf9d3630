"""Reading a reply as Appium, a Selenium Grid or a device cloud writes it, and the three ways in
which a command fails, told apart by what may have reached the device."""

import base64
import json
import re
import sys
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, TypeVar, overload

from appium.webdriver.errorhandler import ERROR_TO_EXC_MAPPING
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from selenium.common import exceptions as w3c

from appium_mcp_base.bounded_json import has_more_values
from appium_mcp_base.errors import CallError, ErrorCode

MAX_REPLY_VALUES = 4_000_000
"""A log of a million lines."""

_T = TypeVar("_T")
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


MAX_QUOTED_CHARACTERS = 400

_HOST_DETAIL = re.compile(
    r"(?:https?|wss?|file)://[^\s'\"]+"
    r"|(?<![\w/])/(?:home|Users|root|tmp|var|opt|usr|srv|private|work|Applications)/[^\s'\"]*"
    r"|(?<=[A-Z]{4} )\[?[\w.:-]+\]?:\d{2,5}\b"  # As in Node's "connect ECONNREFUSED host:port".
    r"|\b[A-Z]:\\[^\s'\"]*"
)

# Appium keeps such a session, and no command in it will work again.
_AGENT_DEAD = re.compile(
    r"instrumentation process is not running|Could not proxy command.{0,100}ECONNREFUSED"
)
_AGENT_STOPPED = "Appium's agent on the device has stopped."
_START_ANEW = f"{_AGENT_STOPPED} Delete the session and create one."
_ANSWER_ALERT = "Answer it with appium_alert."
_ADVICE_FOR_PEOPLE = {
    _START_ANEW: f"{_AGENT_STOPPED} Give the device back and take it again.",
    _ANSWER_ALERT: "Answer the alert first.",
}

_NO_FILE = re.compile(r"(?:remote (?:object|file|path)|Path)\b.{0,300} does not exist")
_NO_CHROMEDRIVER = re.compile(r"No Chromedriver found|at least one Chromedriver executable")
_GET_CHROMEDRIVER = (
    "Android's web views and Chrome need a chromedriver of their version. Ask the operator for "
    "one: under `up`, APPIUM_MCP_CHROMEDRIVER takes download or a folder."
)

_LOOK_AGAIN = "Look at the screen again and choose from what is there now."
_MEANINGS: dict[type[Exception], tuple[str, str]] = {
    w3c.NoSuchElementException: (ErrorCode.ELEMENT_NOT_FOUND, _LOOK_AGAIN),
    w3c.StaleElementReferenceException: (ErrorCode.STALE_ELEMENT, _LOOK_AGAIN),
    w3c.ElementClickInterceptedException: (
        ErrorCode.ELEMENT_OBSCURED,
        "Close what covers it first.",
    ),
    w3c.InvalidSelectorException: (
        ErrorCode.INVALID_ARGUMENTS,
        "Correct the strategy or the selector.",
    ),
    w3c.InvalidArgumentException: (ErrorCode.INVALID_ARGUMENTS, "Correct the arguments."),
    w3c.UnknownMethodException: (ErrorCode.NOT_SUPPORTED, "This device's driver cannot do that."),
    w3c.InvalidSessionIdException: (ErrorCode.SESSION_ENDED, "Create a new session."),
    w3c.UnexpectedAlertPresentException: (ErrorCode.DEVICE_ERROR, _ANSWER_ALERT),
    w3c.TimeoutException: ("timeout", ""),
}

MAX_COORDINATE = 2**31

# Drivers report most of their own limits as "unknown error".
_BEYOND_THE_DEVICE = re.compile(
    r"can only be performed on|only supported (on|since|for)|does not (work|support)"
    r"|is not supported|insecure feature",
    re.IGNORECASE,
)

Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]


class NotSent(CallError):
    """No connection could be made, so nothing happened."""

    def __init__(self, server: str) -> None:
        super().__init__(
            ErrorCode.APPIUM_UNREACHABLE,
            f"The Appium server '{server}' cannot be reached, and nothing was sent.",
            next_step="Try again, or ask the operator to start it.",
            retry_after_ms=2000,
        )
        # Earlier commands of the same call may have been sent.
        self.cause = f"The Appium server '{server}' cannot be reached."


class OutcomeUnknown(CallError):
    """The command was sent and no usable answer came back. Only a read is safe to repeat."""

    def __init__(self, code: str, what_happened: str, *, read: bool) -> None:
        advice = (
            "Try again."
            if read
            else "The command may have run: check the device before you repeat it."
        )
        super().__init__(code, what_happened, next_step=advice, retryable=read)


class Refused(CallError):
    """Appium answered with a W3C error. `kind` is selenium's exception class for it."""

    def __init__(
        self,
        value: dict[str, Any],
        *,
        read: bool,
        element: str | None,
        hide: str | None,
        status: int = 500,
    ) -> None:
        self.name, self.status = str(value["error"])[:60], status if status >= 400 else 500
        self.kind = ERROR_TO_EXC_MAPPING.get(self.name, w3c.WebDriverException)
        self.said = _fit_for_callers(str(value.get("message") or value["error"]), hide)
        code, advice = _MEANINGS.get(self.kind, (ErrorCode.DEVICE_ERROR, ""))
        if _AGENT_DEAD.search(str(value.get("message"))):
            advice = _START_ANEW
        elif _NO_FILE.search(self.said):
            advice = "Check the path."
        lacks_chromedriver = _NO_CHROMEDRIVER.search(str(value.get("message")))
        self.remedy = _GET_CHROMEDRIVER if lacks_chromedriver else ""
        """What the operator can do, where the cause is known to be theirs."""
        advice = self.remedy or advice
        advice = advice or ("Try again." if read else "Check the screen before you repeat it.")
        about = f" for element '{element}'" if element else ""
        cause = f"Appium answered{about}: {self.said.rstrip('.')}."
        for_people = f"{cause} {_ADVICE_FOR_PEOPLE.get(advice, advice)}"
        super().__init__(code, cause, next_step=advice, for_people=for_people)


async def unless_refused(command: Awaitable[_T]) -> _T | None:
    """For what a driver may not be able to tell or do. The end of the session is still raised."""
    try:
        return await command
    except Refused as error:
        if error.code == ErrorCode.SESSION_ENDED:
            raise
        return None


def _fit_for_callers(message: str, hide: str | None) -> str:
    """Drivers quote command lines, host paths and URLs, which are the operator's business."""
    if hide:
        message = message.replace(hide, "…")
    message = _HOST_DETAIL.sub("…", message[: 10 * MAX_QUOTED_CHARACTERS])
    return " ".join(message.split())[:MAX_QUOTED_CHARACTERS]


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


class Size(BaseModel, frozen=True):
    width: Coordinate
    height: Coordinate


class Box(Size, frozen=True):
    x: Coordinate
    y: Coordinate


@overload
def parse_answer(answer: object, shape: type[_T]) -> _T: ...
@overload
def parse_answer(answer: object, shape: object) -> Any: ...
def parse_answer(answer: object, shape: Any) -> Any:
    try:
        return _adapter(shape).validate_python(answer)
    except ValidationError:
        raise _misshapen() from None


def decoded(answer: object) -> bytes:
    """From base64."""
    try:
        return base64.b64decode(parse_answer(answer, str))
    except ValueError:
        raise _misshapen() from None


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _misshapen() -> CallError:
    """A proxy, a plugin or an odd driver may change the shape of an answer."""
    return CallError(
        ErrorCode.DEVICE_ERROR,
        "Appium's answer does not have the form that its drivers give. Check the device; "
        "if it happens again, ask the operator to check the versions of Appium and its drivers.",
    )


@contextmanager
def where_supported() -> Iterator[None]:
    """For what only simulators, only real phones or only newer systems can do."""
    try:
        yield
    except Refused as error:
        if _BEYOND_THE_DEVICE.search(error.said):
            raise CallError(ErrorCode.NOT_SUPPORTED, f"This device cannot: {error.said}") from error
        raise
