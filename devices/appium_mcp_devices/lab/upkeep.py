"""What keeps a lab running with nobody there. Each lease and each host falls to one replica.

While replicas come and go, two may think that one is theirs. Each step is a compare-and-set, so it
still happens once.
"""

from collections.abc import Callable

from appium_mcp_devices.lab.appium_servers import AppiumServers
from appium_mcp_devices.lab.pool.leases import Leases
from appium_mcp_devices.lab.pool.queue_entries import QueueEntries
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.pool.view import PoolView
from appium_mcp_devices.lab.probes import ServerProbes, SessionProbes
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.lab.sessions.activity import Activity
from appium_mcp_devices.lab.sessions.endings import Endings
from appium_mcp_devices.lab.sessions.handback import Handback
from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry
from appium_mcp_devices.lab.sessions.turns import Turns
from appium_mcp_store.migration import HEARTBEATS


class Upkeep:
    def __init__(
        self,
        view: PoolView,
        leases: Leases,
        places: QueueEntries,
        servers: AppiumServers,
        ownership: OwnershipRegistry,
        activity: Activity,
        turns: Turns,
        endings: Endings,
        handback: Handback,
        replica: Replica,
        clock: Callable[[], float],
    ) -> None:
        self._view = view
        self._leases = leases
        self._places = places
        self._servers = servers
        self._ownership = ownership
        self._activity = activity
        self._endings = endings
        self._handback = handback
        self._replica = replica
        self._clock = clock
        self._server_probes = ServerProbes(view.devices, servers, clock)
        self._session_probes = SessionProbes(ownership, activity, turns, endings, clock)

    async def run_once(self) -> None:
        """Talks only to the store. What needs a device goes to the background."""
        await self._recover_orphans()
        peers = await self._replica.peers()
        leases = list(self._view.leases.by_key.values())
        await self._activity.flush({each.session_id for each in leases if each.state == "active"})
        sessions = []
        for lease in leases:
            if not peers.is_mine(lease.device_list, lease.device_key):
                continue
            if lease.state == "active" and lease.session_id:
                sessions.append(lease.session_id)
                await self._end_if_expired(lease.session_id, lease)
            elif lease.state == "quarantined" and lease.check_at <= self._clock():
                self._replica.spawn(self._handback.check(lease), lease.ticket)
        if servers := self._server_probes.take_due(peers):
            self._replica.spawn(self._servers.probe(servers))
        if self._session_probes.is_due():
            self._replica.spawn(self._session_probes.run(sessions))

    async def _recover_orphans(self) -> None:
        """Finish what a replica that died, or a call that lost the store, left half done."""
        waiters = list(self._view.lines.waiters.values())
        leases = [
            each
            for each in self._view.leases.by_key.values()
            if each.state not in ("active", "quarantined")
        ]
        if not waiters and not leases:
            return
        is_orphan = await self._replica.orphan_test()
        for waiter in waiters:
            if is_orphan(waiter.replica, waiter.ticket):
                await self._places.give_up(waiter)
        for lease in leases:
            if is_orphan(lease.replica, lease.ticket):
                reason = f"The server was interrupted while the device was {lease.state}."
                # A peer that has come back since counts on its heartbeat, and carries on.
                silent = (
                    {} if lease.replica == self._replica.id else {HEARTBEATS + lease.replica: None}
                )
                await self._leases.quarantine(lease, reason, check_in=0, expect=silent)

    async def _end_if_expired(self, session_id: str, lease: Lease) -> None:
        now, limits = self._clock(), self._servers.timeouts
        if now - lease.since > limits.session:
            reason = f"it expired at the age limit of {_span(limits.session)}"
        elif now - lease.since > limits.idle and await self._activity.is_idle(session_id):
            reason = f"it expired after {_span(limits.idle)} without a call"
        else:
            return
        if record := await self._ownership.find(session_id):
            await self._endings.end(record, reason)


def _span(seconds: float) -> str:
    return f"{seconds / 60:g} min" if seconds >= 120 else f"{seconds:g} s"
