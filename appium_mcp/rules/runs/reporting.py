"""Writing runs: starting one, taking in its results, noticing its end, and at last removing it.

One commit changes a case, its run's counts, its test's history and all of their listings.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from appium_mcp.rules.history.keys import AFTER_ALL, time_part
from appium_mcp.rules.runs import rows
from appium_mcp.rules.runs.rows import Attempt, Case, Origin, Run, Test, Verdict
from appium_mcp.rules.runs.search import RunSearch
from appium_mcp.rules.runs.suspects import Suspects
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.run_limits import ALIVE_EVERY_SECONDS
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import key_part
from appium_mcp_store.interface import Changes

SILENCE_SECONDS = 3 * ALIVE_EVERY_SECONDS
"""A run whose client has sent nothing for this long was killed."""
BETWEEN_SESSIONS_SECONDS = 10
JOIN_SECONDS = 15 * 60
"""How long after its last result a run is still joined under its key."""
_AT_WORK = "runs-at-work/"
_MOST_BUILDS = 4
_REMOVED_AT_ONCE = 100


@dataclass(frozen=True, slots=True)
class Report:
    test: str
    lane: str
    verdict: Verdict
    reason: str = ""
    attempt: Attempt | None = None

    @property
    def is_a_result(self) -> bool:
        """What was not run is no part of a test's record."""
        return self.verdict not in ("pending", "not run")


def attempt_in(session: SessionRecord, **facts: object) -> Attempt:
    """The phone and the build are as the lab knows them, whatever a reporter says."""
    known = session.model_dump(include={"device", "platform", "os_version", "build"})
    return Attempt.model_validate(facts | known | {"session_id": session.id})


@dataclass
class RunReporting:
    lab: Lab
    search: RunSearch
    suspects: Suspects
    on_end: list[Callable[[Run], Awaitable[None]]] = field(default_factory=list)

    async def start(
        self, maker: Owner, shelf: str, key: str, origin: Origin, *, is_suite: bool = False
    ) -> Run:
        """With a key and an origin that its maker has used lately, it is the same run."""
        named = rows.JOINED + rows.digest(maker.id, shelf, key, origin.text)
        while True:
            (joined,), now = await self.lab.store.archive_values([named]), self.lab.clock()
            run = await self.search.stored_run(joined) if joined else None
            if run and (run.state == "running" or now - run.updated_at < JOIN_SECONDS):
                return run
            run = Run(
                id=rows.new_run_id(now),
                shelf=shelf,
                maker=maker.id,
                maker_name=maker.name,
                origin=origin,
                started_at=now,
                updated_at=now,
                is_suite=is_suite,
                joined_by=named,
            )
            changes = run.stored() | {named: run.id} | self._at_work(run, None)
            if await self.lab.store.commit(changes, expect={named: joined}):
                return run

    async def own(self, maker: Owner, run_id: str) -> Run:
        run = await self.search.run(maker, run_id)
        if run.maker != maker.id:
            raise CallError(ErrorCode.NOT_ALLOWED, "Only a run's maker reports its results.")
        return run

    async def report(
        self,
        run: Run,
        reports: Sequence[Report],
        *,
        has_ended: bool = False,
        session_id: str | None = None,
    ) -> list[Case]:
        """Gives each report's case. A suite's run goes on for as long as `session_id` does."""
        case_ids = [rows.case_id(run.id, each.test, each.lane) for each in reports]
        keys = [rows.RUNS + run.id, *{rows.CASES + each for each in case_ids}]
        keys += {rows.key_of_test(run.shelf, r.test) for r in reports if r.is_a_result}
        while True:
            texts = dict(zip(keys, await self.lab.store.archive_values(keys), strict=True))
            change = _Change(texts, run.id)
            for each in reports:
                change.take(each)
            change.touch(self.lab.clock(), has_ended=has_ended)
            at_work = dict.fromkeys([_at_work_key(run, None)]) if has_ended else None
            changes = {**change.differences(), **(at_work or self._at_work(run, session_id))}
            expect = {key: text for key, text in texts.items() if not key.startswith(rows.CASES)}
            if await self.lab.store.commit(changes, expect=expect):
                self.lab.replica.spawn(self._follow_up(change.run, change.attempts))
                return [change.cases[each] for each in case_ids]

    async def _follow_up(self, run: Run, attempts: Sequence[tuple[str, Attempt]] = ()) -> None:
        for test, attempt in attempts:
            await self.suspects.note(run, test, attempt)
        for listener in self.on_end if run.state != "running" else ():
            await listener(run)

    async def end_silent(self) -> None:
        """Whatever is reported after all opens the run again."""
        marks: dict[str, dict[str, str]] = defaultdict(dict)
        for key, until in (await self.lab.store.scan(_AT_WORK)).items():
            marks[key.split("/")[1]][key] = until
        for run_id, its_own in marks.items():
            over = {key: until for key, until in its_own.items() if await self._is_over(key, until)}
            if not over:
                continue
            changes, expect = dict[str, str | None].fromkeys(over), dict(over)
            run = await self.search.stored_run(run_id) if over == its_own else None
            if run and run.state == "running":
                ended = run.model_copy(update={"state": "ended" if run.is_suite else "abandoned"})
                changes |= _differences(run.stored(), ended.stored())
                expect[rows.RUNS + run_id], run = run.text, ended
            if await self.lab.store.commit(changes, expect=expect) and run:
                await self._follow_up(run)

    async def remove_old(self) -> None:
        """A run's own row goes last, so that what a kill leaves is found again."""
        cutoff = rows.RUNS + time_part(self.search.oldest_kept())
        while old := await self.lab.store.archive_keys(rows.RUNS, cutoff, 1):
            if run := await self.search.stored_run(old[0].removeprefix(rows.RUNS)):
                await asyncio.sleep(0)  # SQLite answers without letting callers in.
                if await self._remove_cases_of(run):
                    continue
                await self.lab.store.commit({run.joined_by: None}, expect={run.joined_by: run.id})
                await self.lab.store.commit(dict.fromkeys(run.stored()))

    async def _remove_cases_of(self, run: Run) -> bool:
        """Some of them. False once there are none."""
        folder = rows.CASES + run.id
        keys = await self.lab.store.archive_keys(folder, folder + AFTER_ALL, _REMOVED_AT_ONCE)
        cases = await self.search.cases([key.removeprefix(rows.CASES) for key in keys])
        going, expect = [key for case in cases for key in case.stored(run.shelf)], {}
        for test in await self.search.tests_named(run.shelf, {case.test for case in cases}):
            if test.recent[0].run_id <= run.id:
                going += test.stored()
                expect[rows.key_of_test(test.shelf, test.name)] = test.text
        if going:
            await self.lab.store.commit(dict.fromkeys(going), expect=expect)
        return bool(going)

    def _at_work(self, run: Run, session_id: str | None) -> dict[str, str]:
        seconds = BETWEEN_SESSIONS_SECONDS if run.is_suite else SILENCE_SECONDS
        return {_at_work_key(run, session_id): str(self.lab.clock() + seconds)}

    async def _is_over(self, key: str, until: str) -> bool:
        session_id = key.split("/")[2]
        return float(until) < self.lab.clock() and not (
            session_id != "-" and await self.lab.ownership.find(unquote(session_id))
        )


class _Change:
    """The rows that one commit is about, as they were read and as they become."""

    def __init__(self, texts: Mapping[str, str | None], run_id: str) -> None:
        def read(folder: str) -> Iterable[str]:
            return (text for key, text in texts.items() if text and key.startswith(folder))

        if (text := texts[rows.RUNS + run_id]) is None:
            raise CallError(ErrorCode.NOT_FOUND, "That run is no longer kept. Start another.")
        self.run = Run.model_validate_json(text)
        self.cases = {each.id: each for each in map(Case.model_validate_json, read(rows.CASES))}
        self.tests = {each.name: each for each in map(Test.model_validate_json, read(rows.TESTS))}
        self.attempts: list[tuple[str, Attempt]] = []
        """The new ones, each with its test."""
        self._before = self._stored()

    def take(self, report: Report) -> None:
        run, attempt = self.run, report.attempt
        known = self.cases.get(rows.case_id(run.id, report.test, report.lane))
        if not known and (number := sum(run.counts.values())) >= rows.MAX_CASES:
            message = f"A run has at most {rows.MAX_CASES:,} tests. Split it into several."
            raise CallError(ErrorCode.TOO_LARGE, message)
        old = known or Case(run_id=run.id, test=report.test, lane=report.lane, number=number)
        if attempt and any(each.id == attempt.id for each in old.attempts):
            return
        case = self.cases[old.id] = _after(old, report)
        self.attempts += [(case.test, attempt)] if attempt else []
        brought = [attempt.build] if attempt and attempt.build else []
        self.run = run.model_copy(
            update={
                "counts": rows.recounted(run.counts, old.verdict if known else None, case.verdict),
                "builds": tuple(dict.fromkeys([*run.builds, *brought]))[-_MOST_BUILDS:],
            }
        )
        if report.is_a_result:
            test = self.tests.get(case.test) or Test(shelf=run.shelf, name=case.test)
            self.tests[case.test] = test.after(run, old.verdict, case)

    def touch(self, now: float, *, has_ended: bool) -> None:
        state, changes = "ended" if has_ended else "running", self.run.changes + 1
        self.run = self.run.model_copy(
            update={"state": state, "updated_at": now, "changes": changes}
        )

    def differences(self) -> Changes:
        return _differences(self._before, self._stored())

    def _stored(self) -> dict[str, str]:
        stored = self.run.stored()
        for case in self.cases.values():
            stored |= case.stored(self.run.shelf)
        for test in self.tests.values():
            stored |= test.stored()
        return stored


def _after(case: Case, report: Report) -> Case:
    """Whatever its reporter says, a test that has failed on this build never merely passes, and a
    word that tells of no attempt takes no result back."""
    attempts = (*case.attempts, report.attempt) if report.attempt else case.attempts
    verdict, reason = report.verdict, report.reason
    build = attempts[-1].sha256 if attempts else None
    failures = [each for each in attempts if each.ending == "failed" and each.sha256 == build]
    was_flaky = case.verdict == "flaky" and (case.last and case.last.sha256) == build
    if verdict == "passed" and (failures or was_flaky):
        verdict, reason = "flaky", failures[-1].reason if failures else case.reason
    elif verdict == "pending" or (
        verdict in ("skipped", "not run") and case.verdict in (*rows.PASSES, "failed")
    ):
        verdict, reason = case.verdict, case.reason
    kept = {"attempts": attempts[-rows.KEPT_ATTEMPTS :], "tries": case.tries + bool(report.attempt)}
    return case.model_copy(update={"verdict": verdict, "reason": reason, **kept})


def _differences(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str | None]:
    written = {key: value for key, value in after.items() if before.get(key) != value}
    return {**dict.fromkeys(before.keys() - after.keys()), **written}


def _at_work_key(run: Run, session_id: str | None) -> str:
    return f"{_AT_WORK}{run.id}/{key_part(session_id or '-')}"
