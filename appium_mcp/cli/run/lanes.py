"""Lanes, each of which runs every flow once: choosing their phones, and sharing the flows out.

A lane tries a failed flow again, and outlives a phone that drops out.
"""

import asyncio
import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from appium_mcp.cli.run.attempts import RunSettings, attempt_flow
from appium_mcp.cli.run.builds import Build, apps_under_test
from appium_mcp.cli.run.journal import Journal
from appium_mcp.cli.run.lab_client import HeldPhone, LabClient
from appium_mcp.cli.run.progress import RunProgress
from appium_mcp.cli.run.reruns import SHARE
from appium_mcp.cli.run.results import Case
from appium_mcp.client.connection import Json
from appium_mcp.client.errors import UsageError
from appium_mcp.flows.flow import Flow
from appium_mcp.flows.workspace import FlowSequence
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.run_limits import fitted_name

_OUT_OF_SERVICE = ("quarantined", "drained", "unavailable")
MAX_LOSSES = 3
"""Of one flow, which may itself be what brings the phones down."""
_COMEBACK_SECONDS = 120
_MOST_APP_IDS = 100
_SHARE = Flow([], SHARE)


@dataclass(frozen=True)
class PhoneChoice:
    platform: str | None
    devices: Sequence[str]
    all_devices: bool
    shards: int | None
    allow_missing: bool


@dataclass(frozen=True)
class Wanted:
    platform: str
    device: str | None
    """A name, a udid or a tag."""
    is_name: bool = False
    missing: str | None = None
    """Why the run does not ask for it."""

    def __str__(self) -> str:
        return self.device or self.platform


@dataclass(frozen=True)
class Lane:
    name: str
    phones: list[Wanted]
    """Several share the lane's flows among them."""
    may_be_skipped: bool = False
    left_out: Sequence[Wanted] = ()
    """Phones that would have shared its flows, had they been in service."""

    @property
    def missing(self) -> str | None:
        reasons = [each.missing for each in self.phones]
        return " ".join(dict.fromkeys(map(str, reasons))) if all(reasons) else None


async def plan_lanes(
    lab: LabClient, choice: PhoneChoice, builds: Mapping[str, Build]
) -> list[Lane]:
    platform = choice.platform or (next(iter(builds)) if len(builds) == 1 else None)
    wanted: list[Wanted] = []
    has_stand_ins = bool(choice.shards) and len(set(choice.devices)) > 1
    may_wait = not (choice.allow_missing or has_stand_ins)
    for name in dict.fromkeys(choice.devices) or [None]:
        found = await _listed(lab, platform, name)
        if choice.all_devices:
            wanted += [_ask_for(each["name"], [each], may_wait=False) for each in found]
        else:
            wanted.append(_ask_for(name, found, may_wait=may_wait))
    wanted, shards = list({each.device: each for each in wanted}.values()), choice.shards
    if shards and not choice.all_devices and shards < len(wanted):
        raise UsageError(f"--shards {shards} would leave a --device unused. Give {len(wanted)}.")
    if builds and (lacking := {each.platform for each in wanted} - builds.keys()):
        raise UsageError(f"--app has no file for {lacking.pop()}. Add one, or pass --platform.")
    if not shards:
        return [Lane(str(each), [each], choice.allow_missing) for each in wanted]
    name = ", ".join(dict.fromkeys(each.platform for each in wanted))
    if not (usable := [each for each in wanted if not each.missing]):
        return [Lane(name, wanted)]
    phones = [usable[number % len(usable)] for number in range(shards)]
    is_short = len(usable) < shards
    return [Lane(name, phones, choice.allow_missing, [w for w in wanted if w.missing and is_short])]


async def _listed(lab: LabClient, platform: str | None, name: str | None) -> list[Json]:
    filters = {key: value for key, value in (("platform", platform), ("device", name)) if value}
    # An entry of no platform is a slot, which becomes whatever is asked of it.
    found = [
        each | {"platform": platform or each["platform"]}
        for each in await lab.devices(filters)
        if not each.get("restricted") and each["platform"] != "general"
    ]
    if not found:
        which = " ".join(filter(None, [platform, "phone", name and f"named or tagged {name}"]))
        raise UsageError(f"The lab has no {which} for you. See `call appium_devices action=list`.")
    return found


def _ask_for(name: str | None, found: list[Json], *, may_wait: bool) -> Wanted:
    """With `may_wait`, the run queues even for phones that are out of service."""
    platform, *others = {each["platform"] for each in found}
    if others:
        subject = f"{name} names" if name else "The lab has"
        raise UsageError(f"{subject} phones of both platforms. Pass --platform or --all-devices.")
    if platform == "any":
        raise UsageError("The lab does not say what its phones are. Pass --platform.")
    reasons = list(filter(None, map(_why_out_of_service, found)))
    is_missing = len(reasons) == len(found) and not may_wait
    is_name = any(each["name"].casefold() == (name or "").casefold() for each in found)
    return Wanted(platform, name, is_name, " ".join(reasons) if is_missing else None)


def _why_out_of_service(device: Json) -> str | None:
    name, state = device["name"], "drained" if device.get("draining") else device["state"]
    if state == "kept" and not device.get("keptForYou"):
        return f"{name} is kept for another caller, until an admin cleans it."
    if state not in _OUT_OF_SERVICE:
        return None
    reason = device.get("reason", "").rstrip(".")
    return f"{name} is {state}{f' ({reason})' if reason else ''}."


@dataclass(frozen=True)
class _Job:
    cases: deque[Case]
    continue_on_failure: bool


class LaneRun:
    def __init__(
        self,
        lab: LabClient,
        lane: Lane,
        sequences: Sequence[FlowSequence],
        settings: RunSettings,
        progress: RunProgress,
        journal: Journal,
    ) -> None:
        self._journal = journal
        self._lab, self._lane, self._settings, self._progress = lab, lane, settings, progress
        self._jobs = deque(
            _Job(
                deque(Case(flow, lane.name, settings.retries) for flow in each.flows),
                each.continue_on_failure,
            )
            for each in sequences
        )
        self.cases = [case for job in self._jobs for case in job.cases]
        self._every_job = list(self._jobs)
        self._unfinished = len(self._jobs)
        self._queueing: set[asyncio.Task[None]] = set()
        self._no_phone = ""
        self._missing = {each: str(each.missing) for each in lane.left_out}
        self._marked_not_run: set[str] = set()
        self._served: set[Wanted] = set()

    async def run(self, builds: Mapping[str, Build]) -> None:
        """`builds` are by platform, and have been uploaded."""
        if missing := self._lane.missing:
            for case in self.cases:
                case.is_skipped = self._lane.may_be_skipped
            self.leave_out_the_rest(missing)
            return
        if 1 < len(self._lane.phones) < len(self._jobs):
            self._put_longest_first(await self._lab.past_seconds())
        async with asyncio.TaskGroup() as group:
            for shard, wanted in enumerate(self._lane.phones[: len(self._jobs)]):
                group.create_task(self._shard(shard, wanted, builds.get(wanted.platform)))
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

    async def _shard(self, shard: int, wanted: Wanted, build: Build | None) -> None:
        task, seconds = asyncio.current_task(), self._settings.queue_seconds
        assert task
        on_queued = partial(self._progress.queued, str(wanted))
        arguments = create_arguments(wanted, build, [c.flow for c in self.cases], self._settings)
        while self._jobs:
            self._queueing.add(task)
            try:
                async with self._lab.phone(arguments, seconds, on_queued) as held:
                    self._queueing.discard(task)
                    _require_the_one_named(wanted, held)
                    self._served.add(wanted)
                    if build:
                        build.app_id = build.app_id or held.app_id
                    await self._work_on(held, shard, build)
            except CallError as error:
                self._no_phone = self._missing[wanted] = error.message
                self._progress.say(f"{self._lane.name}: no phone could be had. {error.message}")
                return
            finally:
                self._queueing.discard(task)
            if held.is_on_hold:  # It may be the only one.
                seconds = self._settings.queue_seconds + self._journal.hold_seconds
            elif wanted.is_name and not held.has_given_way:  # No other phone can take its place.
                seconds = min(seconds, _COMEBACK_SECONDS)

    async def _work_on(self, held: HeldPhone, shard: int, build: Build | None) -> None:
        try:
            while self._jobs and await self._job(self._jobs.popleft(), held, shard, build):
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

    async def _job(self, job: _Job, held: HeldPhone, shard: int, build: Build | None) -> bool:
        """False if the phone was lost, or is left on hold."""
        has_phone = True
        while job.cases and has_phone:
            case, on_step = job.cases[0], partial(self._progress.step, held.device, job.cases[0])
            self._journal.begins(case, held)
            attempt = await attempt_flow(
                self._lab, held, case, build, self._settings, shard, on_step
            )
            self._progress.attempted(case)
            if attempt.video:  # Who may watch it is learnt from the session, while that lasts.
                self._journal.attempted(case)
                await self._journal.catch_up()
            if attempt.ending == "lost":
                has_phone = False
                if case.count("lost") < MAX_LOSSES:
                    self._journal.attempted(case)
                    if attempt.met_an_outage and await self._lab.still_holds(held):
                        has_phone = True
                        continue
                    self._jobs.appendleft(job)
                    return False
                case.why_not_run = f"The phone dropped out on each of {MAX_LOSSES} attempts."
            elif attempt.ending == "failed" and case.count("failed") <= self._settings.retries:
                self._journal.attempted(case)
                continue
            elif attempt.ending == "failed" and self._journal.hold_seconds:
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
        self._unfinished -= 1
        if not self._unfinished:
            for waiter in self._queueing:
                waiter.cancel()
        return has_phone

    def _leave_out(self, job: _Job, why: str) -> None:
        while job.cases:
            job.cases[0].why_not_run = why
            self._journal.finished(job.cases.popleft())


def create_arguments(
    wanted: Wanted, build: Build | None, flows: list[Flow], settings: RunSettings
) -> Json:
    """Naming the flows' apps lets the lab erase what they type, and so lend the phone on."""
    arguments = {
        "platform": wanted.platform,
        "device": wanted.device,
        "app": build and build.artifact_id,
        "appIds": apps_under_test(flows, settings.env)[:_MOST_APP_IDS],
        "label": settings.label,
        "capabilities": dict(settings.capabilities),
    }
    return {name: value for name, value in arguments.items() if value}


def _require_the_one_named(wanted: Wanted, held: HeldPhone) -> None:
    """Once a phone has left the lab, its name may be taken for another's udid or tag."""
    if wanted.is_name and held.device.casefold() != str(wanted).casefold():
        raise CallError(ErrorCode.NO_MATCHING_DEVICE, f"{wanted} has left the lab.")
