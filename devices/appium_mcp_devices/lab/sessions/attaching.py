"""Adopting a session that a test runner started."""

from collections.abc import Callable
from typing import Any

from appium.webdriver.mobilecommand import MobileCommand

from appium_mcp_devices.capabilities.requested import flatten
from appium_mcp_devices.commands.answers import shaped
from appium_mcp_devices.inventory.entries import Server
from appium_mcp_devices.lab.pool.queue import Queue
from appium_mcp_devices.lab.pool.records import Wish
from appium_mcp_devices.lab.pool.roster import Roster
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.lab.servers import Servers
from appium_mcp_devices.lab.sessions.drivers import Opened, record_of
from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry, not_owner
from appium_mcp_devices.lab.sessions.starting import Starter
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import SessionRecord
from appium_mcp_devices.webdriver import NotSent, Refused, WebDriver


class Attacher:
    def __init__(
        self,
        roster: Roster,
        queue: Queue,
        servers: Servers,
        ownership: OwnershipRegistry,
        starter: Starter,
        replica: Replica,
        clock: Callable[[], float],
    ) -> None:
        self._roster = roster
        self._queue = queue
        self._servers = servers
        self._ownership = ownership
        self._starter = starter
        self._replica = replica
        self._clock = clock

    async def attach(
        self, owner: Owner, session_id: str, server_name: str | None, label: str | None
    ) -> SessionRecord:
        known = await self._ownership.find(session_id)
        past = known or await self._ownership.ending_of(session_id)
        if past and past.owner != owner.id:
            raise not_owner()
        if known:
            return known
        server, capabilities = await self._locate(owner, session_id, server_name)
        name = str(capabilities.get("platformName")).lower()
        udid = capabilities.get("deviceUDID") or capabilities.get("udid")
        has_slots = any(d.is_slot and d.server == server for d in self._roster.inventory.devices)
        wish = Wish(
            labels=owner.labels,
            platform=Platform(name) if name in list(Platform) else Platform.GENERAL,
            udid=None if has_slots or not udid else str(udid),
            server=server.name,
        )
        suitable = self._roster.suitable(wish)
        if not suitable or (len(suitable) > 1 and not has_slots):
            # It is on a device that this caller may not use, or on one that cannot be told.
            raise not_owner()
        ticket = self._replica.ticket()
        with self._replica.working_on(ticket):
            lease, _ = await self._queue.take(owner, wish, ticket, deadline=0)
            opened = Opened(session_id, capabilities)
            record = record_of(lease, opened, self._clock(), label=label, attached=True)
            await self._starter.commit(lease, record)
        return record

    async def _locate(
        self, owner: Owner, session_id: str, server_name: str | None
    ) -> tuple[Server, dict[str, Any]]:
        usable = {device.server for device in self._roster.visible_to(owner.labels)}
        unreachable = None
        for server in self._roster.inventory.servers:
            if not server.attach or server_name not in (None, server.name):
                continue
            if server in usable or server == self._roster.inventory.open_server:
                try:
                    driver = WebDriver(self._servers.connection(server), session_id)
                    return server, flatten(await _capabilities(driver))
                except Refused:
                    continue
                except NotSent as error:
                    unreachable = error
        raise unreachable or not_owner()


async def _capabilities(driver: WebDriver) -> dict[str, Any]:
    try:
        return await driver.capabilities()
    except Refused as error:
        if error.code != "not_supported":
            raise
        found = await driver.execute(MobileCommand.GET_SESSION)  # Appium 2
        return shaped(found, dict[str, Any])
