"""What a session's steps add up to. It stays right when the oldest steps are dropped."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from appium_mcp.rules.record.trace import Step
from appium_mcp_base.errors import ErrorCode


@dataclass(frozen=True, slots=True)
class StepCounts:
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
            step for step in every if step.error and not (step.inner or _awaits_approval(step))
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
