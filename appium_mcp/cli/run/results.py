"""What came of a run: each flow on each phone, with every attempt."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from appium_mcp.cli.run.builds import Build
from appium_mcp.flows.flow import Flow
from appium_mcp.flows.outcomes import FlowResult, StepFailed
from appium_mcp_base.errors import ErrorCode
from appium_mcp_base.result import Image

Verdict = Literal["passed", "flaky", "failed", "not run", "skipped"]
VERDICTS: tuple[Verdict, ...] = ("failed", "not run", "skipped", "flaky", "passed")
LAB_AWAY = (ErrorCode.UNAVAILABLE, ErrorCode.CANCELLED)


@dataclass
class Evidence:
    """The phone at the moment of a failure. What could not be read is left empty."""

    picture: Image | None = None
    snapshot: str = ""
    log: str = ""
    crashes: list[str] = field(default_factory=list)


@dataclass
class Attempt:
    device: str
    result: FlowResult
    build: Build | None = None
    ending: Literal["passed", "failed", "lost", "interrupted"] = "interrupted"
    seconds: float = 0
    evidence: Evidence = field(default_factory=Evidence)
    pictures: list[tuple[str, Image]] = field(default_factory=list)
    passwords: set[str] = field(default_factory=set, repr=False)

    @property
    def met_an_outage(self) -> bool:
        """It was the lab that was away, so the phone may still be the run's."""
        failure = self.result.failure
        return failure is not None and failure.error.code in LAB_AWAY


@dataclass
class Case:
    """One flow in one lane."""

    flow: Flow
    lane: str
    retries: int = 0
    attempts: list[Attempt] = field(default_factory=list)
    why_not_run: str = "The run was interrupted."
    is_skipped: bool = False
    """Its phone is out of service, and the command line allows that."""

    def count(self, ending: str) -> int:
        return sum(each.ending == ending for each in self.attempts)

    @property
    def verdict(self) -> Verdict:
        """A flow has failed only once it has had all its tries. A lost phone uses none."""
        if self.is_skipped:
            return "skipped"
        if not self.count("passed"):
            return "failed" if self.count("failed") > self.retries else "not run"
        retried = any(step.retried for step in self.attempts[-1].result.steps)
        return "flaky" if retried or self.count("failed") else "passed"

    @property
    def device(self) -> str:
        return self.attempts[-1].device if self.attempts else self.lane

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.attempts)

    @property
    def failures(self) -> list[tuple[Attempt, StepFailed]]:
        failed = (each for each in self.attempts if each.ending == "failed")
        return [(each, each.result.failure) for each in failed if each.result.failure]

    @property
    def explanation(self) -> str:
        if self.verdict in ("not run", "skipped"):
            return self.why_not_run
        if self.failures:
            return describe(self.failures[-1][1])
        steps = self.attempts[-1].result.steps
        retried = (f"{each.step.where}: {each.message}" for each in steps if each.retried)
        return next(retried, "")

    @property
    def warnings(self) -> list[str]:
        """The last attempt's steps that were not done or not checked, and did not fail it."""
        steps = self.attempts[-1].result.steps if self.attempts else []
        if steps and all(each.status == "skipped" for each in steps):
            return ["! Every step was skipped by its condition, so nothing was tested."]
        warned = (each for each in steps if each.status == "warned" and not each.retried)
        told = (f"! {each.step.where}: {each.step.title}. {each.message}" for each in warned)
        return list(dict.fromkeys(each.strip() for each in told))


@dataclass
class RunResults:
    builds: list[Build] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    started_at: float = field(default_factory=time.time)
    seconds: float = 0

    @property
    def counts(self) -> Counter[Verdict]:
        return Counter(case.verdict for case in self.cases)

    @property
    def is_green(self) -> bool:
        """A run in which everything was skipped has tested nothing."""
        counts = self.counts
        return not (counts["failed"] or counts["not run"]) and counts["skipped"] < len(self.cases)

    @property
    def lanes(self) -> list[str]:
        return list(dict.fromkeys(case.lane for case in self.cases))

    @property
    def summary(self) -> str:
        counts = self.counts
        told = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])
        return f"{told} in {duration(self.seconds)}"


def describe(failure: StepFailed) -> str:
    step = failure.result.step
    return f"{step.where}: {step.title}\n{failure.error.message}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"
