"""Waiting for a device, first come, first served. Every create passes through here."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from appium_mcp_devices.errors import DeviceError
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.pool.leases import Leases
from appium_mcp_devices.lab.pool.records import WAITERS, Lease, Waiter, Wish
from appium_mcp_devices.lab.pool.roster import Roster
from appium_mcp_devices.lab.pool.view import PoolView
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.lab.servers import Servers
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.webdriver import NotSent
from appium_mcp_store import Store, key_part

MAX_WAITERS = 10_000
MAX_WAITERS_PER_OWNER = 2000
POSITION_EVERY_SECONDS = 2


class Queue:
    def __init__(
        self,
        store: Store,
        roster: Roster,
        view: PoolView,
        leases: Leases,
        servers: Servers,
        replica: Replica,
        clock: Callable[[], float],
    ) -> None:
        self._store = store
        self._roster = roster
        self._view = view
        self._leases = leases
        self._servers = servers
        self._replica = replica
        self._clock = clock
        self._wakers: dict[str, asyncio.Event] = {}
        self._offers: dict[str, Device] | None = {}
        self._closed = False
        view.on_change = self._forget_offers

    async def take(
        self,
        owner: Owner,
        wish: Wish,
        ticket: str,
        *,
        deadline: float,
        label: str | None = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> tuple[Lease, Device]:
        """Reserve quota, then wait for a device until the clock reads `deadline`."""
        if not self._roster.suitable(wish):
            raise self._roster.nothing_suits(wish)
        waiter, stored = await self._join(owner, wish, ticket, label)
        self._wakers[ticket] = asyncio.Event()
        try:
            return await self._wait(waiter, stored, deadline, progress)
        except BaseException:
            await asyncio.shield(self._replica.spawn(self.remove(waiter), ticket))
            raise
        finally:
            del self._wakers[ticket]

    async def remove(self, waiter: Waiter) -> None:
        place = WAITERS + waiter.ticket
        if stored := await self._store.get(place):
            keys = (place, waiter.quota_key)
            await self._store.commit({key: None for key in keys if key}, expect={place: stored})

    def close(self) -> None:
        self._closed = True
        for waker in self._wakers.values():
            waker.set()

    async def _join(
        self, owner: Owner, wish: Wish, ticket: str, label: str | None
    ) -> tuple[Waiter, str]:
        if (
            len(self._view.waiters) >= MAX_WAITERS
            or self._view.waiting_by_owner[owner.id] >= MAX_WAITERS_PER_OWNER
        ):
            raise _busy("The queue is full. Try again later.", retry_after_ms=30_000)
        while True:
            waiter = Waiter(
                ticket=ticket,
                owner=owner.id,
                wish=wish,
                replica=self._replica.id,
                since=self._clock(),
                quota_key=await self._free_quota_key(owner),
                label=label,
            )
            stored = waiter.model_dump_json()
            quota = {waiter.quota_key: ticket} if waiter.quota_key else {}
            changes = {WAITERS + ticket: stored, **quota}
            if await self._store.commit(changes, expect=dict.fromkeys(quota)):
                return waiter, stored

    async def _free_quota_key(self, owner: Owner) -> str | None:
        """A quota of N is N keys, and each create has to win one of them."""
        if not owner.max_sessions:
            return None
        folder = f"quota/{key_part(owner.id)}/"
        taken = await self._store.scan(folder)
        if len(taken) >= owner.max_sessions:
            raise DeviceError(
                "session_quota_exceeded",
                f"You have {len(taken)} of {owner.max_sessions} sessions open, starting or queued. "
                "Delete one with appium_session_management, then create again.",
                retryable=True,
                retry_after_ms=5000,
            )
        return next(key for n in range(owner.max_sessions) if (key := f"{folder}{n}") not in taken)

    async def _wait(
        self, waiter: Waiter, stored: str, deadline: float, progress: Callable[[str], None]
    ) -> tuple[Lease, Device]:
        waker, told = self._wakers[waiter.ticket], None
        while not self._closed and waiter.ticket in self._view.waiters:
            waker.clear()
            if device := self._current_offers().get(waiter.ticket):
                if lease := await self._leases.claim(waiter, stored, device):
                    return lease, device
                await asyncio.sleep(0.005)
                continue
            left = deadline - self._clock()
            if left <= 0 or not self._roster.suitable(waiter.wish):
                raise self._none_free(waiter.wish)
            if (position := self._view.position(waiter.ticket)) != told:
                progress(f"Waiting for a device: position {position} in the queue")
                told = position
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, POSITION_EVERY_SECONDS)):
                    await waker.wait()
        raise DeviceError(
            "unavailable",
            "This server had to give up your place in the queue. Create again.",
            retryable=True,
            retry_after_ms=1000,
        )

    def _forget_offers(self) -> None:
        if self._offers is not None:
            self._offers = None
            asyncio.get_running_loop().call_soon(self._current_offers)

    def _current_offers(self) -> dict[str, Device]:
        if self._offers is None:
            self._offers = self._view.offers()
            for ticket in self._offers:
                if ticket in self._wakers:
                    self._wakers[ticket].set()
        return self._offers

    def _none_free(self, wish: Wish) -> DeviceError:
        devices = self._roster.suitable(wish)
        if not devices:
            return self._roster.nothing_suits(wish)
        if all(self._servers.is_down(device.server) for device in devices):
            return NotSent(next(iter(devices)).server.name)
        if all(device.problem for device in devices):
            device = next(iter(devices))
            return _busy(f"'{device.name}' cannot be used: {device.problem}")
        return _busy(
            f"No suitable device is free ({len(devices)} in use or out of service). "
            "Create again with waitSeconds to queue for one."
        )


def _busy(message: str, retry_after_ms: int = 5000) -> DeviceError:
    return DeviceError("device_busy", message, retryable=True, retry_after_ms=retry_after_ms)
