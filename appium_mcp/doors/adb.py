"""The WebSocket of `appium-mcp-auth adb`. Its first message says yes or no, and packets follow."""

import asyncio
from contextlib import closing, suppress

from aiohttp import web

from appium_mcp.rules.adb import ADB, AdbTunnels
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError
from appium_mcp_base.http import host_link
from appium_mcp_base.http.conventions import webdriver_credential
from appium_mcp_base.http.edge import Edge, request_id
from appium_mcp_base.http.host_link import ADB_PATH, NO_SESSION, accepting, carry
from appium_mcp_devices.adb.packets import StreamPipe, stream_protocol, tell
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import StoreUnavailable


def adb_route(tunnels: AdbTunnels, edge: Edge) -> web.RouteDef:
    async def tunnel(call: Call, record: SessionRecord, pipe: StreamPipe) -> None:
        with closing(pipe.writer), suppress(ConnectionError, StoreUnavailable):
            try:
                await tunnels.carry(call, record, pipe)
            except CallError as error:
                await pipe.write(tell(error.for_people, is_last=True))

    async def handle(request: web.Request) -> web.StreamResponse:
        socket = accepting(heartbeat=host_link.HEARTBEAT_SECONDS)
        await socket.prepare(request)
        credential, address = webdriver_credential(request.headers), edge.client_address(request)
        call = Call(ADB.tool, None, ADB.access, {}, credential, address, request_id())
        session_id = request.match_info["session"]
        with suppress(ConnectionError):
            try:
                record = await tunnels.admit(call, None if session_id == NO_SESSION else session_id)
            except CallError as error:
                await socket.send_json({"refused": error.to_json()})
                return socket
            await socket.send_json({"device": record and record.device})
            if record:
                async with asyncio.TaskGroup() as group:
                    protocol = stream_protocol(
                        lambda pipe: group.create_task(tunnel(call, record, pipe))
                    )
                    await carry(socket, protocol)
        return socket

    return web.get(ADB_PATH + "{session}", edge.guarded(handle))
