"""What keeps a lab running with nobody there. Each lease and each host falls to one replica.

While replicas come and go, two may think that one is theirs. Each step is a compare-and-set, so it
still happens once.
"""

import asyncio
import math
from collections import Counter
from contextlib import suppress

from appium_mcp_base.errors import CallError
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.replica import Peers
from appium_mcp_devices.lab.sessions import endings, resetting, turns
from appium_mcp_devices.lab.sessions.ownership import NOT_TAKEN
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.webdriver import Refused
from appium_mcp_store.migration import HEARTBEATS

PROBE_SERVERS_SECONDS = 5
SERVERS_PER_SECOND = {None: 250, False: 50, True: 50}
"""The most that all replicas together ask, by what is known of the server. In a large lab each is
then asked less often, which is enough: a create finds out at once that its server is down."""
PROBE_SESSIONS_SECONDS = 30
SESSIONS_AT_ONCE = 8


class Upkeep:
    def __init__(self, lab: LabParts) -> None:
        self._lab = lab
        self._servers_asked_at: dict[str, float] = {}
        self._sessions_due_at = 0.0

    async def run_once(self) -> None:
        """Talks only to the store. What needs a device goes to the background."""
        lab = self._lab
        await _recover_orphans(lab)
        peers = await lab.replica.peers()
        leases = list(lab.view.leases.by_key.values())
        await lab.activity.flush({each.session_id for each in leases if each.state == "active"})
        sessions = []
        for lease in leases:
            if not peers.is_mine(lease.device_list, lease.device_key):
                continue
            if lease.state == "active" and lease.session_id:
                sessions.append(lease.session_id)
                await _end_if_expired(lab, lease.session_id, lease)
            elif lease.state == "quarantined" and lease.check_at <= lab.clock():
                lab.replica.spawn(resetting.check(lab, lease), lease.ticket)
        if servers := self._take_servers_due(peers):
            lab.replica.spawn(lab.servers.probe(servers))
        if lab.clock() >= self._sessions_due_at:
            lab.replica.spawn(self._probe_sessions(sessions))

    def _take_servers_due(self, peers: Peers) -> list[AppiumServer]:
        """Those that this replica should ask now whether they are up."""
        now, listed = self._lab.clock(), self._lab.device_list
        self._servers_asked_at = asked_at = {
            address: self._servers_asked_at.get(address, -math.inf)
            for address, (server, *_) in listed.servers_by_address.items()
            if peers.is_mine(listed.name, server.host)
        }
        replicas, due = len(peers.sharing(listed.name)), []
        taken: Counter[bool | None] = Counter()
        for address in sorted(asked_at, key=asked_at.__getitem__):
            if now - asked_at[address] < PROBE_SERVERS_SECONDS:
                break
            known = self._lab.servers.answers(server := listed.servers_by_address[address][0])
            if taken[known] * replicas < SERVERS_PER_SECOND[known]:
                taken[known] += 1
                asked_at[address] = now
                due.append(server)
        return due

    async def _probe_sessions(self, session_ids: list[str]) -> None:
        async def work_through() -> None:
            while session_ids:
                with suppress(CallError):
                    await _end_if_lost(self._lab, session_ids.pop())

        next_round, self._sessions_due_at = self._lab.clock() + PROBE_SESSIONS_SECONDS, math.inf
        try:
            await asyncio.gather(*(work_through() for _ in range(SESSIONS_AT_ONCE)))
        finally:
            self._sessions_due_at = next_round


async def _end_if_lost(lab: LabParts, session_id: str) -> None:
    """Appium answers this question itself, so it costs the device nothing."""
    if lab.clock() - lab.activity.last_use_here(session_id) < PROBE_SESSIONS_SECONDS:
        return
    record = await lab.ownership.find(session_id)
    if record is None or record.powered_off:
        return
    session = await turns.peek(lab, record)
    try:
        await session.driver.ping_server(PROBE_SERVERS_SECONDS)
    except Refused as error:
        await endings.explain_refusal(lab, record, error)


async def _recover_orphans(lab: LabParts) -> None:
    """Finish what a replica that died, or a call that lost the store, left half done."""
    waiters = list(lab.view.lines.waiters.values())
    leases = [
        each
        for each in lab.view.leases.by_key.values()
        if each.state not in ("active", "quarantined")
    ]
    if not waiters and not leases:
        return
    is_orphan = await lab.replica.orphan_test()
    for waiter in waiters:
        if is_orphan(waiter.replica, waiter.ticket):
            await lab.queue.give_up(waiter)
    for lease in leases:
        if is_orphan(lease.replica, lease.ticket):
            reason = f"The server was interrupted while the device was {lease.state}."
            # A peer that has come back since counts on its heartbeat, and carries on.
            silent = {} if lease.replica == lab.replica.id else {HEARTBEATS + lease.replica: None}
            await lab.leases.quarantine(lease, reason, check_in=0, expect=silent)


async def _end_if_expired(lab: LabParts, session_id: str, lease: Lease) -> None:
    now, limits = lab.clock(), lab.timeouts
    if now - lease.since > limits.session:
        reason = f"it expired at the age limit of {_span(limits.session)}"
    elif lease.offer and lease.offer.is_hold:
        if now < lease.offer.until:
            return
        reason = NOT_TAKEN
    elif now - lease.since > limits.idle and await lab.activity.is_idle(session_id):
        reason = f"it expired after {_span(limits.idle)} without use"
    else:
        return
    await endings.end_lease(lab, lease, reason)


def _span(seconds: float) -> str:
    return f"{seconds / 60:g} min" if seconds >= 120 else f"{seconds:g} s"
