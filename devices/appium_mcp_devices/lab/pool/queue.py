"""Waiting for a device. Every create passes through here."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.lab.pool import refusals
from appium_mcp_devices.lab.pool.leases import Leases
from appium_mcp_devices.lab.pool.quotas import within_quotas
from appium_mcp_devices.lab.pool.records import WAITERS, Lease, Waiter
from appium_mcp_devices.lab.pool.tables import MultiMap
from appium_mcp_devices.lab.pool.view import LENDABLE, PoolView
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.owner import Owner
from appium_mcp_store import Store, StoreUnavailable
from appium_mcp_store.interface import Changes
from appium_mcp_store.local_locks import LocalLocks

ABSENCE_SECONDS = 30
"""How long a waiter outlasts its devices: an inventory may be half written, or a cable loose."""
REVIEWS_AT_ONCE = 200
MAX_WAITERS = 10_000
MAX_WAITERS_PER_OWNER = 2000
REMEMBER_DROPPED_SECONDS = 600
_DROPPED = "dropped/"


@dataclass(frozen=True, slots=True)
class QueuePolicy:
    order: Literal["arrival", "fair"] = "arrival"
    max_connected: int = MAX_WAITERS
    """Waiters on this replica whose caller keeps a connection open."""


@dataclass(eq=False, slots=True)
class Request:
    """One create's wait, on the replica that serves it."""

    owner: Owner
    wanted: DeviceFilter
    ticket: str
    deadline: float = 0
    """By the lab's clock."""
    label: str | None = None
    holds_connection: bool = False
    progress: Callable[[str], None] = lambda _: None
    confirm: Callable[[], Awaitable[None]] | None = None
    """Called about once a second. If it raises, the wait ends with that error."""


@dataclass(eq=False, slots=True)
class _Wait:
    request: Request
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    told_position: int | None = None
    absent_since: float | None = None
    failure: Exception | None = None

    def fail(self, error: Exception) -> None:
        self.failure = error
        self.woken.set()


class Queue:
    def __init__(
        self,
        store: Store,
        view: PoolView,
        leases: Leases,
        replica: Replica,
        policy: QueuePolicy,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._view, self._leases = store, view, leases
        self._replica, self._policy, self._clock = replica, policy, clock
        self._lines = view.lines
        self._joining = LocalLocks()
        self._waits: dict[str, _Wait] = {}
        self._connected: MultiMap[str, str] = MultiMap()
        self._offers: dict[str, Device] = {}
        self._offers_are_current = True
        self._moved_since_review = False
        self._closed = False
        view.on_change = self._doubt_offers
        view.on_waiter_gone = self._wake

    @property
    def waiters(self) -> Collection[Waiter]:
        """On every replica."""
        return self._lines.waiters.values()

    def position(self, ticket: str) -> int | None:
        return self._lines.position(ticket)

    async def drop(self, reason: str, owner_id: str | None = None) -> int:
        """End the waits of one caller, or of all. Returns how many there were."""
        meant = [each for each in self.waiters if owner_id in (None, each.owner)]
        # Each is told the reason, on whichever replica it waits.
        return sum([await self.give_up(w, along={_DROPPED + w.ticket: reason}) for w in meant])

    async def give_up(self, waiter: Waiter, *, along: Changes | None = None) -> bool:
        """False if the place has gone already, as when it was traded for a device."""
        place = WAITERS + waiter.ticket
        stored = await self._store.get(place)
        freed = dict.fromkeys((place, *waiter.quota_keys))
        return stored is not None and await self._store.commit(
            {**freed, **(along or {})}, expect={place: stored}, ttl=REMEMBER_DROPPED_SECONDS
        )

    def close(self) -> None:
        """This replica's waiters are told to create again, and so are any that come."""
        self._closed = True
        for wait in self._waits.values():
            wait.woken.set()

    async def take(self, request: Request) -> tuple[Lease, Device]:
        """Reserve quota, then wait for a device. A full queue still lets a free one be taken."""
        owner, ticket = request.owner, request.ticket
        candidates = self._view.candidates(request.wanted)
        if not candidates:
            raise refusals.nothing_suits(self._view.devices, owner.labels)
        if refusal := self._all_are_kept(request):
            raise refusal
        may_not_wait = self._no_room_for(request)
        lendable = chain(
            self._view.free_among(candidates), self._view.kept_for(owner.id, request.wanted)
        )
        if may_not_wait and not any(lendable):
            raise may_not_wait
        wait = self._waits[ticket] = _Wait(request, failure=may_not_wait)
        if connected := request.holds_connection and not may_not_wait:
            self._connected.add(owner.id, ticket)
        waiter = None
        try:
            waiter = await self._join(request)
            return await self._wait(wait, waiter)
        except BaseException:
            if waiter:
                await asyncio.shield(self._replica.spawn(self.give_up(waiter), ticket))
            raise
        finally:
            del self._waits[ticket]
            if connected:
                self._connected.remove(owner.id, ticket)

    async def review(self) -> None:
        """End the waits that have lost their point, and tell the rest their place."""
        moved, self._moved_since_review = self._moved_since_review, False
        for count, wait in enumerate(list(self._waits.values()), 1):
            if count % REVIEWS_AT_ONCE == 0:
                await asyncio.sleep(0)
            request, now = wait.request, self._clock()
            if moved and wait.told_position:
                self._tell_position(wait)
            if self._lines.has_devices(request.ticket):
                wait.absent_since = None
            elif wait.absent_since is None:
                wait.absent_since = now
            elif now - wait.absent_since >= ABSENCE_SECONDS:
                wait.fail(refusals.nothing_suits(self._view.devices, request.owner.labels))
            if moved and (refusal := self._all_are_kept(request)):
                wait.fail(refusal)
            if now >= request.deadline:
                wait.woken.set()
            try:
                if request.confirm:
                    await request.confirm()
            except StoreUnavailable:
                raise
            except Exception as error:
                wait.fail(error)

    def _all_are_kept(self, request: Request) -> CallError | None:
        """Only an admin can free those, so there is nothing to wait for."""
        if not self._view.leftovers.by_key:
            return None
        candidates = self._view.candidates(request.wanted)
        if candidates and all(self._view.bars(each, request.owner.id) for each in candidates):
            return refusals.kept(list(candidates))
        return None

    def _no_room_for(self, request: Request) -> CallError | None:
        if request.deadline <= self._clock():
            return None  # It will not wait.
        owner, lines, most = request.owner.id, self._lines, self._policy.max_connected
        if not _has_room(
            len(lines.waiters), MAX_WAITERS, len(lines.by_owner[owner]), MAX_WAITERS_PER_OWNER
        ):
            return refusals.queue_full()
        if request.holds_connection and not _has_room(
            len(self._connected), most, len(self._connected[owner]), most // 2
        ):
            return refusals.too_many_connections()
        return None

    async def _join(self, request: Request) -> Waiter:
        owner, wanted, ticket = request.owner, request.wanted, request.ticket
        fair = self._policy.order == "fair"
        # One at a time, or a burst of one caller's creates would all get the same round.
        async with self._joining[owner.id] if fair else nullcontext():
            while True:
                waiter = Waiter(
                    ticket=ticket,
                    owner=owner.id,
                    wanted=wanted,
                    replica=self._replica.id,
                    since=self._clock(),
                    **dict(await within_quotas(self._store, owner)),
                    label=request.label,
                    round=self._lines.next_round(owner.id, wanted) if fair else 0,
                )
                quota = dict.fromkeys(waiter.quota_keys, ticket)
                changes = {WAITERS + ticket: waiter.model_dump_json(), **quota}
                if await self._store.commit(changes, expect=dict.fromkeys(quota)):
                    return waiter

    async def _wait(self, wait: _Wait, waiter: Waiter) -> tuple[Lease, Device]:
        while not self._closed and waiter.ticket in self._lines.waiters:
            wait.woken.clear()
            if device := self._offer_for(waiter.ticket):
                if lease := await self._leases.claim(waiter, device):
                    return lease, device
                await asyncio.sleep(0.005)
                continue
            if wait.failure:
                raise wait.failure
            if (left := wait.request.deadline - self._clock()) <= 0:
                raise self._all_are_kept(wait.request) or refusals.none_free(
                    self._view.candidates(waiter.wanted), self._view.servers
                )
            self._tell_position(wait)
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await wait.woken.wait()
        if reason := await self._store.get(_DROPPED + waiter.ticket):
            raise CallError(ErrorCode.CANCELLED, f"You were taken out of the queue: {reason}.")
        raise refusals.place_lost()

    def _tell_position(self, wait: _Wait) -> None:
        position = self._lines.position(wait.request.ticket)
        if position and position != wait.told_position:
            wait.told_position = position
            wait.request.progress(f"Waiting for a device: position {position} in the queue")

    def _wake(self, ticket: str) -> None:
        if wait := self._waits.get(ticket):
            wait.woken.set()

    def _offer_for(self, ticket: str) -> Device | None:
        """An offer stands while its device is free, so that each claim need not redo them all."""
        device = self._offers.get(ticket)
        if device and self._view.states.get(device) in LENDABLE:
            return device
        self._make_offers()
        return self._offers.get(ticket)

    def _doubt_offers(self) -> None:
        self._moved_since_review = True
        if self._offers_are_current:
            self._offers_are_current = False
            asyncio.get_running_loop().call_soon(self._make_offers)

    def _make_offers(self) -> None:
        if not self._offers_are_current:
            self._offers_are_current = True
            self._offers = self._view.offers()
            for ticket in self._offers:
                self._wake(ticket)


def _has_room(waiting: int, limit: int, own: int, own_limit: int) -> bool:
    """A tenth more is kept for callers with no waiter, so that a few cannot shut out the rest."""
    return own < own_limit and waiting < (limit if own else limit + limit // 10)
