"""What the store's archive holds of runs, and the keys by which each row is found.

A run's id begins with its start, so keys that end in one are in order of time. Each row is also
listed, by empty keys, under everything that it can be searched by. A search therefore reads one
range of neighbouring keys, however many results there are.
"""

import hashlib
import secrets
from collections import Counter
from typing import Annotated, Literal, get_args

import orjson
from pydantic import BaseModel, Field

from appium_mcp.evidence import Ending
from appium_mcp.rules.history.keys import folded, folder, time_part
from appium_mcp_base.run_limits import LONGEST_BRANCH, LONGEST_COMMIT, LONGEST_URL, WEB_URL
from appium_mcp_devices.session_record import StartedBuild
from appium_mcp_store.interface import ARCHIVE

Verdict = Literal["failed", "not run", "pending", "flaky", "skipped", "passed"]
"""The worst first. What is still pending when its run ends was not run."""
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
PASSES = ("passed", "flaky")
Commit = Annotated[str, Field(min_length=1, max_length=LONGEST_COMMIT)]
Branch = Annotated[str, Field(min_length=1, max_length=LONGEST_BRANCH)]
CiUrl = Annotated[str, Field(max_length=LONGEST_URL, pattern=WEB_URL)]

RUNS, CASES, TESTS = ARCHIVE + "run/", ARCHIVE + "case/", ARCHIVE + "test/"
JOINED = ARCHIVE + "run-key/"
RUN_ID = "[0-9a-f]{20}"
RUN_ID_LENGTH, DIGEST_LENGTH = 20, 16
MAX_CASES = 20_000
LONGEST_SECONDS = 7 * 24 * 3600
KEPT_ATTEMPTS = 10
RECENT_RUNS = 20
_BACKWARDS = str.maketrans("0123456789abcdef", "fedcba9876543210")


class Row(BaseModel, frozen=True):
    @property
    def text(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


class Origin(Row, frozen=True):
    label: str | None = None
    commit: str | None = None
    branch: str | None = None
    ci_url: str | None = None


class Run(Row, frozen=True):
    id: str
    shelf: str
    maker: str
    maker_name: str
    origin: Origin
    joined_by: str
    """The key that leads further workers to it."""
    started_at: float
    updated_at: float
    state: Literal["running", "ended", "abandoned"] = "running"
    is_suite: bool = False
    """A WebDriver suite never says that it has ended. It has when its sessions have."""
    counts: dict[Verdict, int] = {}
    builds: tuple[StartedBuild, ...] = ()
    changes: int = 0
    """So that a change to any of its cases is a change to this row, on which commits depend."""

    @property
    def outcome(self) -> str:
        counts = self.counts
        if self.state == "running":
            return "running"
        if "failed" in counts:
            return "failed"
        if self.state == "abandoned" or "not run" in counts or "pending" in counts:
            return "interrupted"
        return next((each for each in ("flaky", "passed") if each in counts), "skipped")

    def url(self, origin: str) -> str:
        return f"{origin.rstrip('/')}/#/runs/{self.id}"

    def stored(self) -> dict[str, str]:
        outcomes = {None, self.outcome, *self.counts.keys() & {"failed", "flaky"}}
        labels = {None, self.origin.label}
        listed = (runs_of(self.shelf, outcome, label) for outcome in outcomes for label in labels)
        return {RUNS + self.id: self.text} | {each + self.id: "" for each in listed}


class Attempt(Row, frozen=True):
    id: str
    """Its reporter's, so that a report which is sent twice counts once."""
    session_id: str
    device: str
    platform: str
    os_version: str | None = None
    build: StartedBuild | None = None
    ending: Ending
    seconds: float = 0
    reason: str = ""
    evidence: str | None = None
    video: str | None = None
    secrets: dict[str, list[str] | None] | None = None
    """With a video, the `allow` of each secret that had been typed. None if that is not known."""

    @property
    def app_id(self) -> str | None:
        return self.build.app_id if self.build else None

    @property
    def sha256(self) -> str | None:
        return self.build.sha256 if self.build else None


class Case(Row, frozen=True):
    run_id: str
    test: str
    lane: str
    number: int
    verdict: Verdict = "pending"
    reason: str = ""
    attempts: tuple[Attempt, ...] = ()
    tries: int = 0

    @property
    def id(self) -> str:
        return case_id(self.run_id, self.test, self.lane)

    @property
    def last(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    def stored(self, shelf: str) -> dict[str, str]:
        place = f"{_rank(self.verdict)}{MAX_CASES - self.number:05}"
        listed = [order_of(self.run_id) + place + self.id, results_of(shelf, self.test) + self.id]
        if (last := self.last) and self.verdict in (*PASSES, "failed"):
            for on in (None, last.device):
                if self.verdict == "failed":
                    listed.append(failures_of(shelf, self.test, last, on) + backwards(self.id))
                else:
                    listed.append(passes_of(shelf, self.test, last, on) + self.id)
        return {CASES + self.id: self.text} | dict.fromkeys(listed, "")


class InRun(Row, frozen=True):
    run_id: str
    verdicts: dict[Verdict, int]
    differed: bool = False
    """Another run of the same commit and build, on the same phone, came out the other way."""

    @property
    def worst(self) -> Verdict:
        return min(self.verdicts, key=VERDICTS.index)

    @property
    def was_flaky(self) -> bool:
        return self.differed or "flaky" in self.verdicts


class Test(Row, frozen=True):
    shelf: str
    name: str
    recent: tuple[InRun, ...] = ()
    """The newest first."""
    seconds: float | None = None
    """Of its last pass."""
    passed_under: dict[str, bool] = {}
    """By a digest of the commit, the build and the phone, for the latest of those."""

    def after(self, run: Run, was: Verdict, case: Case) -> "Test":
        """With a case's verdict changed from `was`, to a result."""
        recent = {each.run_id: each for each in self.recent}
        before = recent.get(run.id) or InRun(run_id=run.id, verdicts={})
        seconds, under, differed = self.seconds, dict(self.passed_under), before.differed
        if (last := case.last) and case.verdict in (*PASSES, "failed"):
            has_passed = case.verdict != "failed"
            seconds = last.seconds if has_passed else seconds
            if run.origin.commit:  # Without one, the test itself may have been edited meanwhile.
                conditions = digest(run.origin.commit, last.sha256, last.device)[:10]
                earlier = under.pop(conditions, has_passed)
                differed |= was == "pending" and earlier != has_passed
                under[conditions] = has_passed
        verdicts = recounted(before.verdicts, was, case.verdict)
        recent[run.id] = InRun(run_id=run.id, verdicts=verdicts, differed=differed)
        return Test(
            shelf=self.shelf,
            name=self.name,
            recent=tuple(recent[each] for each in sorted(recent, reverse=True)[:RECENT_RUNS]),
            seconds=seconds,
            passed_under=dict(list(under.items())[-2 * RECENT_RUNS :]),
        )

    def stored(self) -> dict[str, str]:
        latest = self.recent[0]
        flaky = ["flaky"] if any(each.was_flaky for each in self.recent) else []
        listed = (tests_of(self.shelf, outcome) for outcome in (None, latest.worst, *flaky))
        ending = latest.run_id + digest(self.shelf, self.name)
        return {key_of_test(self.shelf, self.name): self.text} | {
            each + ending: "" for each in listed
        }


def new_run_id(now: float) -> str:
    return (time_part(now) + secrets.token_hex(4))[:RUN_ID_LENGTH]


def start_of(run_id: str) -> float:
    return int(run_id[: len(time_part(0))], 16) / 1e6


def digest(*parts: str | None) -> str:
    return hashlib.blake2b(orjson.dumps(parts), digest_size=DIGEST_LENGTH // 2).hexdigest()


def case_id(run_id: str, test: str, lane: str) -> str:
    return run_id + digest(test) + digest(lane)


def key_of_test(shelf: str, name: str) -> str:
    return TESTS + digest(shelf, name)


def backwards(identifier: str) -> str:
    """The archive is read from its end. Under these, that finds the earliest."""
    return identifier.translate(_BACKWARDS)


def recounted(counts: dict[Verdict, int], was: Verdict | None, now: Verdict) -> dict[Verdict, int]:
    return dict(Counter(counts) - Counter([was] if was else []) + Counter([now]))


def runs_of(shelf: str, outcome: str | None, label: str | None) -> str:
    return folder("runs", shelf, outcome, folded(label) if label else None)


def order_of(run_id: str, verdict: Verdict | None = None) -> str:
    """Lists a run's cases, the worst first and then as they were planned."""
    return f"{ARCHIVE}case-order/{run_id}/{_rank(verdict) if verdict else ''}"


def tests_of(shelf: str, outcome: str | None) -> str:
    return folder("tests", shelf, outcome)


def results_of(shelf: str, test: str) -> str:
    return folder("results", shelf, test)


def passes_of(shelf: str, test: str, like: Attempt, device: str | None) -> str:
    """Of one app, on one platform or on one device."""
    return folder("passes", shelf, test, like.app_id, like.platform, device)


def failures_of(shelf: str, test: str, like: Attempt, device: str | None) -> str:
    return folder("failures", shelf, test, like.app_id, like.platform, device)


def _rank(verdict: Verdict) -> int:
    return len(VERDICTS) - VERDICTS.index(verdict)
