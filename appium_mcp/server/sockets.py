"""Listening for HTTP, within the limit on open files, so that no client can use them all up."""

import asyncio
import math
import socket
import ssl
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress
from typing import Any
from weakref import ref

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from appium_mcp.settings import Settings
from appium_mcp_base.errors import ConfigError
from appium_mcp_base.http.bodies import NO_INFLATING

GRACE_SECONDS = 30
"""How long calls in flight, and then work in the background, may go on after a stop."""
UNREAD_SECONDS = 60
"""A client that takes nothing of a reply for this long is dropped, with what was held for it."""
BACKLOG = 2048
BEFORE_CLOSING = web.AppKey[Callable[[], Awaitable[None]]]("before closing")
"""For work that needs its connections. Once aiohttp has begun to stop, it reads none of them."""
_EXPOSED = "Mcp-Session-Id, Retry-After, WWW-Authenticate, X-Request-Id"

RESERVED_FILES = 128
FILES_PER_CONNECTION = 3
"""A call has three sockets when the gateway is in this process."""
SPARE_CONNECTIONS = 16
"""Behind that gateway, which makes room itself. If the server did too, it would close connections
just as the gateway sent calls on them."""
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


def listen(host: str, port: int, flag: str = "--port") -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        problem = f"Cannot listen on {host}:{port}: {cause}. Choose another with {flag} or --host."
        raise ConfigError([problem]) from None
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # Linux. Each connection inherits it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, UNREAD_SECONDS * 1000)
    return listener


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    if not settings.tls_cert and not settings.tls_key:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert or "", settings.tls_key, password="")
    except OSError as error:
        problem = "--tls-cert and --tls-key must be a PEM certificate and its unencrypted key"
        raise ConfigError([f"{problem} ({error.strerror})."]) from None
    return context


@asynccontextmanager
async def serving(
    app: web.Application,
    listener: socket.socket,
    tls: ssl.SSLContext | None = None,
    *,
    grace_seconds: float = 2,
    is_behind_gateway: bool = False,
) -> AsyncIterator[None]:
    """The short default grace is for last writes: a server's own shutdown waits for its calls."""
    # No access log: the audit line says more, and a link's path is its secret.
    runner = web.AppRunner(
        app,
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=grace_seconds,
        **NO_INFLATING,
    )
    with listener:
        await runner.setup()
        assert runner.server is not None
        limit = max_connections() + SPARE_CONNECTIONS * is_behind_gateway
        accepting = asyncio.create_task(accept_forever(listener, runner.server, tls, limit))
        try:
            yield
        finally:
            if finish := app.get(BEFORE_CLOSING):
                await finish()
            accepting.cancel()
            await asyncio.wait([accepting])
            listener.close()
            await runner.cleanup()


def share_with(app: web.Application, origins: Collection[str]) -> web.Application:
    """CORS, for --allow-origin. Cookies are never allowed: a page brings its own credential."""
    allowed = {origin.lower() for origin in origins}

    @web.middleware
    async def preflight(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.method != "OPTIONS" or request.headers.get("Origin") not in allowed:
            return await handler(request)
        headers = {
            "Access-Control-Allow-Methods": "GET, POST, PUT, DELETE",
            "Access-Control-Allow-Headers": "Authorization, *",
            "Access-Control-Max-Age": "600",
        }
        return web.Response(status=204, headers=headers)

    async def mark(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.add("Vary", "Origin")
        if (origin := request.headers.get("Origin", "")) in allowed:
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers["Access-Control-Expose-Headers"] = _EXPOSED

    if allowed:
        app.middlewares.append(preflight)
        app.on_response_prepare.append(mark)
    return app


def max_connections() -> int:
    return max(16, (_file_limit() - RESERVED_FILES) // FILES_PER_CONNECTION)


class _Requests:
    """The latest on each connection, as its task, which ends once the reply has been written."""

    def __init__(self, handler: Callable[[Any], Awaitable[web.StreamResponse]]) -> None:
        self._handler = handler
        self.latest: dict[object, ref[asyncio.Task[Any]]] = {}
        """Weakly, since a task that has ended holds its reply."""

    def handle(self, request: web.BaseRequest) -> Awaitable[web.StreamResponse]:
        connection, task = request.protocol, asyncio.current_task()
        assert task is not None
        if connection not in self.latest:
            request.task.add_done_callback(lambda _: self.latest.pop(connection, None))
        self.latest[connection] = ref(task)
        return self._handler(request)

    def is_idle(self, connection: object) -> bool:
        task = self.latest[connection]() if connection in self.latest else None
        return task is None or task.done()


async def accept_forever(
    listener: socket.socket, server: web.Server, tls: ssl.SSLContext | None, limit: int
) -> None:
    """At the limit, newcomers wait in the listener's backlog while room is made for them."""
    loop = asyncio.get_running_loop()
    opening: dict[asyncio.Task[None], None] = {}
    requests = _Requests(server.request_handler)
    server.request_handler = requests.handle  # A middleware would cost each call more.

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
    server: web.Server, requests: _Requests, handshakes: list[asyncio.Task[None]], *, patient: bool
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
