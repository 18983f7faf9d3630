"""Where a host dials in: once for its link, and again for each stream that it is asked for."""

from contextlib import suppress

import aiohttp
import structlog
from aiohttp import web

from appium_mcp.rules.hosts.links import HostLinks
from appium_mcp_base.call import Access, Call
from appium_mcp_base.errors import CallError
from appium_mcp_base.http import host_link
from appium_mcp_base.http.conventions import webdriver_credential
from appium_mcp_base.http.edge import Edge, request_id
from appium_mcp_base.http.host_link import (
    LINK_PATH,
    PASSED_ON_HEADER,
    STREAM_PATH,
    TICKET_HEADER,
    accepting,
)

log = structlog.get_logger()


class Joining:
    def __init__(self, links: HostLinks, edge: Edge) -> None:
        self._links, self._edge = links, edge

    def routes(self) -> list[web.RouteDef]:
        link = self._edge.guarded(self._link)
        return [web.get(LINK_PATH, link), web.get(STREAM_PATH, self._stream)]

    async def _link(self, request: web.Request) -> web.StreamResponse:
        """A refusal goes down the link, since a client is not shown a failed handshake's body."""
        socket = accepting(heartbeat=host_link.HEARTBEAT_SECONDS)
        await socket.prepare(request)
        credential = webdriver_credential(request.headers)
        address = self._edge.client_address(request)
        call = Call("join", None, Access.ANY_CALLER, {}, credential, address, request_id())
        with suppress(ConnectionError):
            try:
                await self._links.hold(call, socket)
            except CallError as error:
                await socket.send_json({"refused": error.to_json()})
        return socket

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        """Its ticket is its credential."""
        streams, ticket = self._links.streams, request.headers.get(TICKET_HEADER, "")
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
