"""The error that ends a call, its codes, and the error that stops start-up."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum, auto
from typing import Any, Self


class ErrorCode(StrEnum):
    """For programs. docs/results.md gives the meaning of each."""

    MISSING_CREDENTIAL = auto()
    INVALID_CREDENTIAL = auto()
    CALLER_BLOCKED = auto()
    INSUFFICIENT_SCOPE = auto()
    RATE_LIMITED = auto()
    NOT_ALLOWED = auto()
    CONFIRMATION_REQUIRED = auto()

    SESSION_QUOTA_EXCEEDED = auto()
    NOT_SESSION_OWNER = auto()
    SESSION_REQUIRED = auto()
    SESSION_ENDED = auto()
    NO_MATCHING_DEVICE = auto()
    DEVICE_BUSY = auto()

    INVALID_ARGUMENTS = auto()
    TOO_LARGE = auto()
    NOT_SUPPORTED = auto()

    ELEMENT_NOT_FOUND = auto()
    AMBIGUOUS_ELEMENT = auto()
    STALE_ELEMENT = auto()
    ELEMENT_OBSCURED = auto()
    ELEMENT_DISABLED = auto()
    EFFECT_ABSENT = auto()
    APP_CRASHED = auto()
    TEST_FAILED = auto()

    ARTIFACT_NOT_FOUND = auto()
    ALREADY_UPLOADED = auto()
    TASK_NOT_FOUND = auto()
    LINK_EXPIRED = auto()
    NOT_FOUND = auto()

    APPIUM_UNREACHABLE = auto()
    DEVICE_ERROR = auto()
    TIMEOUT = auto()
    CANCELLED = auto()
    UNAVAILABLE = auto()
    INTERNAL = auto()


_HTTP_STATUS: dict[str, int] = {
    ErrorCode.INVALID_ARGUMENTS: 400,
    ErrorCode.CALLER_BLOCKED: 403,
    ErrorCode.INSUFFICIENT_SCOPE: 403,
    ErrorCode.NOT_ALLOWED: 403,
    ErrorCode.ARTIFACT_NOT_FOUND: 404,
    ErrorCode.ALREADY_UPLOADED: 409,
    ErrorCode.TOO_LARGE: 413,
    ErrorCode.RATE_LIMITED: 429,
    ErrorCode.INTERNAL: 500,
    ErrorCode.UNAVAILABLE: 503,
}


class CallError(Exception):
    """Ends a call. `message` says what happened and what to do next.

    A next step that is given apart follows the cause there, and a door may word its own instead.
    `next_step` suits any reader, and `for_agents` names tools or arguments. `for_people` is all
    that a page says, where the cause too is worded for an agent.

    A plugin may give a code of its own in place of an `ErrorCode`.
    """

    def __init__(
        self,
        code: ErrorCode | str,
        message: str,
        *,
        next_step: str = "",
        for_agents: str = "",
        for_people: str = "",
        retryable: bool | None = None,
        retry_after_ms: int | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        self.code = code
        self.cause, self.next_step, self.for_agents = message, next_step, for_agents
        self.message = _joined(message, next_step, for_agents)
        self.for_people = for_people or _joined(message, next_step)
        super().__init__(self.message)
        self.retryable = retry_after_ms is not None if retryable is None else retryable
        self.retry_after_ms = retry_after_ms
        self.details = details or {}

    @classmethod
    def from_json(cls, error: Mapping[str, Any]) -> Self:
        details = dict(error)
        return cls(
            details.pop("code"),
            details.pop("message", ""),
            retryable=details.pop("retryable", False),
            retry_after_ms=details.pop("retryAfterMs", None),
            details=details,
        )

    def to_json(self) -> dict[str, Any]:
        error = {"code": str(self.code), "message": self.message, "retryable": self.retryable}
        if self.retry_after_ms is not None:
            error["retryAfterMs"] = self.retry_after_ms
        return {**error, **self.details}

    def http_status(self, otherwise: int = 400) -> int:
        return _HTTP_STATUS.get(self.code, otherwise)

    def retry_header(self) -> dict[str, str]:
        wait = self.retry_after_ms
        return {} if wait is None else {"Retry-After": str(max(1, math.ceil(wait / 1000)))}

    def to_page(self) -> dict[str, Any]:
        return self.to_json() | {"message": self.for_people}


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


@contextmanager
def ignoring(*codes: ErrorCode) -> Iterator[None]:
    """As `suppress`, for the errors that have one of these codes."""
    try:
        yield
    except CallError as error:
        if error.code not in codes:
            raise


class Denial(CallError):
    """The credential, its scopes or its rate stopped the call; the gateway makes it a status."""

    def __init__(
        self,
        code: ErrorCode | str,
        message: str,
        *,
        sign_in_for: tuple[str, ...] = (),
        key_id: str | None = None,
        **as_any_error: Any,
    ) -> None:
        super().__init__(code, message, **as_any_error)
        self.sign_in_for = sign_in_for
        """The scopes that an OAuth caller should sign in again for. Empty for everyone else."""
        self.key_id = key_id
        """For the audit line: the known key that was refused."""


class ConfigError(Exception):
    """Everything that is wrong with the configuration, by name and without secrets."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)
