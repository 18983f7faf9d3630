"""Creates that last only while their caller keeps renewing them.

A program that is killed can give nothing back. If it asked for this, its place in the queue and its
session lapse within seconds, and not at the idle limit.
"""

from collections.abc import Callable
from contextlib import suppress

from pydantic import BaseModel

from appium_mcp.rules.tasks.record import Task
from appium_mcp.rules.tasks.runner import Tasks
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_store import Store, key_part

_FOLDER = "renewals/"


class _Renewal(BaseModel, frozen=True):
    owner: str
    task_id: str
    seconds: float
    at: float
    session_id: str | None = None
    """Kept here, since a session may outlast the record of its task."""

    @property
    def key(self) -> str:
        return _key(self.owner, self.task_id)


class Renewals:
    def __init__(self, store: Store, lab: Lab, tasks: Tasks, clock: Callable[[], float]) -> None:
        self._store = store
        self._lab = lab
        self._tasks = tasks
        self._clock = clock
        self._outages_seen = -1
        self._reachable_since = 0.0

    async def begin(self, owner_id: str, task_id: str, seconds: float) -> None:
        renewal = _Renewal(owner=owner_id, task_id=task_id, seconds=seconds, at=self._clock())
        await self._store.commit({renewal.key: renewal.model_dump_json()})

    async def renew(self, owner_id: str, task_id: str) -> None:
        key = _key(owner_id, task_id)
        if (stored := await self._store.get(key)) is None:
            raise CallError(
                ErrorCode.TASK_NOT_FOUND,
                "You have no such create with lapseSeconds, or it has lapsed. Create again.",
            )
        renewal = _Renewal.model_validate_json(stored)
        session_id = renewal.session_id or _session_of(await self._task(renewal))
        renewed = renewal.model_copy(update={"at": self._clock(), "session_id": session_id})
        await self._store.commit({key: renewed.model_dump_json()}, expect={key: stored})

    async def end_lapsed(self) -> None:
        """Time in which this server or its store was away does not count against a caller."""
        replica = self._lab.replica
        stored = await replica.read_while_alive(lambda: self._store.scan(_FOLDER))
        if replica.lapses != self._outages_seen:
            self._outages_seen, self._reachable_since = replica.lapses, self._clock()
        lapsed = [
            (each, await self._task(each))
            for each in map(_Renewal.model_validate_json, stored.values())
            if self._clock() - max(each.at, self._reachable_since) > each.seconds
        ]
        # The places go first, or one of them would be given the device that has come free.
        for _, task in lapsed:
            if task:
                await self._tasks.cancel(task)
        for renewal, task in lapsed:
            if task is None or task.terminal:  # Otherwise the next round sees how it ended.
                await self._end(renewal, renewal.session_id or _session_of(task))

    async def _end(self, renewal: _Renewal, session_id: str | None) -> None:
        if session_id and (record := await self._lab.ownership.find(session_id)):
            await self._lab.end(record, f"its holder did not renew it for {renewal.seconds:g} s")
        await self._store.commit({renewal.key: None})

    async def _task(self, renewal: _Renewal) -> Task | None:
        with suppress(CallError):
            return await self._tasks.get(renewal.owner, renewal.task_id)
        return None


def _session_of(task: Task | None) -> str | None:
    return str(task.data["sessionId"]) if task and task.data else None


def _key(owner_id: str, task_id: str) -> str:
    return f"{_FOLDER}{key_part(owner_id)}/{key_part(task_id)}"
