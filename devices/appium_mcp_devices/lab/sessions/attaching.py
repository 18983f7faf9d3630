"""Adopting a session that a test runner started."""

from contextlib import suppress
from typing import Any

from appium_mcp_base.errors import CallError
from appium_mcp_devices.capabilities.requested import flatten
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.lab.device_list.filters import DeviceFilter
from appium_mcp_devices.lab.pool.queue import Request
from appium_mcp_devices.lab.sessions import starting
from appium_mcp_devices.lab.sessions.drivers import record_of
from appium_mcp_devices.lab.sessions.ownership import not_owner
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Opened
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import NotSent, OutcomeUnknown, Refused, WebDriver


async def attach(
    lab: LabParts, owner: Owner, session_id: str, server_name: str | None, label: str | None
) -> SessionRecord:
    """Adopt a session that was started elsewhere."""
    candidates = _servers_for(lab, owner, server_name)
    known = await lab.ownership.find(session_id)
    past = known or await lab.ownership.ending_of(session_id)
    if past and past.owner != owner.id:
        raise await _not_found(lab, candidates)
    if known:
        return known
    server, capabilities = await _locate(lab, session_id, candidates)
    name = str(capabilities.get("platformName")).lower()
    udid = capabilities.get("deviceUDID") or capabilities.get("udid")
    has_slots = any(device.is_slot for device in lab.view.index.on_server(server.name))
    wanted = DeviceFilter(
        labels=owner.labels,
        platform=Platform(name) if name in list(Platform) else Platform.GENERAL,
        udid=None if has_slots or not udid else str(udid),
        server=server.name,
    )
    suitable = lab.view.candidates(wanted)
    if not suitable or (len(suitable) > 1 and not has_slots):
        # It is on a device that this caller may not use, or on one that cannot be told.
        raise not_owner()
    ticket = lab.replica.ticket()
    with lab.replica.working_on(ticket):
        lease, device = await lab.queue.take(Request(owner, wanted, ticket))
        opened = Opened(session_id, capabilities)
        record = record_of(
            lease, opened, lab.clock(), owner_name=owner.name, label=label, attached=True
        )
        await starting.adopt(lab, lease, device, record)
    return record


def _servers_for(lab: LabParts, owner: Owner, server_name: str | None) -> list[AppiumServer]:
    return [
        server
        for server in lab.device_list.servers.values()
        if server.attach
        and server_name in (None, server.name)
        and (
            server == lab.device_list.inventory.open_server
            or any(each.admits(owner.labels) for each in lab.view.index.on_server(server.name))
        )
    ]


async def _locate(
    lab: LabParts, session_id: str, candidates: list[AppiumServer]
) -> tuple[AppiumServer, dict[str, Any]]:
    for server in candidates:
        with suppress(Refused, NotSent, OutcomeUnknown):
            driver = WebDriver(lab.servers.connection(server), session_id)
            return server, flatten(await driver.capabilities())
    raise await _not_found(lab, candidates)


async def _not_found(lab: LabParts, candidates: list[AppiumServer]) -> CallError:
    """An outage is told for a foreign id too, or the answer would mark that id as held."""
    await lab.servers.probe(candidates)
    down = next(filter(lab.servers.is_down, candidates), None)
    return NotSent(down.name) if down else not_owner()
