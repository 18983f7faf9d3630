"""The routes. Each is named here, and shows nothing without a credential or a sealed link."""

import asyncio
import errno
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path

from aiohttp import web

from appium_mcp.artifacts.files import NOT_SHARED, is_shared
from appium_mcp.doors.artifact_links import link_routes
from appium_mcp.doors.mcp.event_stream import KEEP_ALIVE_SECONDS
from appium_mcp.doors.mcp.http import HttpTransport
from appium_mcp.doors.mcp.methods import Methods
from appium_mcp.doors.web.live.routes import LiveViews
from appium_mcp.doors.web.pages import Pages
from appium_mcp.doors.web.sign_in import SignInRoutes
from appium_mcp.doors.webdriver.routes import WebDriverEndpoint
from appium_mcp.doors.websockets import WebSockets
from appium_mcp.rules.services import Services
from appium_mcp.server.sockets import BEFORE_CLOSING, GRACE_SECONDS
from appium_mcp_base.http.edge import Edge
from appium_mcp_store import StoreUnavailable

_PROBE_BYTES = 64 * 1024
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def create_app(
    methods: Methods, started: Callable[[], AbstractAsyncContextManager[None]], keep_alive: float
) -> web.Application:
    services, settings = methods.services, methods.services.settings
    edge = Edge(settings.host, settings.public_url, settings.allow_origin, settings.trust_proxy)
    transport = HttpTransport(methods, edge, keep_alive)
    app, pages, webdriver = _app_with_links(methods, edge, keep_alive)

    async def lifetime(_: web.Application) -> AsyncIterator[None]:
        async with started():
            yield

    async def finish_calls() -> None:
        services.lab.queue.close()
        await asyncio.gather(transport.drain(GRACE_SECONDS), webdriver.drain(GRACE_SECONDS))

    async def shut_down(_: web.Application) -> None:
        await finish_calls()
        services.hosts.close()
        services.adb.close()

    async def finish_on_joined_hosts() -> None:
        if any(host.link for host in services.hosts.joined.by_name.values()):
            await finish_calls()
            await services.lab.finish_work(GRACE_SECONDS)

    async def health(_: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def not_found(_: web.Request) -> web.Response:
        error = {"code": "not_found", "message": f"MCP is served at {settings.endpoint}."}
        return web.json_response({"error": error}, status=404)

    app[BEFORE_CLOSING] = finish_on_joined_hosts
    app.cleanup_ctx.append(lifetime)
    app.on_shutdown.append(shut_down)
    app.add_routes(
        [
            *(web.route("*", path, transport.handle) for path in {settings.endpoint, "/mcp"}),
            web.get("/health", health),
            web.get("/ready", partial(_ready, services, asyncio.Lock())),
            *webdriver.routes(),
            *WebSockets(services.hosts, services.adb, edge).routes(),
            *SignInRoutes(services, pages).routes(),
            *pages.routes(),
            web.route("*", "/{anything:.*}", not_found),
        ]
    )
    return app


def create_links_app(methods: Methods) -> web.Application:
    """What links lead to, and no MCP: for a server whose calls come over stdio."""
    return _app_with_links(methods, Edge(methods.services.settings.host), KEEP_ALIVE_SECONDS)[0]


def _app_with_links(
    methods: Methods, edge: Edge, keep_alive: float
) -> tuple[web.Application, Pages, WebDriverEndpoint]:
    services, pages = methods.services, Pages(edge, methods.services.auth.config.argument)
    webdriver = WebDriverEndpoint(services, methods.dispatcher.permission, edge, keep_alive)
    app, live_views = web.Application(), LiveViews(methods.dispatcher, pages)
    app.on_shutdown.append(live_views.close)
    app.add_routes(link_routes(services.links, services.builds, pages.with_dead_link_page))
    app.add_routes([*live_views.routes(), webdriver.link_route(), pages.static_route()])
    return app, pages, webdriver


async def _ready(services: Services, probing: asyncio.Lock, _: web.Request) -> web.Response:
    """`/ready`: whether this replica could keep what a caller gave it.

    Appium is left out: every replica would fail at once, and callers would lose their errors.
    """
    async with probing:  # Anyone may ask, and a crowd of them must not take every thread.
        if await asyncio.to_thread(_is_full, services.settings.home):
            return _not_ready("the state folder's disk is full")
    try:
        # A store may answer reads and refuse writes. A recent heartbeat shows that it does not.
        shared = await services.lab.replica.read_while_alive(lambda: is_shared(services.store))
    except StoreUnavailable:
        return _not_ready("the store does not answer")
    return web.json_response({"status": "ready"} | ({} if shared else {"warning": NOT_SHARED}))


def _is_full(folder: Path) -> bool:
    """By a write, since a quota does not show in the free space."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_PROBE_BYTES))
    except OSError as error:
        return error.errno in _NO_ROOM
    return False


def _not_ready(why: str) -> web.Response:
    return web.json_response({"status": why}, status=503)
