"""A flow once it has been read, and what came of each step when it was played."""

import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Image, Result

_LONGEST_TITLE = 200
_NOT_IN_TITLES = ("commands", "env", "optional", "label")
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


@dataclass(frozen=True)
class ParsedCommand:
    """A command as the reader found it in a flow."""

    command: str
    options: dict[str, Any]
    """As written, `${…}` included."""
    title: str
    file: str
    line: int
    folder: Path | None = None
    """What the paths in its options are relative to."""
    body: "Flow | None" = None
    script: str | None = None
    app_id: str | None = None
    """That of the flow which has it."""

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Flow:
    steps: list[ParsedCommand]
    name: str = ""
    file: str = ""
    tags: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    properties: dict[str, str] = field(default_factory=dict)
    on_start: list[ParsedCommand] = field(default_factory=list)
    on_complete: list[ParsedCommand] = field(default_factory=list)
    reads_web_views: bool = False

    @property
    def own_steps(self) -> list[ParsedCommand]:
        return [*self.on_start, *self.steps, *self.on_complete]

    @cached_property
    def size(self) -> int:
        """Its steps, with those of an included flow as often as it is included."""
        return sum(1 + (step.body.size if step.body else 0) for step in self.own_steps)

    def failed_header(self, key: str) -> "StepResult":
        """For a failure that is no command's."""
        return StepResult(ParsedCommand(key, {}, f"The flow's {key}", self.file, 1), 0, "failed")

    def every_step(self) -> Iterator[ParsedCommand]:
        for step in self.own_steps:
            yield step
            if step.body:
                yield from step.body.every_step()


def title_of(command: str, given: object) -> str:
    """As it was written, so that no variable's value gets into a report this way."""
    if isinstance(given, dict):
        if isinstance(label := given.get("label"), str):
            return label[:_LONGEST_TITLE]
        given = {name: value for name, value in given.items() if name not in _NOT_IN_TITLES}
    written = " ".join(_inline(given or "").removeprefix("{").split())
    title = f"{command} {written.removesuffix('}') if isinstance(given, dict) else written}".strip()
    return title if len(title) <= _LONGEST_TITLE else f"{title[:_LONGEST_TITLE]}…"


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_inline(each)}" for name, each in value.items()) + "}"
    return f"[{', '.join(map(_inline, value))}]" if isinstance(value, list) else str(value)


@dataclass
class Sighting:
    """What a step's calls saw, where the lab was asked to tell."""

    screen: str | None = None
    """A drawing, as JSON."""
    target: tuple[int, int, int, int] | None = None
    picture: Image | None = None
    has_hidden_text: bool = False

    def add(self, result: Result) -> None:
        """The screen that has the step's target stays."""
        facts = result.facts
        if "screen" in facts and ("target" in facts or self.target is None):
            self.screen, self.target = sys.intern(facts["screen"]), None
        if box := facts.get("target"):
            self.target = box[0], box[1], box[2], box[3]
        self.picture = result.image or self.picture
        self.has_hidden_text |= facts.get("has_hidden_text", False)


@dataclass
class StepResult:
    step: ParsedCommand
    depth: int
    status: StepStatus = "unfinished"
    """`warned`: it was optional or tried again, or it could not be checked. `skipped`: by when."""
    seconds: float = 0
    message: str = ""
    retried: bool = False
    began: float = field(default_factory=time.monotonic)
    seen: Sighting = field(default_factory=Sighting)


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
