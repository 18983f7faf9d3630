"""Accepting connections within the limit on open files, so that no client can use them all up."""

import asyncio
import math
import socket
import ssl
import sys
from collections import defaultdict
from contextlib import suppress
from typing import Any
from weakref import ref

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

RESERVED_FILES = 128
FILES_PER_CONNECTION = 3
"""A call has three sockets when the gateway is in this process."""
CROWDED_SECONDS = 0.2
PATIENCE_SECONDS = 3
"""When a crowd arrives, only connections that have had their answer are closed for this long, since
a client that opens many at once takes a while to send on them all."""
CALM_SECONDS = 30
"""After this long with room to spare, the next crowd is a new one."""

log = structlog.get_logger()

if sys.platform == "win32":

    def raise_file_limit() -> None:
        """Windows has none for sockets."""

    def _file_limit() -> int:
        return 2**16

else:
    import resource

    def raise_file_limit() -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        # macOS reports no hard limit, and refuses more than its kernel's.
        for wanted in (2**16, 10_240):
            wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            with suppress(ValueError, OSError):
                if 0 <= soft < wanted:
                    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return

    def _file_limit() -> int:
        soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        return 2**16 if soft == resource.RLIM_INFINITY else soft


def max_connections() -> int:
    return max(16, (_file_limit() - RESERVED_FILES) // FILES_PER_CONNECTION)


class Requests:
    """The latest on each connection, as its task, which ends once the reply has been written."""

    def __init__(self, app: web.Application) -> None:
        self.latest: dict[object, ref[asyncio.Task[Any]]] = {}
        """Weakly, since a task that has ended holds its reply."""
        app.middlewares.append(self._note)

    @web.middleware
    async def _note(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        connection, task = request.protocol, asyncio.current_task()
        assert task is not None
        if connection not in self.latest:
            request.task.add_done_callback(lambda _: self.latest.pop(connection, None))
        self.latest[connection] = ref(task)
        return await handler(request)

    def is_idle(self, connection: object) -> bool:
        task = self.latest[connection]() if connection in self.latest else None
        return task is None or task.done()


async def accept_forever(
    listener: socket.socket, server: web.Server, requests: Requests, tls: ssl.SSLContext | None
) -> None:
    """At the limit, newcomers wait in the listener's backlog while room is made for them."""
    loop, limit = asyncio.get_running_loop(), max_connections()
    opening: dict[asyncio.Task[None], None] = {}

    async def open_connection(accepted: socket.socket) -> None:
        with suppress(OSError):  # The client has left, or failed the TLS handshake.
            await loop.connect_accepted_socket(server, accepted, ssl=tls)

    def is_crowded() -> bool:
        return len(opening) + len(server.connections) >= limit

    listener.setblocking(False)
    last_crowded = patient_until = -math.inf
    try:
        while True:
            while is_crowded():
                await asyncio.sleep(CROWDED_SECONDS)
                if loop.time() - last_crowded > CALM_SECONDS:
                    log.warning("too many connections; raise the limit on open files", limit=limit)
                    patient_until = loop.time() + PATIENCE_SECONDS
                last_crowded = loop.time()
                if is_crowded():
                    _make_room(
                        server, requests, list(opening), patient=last_crowded < patient_until
                    )
                    await asyncio.sleep(0.01)
            try:
                accepted, _ = await loop.sock_accept(listener)
            except OSError as error:
                log.warning("a connection could not be accepted", cause=error.strerror)
                await asyncio.sleep(CROWDED_SECONDS)
                continue
            task = asyncio.create_task(open_connection(accepted))
            opening[task] = None
            task.add_done_callback(opening.pop)
    finally:
        for handshake in list(opening):
            handshake.cancel()


def _make_room(
    server: web.Server, requests: Requests, handshakes: list[asyncio.Task[None]], *, patient: bool
) -> None:
    """Idle connections go, or else the newer half of those from the address that has most."""
    connections = [each for each in server.connections if each.transport]
    closing = list(filter(requests.is_idle, connections))
    if patient:
        closing = [each for each in closing if each in requests.latest]
    elif handshakes:
        for handshake in handshakes:
            handshake.cancel()
    elif not closing:
        by_address = defaultdict(list)
        for each in connections:
            by_address[(each.peername or "?")[0]].append(each)
        most = max(by_address.values(), key=len, default=[])
        closing = most[len(most) // 2 :]
    for each in closing:
        if transport := each.transport:
            transport.abort()
