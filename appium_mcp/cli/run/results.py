"""What came of a run: each flow on each phone, with every attempt, and with no password in it."""

import time
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from appium_mcp.cli.run.builds import Build
from appium_mcp.evidence import Ending
from appium_mcp.flows.flow import Flow, FlowResult, ParsedCommand, Sighting, StepFailed
from appium_mcp_base.errors import ErrorCode
from appium_mcp_base.masking import BULLET, RecordMask, digests_of_password, mask_error
from appium_mcp_devices.screen.wording import is_word_for_password

Verdict = Literal["passed", "flaky", "failed", "not run", "skipped"]
VERDICTS: tuple[Verdict, ...] = ("failed", "not run", "skipped", "flaky", "passed")
LAB_AWAY = (ErrorCode.UNAVAILABLE, ErrorCode.CANCELLED)
_TAKE_TEXT = ("inputText", "setClipboard")


@dataclass
class Attempt:
    device: str
    session_id: str
    result: FlowResult
    passwords: set[str] = field(repr=False)
    build: Build | None = None
    ending: Ending = "interrupted"
    seconds: float = 0
    snapshot: str = ""
    """At the moment of its failure, as are the crashes. What could not be read is left empty."""
    crashes: list[str] = field(default_factory=list)
    log: list[tuple[float, str, str]] = field(default_factory=list)
    """The seconds into the attempt, the level and the text of each line."""
    began: float = field(default_factory=time.monotonic)
    seen_last: Sighting = field(default_factory=Sighting)
    """After the last step."""
    video: Path | None = None
    video_at: float | None = None
    is_told: bool = False
    """To the lab."""
    mask: RecordMask = field(default_factory=lambda: RecordMask("", ()), repr=False)
    """For what its steps saw, and for its log."""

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
    is_held: bool = False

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
    url: str | None = None
    """Of its page in the lab."""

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


def title_without_text(step: ParsedCommand) -> str:
    """For as long as nobody knows which field the text is for."""
    is_written_out = step.command in _TAKE_TEXT and "${" not in str(step.options.get("text"))
    return f"{step.command} {BULLET * 3}" if is_written_out else step.title


def hide_passwords(attempts: Collection[Attempt], also: Iterable[str] = ()) -> None:
    """Each attempt loses the passwords of all, since one flow may repeat what another typed."""
    passwords = {text for attempt in attempts for text in attempt.passwords}.union(also)
    telling = (text for text in passwords if not is_word_for_password(text))
    mask = RecordMask("", (each for text in telling for each in digests_of_password("", text)))
    for attempt in attempts:
        _hide_in_steps(attempt, passwords, mask)
        attempt.snapshot, attempt.mask = mask.text(attempt.snapshot), mask
        attempt.crashes = list(map(mask.text, attempt.crashes))


def _hide_in_steps(attempt: Attempt, passwords: set[str], mask: RecordMask) -> None:
    for result in attempt.result.steps:
        step = result.step
        was_done = result.status in ("passed", "warned")
        is_plain = was_done and str(step.options.get("text")) not in passwords
        title = step.title if is_plain else title_without_text(step)
        result.step = replace(step, title=mask.text(title))
        result.message = mask.text(result.message)
    if failure := attempt.result.failure:
        mask_error(failure.error, mask.text)
        failure.args = (failure.error.message,)
