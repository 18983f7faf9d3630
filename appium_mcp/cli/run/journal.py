"""Telling the lab of a run, beside the flows and never in their way.

A verdict is printed once the lab has it, so that the two agree however the run is killed.
"""

import asyncio
import os
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from appium_mcp.cli.run.lab_client import PARTING_SECONDS, HeldPhone
from appium_mcp.cli.run.options import RunContext
from appium_mcp.cli.run.results import Attempt, Case
from appium_mcp.cli.run.tracing import bundle_of
from appium_mcp.client.ci import ci_facts
from appium_mcp.client.connection import Json
from appium_mcp.client.errors import UsageError
from appium_mcp.client.terminal import note
from appium_mcp_base.errors import CallError, ErrorCode, ignoring
from appium_mcp_base.run_limits import (
    ALIVE_EVERY_SECONDS,
    BUNDLE,
    RESULTS_AT_ONCE,
    VIDEO,
    fitted,
    fitted_name,
)
from appium_mcp_base.waiting import within

_CHUNK_BYTES = 2**20


@dataclass
class _Entry:
    case: Case
    result: Json
    attempt: Attempt | None = None
    is_final: bool = False


class Journal:
    def __init__(self, run: RunContext) -> None:
        self.url: str | None = None
        self._lab, self._options, self._progress = run.lab, run.options, run.progress
        self._untold: deque[_Entry] = deque()
        self._uploads: set[asyncio.Task[None]] = set()
        self._has_news, self._is_told = asyncio.Event(), asyncio.Event()
        self._unfinished, self._is_closing = 0, False

    def open(self, cases: Sequence[Case]) -> None:
        self._unfinished = len(cases)
        self._progress.expect(len(cases))
        for case in cases:
            self._add(_Entry(case, _named(case)))
        self.started = asyncio.create_task(self._start())
        self._sending = asyncio.create_task(self._keep_sending())

    def attempted(self, case: Case) -> None:
        """For a case that is to be tried again."""
        for entry in self._attempts(case):
            self._add(entry)

    def finished(self, case: Case) -> None:
        *earlier, last = [*self._attempts(case)] or [_Entry(case, _named(case))]
        failures = [each for each, _ in case.failures if case.verdict in ("failed", "flaky")]
        reason = _reason(failures[-1]) if failures else fitted(case.explanation)
        last.result |= {"verdict": case.verdict, "reason": reason, "held": case.is_held}
        last.is_final = True
        self._unfinished -= 1
        for entry in (*earlier, last):
            self._add(entry)

    async def hold(self, case: Case, held: HeldPhone) -> bool:
        """Leaves the phone to the run's readers, as the case's failure left it."""
        if not (run := await asyncio.shield(self.started)):
            return False
        try:
            until = await self._lab.leave_on_hold(
                held, run["readBy"], self._options.hold_on_failure
            )
        except CallError as error:
            note(f"{held.device} could not be held. {error.message}")
            return False
        case.is_held = True
        self._progress.say(
            f"{held.device} is held as {case.flow.name} left it, until {until}. Take it at "
            f"{self.url}, or with take_over and sessionId={held.session_id}."
        )
        return True

    async def catch_up(self) -> None:
        await self._is_told.wait()

    async def close(self) -> None:
        this = asyncio.current_task()
        hurried = this and this.cancelling()
        self._is_closing = True
        self._has_news.set()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(PARTING_SECONDS if hurried else None):
                    await self._sending
                    await asyncio.gather(*self._uploads)
        finally:
            self._done_with(len(self._untold), "The run was stopped first.")

    async def _start(self) -> Json | None:
        """A lab that will not keep the run stops it only where more than the record is at stake."""
        options = self._options
        asked = {"key": uuid.uuid4().hex, "label": options.label, "team": options.team}
        try:
            run = await self._lab.ask_at_once(
                "appium_runs", action="start", **asked, **ci_facts(os.environ)
            )
        except CallError as error:
            if error.code == ErrorCode.INVALID_ARGUMENTS:
                raise UsageError(f"{error.cause} See --team and --label.") from None
            if options.team or options.hold_on_failure:
                raise UsageError(f"The lab cannot keep this run. {error.message}") from None
            note(f"The lab keeps no record of this run. {error.message}")
            return None
        self.url = run["url"]
        self._progress.say(f"The run is at {self.url}")
        return run

    async def _keep_sending(self) -> None:
        run, has_ended = None, False
        with suppress(UsageError):  # The run is stopped for it.
            run = await self.started
        while self._untold or not (self._is_closing and (has_ended or not run)):
            if not (self._untold or self._is_closing):
                self._is_told.set()
                self._has_news.clear()
                with suppress(TimeoutError):
                    await within(self._has_news.wait(), ALIVE_EVERY_SECONDS)
                if self._is_closing:
                    continue
            batch = [self._untold[at] for at in range(min(len(self._untold), RESULTS_AT_ONCE))]
            # Among shards, a phone that misses its share adds a case at the very end.
            is_all = self._is_closing or not (self._unfinished or self._options.shards)
            has_ended = is_all and len(batch) == len(self._untold)
            trouble = await self._send(run["runId"], batch, has_ended=has_ended) if run else None
            self._done_with(len(batch), trouble)

    async def _send(self, run_id: str, batch: list[_Entry], *, has_ended: bool) -> str | None:
        told = {"runId": run_id, "results": [each.result for each in batch], "ended": has_ended}
        try:
            answer = await self._lab.ask_at_once("appium_runs", action="report", **told)
        except CallError as error:
            return error.message
        for each in batch:
            if each.attempt and (links := answer["uploads"].get(each.result["attempt"]["id"])):
                self._uploads.add(task := asyncio.create_task(self._upload(each, links)))
                task.add_done_callback(self._uploads.discard)
        return None

    def _done_with(self, count: int, trouble: str | None) -> None:
        done = [self._untold.popleft() for _ in range(count)]
        finished = [each.case for each in done if each.is_final]
        for case in finished:
            self._progress.finished(case)
        if trouble and finished and self.url:
            note(f"The run's page lacks {len(finished)} result(s). {trouble}")

    async def _upload(self, entry: _Entry, links: Mapping[str, str]) -> None:
        case, attempt = entry.case, entry.attempt
        assert attempt
        try:
            packed = await asyncio.to_thread(lambda: bundle_of(case, attempt).pack())
            await self._put(links[BUNDLE], lambda: [packed], len(packed))
            if video := attempt.video:
                await self._put(links[VIDEO], partial(_chunks, video), video.stat().st_size)
        except (CallError, OSError) as error:
            note(f"The run's page lacks evidence of {case.flow.name}. {error}")

    async def _put(self, link: str, chunks: Callable[[], Iterable[bytes]], size: int) -> None:
        """A file that arrived, though its answer was lost, is refused when it is sent again."""
        with ignoring(ErrorCode.ALREADY_UPLOADED):
            await self._lab.connection.send(
                lambda to: to.put(link, chunks(), size), repeatable=True
            )

    def _attempts(self, case: Case) -> Iterator[_Entry]:
        for attempt in (each for each in case.attempts if not each.is_told):
            attempt.is_told = True
            told = {
                "id": uuid.uuid4().hex[:12],
                "sessionId": attempt.session_id,
                "ending": attempt.ending,
                "seconds": round(attempt.seconds, 2),
                "reason": _reason(attempt),
                "hasEvidence": True,
                "hasVideo": bool(attempt.video),
            }
            yield _Entry(case, _named(case) | {"attempt": told}, attempt)

    def _add(self, entry: _Entry) -> None:
        self._untold.append(entry)
        self._is_told.clear()
        self._has_news.set()


def _named(case: Case) -> Json:
    return {"test": fitted_name(case.flow.name), "lane": fitted_name(case.lane)}


def _reason(attempt: Attempt) -> str:
    """The cause alone. The rest of a message may list what else was on the screen."""
    if (failure := attempt.result.failure) is None:
        return ""
    step = failure.result.step
    return fitted(f"{step.where}: {step.title}\n{failure.error.cause}")


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")
