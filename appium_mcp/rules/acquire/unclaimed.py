"""Creates whose caller left before the answer.

A client that gives up usually asks again, so the attempt is kept for an identical request from the
same caller to take over. If none comes, the device is given back.
"""

from collections.abc import Callable
from functools import partial

from pydantic import BaseModel

from appium_mcp.rules.tasks.record import Task
from appium_mcp.rules.tasks.runner import Tasks
from appium_mcp_base.errors import CallError
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_store import Store, key_part

CLAIM_SECONDS = 60

_FOLDER = "unclaimed/"


class _Left(BaseModel, frozen=True):
    owner: str
    task_id: str
    at: float


class Unclaimed:
    def __init__(self, store: Store, lab: Lab, tasks: Tasks, clock: Callable[[], float]) -> None:
        self._store = store
        self._lab = lab
        self._tasks = tasks
        self._clock = clock

    async def leave(self, task: Task) -> None:
        """A place in the queue is kept only for a caller that gave an idempotency key."""
        if task.idempotency_key is None and self._lab.queue.position(task.id):
            await self._tasks.cancel(task)
        else:
            left = _Left(owner=task.owner, task_id=task.id, at=self._clock())
            await self._store.commit({_key(task): left.model_dump_json()})

    async def claim(self, task: Task) -> None:
        await self._store.commit({_key(task): None})

    async def take_over(self, owner_id: str, fingerprint: str) -> Task | None:
        for key, stored in (await self._store.scan(_folder(owner_id, fingerprint))).items():
            task = await self._task(_Left.model_validate_json(stored))
            if (
                task
                and task.idempotency_key is None
                and await self._still_good(task)
                and await self._store.commit({key: None}, expect={key: stored})
            ):
                return task
        return None

    async def expire(self) -> None:
        for key, stored in (await self._store.scan(_FOLDER)).items():
            left = _Left.model_validate_json(stored)
            task = await self._task(left)
            if task and not task.terminal and not self._lab.queue.position(task.id):
                continue  # Still starting.
            if self._clock() - max(left.at, (task and task.finished_at) or 0) < CLAIM_SECONDS:
                continue
            if await self._store.commit({key: None}, expect={key: stored}) and task:
                self._lab.replica.spawn_retrying(partial(self.give_up, task))

    async def give_up(self, task: Task) -> None:
        await self._tasks.cancel(task)
        task = await self._tasks.finished(task)  # It may have got its device just before.
        record = task.data and await self._lab.ownership.find(task.data["sessionId"])
        # Its owner may have found it in the list of sessions and begun to use it.
        if record and not await self._lab.activity.last_use(record.id):
            await self._lab.end(record, "its start was given up, and nobody came for it")

    async def _still_good(self, task: Task) -> bool:
        if not task.data:
            return not task.terminal
        session_id = task.data["sessionId"]
        alive = await self._lab.ownership.find(session_id)
        return alive is not None and not await self._lab.activity.last_use(session_id)

    async def _task(self, left: _Left) -> Task | None:
        try:
            return await self._tasks.get(left.owner, left.task_id)
        except CallError:
            return None


def _folder(owner_id: str, fingerprint: str) -> str:
    return f"{_FOLDER}{key_part(owner_id)}/{fingerprint}/"


def _key(task: Task) -> str:
    return _folder(task.owner, task.fingerprint) + task.id
