"""Playing a lane's flows on its phones: it tries a failed flow again, and outlives a lost phone."""

import asyncio
import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from appium_mcp.cli.run.attempts import attempt_flow, taking
from appium_mcp.cli.run.journal import Journal
from appium_mcp.cli.run.lab_client import HeldPhone
from appium_mcp.cli.run.options import RunContext
from appium_mcp.cli.run.planning import SHARE, Lane, Wanted
from appium_mcp.cli.run.results import Case
from appium_mcp.flows.flow import Flow
from appium_mcp.flows.workspace import FlowSequence
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.run_limits import fitted_name

MAX_LOSSES = 3
"""Of one flow, which may itself be what brings the phones down."""
_COMEBACK_SECONDS = 120
_SHARE = Flow([], SHARE)


@dataclass(frozen=True)
class _Job:
    cases: deque[Case]
    continue_on_failure: bool


class LaneRun:
    def __init__(
        self, run: RunContext, journal: Journal, lane: Lane, sequences: Sequence[FlowSequence]
    ) -> None:
        self._run, self._journal, self._lane = run, journal, lane
        self._lab, self._options, self._progress = run.lab, run.options, run.progress
        self._jobs = deque[_Job]()
        for each in sequences:
            cases = deque(Case(flow, lane.name, run.options.retries) for flow in each.flows)
            self._jobs.append(_Job(cases, each.continue_on_failure))
        self.cases = [case for job in self._jobs for case in job.cases]
        self._every_job = list(self._jobs)
        self._queueing: set[asyncio.Task[None]] = set()
        self._no_phone = ""
        self._missing = {each: str(each.missing) for each in lane.left_out}
        self._marked_not_run: set[str] = set()
        self._served: set[Wanted] = set()

    async def play(self) -> None:
        if missing := self._lane.missing:
            for case in self.cases:
                case.is_skipped = self._lane.may_be_skipped
            self.leave_out_the_rest(missing)
            return
        if 1 < len(self._lane.phones) < len(self._jobs):
            self._put_longest_first(await self._lab.past_seconds())
        async with asyncio.TaskGroup() as group:
            for shard, wanted in enumerate(self._lane.phones[: len(self._jobs)]):
                group.create_task(self._shard(shard, wanted))
        self.leave_out_the_rest(f"No phone could be had. {self._no_phone}")

    def _put_longest_first(self, past: Mapping[str, float]) -> None:
        """So that no phone begins a long flow as the others end. A new one may be the longest."""

        def seconds(job: _Job) -> float:
            return sum(past.get(fitted_name(case.flow.name), math.inf) for case in job.cases)

        self._jobs = deque(sorted(self._jobs, key=seconds, reverse=True))

    def leave_out_the_rest(self, why: str) -> None:
        for job in self._every_job:
            self._leave_out(job, why)

    def missed_shares(self) -> list[Case]:
        """One for each phone that was to share the flows, and could not be had."""
        cases = [
            Case(_SHARE, str(wanted), why_not_run=why, is_skipped=self._lane.may_be_skipped)
            for wanted, why in self._missing.items()
            if self._served and wanted not in self._served
        ]
        self._progress.expect(len(cases))
        for case in cases:
            self._journal.finished(case)
        return cases

    async def _shard(self, shard: int, wanted: Wanted) -> None:
        task, seconds = asyncio.current_task(), self._options.wait_seconds
        assert task
        while self._jobs:
            self._queueing.add(task)
            try:
                async with taking(self._run, wanted, [c.flow for c in self.cases], seconds) as held:
                    self._queueing.discard(task)
                    _require_the_one_named(wanted, held)
                    self._served.add(wanted)
                    await self._work_on(held, shard)
            except CallError as error:
                self._no_phone = self._missing[wanted] = error.message
                self._progress.say(f"{self._lane.name}: no phone could be had. {error.message}")
                return
            finally:
                self._queueing.discard(task)
            if held.is_on_hold:  # It may be the only one.
                seconds = self._options.wait_seconds + self._options.hold_on_failure
            elif wanted.is_name and not held.has_given_way:  # No other phone can take its place.
                seconds = min(seconds, _COMEBACK_SECONDS)

    async def _work_on(self, held: HeldPhone, shard: int) -> None:
        try:
            while self._jobs and await self._job(self._jobs.popleft(), held, shard):
                if self._jobs and (why := await self._lab.reason_to_give_way(held)):
                    self._progress.say(f"Giving {held.device} up for now: {why}.")
                    held.has_given_way = True
                    return
        except asyncio.CancelledError:
            left = (case for job in self._every_job for case in job.cases)
            its_own = [case for case in left if not case.attempts or case.device == held.device]
            await self._mark_not_run(held, its_own, hurried=True)
            raise

    async def _mark_not_run(self, held: HeldPhone, cases: list[Case], *, hurried: bool) -> None:
        """Each only once, though every shard that is stopped sees those that none had begun."""
        names = [case.flow.name for case in cases if case.verdict == "not run"]
        if untold := [name for name in names if name not in self._marked_not_run]:
            self._marked_not_run.update(untold)
            await self._lab.mark_not_run(held, untold, hurried=hurried)

    async def _job(self, job: _Job, held: HeldPhone, shard: int) -> bool:
        """False if the phone was lost, or is left on hold."""
        has_phone = True
        while job.cases and has_phone:
            attempt = await attempt_flow(self._run, held, case := job.cases[0], shard)
            if attempt.video:  # Who may watch it is learnt from the session, while that lasts.
                self._journal.attempted(case)
                await self._journal.catch_up()
            if attempt.ending == "lost":
                if case.count("lost") < MAX_LOSSES:
                    self._journal.attempted(case)
                    has_phone = attempt.met_an_outage and await self._lab.still_holds(held)
                    continue
                has_phone = False
                case.why_not_run = f"The phone dropped out on each of {MAX_LOSSES} attempts."
            elif attempt.ending == "failed" and case.count("failed") <= case.retries:
                self._journal.attempted(case)
                continue
            elif attempt.ending == "failed" and self._options.hold_on_failure:
                has_phone = not await self._journal.hold(case, held)
            self._journal.finished(job.cases.popleft())
            if attempt.ending != "passed" and not job.continue_on_failure:
                later = list(job.cases)
                self._leave_out(job, f"It comes after {case.flow.name}, which did not pass.")
                if not held.is_on_hold:
                    await self._mark_not_run(held, later, hurried=False)
        if job.cases:
            self._jobs.appendleft(job)
            return False
        if not any(each.cases for each in self._every_job):
            for waiter in self._queueing:
                waiter.cancel()
        return has_phone

    def _leave_out(self, job: _Job, why: str) -> None:
        while job.cases:
            job.cases[0].why_not_run = why
            self._journal.finished(job.cases.popleft())


def _require_the_one_named(wanted: Wanted, held: HeldPhone) -> None:
    """Once a phone has left the lab, its name may be taken for another's udid or tag."""
    if wanted.is_name and held.device.casefold() != str(wanted).casefold():
        raise CallError(ErrorCode.NO_MATCHING_DEVICE, f"{wanted} has left the lab.")
