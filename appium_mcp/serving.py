"""Sockets, signals and the event loop."""

from __future__ import annotations

import asyncio
import signal
import socket
import ssl
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import TYPE_CHECKING

import structlog
from aiohttp import web

from appium_mcp.logs import configure_logging
from appium_mcp.settings import Settings
from appium_mcp_auth.errors import ConfigError

if TYPE_CHECKING:
    from appium_mcp.server import Server

LAST_WRITES_SECONDS = 5
BACKLOG = 2048

log = structlog.get_logger()


def listen(host: str, port: int, flag: str = "--port") -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        problem = f"Cannot listen on {host}:{port}: {cause}. Choose another with {flag} or --host."
        raise ConfigError([problem]) from None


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
    app: web.Application, listener: socket.socket, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    # No access log: the audit line says more, and a link's path is its secret.
    runner = web.AppRunner(
        app, access_log=None, handler_cancellation=True, shutdown_timeout=LAST_WRITES_SECONDS
    )
    with listener:
        await runner.setup()
        try:
            await web.SockSite(runner, listener, ssl_context=tls, backlog=BACKLOG).start()
            yield
        finally:
            await runner.cleanup()


@asynccontextmanager
async def serve_http(server: Server) -> AsyncIterator[None]:
    listener = listen(server.settings.host, server.settings.port)
    server.reconfigure(port=listener.getsockname()[1])
    async with serving(server.app, listener, tls_context(server.settings)):
        log.info("serving", url=server.settings.origin + server.settings.endpoint)
        yield


def run_until_stopped(
    service: AbstractAsyncContextManager[asyncio.Future[None] | None], log_level: str
) -> None:
    """Run it until SIGINT or SIGTERM, or until the future that it gives is done.

    A second signal ends the process at once.
    """

    async def main() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        signals = (signal.SIGINT, signal.SIGTERM)

        def stop() -> None:
            for each in signals:
                loop.remove_signal_handler(each)
                signal.signal(each, signal.SIG_DFL)
            task.cancel()

        with suppress(NotImplementedError, ValueError, RuntimeError):  # Windows, or a thread.
            for each in signals:
                loop.add_signal_handler(each, stop)
        with suppress(asyncio.CancelledError):
            async with service as finished:
                with suppress(asyncio.CancelledError):
                    await (finished or loop.create_future())
                task.uncancel()

    lines = configure_logging(log_level)
    try:
        if sys.platform == "win32":
            asyncio.run(main())
        else:
            import uvloop

            uvloop.run(main())
    finally:
        lines.close()
