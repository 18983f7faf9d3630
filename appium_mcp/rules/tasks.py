"""Work that outlives the call which started it, and can be awaited or cancelled on any replica."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import orjson
from pydantic import BaseModel

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.failures import as_call_error
from appium_mcp_base.result import Facts, Result
from appium_mcp_base.waiting import poll, within
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_store import StoreUnavailable, key_part
from appium_mcp_store.records import parse
from appium_mcp_store.signals import Signals

Status = Literal[
    "running", "success", "success_unverified", "failed", "failed_silent", "timeout", "cancelled"
]
_STATUS_OF_CODE: dict[str, Status] = {
    ErrorCode.EFFECT_ABSENT: "failed_silent",
    ErrorCode.TIMEOUT: "timeout",
    ErrorCode.CANCELLED: "cancelled",
}

KEEP_SECONDS = 6 * 3600
MAX_RUNNING_PER_OWNER = 2500
POLL_SECONDS = 0.1
FIRST_REPORT_SECONDS = 1

Progress = Callable[[str], None]
Work = Callable[[str, Progress], Awaitable[Result]]
"""Called with the task's id and a way to report progress."""
OnEnd = Callable[[str, CallError | None], Awaitable[None]]
"""Called with the task's id, and its error if it failed."""

_RUNNING = "running/"


class Task(BaseModel, frozen=True):
    id: str
    owner: str
    fingerprint: str
    replica: str
    idempotency_key: str | None = None
    status: Status = "running"
    finished_at: float | None = None
    text: str = ""
    data: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    error_for_people: str = ""
    error_cause: str = ""
    error_for_agents: str = ""

    @property
    def key(self) -> str:
        return task_key(self.owner, self.id)

    @property
    def terminal(self) -> bool:
        return self.status != "running"

    @property
    def session_id(self) -> str | None:
        """Of a create that has succeeded."""
        return str(self.data["sessionId"]) if self.data else None

    @property
    def session_ids(self) -> list[str]:
        made = self.data.get("sessions", [self.data]) if self.data else ()
        return [each["sessionId"] for each in made]

    def ending_in(self, outcome: Result | CallError, now: float) -> "Task":
        if isinstance(outcome, CallError):
            status = _STATUS_OF_CODE.get(outcome.code, "failed")
            ending: dict[str, Any] = {
                "error": outcome.to_json(),
                "error_for_people": outcome.for_people,
                "error_cause": outcome.cause,
                "error_for_agents": outcome.for_agents,
            }
        else:
            status = "success" if outcome.verified else "success_unverified"
            ending = {"text": outcome.text, "data": outcome.data and dict(outcome.data)}
        return self.model_copy(update={"status": status, "finished_at": now, **ending})

    def outcome(self) -> Result:
        """What the call would have answered, had it waited."""
        if self.error is None:
            return Result(self.text, self.data, verified=self.status == "success")
        error = CallError.from_json(self.error)
        error.for_people = self.error_for_people or error.for_people
        error.cause, error.for_agents = self.error_cause or error.cause, self.error_for_agents
        raise error


def task_key(owner_id: str, task_id: str) -> str:
    return f"task/{key_part(owner_id)}/{key_part(task_id)}"


def fingerprint(tool: str, arguments: Mapping[str, Any]) -> str:
    """Equal for two calls that ask for the same thing, however long each would wait for it."""
    asked = {
        name: value
        for name, value in arguments.items()
        if name not in ("async", "idempotencyKey", "waitSeconds") and value is not None
    }
    return hashlib.sha256(orjson.dumps([tool, asked], option=orjson.OPT_SORT_KEYS)).hexdigest()


@dataclass(slots=True)
class _Local:
    work: asyncio.Future[Result] = field(init=False)
    recorded: asyncio.Task[Task] = field(init=False)
    listeners: list[Progress] = field(default_factory=list)
    latest: str | None = None
    heard_from: asyncio.Event = field(default_factory=asyncio.Event)

    def report(self, message: str) -> None:
        self.latest = message
        self.heard_from.set()
        for listener in self.listeners:
            listener(message)


class Tasks:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._store, self._replica = lab, lab.store, lab.replica
        self._cancellations = Signals(lab.store, "cancel-task")
        self._local: dict[str, _Local] = {}
        self._running_by_owner: Counter[str] = Counter()

    async def start(self) -> None:
        await self._cancellations.listen(self._cancel_here)

    async def run(
        self,
        owner_id: str,
        fingerprint: str,
        idempotency_key: str | None,
        work: Work,
        on_end: OnEnd | None = None,
    ) -> tuple[Task, bool]:
        """The task, and whether it is an earlier one that has the same idempotency key."""
        if self._running_by_owner[owner_id] >= MAX_RUNNING_PER_OWNER:
            raise CallError(
                ErrorCode.RATE_LIMITED,
                f"You have {MAX_RUNNING_PER_OWNER} tasks running. Let some finish.",
                retry_after_ms=5000,
            )
        task = Task(
            id=self._replica.ticket(),
            owner=owner_id,
            fingerprint=fingerprint,
            replica=self._replica.id,
            idempotency_key=idempotency_key,
        )
        claim = _claim(task)
        changes = {task.key: task.model_dump_json(), _RUNNING + task.id: task.key, **claim}
        with self._replica.working_on(task.id):
            while not await self._store.commit(
                changes, expect=dict.fromkeys(claim), ttl=KEEP_SECONDS
            ):
                if earlier := await self._earlier(task):
                    return earlier, True
            local = self._local[task.id] = _Local()
            self._running_by_owner[owner_id] += 1
            local.work = asyncio.ensure_future(work(task.id, local.report))
            local.recorded = self._replica.spawn(self._record(task, local, on_end), task.id)
        return task, False

    async def find(self, owner_id: str, task_id: str) -> Task | None:
        return await self._read(task_key(owner_id, task_id))

    async def get(self, owner_id: str, task_id: str) -> Task:
        if task := await self.find(owner_id, task_id):
            return task
        raise CallError(
            ErrorCode.TASK_NOT_FOUND,
            f"You have no task with that id. Tasks are kept for {KEEP_SECONDS // 3600} hours.",
        )

    def show(self, task: Task, *, idempotent_hit: bool = False) -> Result:
        queue_position = self._lab.queue.position(task.id)
        view: dict[str, Any] = {
            "taskId": task.id,
            "status": "queued" if queue_position and not task.terminal else task.status,
            "terminal": task.terminal,
            "idempotentHit": idempotent_hit,
        }
        if task.error:
            view["result"] = {"error": task.error}
        elif task.terminal:
            view["result"] = {"text": task.text, **(task.data or {})}
        elif queue_position:
            view["queuePosition"] = queue_position
        facts = Facts(for_people=task.error_for_people) if task.error_for_people else Facts()
        return replace(Result.of(view), facts=facts)

    async def first_report(self, task: Task) -> None:
        """Wait a moment for a task of this replica to report progress, or to end."""
        if local := self._local.get(task.id):
            with suppress(TimeoutError):
                await within(local.heard_from.wait(), FIRST_REPORT_SECONDS)

    async def finished(self, task: Task, progress: Progress = lambda _: None) -> Task:
        """Cancelling this leaves the task running."""
        if local := self._local.get(task.id):
            local.listeners.append(progress)
            if local.latest:
                progress(local.latest)
            try:
                return await asyncio.shield(local.recorded)
            finally:
                local.listeners.remove(progress)
        told = None

        async def look() -> Task:
            nonlocal told
            if (position := self._lab.queue.position(task.id)) not in (None, told):
                progress(f"Waiting for a device: position {position} in the queue")
                told = position
            return await self.get(task.owner, task.id)

        return await poll(look, lambda found: found.terminal, pause=POLL_SECONDS)

    async def cancel(self, task: Task) -> None:
        if task.id in self._local:
            self._cancel_here(task.id)
        elif not task.terminal:
            await self._cancellations.send(task.id)

    async def free_key(self, task: Task) -> None:
        """So that the next call with its idempotency key starts anew."""
        claim = _claim(task)
        await self._store.commit(dict.fromkeys(claim), expect=claim)

    async def recover_orphans(self) -> None:
        running = await self._store.scan(_RUNNING)
        if not running:
            return
        is_orphan = await self._replica.orphan_test()
        for marker, key in running.items():
            if marker.removeprefix(_RUNNING) in self._local:
                continue
            task = await self._read(key, cached=True)
            if task is None or not is_orphan(task.replica, task.id):
                continue
            if not task.terminal:
                await self._save(task.ending_in(_interrupted(), self._lab.clock()))
            elif task.error:
                await self._lab.abandon(task.id)
                await self._store.commit({marker: None})

    def _cancel_here(self, task_id: str) -> None:
        if local := self._local.get(task_id):
            local.work.cancel()

    async def _record(self, task: Task, local: _Local, on_end: OnEnd | None) -> Task:
        try:
            outcome: Result | CallError
            try:
                outcome = await local.work
            except (Exception, asyncio.CancelledError) as error:
                outcome = as_call_error(error, task.id)
            task = task.ending_in(outcome, self._lab.clock())
            if on_end:
                await on_end(task.id, outcome if isinstance(outcome, CallError) else None)
            try:
                return await self._save(task)
            except StoreUnavailable:
                # Whoever waits for it is told what happened; the record follows when it can.
                self._replica.spawn_retrying(partial(self._save, task), task.id)
                return task
        finally:
            local.heard_from.set()
            del self._local[task.id]
            self._running_by_owner -= Counter([task.owner])

    async def _save(self, task: Task) -> Task:
        """Returns the first ending, which alone counts. A retryable failure frees the key."""
        claim = _claim(task)
        if task.status == "cancelled" or (task.error and task.error["retryable"]):
            claim = dict.fromkeys(claim)
        marker = _RUNNING + task.id
        changes = {task.key: task.model_dump_json(), marker: None, **claim}
        if task.error and self._lab.devices.is_leased_under(task.id):
            # It stays on the list until somebody has seen that it leaves no session behind.
            changes[f"{marker}/failed"] = task.key
        if await self._store.commit(changes, expect={marker: task.key}, ttl=KEEP_SECONDS):
            return task
        first = await self._read(task.key) or task
        if first.error and not task.error:  # A peer took this replica for dead, and said so.
            await self._lab.abandon(task.id)
        return first

    async def _earlier(self, task: Task) -> Task | None:
        (claim,) = _claim(task)
        key = await self._store.get(claim)
        earlier = await self._read(key) if key else None
        if earlier and earlier.fingerprint != task.fingerprint:
            raise CallError(
                ErrorCode.INVALID_ARGUMENTS,
                "That idempotencyKey was used for a different request. Use a new key.",
            )
        return earlier

    async def _read(self, key: str, *, cached: bool = False) -> Task | None:
        return parse(Task, await self._store.get(key, cached=cached))


def _interrupted() -> CallError:
    return CallError(
        ErrorCode.UNAVAILABLE,
        "The server that ran this stopped before it finished. Check, then try again.",
        retry_after_ms=1000,
    )


def _claim(task: Task) -> dict[str, str | None]:
    if task.idempotency_key is None:
        return {}
    return {f"idempotent/{key_part(task.owner)}/{key_part(task.idempotency_key)}": task.key}
