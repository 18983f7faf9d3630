"""Opening and closing Appium's side of a session."""

import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from appium_mcp_base.errors import CallError, ErrorCode, ignoring
from appium_mcp_devices.capabilities.requested import Defaults, Requested, flatten
from appium_mcp_devices.cleanup.noting_changes import ChangeWitness
from appium_mcp_devices.interaction.settling import note_action
from appium_mcp_devices.inventory.entries import JOINED_DOMAIN, Device
from appium_mcp_devices.lab.appium_servers import AppiumServers
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.sessions.capabilities import compose, new_session_body
from appium_mcp_devices.leftovers import ChoiceOf, LeftoverRecord, Leftovers
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Opened, Session
from appium_mcp_devices.session_record import Notes, SessionRecord
from appium_mcp_devices.sight import Sight
from appium_mcp_devices.system_apps import webdriveragent_id
from appium_mcp_devices.webdriver import NotSent, OutcomeUnknown, WebDriver, parse_answer
from appium_mcp_devices.webdriver.driver import Guard, segment
from appium_mcp_store import Store
from appium_mcp_store.migration import HEARTBEATS

TypedSecrets = Callable[[Notes], Awaitable[Sequence[str]]]
"""From a session's notes to the texts that its driver masks."""


class _NewSession(BaseModel):
    id: str = Field(alias="sessionId")


@dataclass(frozen=True)
class Drivers:
    store: Store
    servers: AppiumServers
    defaults: Defaults
    choice_of: Callable[[Device], ChoiceOf]
    typed_secrets: TypedSecrets | None
    _sights: dict[str, tuple[str, Sight]] = field(default_factory=dict)
    """By device, with the driver's session that each is of."""

    def capabilities(self, lease: Lease, device: Device, requested: Requested) -> dict[str, Any]:
        return compose(lease, device, requested, self.defaults, self.servers.timeouts)

    async def open(
        self, lease: Lease, device: Device, requested: Requested, guard: Guard
    ) -> Opened:
        capabilities = self.capabilities(lease, device, requested)
        await guard()
        return await self.open_with(device, capabilities)

    async def open_with(self, device: Device, capabilities: dict[str, Any]) -> Opened:
        try:
            value = await self.servers.connection(device.server).send(
                "POST",
                "/session",
                new_session_body(capabilities),
                timeout=self.servers.timeouts.start,
                read=False,
            )
        except NotSent:
            await self.servers.mark(device.server, answers=False)
            raise
        try:
            driver_id = segment(parse_answer(value, _NewSession).id, "a session id")
        except CallError:
            unnamed = "Appium's answer names no session."
            raise OutcomeUnknown(ErrorCode.DEVICE_ERROR, unnamed, read=False) from None
        answered = value.get("capabilities")
        return Opened(
            driver_id, capabilities, flatten(answered if isinstance(answered, dict) else {})
        )

    async def quit(self, device: Device, driver_id: str, guard: Guard) -> None:
        """A session that Appium no longer knows has ended already."""
        with ignoring(ErrorCode.SESSION_ENDED):
            await WebDriver(self.servers.connection(device.server), driver_id, guard).quit()

    def session(self, record: SessionRecord, device: Device, guard: Guard, **more: Any) -> Session:
        """For the lab's own work."""
        wire = WebDriver(self.servers.connection(device.server), record.driver_id, guard)
        notes, empty = Notes(self.store, record.lease_id), partial(_no_leftovers, record, device)
        leftovers = LeftoverRecord(self.store, empty, device.key, guard, self.choice_of(device))
        return Session(record, device, wire, notes, leftovers, self._sight_of(record), **more)

    def _sight_of(self, record: SessionRecord) -> Sight:
        driver_id, sight = self._sights.get(record.device_key, (None, None))
        if sight is None or driver_id != record.driver_id:
            sight = Sight(self.servers.timeouts.reaction, self._has_peers)
            self._sights[record.device_key] = record.driver_id, sight
        return sight

    async def _has_peers(self) -> bool:
        return len(await self.store.scan(HEARTBEATS, cached=True)) > 1

    def holders_session(
        self, record: SessionRecord, device: Device, guard: Guard, **more: Any
    ) -> Session:
        """Its replies are masked, and what its commands leave is noted."""
        session = self.session(record, device, guard, **more)
        wire, notes = session.wire, session.notes
        wire.hidden_texts = partial(self.typed_secrets, notes) if self.typed_secrets else None
        # The far end cleans a slot's phone, and a browser starts with a new profile.
        if not device.is_slot and record.platform is not Platform.GENERAL:
            wire.witness = ChangeWitness(partial(self.session, record, device, guard))
        wire.after_change = partial(note_action, session.sight, notes)
        return session


def _no_leftovers(record: SessionRecord, device: Device) -> Leftovers:
    return Leftovers(
        device_key=device.key,
        device=device.name,
        host=device.server.host,
        platform=record.platform,
        udid=device.udid,
        owner=record.owner,
        since=record.created_at,
    )


def record_of(lease: Lease, opened: Opened, now: float, **more: Any) -> SessionRecord:
    capabilities = opened.capabilities
    app_id = capabilities.get("appPackage") or capabilities.get("bundleId")
    mjpeg_port = capabilities.get("mjpegServerPort")
    # A joined host could answer with the id of a session that is somebody else's.
    is_joined = JOINED_DOMAIN + ":" in lease.server_address
    return SessionRecord(
        id=str(uuid.uuid4()) if is_joined else opened.driver_id,
        driver_id=opened.driver_id,
        owner=lease.owner,
        device=lease.device,
        device_key=lease.device_key,
        lease_id=lease.ticket,
        platform=lease.platform,
        automation=str(capabilities.get("automationName") or capabilities.get("browserName") or ""),
        created_at=now,
        was_warm=opened.was_warm,
        app_id=app_id if isinstance(app_id, str) else None,
        os_version=str(capabilities.get("platformVersion") or "")[:20] or None,
        app_activity=str(capabilities.get("appActivity") or "") or None,
        agent_app_id=webdriveragent_id(capabilities) if lease.platform is Platform.IOS else None,
        mjpeg_port=mjpeg_port if isinstance(mjpeg_port, int) else None,
        **more,
    )
