"""A trace as it is stored, shown and saved, and what an operation says of its steps in one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from appium_mcp.rules.record.old_steps import with_typed_step
from appium_mcp.rules.record.typed_steps import (
    Find,
    MobileCommand,
    Target,
    TypedStep,
    Unrepeatable,
    Wire,
)
from appium_mcp_base.errors import ErrorCode
from appium_mcp_devices.platforms import Platform

MAX_STEPS = 2_000
MAX_TRACE_CHARACTERS = 1_000_000


def exceeds_limits(steps: int, characters: int) -> bool:
    return steps > MAX_STEPS or characters > MAX_TRACE_CHARACTERS


class Failure(Wire):
    code: str
    message: str
    for_people: str | None = None
    """What a page says, where the message has advice for an agent."""


class Step(Wire):
    """One call on a session. Its handler says what it did in `typed`, and the rules the rest."""

    at: float
    """When it ended, in seconds since the epoch."""
    tool: str
    action: str | None = None
    arguments: dict[str, str | bool | int | float] = Field(default_factory=dict)
    """Only those that cannot hold a secret."""
    read: bool = False
    """It changed nothing."""
    count: int = 1
    """Equal reads in a row are one step."""
    error: Failure | None = None
    refused: bool = False
    """The error is the server's refusal, and nothing was done to the device."""
    inner: bool = False
    """It failed within a batch or a flow, whose own outcome is the one that counts."""
    slip: bool = False
    """It failed under a person's hand, which says nothing of a test."""
    screen: str | None = None
    """The id of the picture and snapshot that the history took at its failure."""
    typed: TypedStep | None = None
    """What it did or, if it failed, tried to do."""
    used_app: str | None = None
    """The app that it acted on, in a session that was started with none."""
    artifacts: tuple[str, ...] = ()
    """The ids of those that it made."""

    command: str | None = None
    """What a WebDriver client sent, such as `POST element/*/click`."""
    result: Literal["running", "passed", "failed", "skipped", "not run"] | None = None
    """What a suite said of its test."""
    test: str | None = None
    """The name of that test."""

    @classmethod
    def begun(cls, **known: Any) -> Self:
        """`Traces.record` gives it its call and its time."""
        return cls(at=0, tool="", **known)

    @property
    def only_looks(self) -> bool:
        """No test depends on it."""
        did = self.typed
        is_needed = did.target.can_be_found if isinstance(did, Find) else did is not None
        return self.read and not (is_needed or self.error or self.result or self.artifacts)

    @property
    def title(self) -> str:
        return self.command or " ".join(filter(None, (self.tool, self.action)))

    @property
    def target(self) -> Target:
        return self.typed.target if self.typed else Target()


class Trace(Wire):
    session_id: str
    device: str
    platform: Platform
    automation: str
    app_id: str | None = None
    capabilities: dict[str, str | bool | int | float] = Field(default_factory=dict)
    """Those of the session's that a test needs, flattened."""
    started_at: float
    steps: list[Annotated[Step, BeforeValidator(with_typed_step)]]
    dropped: int = 0
    """Steps that a test would need, lost from the start to stay within the limits."""
    ended: str | None = None
    """Why the session ended."""

    def typed_steps(self) -> Iterator[tuple[Step, TypedStep]]:
        """What succeeded. A target that was named by its id has what an earlier step knew of it."""
        found: dict[str, Target] = {}
        for step in self.steps:
            target = step.target
            if target.element and target.can_be_found:
                found[target.element] = target
            if step.typed is None or step.error:
                continue
            if earlier := found.get(target.element or ""):
                target = earlier.model_copy(update={"scrolls": target.scrolls})
            yield step, step.typed.model_copy(update={"target": target})

    def add(self, steps: Iterable[Step]) -> None:
        merged: list[Step] = []
        for step in sorted([*self.steps, *steps], key=lambda step: step.at):
            if merged and step.only_looks and _same_call(merged[-1], step):
                merged[-1].count += step.count
            else:
                merged.append(step)
        self.steps = merged
        self._make_room()

    def _make_room(self) -> None:
        """The oldest looks go first, so that an agent's polling cannot push out its actions."""
        if not exceeds_limits(len(self.steps), len(self.to_json())):
            return
        sizes = [len(step.to_json()) + 1 for step in self.steps]
        count, size = len(sizes), sum(sizes)
        leaving = set()
        for index in sorted(range(count), key=lambda i: not self.steps[i].only_looks):
            if not exceeds_limits(count, size):
                break
            leaving.add(index)
            count, size = count - 1, size - sizes[index]
            self.dropped += not self.steps[index].only_looks
        self.steps = [step for index, step in enumerate(self.steps) if index not in leaving]


def _same_call(one: Step, other: Step) -> bool:
    what = attrgetter("tool", "action", "arguments", "command", "target.name", "result")
    return what(one) == what(other) and one.only_looks


@dataclass(frozen=True, slots=True)
class Recorded:
    typed: Callable[[Step], TypedStep | None] | None = None
    """Makes the typed step from the kept arguments, where the handler has given none."""
    arguments: Sequence[str] = ()
    """Those that the trace may keep. Any other might be a secret: typed text, a link, a file."""
    is_implied: Callable[[Step], bool] = lambda _: False
    """Whether an exported test does it anyway, and so needs no step for it."""

    @classmethod
    def as_step(cls, kind: type[TypedStep], *arguments: str, **fields: object) -> Self:
        """Its fields are these, and the kept arguments of the same names."""
        return cls(lambda step: kind.of(step.arguments, **fields), arguments)

    @classmethod
    def as_mobile_command(cls, method: str, *arguments: str, **defaults: object) -> Self:
        """For an operation that passes these arguments on under their own names."""
        return cls(
            lambda step: MobileCommand(method=method, arguments=defaults | step.arguments),
            (*arguments, *defaults),
        )

    def typed_step(self, step: Step) -> TypedStep | None:
        if self.is_implied(step):
            return None
        if step.typed or step.error:
            return step.typed
        if self.typed:
            with suppress(Exception):  # The action has happened, and a plugin's may raise anything.
                if typed := self.typed(step):
                    return typed
        return None if step.read else Unrepeatable()


BY_NAME_ONLY = Recorded()
EVIDENCE = Recorded(is_implied=lambda _: True)
"""For what only gathers something to look at afterwards, such as a video."""


@dataclass(frozen=True, slots=True)
class StepCounts:
    """What a session's steps add up to. It stays right when the oldest steps are dropped."""

    steps: int = 0
    failures: int = 0
    refused: int = 0
    """Of the failures."""
    marked_failed: bool = False
    last_failure_at: float = 0
    last_passed_at: float = 0
    last_begun_at: float = 0
    """When a test was last marked as running."""
    last_skipped_at: float = 0
    marked_not_run: bool = False

    @classmethod
    def of(cls, steps: Iterable[Step]) -> "StepCounts":
        every = list(steps)
        failed = [
            step
            for step in every
            if step.error and not (step.inner or step.slip or _awaits_approval(step))
        ]
        return cls(
            sum(step.count for step in every),
            sum(step.count for step in failed),
            sum(step.count for step in failed if step.refused),
            any(step.result == "failed" for step in every),
            max((step.at for step in failed), default=0),
            max((step.at for step in every if step.result == "passed"), default=0),
            max((step.at for step in every if step.result == "running"), default=0),
            max((step.at for step in every if step.result == "skipped"), default=0),
            any(step.result == "not run" for step in every),
        )

    def plus(self, other: "StepCounts") -> "StepCounts":
        return StepCounts(
            self.steps + other.steps,
            self.failures + other.failures,
            self.refused + other.refused,
            self.marked_failed or other.marked_failed,
            max(self.last_failure_at, other.last_failure_at),
            max(self.last_passed_at, other.last_passed_at),
            max(self.last_begun_at, other.last_begun_at),
            max(self.last_skipped_at, other.last_skipped_at),
            self.marked_not_run or other.marked_not_run,
        )

    @property
    def result(self) -> Literal["passed", "failed"] | None:
        """What a suite said of its tests. One that failed outweighs any that passed."""
        if self.marked_failed:
            return "failed"
        return "passed" if self.last_passed_at and not self.is_cut_short else None

    @property
    def is_cut_short(self) -> bool:
        """A test was not run, or one began and none has passed or been skipped since."""
        last_ended_at = max(self.last_passed_at, self.last_skipped_at)
        return self.marked_not_run or self.last_begun_at > last_ended_at

    @property
    def failed(self) -> bool:
        """A test may expect a step to fail, so its passing excuses the failures before it.

        A holder that marks each test as running is the only judge of them, since a step also
        fails when the phone's host stops.
        """
        is_unexcused = self.last_failure_at > self.last_passed_at and not self.last_begun_at
        return self.marked_failed or is_unexcused


def _awaits_approval(step: Step) -> bool:
    """Being held is part of a session that goes well. A denial has another code."""
    return step.error is not None and step.error.code == ErrorCode.CONFIRMATION_REQUIRED
