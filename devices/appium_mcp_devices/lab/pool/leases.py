"""Every change to a lease, each as one compare-and-set."""

import zlib
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import structlog

from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.pool.records import (
    LAST_CLAIM,
    LEASES,
    PORT_SLOTS,
    UNCOUNTED,
    WAITERS,
    Counted,
    Lease,
    Waiter,
    port_key,
)
from appium_mcp_devices.lab.pool.refusals import busy
from appium_mcp_devices.lab.pool.view import PoolView
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.lab.store_keys import DRAINS
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session_record import Notes, SessionRecord
from appium_mcp_devices.webdriver.driver import Guard
from appium_mcp_store import Store
from appium_mcp_store.interface import Changes
from appium_mcp_store.records import parse

log = structlog.get_logger()


class LeaseLost(Exception):
    """A peer took this replica for dead, and its work from it. No CallError, so that code which
    tolerates a failing device does not carry on past it."""


@dataclass(frozen=True)
class Leases:
    store: Store
    view: PoolView
    replica: Replica
    clock: Callable[[], float]

    async def get(self, device_key: str) -> Lease | None:
        return parse(Lease, await self.store.get(LEASES + device_key))

    async def active(self, record: SessionRecord) -> Lease | None:
        """By the store's word. None once the session has ended."""
        lease = await self.get(record.device_key)
        is_its = lease and (lease.ticket, lease.state) == (record.lease_id, "active")
        return lease if is_its else None

    def under(self, ticket: str) -> Lease | None:
        """As far as this replica has heard."""
        return self.view.leases.by_ticket.get(ticket)

    def device_of(self, lease: Lease) -> Device | None:
        return self.view.leases.device_of(lease)

    def fence(self, lease: Lease) -> Guard:
        """For a start, a reset or a check: it raises LeaseLost once the lease has moved on."""
        replica, confirmed_after = self.replica, None

        async def require_lease() -> None:
            nonlocal confirmed_after
            unbroken = replica.is_surely_alive and confirmed_after == replica.lapses
            if unbroken and self.under(lease.ticket) == lease:
                return
            lapses = replica.lapses
            if await replica.read_while_alive(lambda: self.get(lease.device_key)) != lease:
                raise LeaseLost
            confirmed_after = lapses

        return require_lease

    async def claim(self, offers: Sequence[tuple[Waiter, Device]]) -> list[Lease] | None:
        """Trade places in the queue for their devices, all in one commit. None when somebody else
        was quicker."""
        leases: dict[Device, Lease] = {}
        expect: dict[str, str | None] = {}
        for waiter, device in offers:
            platform = device.platform or waiter.wanted.platform or Platform.GENERAL
            lease = self._new(device, waiter.ticket, waiter.owner, platform, waiter)
            ports = {each.port_key for each in leases.values()}
            if lease.port_key in ports:
                lease = lease.model_copy(update=self._free_port(device, but_for=ports))
            leases[device] = lease
            expect |= {WAITERS + waiter.ticket: waiter.model_dump_json(), DRAINS + device.key: None}
        places = dict.fromkeys(WAITERS + waiter.ticket for waiter, _ in offers)
        return list(leases.values()) if await self._create(leases, places, expect) else None

    async def take_for_upkeep(self, device: Device, ticket: str) -> Lease | None:
        """For the lab's own work on a device that nobody holds, drained or not."""
        table = self.view.leases
        if table.holding(device) or table.holds_platform_of(device):
            return None
        lease = self.unclaimed(device).model_copy(update={"ticket": ticket, "state": "ending"})
        return lease if await self._create({device: lease}, {}, {}) else None

    def unclaimed(self, device: Device) -> Lease:
        return self._new(device, "", "", device.platform or Platform.GENERAL, UNCOUNTED)

    def _new(
        self, device: Device, ticket: str, owner: str, platform: Platform, counted: Counted
    ) -> Lease:
        return Lease(
            ticket=ticket,
            state="starting",
            device_key=device.key,
            device=device.name,
            device_list=self.replica.device_list,
            host=device.server.host,
            server=device.server.name,
            server_address=device.server.address,
            platform=platform,
            udid=device.udid,
            owner=owner,
            replica=self.replica.id,
            since=self.clock(),
            **counted.model_dump(include=set(Counted.model_fields)),
            **self._free_port(device),
        )

    async def quarantine_anew(self, lost: Lease, device: Device, reason: str, **to: Any) -> bool:
        """For a device that has been released since `lost` was taken from this replica.

        False if it is worth trying again.
        """
        table = self.view.leases
        if table.holds_platform_of(device) or (table.holding(device) or lost).key != lost.key:
            return True
        to |= {"state": "quarantined", "reason": reason, "public_reason": reason, **dict(UNCOUNTED)}
        lease = lost.model_copy(update=to | self._free_port(device))
        return await self._create({device: lease}, {}, {})

    async def _create(self, new: Mapping[Device, Lease], along: Changes, expect: Changes) -> bool:
        changes, expect = dict(along), dict(expect)
        for device, lease in new.items():
            expect |= dict.fromkeys((lease.key, LEASES + device.platform_key, lease.port_key))
            if device.key == device.platform_key:
                # No phone of the platform was held when the view was read; none may be taken since.
                expect[LAST_CLAIM] = self.view.last_claim
            changes[lease.key] = lease.model_dump_json()
            changes |= dict.fromkeys((lease.port_key, LAST_CLAIM), lease.ticket)
        return await self.store.commit(changes, expect=expect)

    async def move(
        self,
        lease: Lease,
        *,
        along: Changes | None = None,
        expect: Changes | None = None,
        **to: Any,
    ) -> Lease | None:
        """Change some fields, and other keys along with them. None when the lease has moved on."""
        moved = lease.model_copy(update={**to, "replica": self.replica.id})
        changes = dict(along or {})
        if moved.state not in ("starting", "active"):
            moved = moved.model_copy(update={**dict(UNCOUNTED), "offer": None})
            changes |= dict.fromkeys(lease.quota_keys)
        changes[lease.key] = moved.model_dump_json()
        return moved if await self._swap(lease, changes, expect) else None

    async def quarantine(
        self, lease: Lease, why: str, said: str = "", *, check_in: float, **to: Any
    ) -> None:
        """`said` is what Appium said, which only an admin is shown."""
        reason = f"{why}: {said}" if said else why
        to |= {"reason": reason, "public_reason": why, "check_at": self.clock() + check_in}
        if await self.move(lease, state="quarantined", **to):
            log.warning("device quarantined", device=lease.device, reason=reason)

    async def release(self, lease: Lease) -> bool:
        keys = (lease.key, lease.port_key, *lease.quota_keys, *await self._notes_of(lease.ticket))
        return await self._swap(lease, {key: None for key in keys if key})

    async def drop_late_notes(self, device_key: str, ticket: str) -> None:
        """For work that went on after its lease had been taken from it and released."""
        current = await self.get(device_key)
        if current is None or current.ticket != ticket:
            await self.store.commit(dict.fromkeys(await self._notes_of(ticket)))

    async def _notes_of(self, ticket: str) -> Iterable[str]:
        return await self.store.scan(Notes(self.store, ticket).folder)

    async def _swap(self, lease: Lease, changes: Changes, expect: Changes | None = None) -> bool:
        async def commit_over(stored: str) -> bool:
            return await self.store.commit(changes, expect={**(expect or {}), lease.key: stored})

        if await commit_over(as_written := lease.model_dump_json()):
            return True
        # Another release may have written the same record in other words.
        stored = await self.store.get(lease.key)
        if stored is None or stored == as_written:
            return False
        return Lease.model_validate_json(stored) == lease and await commit_over(stored)

    def _free_port(self, device: Device, but_for: Container[str] = ()) -> dict[str, Any]:
        """A device keeps its ports from one session to the next, unless another has them."""
        first = zlib.crc32(device.key.encode())
        for step in range(PORT_SLOTS):
            slot = (first + step) % PORT_SLOTS
            key = port_key(device.server.host, slot)
            kept_for = self.view.warm_ports.get(key, device.key)
            is_kept = kept_for != device.key and kept_for in self.view.warm
            if key not in self.view.leases.port_keys and not is_kept and key not in but_for:
                return {"port_slot": slot, "port_key": key}
        raise busy(f"The device's host already runs {PORT_SLOTS} sessions. Try again later.")
