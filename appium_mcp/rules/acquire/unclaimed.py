"""Creates whose caller has gone, and the phones that they would keep from others.

A client that gives up usually asks again, so its attempt is kept for an identical request from the
same caller to take over. If none comes, the device is given back.

A program that is killed can give nothing back. If it asked for a create that has to be renewed, its
place in the queue and its session lapse within seconds, and not at the idle limit.
"""

from dataclasses import dataclass
from functools import partial

from pydantic import BaseModel

from appium_mcp.rules.tasks import Task, Tasks
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.lab.replica import numbered
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import key_part

CLAIM_SECONDS = 60

_UNCLAIMED = "unclaimed/"
_RENEWALS = "renewals/"


class _LastSeen(BaseModel, frozen=True):
    owner: str
    task_id: str
    at: float


class _Renewal(_LastSeen, frozen=True):
    seconds: float
    session_id: str | None = None
    """Kept here, since a session may outlast the record of its task."""

    def session_with(self, task: Task | None) -> str | None:
        return self.session_id or (task.session_id if task else None)


@dataclass
class Unclaimed:
    lab: Lab
    tasks: Tasks

    async def leave(self, task: Task) -> None:
        """A place in the queue is kept only for a caller that gave an idempotency key."""
        if task.idempotency_key is None and self.lab.queue.position(task.id):
            await self.tasks.cancel(task)
        else:
            left = _LastSeen(owner=task.owner, task_id=task.id, at=self.lab.clock())
            await self.lab.store.commit({_unclaimed_key(task): left.model_dump_json()})

    async def claim(self, task: Task) -> None:
        await self.lab.store.commit({_unclaimed_key(task): None})

    async def take_over(self, owner_id: str, fingerprint: str) -> Task | None:
        for key, stored in (await self.lab.store.scan(_folder(owner_id, fingerprint))).items():
            task = await self.tasks.find(owner_id, _LastSeen.model_validate_json(stored).task_id)
            if (
                task
                and task.idempotency_key is None
                and (not task.terminal or await self._unused_sessions(task))
                and await self.lab.store.commit({key: None}, expect={key: stored})
            ):
                return task
        return None

    async def expire(self) -> None:
        for key, stored in (await self.lab.store.scan(_UNCLAIMED)).items():
            left = _LastSeen.model_validate_json(stored)
            task = await self.tasks.find(left.owner, left.task_id)
            if task and not task.terminal and not self.lab.queue.position(task.id):
                continue  # Still starting.
            if self.lab.clock() - max(left.at, (task and task.finished_at) or 0) < CLAIM_SECONDS:
                continue
            if await self.lab.store.commit({key: None}, expect={key: stored}) and task:
                self.lab.replica.spawn_retrying(partial(self.give_up, task))

    async def give_up(self, task: Task) -> None:
        await self.tasks.cancel(task)
        task = await self.tasks.finished(task)  # It may have got its device just before.
        for record in await self._unused_sessions(task):
            await self.lab.end(record, "its start was given up, and nobody came for it")

    async def _unused_sessions(self, task: Task) -> list[SessionRecord]:
        """None, if their owner has found one in the list of sessions and begun to use it."""
        records = [await self.lab.ownership.find(each) for each in task.session_ids]
        own = [each for each in records if each and numbered(each.lease_id, 0) == task.id]
        return [] if any([await self.lab.activity.last_use(each.id) for each in own]) else own


@dataclass
class Renewals:
    lab: Lab
    tasks: Tasks
    _outages_seen = -1
    _reachable_since = 0.0

    async def begin(self, owner_id: str, task_id: str, seconds: float) -> None:
        renewal = _Renewal(owner=owner_id, task_id=task_id, seconds=seconds, at=self.lab.clock())
        await self.lab.store.commit({_renewal_key(owner_id, task_id): renewal.model_dump_json()})

    async def renew(self, owner_id: str, task_id: str) -> None:
        key = _renewal_key(owner_id, task_id)
        if (stored := await self.lab.store.get(key)) is None:
            raise CallError(
                ErrorCode.TASK_NOT_FOUND,
                "You have no such create with lapseSeconds, or it has lapsed. Create again.",
            )
        renewal = _Renewal.model_validate_json(stored)
        session_id = renewal.session_with(await self.tasks.find(owner_id, task_id))
        renewed = renewal.model_copy(update={"at": self.lab.clock(), "session_id": session_id})
        await self.lab.store.commit({key: renewed.model_dump_json()}, expect={key: stored})

    async def end_lapsed(self) -> None:
        """Time in which this server or its store was away does not count against a caller."""
        replica = self.lab.replica
        stored = await replica.read_while_alive(lambda: self.lab.store.scan(_RENEWALS))
        if replica.lapses != self._outages_seen:
            self._outages_seen, self._reachable_since = replica.lapses, self.lab.clock()
        lapsed = [
            (each, await self.tasks.find(each.owner, each.task_id))
            for each in map(_Renewal.model_validate_json, stored.values())
            if self.lab.clock() - max(each.at, self._reachable_since) > each.seconds
        ]
        # The places go first, or one of them would be given the device that has come free.
        for _, task in lapsed:
            if task:
                await self.tasks.cancel(task)
        for renewal, task in lapsed:
            if task is None or task.terminal:  # Otherwise the next round sees how it ended.
                await self._end(renewal, renewal.session_with(task))

    async def _end(self, renewal: _Renewal, session_id: str | None) -> None:
        """A session that is held for others, or has been taken over, is no longer its maker's."""
        record = await self.lab.ownership.find(session_id) if session_id else None
        lease = record and await self.lab.leases.active(record)
        is_held = lease and lease.offer and lease.offer.is_hold
        if record and lease and lease.is_of(renewal.task_id) and not is_held:
            await self.lab.end(record, f"its holder did not renew it for {renewal.seconds:g} s")
        await self.lab.store.commit({_renewal_key(renewal.owner, renewal.task_id): None})


def _folder(owner_id: str, fingerprint: str) -> str:
    return f"{_UNCLAIMED}{key_part(owner_id)}/{fingerprint}/"


def _unclaimed_key(task: Task) -> str:
    return _folder(task.owner, task.fingerprint) + task.id


def _renewal_key(owner_id: str, task_id: str) -> str:
    return f"{_RENEWALS}{key_part(owner_id)}/{key_part(task_id)}"
