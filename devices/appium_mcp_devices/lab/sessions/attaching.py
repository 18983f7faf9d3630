"""Adopting a session that a test runner started."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from appium_mcp_base.errors import CallError
from appium_mcp_devices.capabilities.requested import flatten
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.lab.appium_servers import AppiumServers
from appium_mcp_devices.lab.device_list.filters import DeviceFilter
from appium_mcp_devices.lab.pool.queue import Queue, Request
from appium_mcp_devices.lab.pool.view import PoolView
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.lab.sessions.drivers import record_of
from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry, not_owner
from appium_mcp_devices.lab.sessions.starting import Starter
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Opened
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import NotSent, OutcomeUnknown, Refused, WebDriver


class Attacher:
    def __init__(
        self,
        view: PoolView,
        queue: Queue,
        servers: AppiumServers,
        ownership: OwnershipRegistry,
        starter: Starter,
        replica: Replica,
        clock: Callable[[], float],
    ) -> None:
        self._view = view
        self._queue = queue
        self._servers = servers
        self._ownership = ownership
        self._starter = starter
        self._replica = replica
        self._clock = clock

    async def attach(
        self, owner: Owner, session_id: str, server_name: str | None, label: str | None
    ) -> SessionRecord:
        candidates = self._candidates(owner, server_name)
        known = await self._ownership.find(session_id)
        past = known or await self._ownership.ending_of(session_id)
        if past and past.owner != owner.id:
            raise await self._not_found(candidates)
        if known:
            return known
        server, capabilities = await self._locate(session_id, candidates)
        name = str(capabilities.get("platformName")).lower()
        udid = capabilities.get("deviceUDID") or capabilities.get("udid")
        has_slots = any(device.is_slot for device in self._view.index.on_server(server.name))
        wanted = DeviceFilter(
            labels=owner.labels,
            platform=Platform(name) if name in list(Platform) else Platform.GENERAL,
            udid=None if has_slots or not udid else str(udid),
            server=server.name,
        )
        suitable = self._view.candidates(wanted)
        if not suitable or (len(suitable) > 1 and not has_slots):
            # It is on a device that this caller may not use, or on one that cannot be told.
            raise not_owner()
        ticket = self._replica.ticket()
        with self._replica.working_on(ticket):
            lease, device = await self._queue.take(Request(owner, wanted, ticket))
            opened = Opened(session_id, capabilities)
            record = record_of(
                lease, opened, self._clock(), owner_name=owner.name, label=label, attached=True
            )
            await self._starter.adopt(lease, device, record)
        return record

    def _candidates(self, owner: Owner, server_name: str | None) -> list[AppiumServer]:
        return [
            server
            for server in self._view.devices.servers.values()
            if server.attach
            and server_name in (None, server.name)
            and (
                server == self._view.devices.inventory.open_server
                or any(
                    each.admits(owner.labels) for each in self._view.index.on_server(server.name)
                )
            )
        ]

    async def _locate(
        self, session_id: str, candidates: list[AppiumServer]
    ) -> tuple[AppiumServer, dict[str, Any]]:
        for server in candidates:
            with suppress(Refused, NotSent, OutcomeUnknown):
                driver = WebDriver(self._servers.connection(server), session_id)
                return server, flatten(await driver.capabilities())
        raise await self._not_found(candidates)

    async def _not_found(self, candidates: list[AppiumServer]) -> CallError:
        """An outage is told for a foreign id too, or the answer would mark that id as held."""
        await self._servers.probe(candidates)
        down = next(filter(self._servers.is_down, candidates), None)
        return NotSent(down.name) if down else not_owner()
