"""The WebSockets of a joined host, which opens them all.

One is its link: reports go up it, and tickets come down. For each ticket the host opens a stream,
which carries one HTTP connection from the server to the host. Each stream is a TCP connection of
its own, so a video or a download holds up no command, and TCP does all the flow control.
"""

import asyncio
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

import aiohttp
from aiohttp import WSMsgType, web

LINK_PATH, STREAM_PATH = "/hosts/link", "/hosts/stream"
ADB_PATH = "/hosts/adb/"
"""Before a session's id. It lies here so that a proxy needs one rule for all WebSockets."""
NO_SESSION = "-"
TICKET_HEADER = "X-Stream-Ticket"
PASSED_ON_HEADER = "X-Passed-On"
"""On a stream that one replica has handed to another, so that it goes no further."""
PROTOCOL = 1
HEARTBEAT_SECONDS = 10
"""An end that has heard nothing for this long pings, and gives up after half as long again."""
MAX_MESSAGE_BYTES = 512 * 1024

WebSocket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse

_PIECE_BYTES = 128 * 1024
_CLOSE_SECONDS = 1


def accepting(**options: Any) -> web.WebSocketResponse:
    return web.WebSocketResponse(
        timeout=_CLOSE_SECONDS, compress=False, max_msg_size=MAX_MESSAGE_BYTES, **options
    )


def dialling(
    http: aiohttp.ClientSession, url: str, headers: Mapping[str, str], **options: Any
) -> AbstractAsyncContextManager[aiohttp.ClientWebSocketResponse]:
    limits = aiohttp.ClientWSTimeout(ws_close=_CLOSE_SECONDS)
    return http.ws_connect(
        url, headers=headers, timeout=limits, max_msg_size=MAX_MESSAGE_BYTES, **options
    )


async def carry(socket: WebSocket, protocol: asyncio.Protocol) -> None:
    """Be the protocol's connection until either end closes. It is connected before this yields."""
    stream = _Stream(socket, protocol)
    protocol.connection_made(stream)
    try:
        await until_one_ends(stream.receive(), stream.send())
    finally:
        stream.abort()
        protocol.connection_lost(None)


async def pass_socket_on(
    request: web.Request, http: aiohttp.ClientSession, url: str, headers: Mapping[str, str]
) -> web.WebSocketResponse:
    """Pings and pongs go through too, so that each end judges the other's life by itself."""

    async def pass_on(source: WebSocket, sink: WebSocket) -> None:
        async for message in source:
            if message.type is WSMsgType.TEXT:
                await sink.send_str(message.data)
            elif message.type is not WSMsgType.ERROR:
                await sink.send_frame(message.data, message.type)

    near = accepting(autoping=False)
    if not near.can_prepare(request):
        raise web.HTTPBadRequest(text="This path takes a WebSocket.\n")
    async with dialling(http, url, headers, autoping=False) as far:
        await near.prepare(request)
        await until_one_ends(pass_on(near, far), pass_on(far, near))
    return near


async def until_one_ends(*work: Any) -> None:
    """A broken connection is an ordinary end."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    for task in done:
        with suppress(ConnectionError, aiohttp.ClientError):
            task.result()


class _Stream(asyncio.Transport):
    def __init__(self, socket: WebSocket, protocol: asyncio.Protocol) -> None:
        super().__init__()
        self._socket, self._protocol = socket, protocol
        self._unsent = bytearray()
        self._closing = self._holds_writer = False
        self._has_work, self._may_read = asyncio.Event(), asyncio.Event()
        self._may_read.set()

    async def receive(self) -> None:
        async for message in self._socket:
            if message.type is not WSMsgType.BINARY:
                return
            self._protocol.data_received(message.data)
            await self._may_read.wait()

    async def send(self) -> None:
        while self._unsent or not self._closing:
            if self._unsent:
                piece = bytes(self._unsent[:_PIECE_BYTES])
                del self._unsent[:_PIECE_BYTES]
                await self._socket.send_bytes(piece)
            elif self._holds_writer:
                self._holds_writer = False
                self._protocol.resume_writing()
            else:
                self._has_work.clear()
                await self._has_work.wait()

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if self._closing:
            return
        self._unsent += data
        self._has_work.set()
        if len(self._unsent) > _PIECE_BYTES and not self._holds_writer:
            self._holds_writer = True
            self._protocol.pause_writing()

    def get_write_buffer_size(self) -> int:
        return len(self._unsent)

    def pause_reading(self) -> None:
        self._may_read.clear()

    def resume_reading(self) -> None:
        self._may_read.set()

    def is_closing(self) -> bool:
        return self._closing

    def close(self) -> None:
        self._closing = True
        self._has_work.set()

    def abort(self) -> None:
        self._unsent.clear()
        self.close()
