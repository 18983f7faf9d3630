"""What keeps a lab running with nobody there. Every replica does all of it; each step is a
compare-and-set, so it happens once."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from selenium.webdriver.remote.command import Command

from appium_mcp_devices.errors import DeviceError
from appium_mcp_devices.lab.pool.leases import Leases
from appium_mcp_devices.lab.pool.queue import Queue
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.pool.roster import Roster
from appium_mcp_devices.lab.pool.view import PoolView
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.lab.servers import Servers
from appium_mcp_devices.lab.sessions.activity import Activity
from appium_mcp_devices.lab.sessions.handback import Handback
from appium_mcp_devices.lab.sessions.holding import Sessions
from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry
from appium_mcp_devices.webdriver import Refused

PROBE_SERVERS_SECONDS = 5
PROBE_SESSIONS_SECONDS = 30
PROBES_AT_ONCE = 8


class Upkeep:
    def __init__(
        self,
        roster: Roster,
        view: PoolView,
        leases: Leases,
        queue: Queue,
        servers: Servers,
        ownership: OwnershipRegistry,
        activity: Activity,
        sessions: Sessions,
        handback: Handback,
        replica: Replica,
        clock: Callable[[], float],
    ) -> None:
        self._roster = roster
        self._view = view
        self._leases = leases
        self._queue = queue
        self._servers = servers
        self._ownership = ownership
        self._activity = activity
        self._sessions = sessions
        self._handback = handback
        self._replica = replica
        self._clock = clock
        self._probe_servers_at = self._probe_sessions_at = 0.0
        self._probing_sessions: asyncio.Task[None] | None = None

    async def run_once(self) -> None:
        """Talks only to the store. What needs a device goes to the background."""
        await self._recover_orphans()
        active = {
            lease.session_id: lease
            for lease in self._view.leases.values()
            if lease.state == "active" and lease.session_id
        }
        await self._activity.flush(active)
        for session_id, lease in active.items():
            if (reason := await self._why_expired(session_id, lease)) and (
                record := await self._ownership.find(session_id)
            ):
                await self._sessions.end(record, reason)

        now = self._clock()
        for lease in list(self._view.leases.values()):
            if lease.state == "quarantined" and lease.check_at <= now:
                self._replica.spawn(self._handback.check(lease), lease.ticket)
        if now >= self._probe_servers_at:
            self._probe_servers_at = now + PROBE_SERVERS_SECONDS
            self._replica.spawn(self._servers.probe(self._roster.inventory.servers))
        if now >= self._probe_sessions_at and (
            self._probing_sessions is None or self._probing_sessions.done()
        ):
            self._probe_sessions_at = now + PROBE_SESSIONS_SECONDS
            self._probing_sessions = self._replica.spawn(self._probe_sessions(list(active)))

    async def _recover_orphans(self) -> None:
        """Finish what a replica that died, or a call that lost the store, left half done."""
        waiters = list(self._view.waiters.values())
        leases = [
            each
            for each in self._view.leases.values()
            if each.state not in ("active", "quarantined")
        ]
        if not waiters and not leases:
            return
        is_orphan = await self._replica.orphan_test()
        for waiter in waiters:
            if is_orphan(waiter.replica, waiter.ticket):
                await self._queue.remove(waiter)
        for lease in leases:
            if is_orphan(lease.replica, lease.ticket):
                reason = f"The server was interrupted while the device was {lease.state}."
                await self._leases.quarantine(lease, reason, check_in=0)

    async def _why_expired(self, session_id: str, lease: Lease) -> str | None:
        now, limits = self._clock(), self._servers.timeouts
        if now - lease.since > limits.session:
            return f"it expired at the age limit of {_span(limits.session)}"
        if (
            now - max(lease.since, self._activity.last_use_here(session_id)) > limits.idle
            and now - await self._activity.last_use(session_id) > limits.idle
        ):
            return f"it expired after {_span(limits.idle)} without a call"
        return None

    async def _probe_sessions(self, session_ids: list[str]) -> None:
        async def work_through() -> None:
            while session_ids:
                with suppress(DeviceError):
                    await self._probe(session_ids.pop())

        await asyncio.gather(*(work_through() for _ in range(PROBES_AT_ONCE)))

    async def _probe(self, session_id: str) -> None:
        """Appium answers this one itself, so it costs the device nothing."""
        if self._clock() - self._activity.last_use_here(session_id) < PROBE_SESSIONS_SECONDS:
            return
        record = await self._ownership.find(session_id)
        if record is None or record.powered_off:
            return
        session = await self._sessions.peek(record)
        try:
            await session.driver.execute(Command.GET_TIMEOUTS, timeout=PROBE_SERVERS_SECONDS)
        except Refused as error:
            await self._sessions.explained(record, error)


def _span(seconds: float) -> str:
    return f"{seconds / 60:g} min" if seconds >= 120 else f"{seconds:g} s"
