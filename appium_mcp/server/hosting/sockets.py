"""Listening for HTTP, and the CORS headers that let the pages of --allow-origin call it."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler

from appium_mcp.server.hosting.connections import Requests, accept_forever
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
) -> AsyncIterator[None]:
    """The short default grace is for last writes: a server's own shutdown waits for its calls."""
    requests = Requests(app)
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
        accepting = asyncio.create_task(accept_forever(listener, runner.server, requests, tls))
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
    """Cookies are never allowed: a page must bring its credential like any other client."""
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
