"""What state each device is in, and what an admin can do about it."""

from dataclasses import dataclass
from typing import Literal

from appium_mcp_devices.errors import DeviceError
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.pool.leases import Leases
from appium_mcp_devices.lab.pool.records import DRAINS, Lease
from appium_mcp_devices.lab.pool.roster import Roster
from appium_mcp_devices.lab.pool.view import PoolView
from appium_mcp_devices.lab.servers import Servers
from appium_mcp_devices.lab.sessions.holding import Sessions
from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry
from appium_mcp_store import Store

State = Literal["free", "busy", "resetting", "quarantined", "drained", "unavailable", "unknown"]


@dataclass(frozen=True, slots=True)
class DeviceStatus:
    device: Device
    state: State
    reason: str | None = None
    lease: Lease | None = None
    draining: bool = False


class Statuses:
    def __init__(
        self,
        store: Store,
        roster: Roster,
        view: PoolView,
        leases: Leases,
        servers: Servers,
        ownership: OwnershipRegistry,
        sessions: Sessions,
    ) -> None:
        self._store = store
        self._roster = roster
        self._view = view
        self._leases = leases
        self._servers = servers
        self._ownership = ownership
        self._sessions = sessions

    def all(self) -> list[DeviceStatus]:
        """The inventory's devices, and any other that is still leased."""
        unlisted = (
            self._roster.device_of(lease)
            for key, lease in self._view.leases.items()
            if key not in self._roster.listed
        )
        return [self.of(each) for each in (*self._roster.inventory.devices, *unlisted) if each]

    def of(self, device: Device) -> DeviceStatus:
        lease = self._view.leases.get(device.key)
        drain = self._view.drained.get(device.key)
        answers = self._servers.answers(device.server)
        state: State
        if lease and lease.state in ("starting", "active"):
            state, reason = "busy", drain
        elif answers is False:
            state, reason = "unavailable", "Its Appium server does not answer."
        elif lease:
            state, reason = "resetting" if lease.state == "ending" else "quarantined", lease.reason
        elif drain is not None:
            state, reason = "drained", drain
        elif device.problem:
            state, reason = "unavailable", device.problem
        elif not self._view.is_free(device):
            state, reason = "busy", "It is held under another name, or with its whole platform."
        else:
            state, reason = "free" if answers else "unknown", None
        return DeviceStatus(device, state, reason, lease, draining=drain is not None)

    async def release(self, device: Device, reason: str | None) -> Lease | None:
        """End the holder's session. Returns the lease that it had."""
        lease = await self._leases.get(device.key)
        if lease and lease.state == "starting":
            raise DeviceError(
                "device_busy",
                "A session is starting on it. Release it once that has finished.",
                retryable=True,
                retry_after_ms=2000,
            )
        if lease and lease.session_id and (record := await self._ownership.find(lease.session_id)):
            why = f" ({reason})" if reason else ""
            await self._sessions.end(record, f"an admin released its device{why}")
            return lease
        return None

    async def drain(self, device: Device, reason: str | None) -> None:
        """Its holder may finish; nobody gets it after that."""
        await self._store.commit({DRAINS + device.key: reason or "An admin drained it."})

    async def enable(self, device: Device, *, skip_check: bool) -> None:
        """Undo a drain. A quarantined device is checked at once, or taken on trust."""
        await self._store.commit({DRAINS + device.key: None})
        lease = await self._leases.get(device.key)
        if lease and lease.state == "quarantined":
            if skip_check:
                await self._leases.release(lease)
            else:
                await self._leases.move(lease, check_at=0, failed_checks=0)
