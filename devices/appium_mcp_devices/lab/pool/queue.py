"""Waiting for a device. Every create passes through here."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Literal

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.waiting import in_seconds, poll
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.lab.pool import refusals
from appium_mcp_devices.lab.pool.leases import Leases
from appium_mcp_devices.lab.pool.quotas import require_quotas_allow, within_quotas
from appium_mcp_devices.lab.pool.records import WAITERS, Lease, Waiter
from appium_mcp_devices.lab.pool.tables import MultiMap
from appium_mcp_devices.lab.pool.view import LENDABLE
from appium_mcp_devices.owner import Owner
from appium_mcp_store import StoreUnavailable
from appium_mcp_store.interface import Changes
from appium_mcp_store.local_locks import LocalLocks

ABSENCE_SECONDS = 30
"""How long a waiter outlasts its devices: an inventory may be half written, or a cable loose."""
PATIENCE_SECONDS = 120
"""How long a create of several devices holds back those that are free. It then lets the waiters
behind it have them, and is twice as patient the next time, so that it cannot starve."""
_ASIDE_SECONDS = 2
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

    # How its wait stands.
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    stands_aside_at: float = math.inf
    told_position: int | None = None
    absent_since: float | None = None
    failure: Exception | None = None

    def fail(self, error: Exception) -> None:
        self.failure = error
        self.woken.set()


class Queue:
    def __init__(self, leases: Leases, policy: QueuePolicy) -> None:
        self._leases, self._policy = leases, policy
        self._store, self._replica, self._clock = leases.store, leases.replica, leases.clock
        self._view = view = leases.view
        self._lines = view.lines
        self._joining = LocalLocks()
        self._waits: dict[str, Request] = {}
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
        for request in self._waits.values():
            request.woken.set()

    async def take(self, *requests: Request) -> list[tuple[Lease, Device]]:
        """Reserve quota, then wait for a device for each, and take all of them at once.

        A full queue still lets free ones be taken.
        """
        first = requests[0]
        require_quotas_allow(first.owner, len(requests))
        may_not_wait = self._no_room_for(first)
        for request in requests:
            self._require_a_chance(request, may_not_wait)
            request.woken, request.failure = first.woken, may_not_wait
        self._waits |= {request.ticket: request for request in requests}
        if connected := first.holds_connection and not may_not_wait:
            self._connected.add(first.owner.id, first.ticket)
        waiters: list[Waiter] = []
        try:
            for doublings in count():
                await self._join(requests, waiters)
                if taken := await self._wait(requests, waiters, PATIENCE_SECONDS * 2**doublings):
                    break
                await self._stand_aside(waiters)
            return taken
        except BaseException:
            leaving = [self._replica.spawn(self.give_up(each), each.ticket) for each in waiters]
            await asyncio.shield(asyncio.gather(*leaving))
            raise
        finally:
            for request in requests:
                del self._waits[request.ticket]
            if connected:
                self._connected.remove(first.owner.id, first.ticket)

    def _require_a_chance(self, request: Request, may_not_wait: CallError | None) -> None:
        view, owner, wanted = self._view, request.owner, request.wanted
        if not (candidates := view.candidates(wanted)):
            raise refusals.nothing_suits(view.devices, owner.labels)
        if refusal := self._all_are_kept(request):
            raise refusal
        lendable = chain(view.free_among(candidates), view.set_aside_for(owner.id, wanted))
        if may_not_wait and not any(lendable):
            raise may_not_wait

    async def review(self) -> None:
        """End the waits that have lost their point, and tell the rest their place."""
        moved, self._moved_since_review = self._moved_since_review, False
        for number, request in enumerate(list(self._waits.values()), 1):
            if number % REVIEWS_AT_ONCE == 0:
                await asyncio.sleep(0)
            now = self._clock()
            if moved and request.told_position:
                self._tell_position(request)
            if self._lines.has_devices(request.ticket):
                request.absent_since = None
            elif request.absent_since is None:
                request.absent_since = now
            elif now - request.absent_since >= ABSENCE_SECONDS:
                request.fail(refusals.nothing_suits(self._view.devices, request.owner.labels))
            if moved and (refusal := self._all_are_kept(request)):
                request.fail(refusal)
            if now >= min(request.deadline, request.stands_aside_at):
                request.woken.set()
            try:
                if request.confirm:
                    await request.confirm()
            except StoreUnavailable:
                raise
            except Exception as error:
                request.fail(error)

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

    async def _join(self, requests: Sequence[Request], waiters: list[Waiter]) -> None:
        """They share a round and have neighbouring tickets, so nobody stands between them, and
        two such creates cannot each be offered a half of what the other needs."""
        owner, fair = requests[0].owner, self._policy.order == "fair"
        # One at a time, or a burst of one caller's creates would all get the same round.
        async with self._joining[owner.id] if fair else nullcontext():
            rounds = (self._lines.next_round(owner.id, each.wanted) for each in requests if fair)
            shared = waiters[0].round if waiters else max(rounds, default=0)
            waiters.clear()
            for request in requests:
                waiters.append(await self._enter(request, shared))

    async def _enter(self, request: Request, in_round: int) -> Waiter:
        while True:
            waiter = Waiter(
                ticket=request.ticket,
                owner=request.owner.id,
                wanted=request.wanted,
                replica=self._replica.id,
                since=self._clock(),
                **dict(await within_quotas(self._store, request.owner)),
                label=request.label,
                round=in_round,
            )
            quota = dict.fromkeys(waiter.quota_keys, waiter.ticket)
            changes = {WAITERS + waiter.ticket: waiter.model_dump_json(), **quota}
            if await self._store.commit(changes, expect=dict.fromkeys(quota)):
                return waiter

    async def _wait(
        self, requests: Sequence[Request], waiters: list[Waiter], patience: float
    ) -> list[tuple[Lease, Device]]:
        """Empty once devices have stood idle for `patience` while the others were missing."""
        first = requests[0]
        first.stands_aside_at = math.inf
        while not self._closed and all(each.ticket in self._lines.waiters for each in waiters):
            first.woken.clear()
            if len(waiters) > 1:  # Offers of different ages might name one device twice.
                self._make_offers()
            offers = [(w, device) for w in waiters if (device := self._offer_for(w.ticket))]
            if len(offers) == len(waiters):
                if leases := await self._leases.claim(offers):
                    return list(zip(leases, (device for _, device in offers), strict=True))
                await asyncio.sleep(0.005)
                continue
            if failure := next((each.failure for each in requests if each.failure), None):
                raise failure
            if (left := first.deadline - self._clock()) <= 0:
                lacking = next(w for w in requests if w.ticket not in self._offers)
                raise self._all_are_kept(lacking) or refusals.none_free(self._view, lacking.wanted)
            aside_at = min(first.stands_aside_at, self._clock() + patience)
            first.stands_aside_at = aside_at if offers else math.inf
            if self._clock() >= first.stands_aside_at:
                return []
            self._tell_position(first)
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await first.woken.wait()
        for waiter in waiters:
            if reason := await self._store.get(_DROPPED + waiter.ticket):
                raise CallError(ErrorCode.CANCELLED, f"You were taken out of the queue: {reason}.")
        raise refusals.place_lost()

    async def _stand_aside(self, waiters: list[Waiter]) -> None:
        """Until those behind have taken what was held back. A ticket keeps its place."""
        held_back = set(filter(None, (self._offers.get(each.ticket) for each in waiters)))
        for waiter in waiters:
            await self.give_up(waiter)

        async def are_taken() -> bool:
            return held_back.isdisjoint(self._view.offers().values())

        await poll(are_taken, pause=0.02, deadline=in_seconds(_ASIDE_SECONDS))

    def _tell_position(self, request: Request) -> None:
        position = self._lines.position(request.ticket)
        if position and position != request.told_position:
            request.told_position = position
            request.progress(f"Waiting for a device: position {position} in the queue")

    def _wake(self, ticket: str) -> None:
        if request := self._waits.get(ticket):
            request.woken.set()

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
