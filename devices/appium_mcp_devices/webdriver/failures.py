"""The three ways in which a command fails, told apart by what may have reached the device."""

import re
from typing import Any

from appium.webdriver.errorhandler import ERROR_TO_EXC_MAPPING
from selenium.common import exceptions as w3c

from appium_mcp_base.errors import CallError, ErrorCode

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
_ADVICE_FOR_PEOPLE = {_START_ANEW: f"{_AGENT_STOPPED} Give the device back and take it again."}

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
    w3c.UnexpectedAlertPresentException: (ErrorCode.DEVICE_ERROR, "Answer it with appium_alert."),
    w3c.TimeoutException: ("timeout", ""),
}


class NotSent(CallError):
    """No connection could be made, so nothing happened."""

    def __init__(self, server: str) -> None:
        super().__init__(
            ErrorCode.APPIUM_UNREACHABLE,
            f"The Appium server '{server}' cannot be reached, and nothing was sent.",
            next_step="Try again, or ask the operator to start it.",
            retryable=True,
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
        lacks_chromedriver = _NO_CHROMEDRIVER.search(str(value.get("message")))
        self.remedy = _GET_CHROMEDRIVER if lacks_chromedriver else ""
        """What the operator can do, where the cause is known to be theirs."""
        advice = self.remedy or advice
        advice = advice or ("Try again." if read else "Check the screen before you repeat it.")
        about = f" for element '{element}'" if element else ""
        cause = f"Appium answered{about}: {self.said.rstrip('.')}."
        for_people = f"{cause} {_ADVICE_FOR_PEOPLE.get(advice, advice)}"
        super().__init__(code, cause, next_step=advice, for_people=for_people)


def _fit_for_callers(message: str, hide: str | None) -> str:
    """Drivers quote command lines, host paths and URLs, which are the operator's business."""
    if hide:
        message = message.replace(hide, "…")
    message = _HOST_DETAIL.sub("…", message[: 10 * MAX_QUOTED_CHARACTERS])
    return " ".join(message.split())[:MAX_QUOTED_CHARACTERS]
