"""Joined hosts: each one's link from its first report to its end, its streams, and its drain."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

import structlog
from aiohttp import WSMsgType, web
from pydantic import ValidationError

from appium_mcp.rules.admission import Admission, identity_of
from appium_mcp.version import VERSION
from appium_mcp_auth.authorizer import HOST_SCOPE
from appium_mcp_base.bounded_json import UnreadableJson, load_json
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.host_link import PROTOCOL, WebSocket, carry, until_one_ends
from appium_mcp_base.identity import Identity
from appium_mcp_devices.inventory.entries import device_key, joined_host
from appium_mcp_devices.joined_hosts import JoinedHosts, Report
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_store import Store, StoreUnavailable

DIAL_SECONDS = 10

_TICKETS = "host-tickets/"


MAX_HOSTS_PER_CALLER = 1000
MAX_REPORT_VALUES = 40_000
FIRST_REPORT_SECONDS = 10
RECHECK_SECONDS = 1
REST_SECONDS = 0.5
"""After each report, so that a host cannot keep the store busy."""

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _Wanted:
    ending: asyncio.Event
    protocol: asyncio.Protocol
    connected: asyncio.Future[None]


class HostStreams:
    """Any replica may want a stream, whichever holds the host's link. A ticket goes through the
    store to that replica, and down the link. It is good for one stream within a few seconds."""

    def __init__(self, store: Store, hosts: JoinedHosts, own_url: Callable[[], str]) -> None:
        self.send_ticket: dict[str, Callable[[dict[str, str]], None]] = {}
        """For each link that this replica holds."""
        self._store, self._hosts, self._own_url = store, hosts, own_url
        self._wanted: dict[str, _Wanted] = {}
        self._cut: dict[str, dict[str, asyncio.Event]] = defaultdict(dict)
        """By host and link. Its streams end with it, so nothing waits on one that is silent."""
        hosts.on_change.append(self._host_changed)

    async def start(self) -> None:
        await self._store.watch(_TICKETS, self._ticket_stored)

    def ending_of(self, name: str, link: str) -> asyncio.Event:
        ending = self._cut[name].setdefault(link, asyncio.Event())
        self._host_changed(name)
        return ending

    async def dial(self, name: str, protocol: asyncio.Protocol, adb_of: str = "") -> None:
        """For HTTP, or for adb's packets to the host's phone of that name."""
        host = self._hosts.by_name.get(name)
        if host is None or host.link is None:
            raise ConnectionRefusedError(f"The host {name} has no link.")
        ticket, connected = secrets.token_hex(24), asyncio.get_running_loop().create_future()
        ending = self.ending_of(name, host.link)
        self._wanted[ticket] = _Wanted(ending, protocol, connected)
        try:
            async with asyncio.timeout(DIAL_SECONDS):
                # The stream may reach any replica, which looks here for where to pass it on.
                stored = f"{host.link} {self._own_url()} {adb_of}"
                await self._store.commit({_TICKETS + ticket: stored}, ttl=DIAL_SECONDS)
                await until_one_ends(connected, ending.wait())
        except (TimeoutError, StoreUnavailable):
            connected.cancel()
        finally:
            self._wanted.pop(ticket, None)
        if connected.cancelled():
            raise ConnectionRefusedError(f"The host {name} opened no stream.")

    def is_wanted_here(self, ticket: str) -> bool:
        return ticket in self._wanted

    async def replica_that_wants(self, ticket: str) -> str | None:
        """Its URL, unless it is this one, which has given up."""
        stored = await self._store.get(_TICKETS + ticket) if ticket.isalnum() else None
        url = stored and stored.split(" ")[1]
        return url if url != self._own_url() else None

    async def carry(self, ticket: str, socket: WebSocket) -> None:
        wanted = self._wanted.pop(ticket, None)
        if wanted is None or wanted.connected.done():
            return
        carrying = asyncio.ensure_future(carry(socket, wanted.protocol))
        # Scheduled after the task's first step, which connects the protocol.
        asyncio.get_running_loop().call_soon(_settle, wanted)
        await until_one_ends(carrying, wanted.ending.wait())

    def _ticket_stored(self, key: str, value: str | None) -> None:
        link, _, rest = (value or "").partition(" ")
        _, _, adb_of = rest.partition(" ")
        if send := self.send_ticket.get(link):
            send({"ticket": key.removeprefix(_TICKETS)} | ({"adb": adb_of} if adb_of else {}))

    def _host_changed(self, name: str) -> None:
        host, links = self._hosts.by_name.get(name), self._cut.get(name, {})
        for link in list(links):
            if host is None or host.link != link:
                links.pop(link).set()


def _settle(wanted: _Wanted) -> None:
    if not wanted.connected.done():
        wanted.connected.set_result(None)
    elif transport := getattr(wanted.protocol, "transport", None):
        transport.close()


@dataclass
class HostDrains:
    """A drained host is a drain on each of its phones. Those carry the host's reason, which tells
    them from one that an admin put on a single phone."""

    lab: Lab
    hosts: JoinedHosts

    async def change(self, name: str, reason: str | None) -> None:
        """None ends it."""
        before = self.hosts.by_name[name].drained
        drains = await self.lab.devices.drains_on(joined_host(name))
        keys = {key for key, why in drains.items() if why == before}
        await self.hosts.set_drained(name, reason)
        if reason and (host := self.hosts.by_name.get(name)):
            keys |= _keys_of(host.report) - drains.keys()
        await self.lab.devices.set_drains(keys, reason)

    async def forget(self, name: str) -> None:
        """Whoever takes the name next starts with none."""
        await self.lab.devices.set_drains(await self.lab.devices.drains_on(joined_host(name)), None)

    @asynccontextmanager
    async def following(self, report: Report, owner: str) -> AsyncIterator[None]:
        """Around the storing of a report, so that a new phone is never free for a moment."""
        known = self.hosts.by_name.get(report.name)
        if known is None or known.owner != owner or known.report.devices == report.devices:
            yield
            return
        new = _keys_of(report) - _keys_of(known.report)
        await self._bring_up_to_date(report.name, new)
        try:
            yield
        finally:  # The report may have been refused, or the host drained meanwhile.
            await self._bring_up_to_date(report.name, new, only_listed=True)

    async def _bring_up_to_date(self, name: str, new: set[str], only_listed: bool = False) -> None:
        if (host := self.hosts.by_name.get(name)) is None or not host.drained:
            return
        drains = await self.lab.devices.drains_on(joined_host(name))
        wanted = _keys_of(host.report) | (set() if only_listed else new)
        await self.lab.devices.set_drains((new & wanted) - drains.keys(), host.drained)
        gone = {key for key, why in drains.items() if why == host.drained} - wanted
        await self.lab.devices.set_drains(gone, None)


def _keys_by_name(report: Report) -> dict[str, str]:
    host = joined_host(report.name)
    return {
        each.name: device_key(
            host, each.hardware_serial or each.udid or f"{each.name}@{report.name}"
        )
        for each in report.devices
    }


def _keys_of(report: Report) -> set[str]:
    return set(_keys_by_name(report).values())


class HostLinks:
    def __init__(
        self, admission: Admission, lab: Lab, hosts: JoinedHosts, streams: HostStreams
    ) -> None:
        self.joined, self.streams, self.drains = hosts, streams, HostDrains(lab, hosts)
        self._admission, self._lab = admission, lab
        self._stopping = asyncio.Event()

    async def hold(self, call: Call, socket: web.WebSocketResponse) -> None:
        """Until the link breaks. Raises CallError with what the host is to be told."""
        link, tickets = secrets.token_hex(12), asyncio.Queue[dict[str, str]]()
        self.streams.send_ticket[link] = tickets.put_nowait
        try:
            name = await self._admission.admit(call, partial(self._join, call, socket, link))
            await socket.send_json({"joined": name, "version": VERSION})
            log.info("host joined", host=name)
            await until_one_ends(
                self._take_reports(socket, name, link, identity_of(call).id),
                _send_tickets(socket, tickets),
                self._recheck(call),
                self.streams.ending_of(name, link).wait(),
                self._stopping.wait(),
            )
            if name not in self.joined.by_name:
                raise CallError(
                    ErrorCode.NOT_ALLOWED, "An admin has removed this host from the lab."
                )
        finally:
            del self.streams.send_ticket[link]
            if name := call.notes.get("host", ""):
                self._lab.replica.spawn_retrying(partial(self.joined.update, name, link, link=None))

    def close(self) -> None:
        self._stopping.set()

    async def drop_dead_links(self) -> None:
        if any(host.link for host in self.joined.by_name.values()):
            hosts, replica = list(self.joined.by_name.items()), self._lab.replica
            is_orphan = await replica.orphan_test()
            for name, host in hosts:
                if host.link and host.replica != replica.id and is_orphan(host.replica, ""):
                    await self.joined.update(name, host.link, link=None, seen_at=host.seen_at)

    async def _join(self, call: Call, socket: web.WebSocketResponse, link: str) -> str:
        identity = identity_of(call)
        self._require_scope(identity)
        try:
            report = _parsed((await socket.receive(FIRST_REPORT_SECONDS)).data)
        except TimeoutError:
            raise CallError(ErrorCode.TIMEOUT, "No report came.", retryable=True) from None
        others = (host for name, host in self.joined.by_name.items() if name != report.name)
        if sum(host.owner == identity.id for host in others) >= MAX_HOSTS_PER_CALLER:
            message = f"One credential may have {MAX_HOSTS_PER_CALLER} hosts. Forget the old ones."
            raise CallError(ErrorCode.TOO_LARGE, message)
        call.notes["host"] = report.name
        async with self.drains.following(report, identity.id):
            await self.joined.join(report, identity.id, link, self._lab.replica.id)
        await self._note_health(report)
        return report.name

    async def _note_health(self, report: Report) -> None:
        keys = _keys_by_name(report)
        await self._lab.readings.note({keys[n]: h for n, h in report.health.items() if n in keys})

    async def _take_reports(
        self, socket: web.WebSocketResponse, name: str, link: str, owner: str
    ) -> None:
        async for message in socket:
            if message.type is WSMsgType.ERROR:
                return
            if (report := _parsed(message.data)).name != name:
                raise CallError(ErrorCode.NOT_ALLOWED, "A link is for one host's name.")
            with suppress(StoreUnavailable):  # The next report says it all again.
                async with self.drains.following(report, owner):
                    await self.joined.update(name, link, report=report)
                await self._note_health(report)
            await asyncio.sleep(REST_SECONDS)

    async def _recheck(self, call: Call) -> None:
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            try:
                credential = call.credential or ""
                self._require_scope(
                    await self._admission.recheck(credential, call.client_address, ())
                )
            except StoreUnavailable:
                continue
            except CallError as error:
                if not error.retryable:
                    raise

    def _require_scope(self, identity: Identity) -> None:
        if HOST_SCOPE not in identity.scopes and not self._admission.auth.is_admin(identity):
            raise CallError(
                ErrorCode.INSUFFICIENT_SCOPE,
                f"A host needs the scope {HOST_SCOPE}. The operator makes such a key with "
                f"`appium-mcp-auth keygen --id NAME --subject NAME --scopes {HOST_SCOPE} --save`.",
            )


async def _send_tickets(
    socket: web.WebSocketResponse, tickets: asyncio.Queue[dict[str, str]]
) -> None:
    while True:
        await socket.send_json(await tickets.get())


def _parsed(message: object) -> Report:
    try:
        sent = load_json(message, MAX_REPORT_VALUES) if isinstance(message, str) else None
    except UnreadableJson:
        sent = None
    if not isinstance(sent, dict):
        problem = f"A report is a JSON object of up to 512 KB and {MAX_REPORT_VALUES:,} values."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, problem)
    if sent.get("protocol") != PROTOCOL:
        raise CallError(
            ErrorCode.NOT_SUPPORTED,
            f"This host's version cannot join a lab of version {VERSION}. Install that here.",
        )
    try:
        return Report.model_validate(sent)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))[:100]
        message = f"The host's report is refused at '{where}': {first['msg']}."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message) from None
