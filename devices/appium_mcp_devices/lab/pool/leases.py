"""Every change to a lease, each as one compare-and-set."""

import zlib
from collections.abc import Callable, Iterable
from typing import Any

import structlog

from appium_mcp_devices.capabilities.compose import PORT_SLOTS
from appium_mcp_devices.errors import DeviceError
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.pool.records import DRAINS, LAST_CLAIM, LEASES, WAITERS, Lease, Waiter
from appium_mcp_devices.lab.pool.view import PoolView
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.notes import Notes
from appium_mcp_devices.platforms import Platform
from appium_mcp_store import Store, key_part
from appium_mcp_store.interface import Changes

log = structlog.get_logger()


class Leases:
    def __init__(
        self, store: Store, view: PoolView, replica: Replica, clock: Callable[[], float]
    ) -> None:
        self._store = store
        self._view = view
        self._replica = replica
        self._clock = clock

    async def get(self, device_key: str) -> Lease | None:
        stored = await self._store.get(LEASES + device_key)
        return None if stored is None else Lease.model_validate_json(stored)

    def under(self, ticket: str) -> Lease | None:
        """As far as this replica has heard."""
        return self._view.by_ticket.get(ticket)

    async def claim(self, waiter: Waiter, stored_waiter: str, device: Device) -> Lease | None:
        """Trade a place in the queue for the device. None when somebody else was quicker."""
        port_slot, port_key = self._free_port(device)
        lease = Lease(
            ticket=waiter.ticket,
            state="starting",
            device_key=device.key,
            device=device.name,
            server_address=device.server.address,
            platform=device.platform or waiter.wish.platform or Platform.GENERAL,
            udid=device.udid,
            owner=waiter.owner,
            replica=self._replica.id,
            since=self._clock(),
            port_slot=port_slot,
            port_key=port_key,
            quota_key=waiter.quota_key,
        )
        place = WAITERS + waiter.ticket
        absent = (lease.key, LEASES + device.platform_key, DRAINS + device.key, port_key)
        expect: dict[str, str | None] = {place: stored_waiter, **dict.fromkeys(absent)}
        if device.key == device.platform_key:
            # No phone of the platform was held when the view was read; none may be taken since.
            expect[LAST_CLAIM] = self._view.last_claim
        changes = {
            place: None,
            lease.key: lease.model_dump_json(),
            port_key: lease.ticket,
            LAST_CLAIM: lease.ticket,
        }
        return lease if await self._store.commit(changes, expect=expect) else None

    async def move(
        self,
        lease: Lease,
        *,
        along: Changes | None = None,
        expect: Changes | None = None,
        **to: Any,
    ) -> Lease | None:
        """Change some fields, and other keys along with them. None when the lease has moved on."""
        moved = lease.model_copy(update={**to, "replica": self._replica.id})
        changes = {**(along or {}), lease.key: moved.model_dump_json()}
        if lease.quota_key and moved.state not in ("starting", "active"):
            moved = moved.model_copy(update={"quota_key": None})
            changes |= {lease.key: moved.model_dump_json(), lease.quota_key: None}
        return moved if await self._swap(lease, changes, expect) else None

    async def quarantine(self, lease: Lease, reason: str, *, check_in: float, **to: Any) -> None:
        check_at = self._clock() + check_in
        if await self.move(lease, state="quarantined", reason=reason, check_at=check_at, **to):
            log.warning("device quarantined", device=lease.device, reason=reason)

    async def release(self, lease: Lease) -> bool:
        keys = (lease.key, lease.port_key, lease.quota_key, *await self._notes_of(lease))
        return await self._swap(lease, {key: None for key in keys if key})

    async def drop_late_notes(self, lease: Lease) -> None:
        """For work that went on after its lease had been taken from it and released."""
        current = await self.get(lease.device_key)
        if current is None or current.ticket != lease.ticket:
            await self._store.commit(dict.fromkeys(await self._notes_of(lease)))

    async def _notes_of(self, lease: Lease) -> Iterable[str]:
        return await self._store.scan(Notes(self._store, lease.ticket).folder)

    async def _swap(self, lease: Lease, changes: Changes, expect: Changes | None = None) -> bool:
        # Compared as a record and not as text, because another release may have written it.
        stored = await self._store.get(lease.key)
        if stored is None or Lease.model_validate_json(stored) != lease:
            return False
        return await self._store.commit(changes, expect={**(expect or {}), lease.key: stored})

    def _free_port(self, device: Device) -> tuple[int, str]:
        """A device keeps its ports from one session to the next, unless another has them."""
        host = key_part(device.server.url.host or "")
        first = zlib.crc32(device.key.encode())
        for step in range(PORT_SLOTS):
            slot = (first + step) % PORT_SLOTS
            if (key := f"port/{host}/{slot}") not in self._view.port_keys:
                return slot, key
        raise DeviceError(
            "device_busy",
            f"The device's host already runs {PORT_SLOTS} sessions. Try again later.",
            retryable=True,
            retry_after_ms=5000,
        )
