"""Where a host dials in, for its link and for each stream, and a developer for an adb tunnel."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

import aiohttp
import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from appium_mcp.rules.adb import ADB, AdbTunnels
from appium_mcp.rules.admission import Permission
from appium_mcp.rules.hosts import HostLinks
from appium_mcp_base.call import Access, Call
from appium_mcp_base.errors import CallError
from appium_mcp_base.http import host_link
from appium_mcp_base.http.conventions import webdriver_credential
from appium_mcp_base.http.edge import Edge, request_id
from appium_mcp_base.http.host_link import (
    ADB_PATH,
    LINK_PATH,
    NO_SESSION,
    PASSED_ON_HEADER,
    STREAM_PATH,
    TICKET_HEADER,
    accepting,
    carry,
)
from appium_mcp_devices.adb.packets import StreamPipe, stream_protocol, tell
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import StoreUnavailable

_JOIN = Permission("join", None, Access.ANY_CALLER)

log = structlog.get_logger()


@dataclass
class WebSockets:
    hosts: HostLinks
    adb: AdbTunnels
    edge: Edge

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(LINK_PATH, self._admitting(_JOIN, self.hosts.hold)),
            web.get(STREAM_PATH, self._stream),
            web.get(ADB_PATH + "{session}", self._admitting(ADB, self._tunnel)),
        ]

    def _admitting(self, permission: Permission, serve: Callable[..., Awaitable[None]]) -> Handler:
        """A refusal goes down the socket, since a client is not shown a failed handshake's body."""

        async def route(request: web.Request) -> web.StreamResponse:
            socket = accepting(heartbeat=host_link.HEARTBEAT_SECONDS)
            await socket.prepare(request)
            who = webdriver_credential(request.headers), self.edge.client_address(request)
            call = Call(permission.tool, None, permission.access, {}, *who, request_id())
            with suppress(ConnectionError):
                try:
                    await serve(call, socket, **request.match_info)
                except CallError as error:
                    await socket.send_json({"refused": error.to_json()})
            return socket

        return self.edge.guarded(route)

    async def _tunnel(self, call: Call, socket: web.WebSocketResponse, session: str) -> None:
        """Its first message says yes or no, and packets follow."""
        record = await self.adb.admit(call, None if session == NO_SESSION else session)
        await socket.send_json({"device": record and record.device})
        if record:
            relay = partial(self._relay, call, record)
            async with asyncio.TaskGroup() as group:
                await carry(socket, stream_protocol(lambda pipe: group.create_task(relay(pipe))))

    async def _relay(self, call: Call, record: SessionRecord, pipe: StreamPipe) -> None:
        with closing(pipe.writer), suppress(ConnectionError, StoreUnavailable):
            try:
                await self.adb.carry(call, record, pipe)
            except CallError as error:
                await pipe.write(tell(error.for_people, is_last=True))

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        """Its ticket is its credential."""
        streams, ticket = self.hosts.streams, request.headers.get(TICKET_HEADER, "")
        if streams.is_wanted_here(ticket):
            socket = accepting()
            await socket.prepare(request)
            await streams.carry(ticket, socket)
            return socket
        was_passed_on = PASSED_ON_HEADER in request.headers
        if was_passed_on or (url := await streams.replica_that_wants(ticket)) is None:
            return web.Response(status=404, text="Nobody waits for that stream.\n")
        headers = {TICKET_HEADER: ticket, PASSED_ON_HEADER: "1"}
        try:
            async with aiohttp.ClientSession() as http:
                return await host_link.pass_socket_on(request, http, url + STREAM_PATH, headers)
        except aiohttp.ClientError as error:
            problem = "another replica cannot be reached; set its APPIUM_MCP_REPLICA_URL"
            log.error(problem, url=url, cause=type(error).__name__)
            return web.Response(status=502, text="Another replica cannot be reached.\n")
