"""Asking Appium whether its servers are up and still have their sessions."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from appium_mcp_base.errors import CallError
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.lab.appium_servers import AppiumServers
from appium_mcp_devices.lab.device_list.stored import StoredDeviceList
from appium_mcp_devices.lab.replica import Peers
from appium_mcp_devices.lab.sessions.activity import Activity
from appium_mcp_devices.lab.sessions.endings import Endings
from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry
from appium_mcp_devices.lab.sessions.turns import Turns
from appium_mcp_devices.webdriver import Refused

PROBE_SERVERS_SECONDS = 5
SERVERS_PER_SECOND = {None: 250, False: 50, True: 50}
"""The most that all replicas together ask, by what is known of the server. In a large lab each is
then asked less often, which is enough: a create finds out at once that its server is down."""
PROBE_SESSIONS_SECONDS = 30
SESSIONS_AT_ONCE = 8


class ServerProbes:
    def __init__(
        self, devices: StoredDeviceList, servers: AppiumServers, clock: Callable[[], float]
    ) -> None:
        self._devices = devices
        self._servers = servers
        self._clock = clock
        self._asked_at: dict[str, float] = {}

    def take_due(self, peers: Peers) -> list[AppiumServer]:
        """The servers that this replica should ask now. Called once a second."""
        now, name, by_address = self._clock(), self._devices.name, self._devices.servers_by_address
        self._asked_at = asked_at = {
            address: self._asked_at.get(address, -math.inf)
            for address, (server, *_) in by_address.items()
            if peers.is_mine(name, server.host)
        }
        replicas, due = len(peers.sharing(name)), []
        taken: Counter[bool | None] = Counter()
        for address in sorted(asked_at, key=asked_at.__getitem__):
            if now - asked_at[address] < PROBE_SERVERS_SECONDS:
                break
            known = self._servers.answers(server := by_address[address][0])
            if taken[known] * replicas < SERVERS_PER_SECOND[known]:
                taken[known] += 1
                asked_at[address] = now
                due.append(server)
        return due


class SessionProbes:
    def __init__(
        self,
        ownership: OwnershipRegistry,
        activity: Activity,
        turns: Turns,
        endings: Endings,
        clock: Callable[[], float],
    ) -> None:
        self._ownership = ownership
        self._activity = activity
        self._turns = turns
        self._endings = endings
        self._clock = clock
        self._due_at = 0.0
        self._running = False

    def is_due(self) -> bool:
        return not self._running and self._clock() >= self._due_at

    async def run(self, session_ids: list[str]) -> None:
        async def work_through() -> None:
            while session_ids:
                with suppress(CallError):
                    await self._probe(session_ids.pop())

        self._running, self._due_at = True, self._clock() + PROBE_SESSIONS_SECONDS
        try:
            await asyncio.gather(*(work_through() for _ in range(SESSIONS_AT_ONCE)))
        finally:
            self._running = False

    async def _probe(self, session_id: str) -> None:
        """Appium answers this one itself, so it costs the device nothing."""
        if self._clock() - self._activity.last_use_here(session_id) < PROBE_SESSIONS_SECONDS:
            return
        record = await self._ownership.find(session_id)
        if record is None or record.powered_off:
            return
        session = await self._turns.peek(record)
        try:
            await session.driver.ping_server(PROBE_SERVERS_SECONDS)
        except Refused as error:
            await self._endings.explain_refusal(record, error)
