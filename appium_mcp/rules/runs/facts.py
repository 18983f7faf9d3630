"""What the record shows about a failure. It names no cause, and guesses nothing."""

from collections import Counter
from dataclasses import dataclass

from appium_mcp.evidence import Drawing, PlayedCommand, Trace
from appium_mcp.rules.history.keys import Window
from appium_mcp.rules.runs import rows
from appium_mcp.rules.runs.rows import Attempt, Case, Run
from appium_mcp.rules.runs.search import RunSearch

_EARLIER_RESULTS = 30


@dataclass(frozen=True, slots=True)
class Turn:
    """Where a test went from passing to failing."""

    on: str
    """The platform, or the device where others went on passing."""
    last_passed: Case
    first_failed: Case | None


@dataclass(frozen=True, slots=True)
class Spread:
    """The attempts at a test in its run, and lately on the same build, by their phones' names."""

    failed: dict[str, Attempt]
    passed: dict[str, Attempt]

    @property
    def only_device(self) -> str | None:
        return next(iter(self.failed)) if len(self.failed) == 1 and self._is_clean_cut else None

    @property
    def only_os(self) -> str | None:
        """A platform, or one version of it. Every phone that was tried with it failed."""
        if not self._is_clean_cut:
            return None
        failed, passed = self.failed.values(), self.passed.values()
        if len(platforms := {each.platform for each in failed}) > 1:
            return None
        alike = [each for each in passed if each.platform in platforms]
        if not alike:
            return platforms.pop()
        versions = {each.os_version for each in failed}
        is_apart = all(each.os_version and each.os_version not in versions for each in alike)
        is_one = len(versions) == 1 and None not in versions
        return os_of(next(iter(failed))) if is_one and is_apart else None

    @property
    def _is_clean_cut(self) -> bool:
        return bool(self.passed) and self.passed.keys().isdisjoint(self.failed)


def os_of(attempt: Attempt) -> str:
    return " ".join(filter(None, (attempt.platform, attempt.os_version)))


async def turn_of(search: RunSearch, run: Run, case: Case, failed: Attempt) -> Turn | None:
    """Among the runs before this one. Flows move between phones, so the platform's results are
    taken together, unless this phone failed in the very run in which another last passed."""

    async def on(device: str | None) -> tuple[Case | None, Case | None]:
        where = run.shelf, case.test, failed, device
        passed = await search.last_before(rows.passes_of(*where), run.id)
        after = passed.run_id if passed else "0" * rows.RUN_ID_LENGTH
        first = await search.first_after(rows.failures_of(*where), after)
        return passed, first if first and first.run_id <= run.id else None

    passed, first = await on(None)
    if passed is None:
        return None
    beside = await search.lanes_of(passed.run_id, case.test)
    if not any(c.verdict == "failed" and c.last and c.last.device == failed.device for c in beside):
        return Turn(failed.platform, passed, first)
    passed, first = await on(failed.device)
    return Turn(failed.device, passed, first) if passed else None


async def spread_of(search: RunSearch, run: Run, lanes: list[Case], failed: Attempt) -> Spread:
    attempts = [each for case in lanes for each in case.attempts]
    if failed.sha256:
        window = Window(_EARLIER_RESULTS, cursor=run.id)
        earlier = (await search.results([run.shelf], lanes[0].test, window)).rows
        attempts += [a for case in earlier for a in case.attempts if a.sha256 == failed.sha256]
    return Spread(
        {each.device: each for each in attempts if each.ending == "failed"},
        {each.device: each for each in attempts if each.ending == "passed"},
    )


def difference(failed: Trace, passed: Trace) -> dict[str, list[str]] | None:
    """The lines that are `gone` from the failing step's screen since it passed, and those `new`."""
    if (step := failed.failed_step) is None or (same := _same_step(step, failed, passed)) is None:
        return None
    now, then = failed.screen_of(step), passed.screen_of(same)
    if now is None or then is None:
        return None
    return {"gone": list(_lines(then) - _lines(now)), "new": list(_lines(now) - _lines(then))}


def _same_step(step: PlayedCommand, failed: Trace, passed: Trace) -> PlayedCommand | None:
    """A step in a loop is matched with the same time round."""

    def alike(trace: Trace) -> list[PlayedCommand]:
        return [
            each for each in trace.steps if (each.where, each.title) == (step.where, step.title)
        ]

    if failed.steps_left_out or passed.steps_left_out:
        return None
    time_round = next(at for at, each in enumerate(alike(failed)) if each is step)
    return next(
        (s for s in alike(passed)[time_round : time_round + 1] if s.status == "passed"), None
    )


def _lines(drawing: Drawing) -> Counter[str]:
    return Counter(map(str, drawing.parts))
