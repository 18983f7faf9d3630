"""Connections to the Appium servers, which of them answer, and sessions opened straight on one.

The store holds which answer, so that one replica's probe serves them all.
"""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

import structlog
from pydantic import BaseModel

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.requested import flatten
from appium_mcp_devices.inventory.entries import AppiumServer, Device
from appium_mcp_devices.webdriver import AppiumConnection, Timeouts, parse_answer
from appium_mcp_devices.webdriver.driver import segment
from appium_mcp_devices.webdriver.http_client import Dial, HttpClient
from appium_mcp_store import Store
from appium_mcp_store.records import mirror

PROBE_TIMEOUT_SECONDS = 3

log = structlog.get_logger()


class AppiumServers:
    def __init__(self, store: Store, list_folder: str, timeouts: Timeouts, dial: Dial) -> None:
        self.http = HttpClient(dial)
        self.timeouts = timeouts
        self.on_change: Callable[[str], None] = lambda address: None
        self._store = store
        self._folder = list_folder + "server/"
        self._connections: dict[AppiumServer | str, AppiumConnection] = {}
        self._answers: dict[str, bool] = {}

    def connection(self, server: AppiumServer) -> AppiumConnection:
        # A joined host's server is another at each of its restarts, or as often as it likes.
        key = server.address if server.is_joined else server
        connection = self._connections.get(key)
        if connection is None or (server.is_joined and connection.server != server):
            connection = self._connections[key] = AppiumConnection(server, self.http, self.timeouts)
        return connection

    def answers(self, server: AppiumServer) -> bool | None:
        """None until it has been asked."""
        return self._answers.get(server.plain_address)

    def is_down(self, server: AppiumServer) -> bool:
        return self.answers(server) is False

    def apply(self, key: str, value: str | None) -> None:
        """A change under the device list's folder."""
        if key.startswith(self._folder):
            address = key.removeprefix(self._folder)
            mirror(self._answers, address, None if value is None else value == "up")
            self.on_change(address)

    async def mark(self, server: AppiumServer, *, answers: bool) -> None:
        if self.answers(server) == answers:
            return
        if self.is_down(server) == answers:
            log.warning("appium is back" if answers else "appium is down", server=server.name)
        await self._store.commit({self._folder + server.plain_address: "up" if answers else "down"})

    async def forget(self) -> None:
        """For the first replica to start, since what was known may be days old."""
        await self._store.commit(dict.fromkeys(self._folder + each for each in self._answers))

    async def probe(self, servers: Iterable[AppiumServer]) -> None:
        await asyncio.gather(*map(self._probe, servers))

    async def _probe(self, server: AppiumServer) -> None:
        try:
            await self.ask(server, "GET", "/status")
        except CallError as error:
            # Some device clouds have no status route; any answer shows that they are there.
            answers = error.code not in (ErrorCode.TIMEOUT, ErrorCode.APPIUM_UNREACHABLE)
        else:
            answers = True
        await self.mark(server, answers=answers)

    async def ask(self, server: AppiumServer, method: str, path: str, body: object = None) -> Any:
        """For what changes nothing, and what a working server answers at once."""
        connection = self.connection(server)
        return await connection.send(method, path, body, timeout=PROBE_TIMEOUT_SECONDS, read=True)


class _Listed(BaseModel):
    id: str
    created: float = 0
    capabilities: dict[str, Any] = {}


async def outsider_since(servers: AppiumServers, device: Device, *own: str | None) -> float | None:
    """When a session began that somebody opened straight on Appium, which ends whatever the
    phone had before. None if there is none, or if Appium will not say.

    Appium lists its sessions only with `--allow-insecure='*:session_discovery'`. It goes on
    listing the lab's `own` after the on-device agent has dropped that for the outsider's.
    """
    if device.is_slot:
        return None
    try:
        listed = await servers.ask(device.server, "GET", "/appium/sessions")
        sessions = parse_answer(listed, list[_Listed])
    except CallError:
        return None
    for session in sessions:
        capabilities = flatten(session.capabilities)
        udid = capabilities.get("deviceUDID") or capabilities.get("udid")
        is_on_it = session.id not in own and str(udid).casefold() in device.udids
        if is_on_it and await _is_alive(servers, device.server, session.id):
            return session.created / 1000
    return None


async def _is_alive(servers: AppiumServers, server: AppiumServer, session_id: str) -> bool:
    """Appium also lists sessions that a newer one has ended.

    A real command would keep an idle session open. This one is refused for its empty body, but
    only after Appium has looked for the session.
    """
    try:
        path = f"/session/{segment(session_id, 'a session id')}/appium/log_event"
        await servers.ask(server, "POST", path, {})
    except CallError as error:
        return error.code != ErrorCode.SESSION_ENDED
    return True
