"""Who may tunnel adb to a session's phone, and for how long.

A shell passes the app fence, approvals and masking, so it has a scope of its own, is refused where
those apply, and is audited.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field, replace
from functools import partial

from appium_mcp.rules.admission import Admission, Permission, identity_of
from appium_mcp.rules.hosts import HostStreams
from appium_mcp.rules.secrets import Secrets
from appium_mcp_base.call import Access, Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.host_link import until_one_ends
from appium_mcp_base.identity import Identity
from appium_mcp_devices.adb import leftovers
from appium_mcp_devices.adb.bridge import Bridge
from appium_mcp_devices.adb.packets import (
    Command,
    Malformed,
    Packet,
    Pipe,
    QueuePipe,
    StreamPipe,
    relay,
    stream_protocol,
)
from appium_mcp_devices.adb.server import AdbServer, require_adb
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord

ADB = Permission("adb", None, Access.ADB)
MAX_TUNNELS = 4
"""For one session on one replica."""
RECHECK_SECONDS = 1
_CLEAN_UP_SECONDS = 60


@dataclass
class AdbTunnels:
    admission: Admission
    lab: Lab
    secrets: Secrets
    streams: HostStreams
    environment: Mapping[str, str]
    _open: Counter[str] = field(default_factory=Counter)
    _stopping: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self.lab.before_reset.append(self._clean_up)

    async def admit(self, call: Call, session_id: str | None) -> SessionRecord | None:
        """With no session, it only tells whether the caller could have a tunnel."""
        return await self.admission.admit(call, partial(self._admit, call, session_id))

    async def carry(self, call: Call, record: SessionRecord, developer: Pipe) -> None:
        """Until either end closes. Raises CallError once the caller may no longer have it."""
        session, activity = await self.lab.peek(record), asyncio.Event()
        witness = leftovers.TunnelWitness(session)

        async def outwards(packet: Packet) -> bool:
            activity.set()
            if packet.command is Command.OPEN:
                await self._require_holder(call, record)
                await self._audit(call, packet.text)
            await witness.before(packet)
            return True

        async def back(packet: Packet) -> bool:
            await witness.after(packet)
            return True

        self._open[record.lease_id] += 1
        try:
            async with self._bridge_to(session.device) as bridge:
                await until_one_ends(
                    relay(developer, bridge, outwards, back),
                    self._recheck(call, record, activity),
                    self._stopping.wait(),
                )
        except Malformed as error:
            raise CallError(ErrorCode.INVALID_ARGUMENTS, str(error), retryable=True) from None
        finally:
            self._open -= Counter([record.lease_id])

    def close(self) -> None:
        self._stopping.set()

    async def _admit(self, call: Call, session_id: str | None) -> SessionRecord | None:
        self._require_unrestricted(identity_of(call))
        if session_id is None:
            return None
        owner = self.admission.owner(call)
        record = await self.lab.ownership.resolve(owner, session_id)
        call.session_id, call.device = record.id, record.device
        if self._open[record.lease_id] >= MAX_TUNNELS:
            message = f"A session has at most {MAX_TUNNELS} tunnels. Close one."
            raise CallError(ErrorCode.RATE_LIMITED, message, retryable=True)
        async with self.lab.use(owner, record) as session:
            require_adb(session.device)
            await self.secrets.rule_out(session.notes)
        return record

    def _require_unrestricted(self, identity: Identity) -> None:
        admission = self.admission
        if admission.settings.read_only:
            why = "This lab is read-only"
        elif admission.fence_of(identity):
            why = "The operator keeps you to certain apps, and a shell would reach them all"
        elif admission.auth.config.confirm:
            why = "Some calls need an approval in this lab, and a shell would get round that"
        else:
            return
        raise CallError(ErrorCode.NOT_ALLOWED, f"{why}, so you cannot have adb.")

    async def _audit(self, call: Call, service: str) -> None:
        """A line for each stream, with its kind alone, since a command may hold a password."""
        kind = service.partition(":")[0].partition(",")[0]
        line = replace(call, action=kind if kind.isidentifier() and len(kind) < 20 else "other")
        await self.admission.auth.after_call(line, None)

    async def _require_holder(self, call: Call, record: SessionRecord) -> None:
        identity = await self.admission.recheck(call.credential or "", call.client_address, [ADB])
        self._require_unrestricted(identity)
        now = await self.lab.ownership.resolve(self.admission.owner_of(identity), record.id)
        if now.lease_id != record.lease_id:
            raise CallError(ErrorCode.SESSION_ENDED, "The session has ended.")

    async def _recheck(self, call: Call, record: SessionRecord, activity: asyncio.Event) -> None:
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            await self._require_holder(call, record)
            if activity.is_set():
                activity.clear()
                self.lab.activity.begin(record.id)
                self.lab.activity.end(record.id)

    @asynccontextmanager
    async def _bridge_to(self, device: Device) -> AsyncIterator[Pipe]:
        if device.server.is_joined:
            name, _, host = device.name.rpartition("@")
            ends: list[StreamPipe] = []
            try:
                await self.streams.dial(host, stream_protocol(ends.append), name)
            except ConnectionError as error:
                raise CallError(ErrorCode.UNAVAILABLE, str(error), retryable=True) from None
            with closing(ends[0].writer):
                yield ends[0]
            return
        ours, bridges = QueuePipe.pair()
        bridge = Bridge(bridges, AdbServer.of(device, self.environment), device.model)
        running = asyncio.create_task(bridge.run())
        try:
            yield ours
        finally:
            running.cancel()
            await asyncio.wait([running])

    async def _clean_up(self, session: Session) -> None:
        """The tunnels on every replica end first, so that none acts after the reset."""
        if await self.secrets.are_ruled_out(session.notes):
            await asyncio.sleep(2 * RECHECK_SECONDS)
        if await leftovers.has_left_something(session):
            async with (
                asyncio.timeout(_CLEAN_UP_SECONDS),
                self._bridge_to(session.device) as bridge,
            ):
                await leftovers.clean_up(session, bridge)
