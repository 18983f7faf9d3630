"""The other ways to serve: over stdio, behind a gateway, and the gateway alone."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web

from appium_mcp.server.process import announce
from appium_mcp.server.routes import create_links_app
from appium_mcp.server.server import Server
from appium_mcp.server.sockets import GRACE_SECONDS, listen, serving, share_with, tls_context
from appium_mcp.settings import Settings
from appium_mcp_auth.config import AuthConfig
from appium_mcp_base.http.edge import Edge
from appium_mcp_gateway import GatewayConfig, create_gateway

LOOPBACK = "127.0.0.1"


@asynccontextmanager
async def serve_stdio(server: Server) -> AsyncIterator[asyncio.Future[None]]:
    from appium_mcp.doors.mcp.stdio import StdioTransport

    async with AsyncExitStack() as stack:
        # With a public URL, links lead to another server that shares this one's store.
        listener = None if server.settings.public_url else stack.enter_context(listen(LOOPBACK, 0))
        if listener:
            server.reconfigure(host=LOOPBACK, port=listener.getsockname()[1])
        await stack.enter_async_context(server.started())
        if listener:
            links = create_links_app(server.methods)
            await stack.enter_async_context(serving(links, listener, tls_context(server.settings)))
        transport = StdioTransport(server.methods, server.environment.get("APPIUM_MCP_TOKEN"))
        reading = asyncio.create_task(transport.serve())
        try:
            yield asyncio.shield(reading)
        finally:
            reading.cancel()
            server.services.lab.queue.close()
            await transport.drain(GRACE_SECONDS)


@asynccontextmanager
async def serve_behind_gateway(
    server: Server, upstream_port: int, allow_argument_auth: bool
) -> AsyncIterator[None]:
    with server.listen() as front, listen(LOOPBACK, upstream_port, "--upstream-port") as back:
        public = server.settings
        server.reconfigure(
            host=LOOPBACK,
            public_url=public.origin,
            replica_url=public.replica_origin,
            trust_proxy=[LOOPBACK],
        )
        upstream = f"http://{LOOPBACK}:{back.getsockname()[1]}"
        gateway = _gateway(public, server.auth.config, upstream, allow_argument_auth)
        # The server starts first and stops first, so that its last answers still get through.
        async with AsyncExitStack() as outermost, serving(server.app, back, is_behind_gateway=True):
            await outermost.enter_async_context(serving(gateway, front, tls_context(public)))
            announce(public, _ways(allow_argument_auth))
            yield


@asynccontextmanager
async def serve_gateway(
    settings: Settings, auth: AuthConfig, upstream: str, allow_argument_auth: bool
) -> AsyncIterator[None]:
    with listen(settings.host, settings.port) as listener:
        settings = settings.model_copy(update={"port": listener.getsockname()[1]})
        gateway = _gateway(settings, auth, upstream, allow_argument_auth)
        async with serving(gateway, listener, tls_context(settings), grace_seconds=GRACE_SECONDS):
            announce(settings, _ways(allow_argument_auth))
            yield


def _gateway(
    settings: Settings, auth: AuthConfig, upstream: str, allow_argument_auth: bool
) -> web.Application:
    config = GatewayConfig(
        upstream=upstream,
        auth=auth,
        endpoint=settings.endpoint,
        public_url=lambda: settings.origin,
        edge=Edge(settings.host, settings.public_url, settings.allow_origin, settings.trust_proxy),
        allow_argument_auth=allow_argument_auth,
    )
    return share_with(create_gateway(config), settings.allow_origin)


def _ways(allow_argument_auth: bool) -> str:
    return "a header or the authToken argument" if allow_argument_auth else "a header"
