"""What came of each step of a flow."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from appium_mcp.flows.flow import Step
from appium_mcp_base.errors import CallError, ErrorCode

PHONE_LOST = frozenset(
    {
        ErrorCode.SESSION_ENDED,
        ErrorCode.NOT_SESSION_OWNER,
        ErrorCode.APPIUM_UNREACHABLE,
        ErrorCode.UNAVAILABLE,
    }
)
"""These say nothing of the app."""
REFUSALS = frozenset(
    {
        ErrorCode.MISSING_CREDENTIAL,
        ErrorCode.INVALID_CREDENTIAL,
        ErrorCode.CALLER_BLOCKED,
        ErrorCode.INSUFFICIENT_SCOPE,
        ErrorCode.RATE_LIMITED,
        ErrorCode.CONFIRMATION_REQUIRED,
        ErrorCode.CANCELLED,
    }
)

StepStatus = Literal["passed", "warned", "skipped", "failed", "unfinished"]


@dataclass
class StepResult:
    step: Step
    depth: int
    status: StepStatus = "unfinished"
    """`warned`: it was optional or tried again, or it could not be checked. `skipped`: by when."""
    seconds: float = 0
    message: str = ""
    retried: bool = False


class StepFailed(Exception):
    def __init__(self, result: StepResult, error: CallError) -> None:
        super().__init__(error.message)
        self.result, self.error = result, error

    @property
    def is_final(self) -> bool:
        """Neither `optional` nor `retry` passes over it."""
        return self.error.code == ErrorCode.APP_CRASHED or self.ends_everything

    @property
    def ends_everything(self) -> bool:
        """Not even the flow's onFlowComplete can run."""
        return self.error.code in PHONE_LOST | REFUSALS or isinstance(self.error, LimitReached)


class LimitReached(CallError):
    """The flow has had all its steps or all its time."""


class Unconfirmed(str):
    """What a command says when it went through, but could not do or check all that it asks."""


NOT_CHECKED = Unconfirmed("The effect could not be checked.")
"""In the tools' own words."""


def together(remarks: Iterable[str | None]) -> str | None:
    return Unconfirmed(" ".join(dict.fromkeys(filter(None, remarks)))) or None


@dataclass
class FlowResult:
    steps: list[StepResult] = field(default_factory=list)
    failure: StepFailed | None = None


def check_failed(message: str) -> CallError:
    return CallError(ErrorCode.TEST_FAILED, message)


def not_done(why: str) -> CallError:
    advice = "To pass over it, mark it `optional: true`, or put it under `when: platform:`."
    return CallError(ErrorCode.NOT_SUPPORTED, f"Not done. {why} {advice}")


def bad_value(message: str) -> CallError:
    return CallError(ErrorCode.INVALID_ARGUMENTS, message)
