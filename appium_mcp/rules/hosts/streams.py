"""Streams to joined hosts. Any replica may want one, whichever holds the host's link.

A ticket goes through the store to that replica, and down the link. It is good for one
stream within a few seconds.
"""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from appium_mcp_base.http.host_link import WebSocket, carry, until_one_ends
from appium_mcp_devices.joined_hosts import JoinedHosts
from appium_mcp_store import Store, StoreUnavailable

DIAL_SECONDS = 10

_TICKETS = "host-tickets/"


@dataclass(frozen=True, slots=True)
class _Wanted:
    ending: asyncio.Event
    protocol: asyncio.Protocol
    connected: asyncio.Future[None]


class HostStreams:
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
