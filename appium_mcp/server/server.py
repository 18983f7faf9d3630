"""The server: its configuration checked, its parts joined."""

import socket
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import cached_property
from typing import Any

import structlog
from aiohttp import web
from yarl import URL

from appium_mcp.doors.mcp.event_stream import KEEP_ALIVE_SECONDS
from appium_mcp.doors.mcp.methods import Methods
from appium_mcp.doors.webdriver.routes import OUTLINES
from appium_mcp.rules.services import Services
from appium_mcp.server.lifecycle import running
from appium_mcp.server.process import announce, configure_logging, run_until_stopped
from appium_mcp.server.routes import create_app
from appium_mcp.server.sockets import listen, max_connections, serving, share_with, tls_context
from appium_mcp.server.telemetry import telemetry_for
from appium_mcp.settings import Settings, read_settings
from appium_mcp.toolkit.catalogue import Catalogue
from appium_mcp.toolkit.dispatcher import Dispatcher
from appium_mcp.toolkit.tool import Plugin
from appium_mcp.tools import TOOLS
from appium_mcp.tools.optional import optional_tools
from appium_mcp_auth.config import read_config
from appium_mcp_auth.plugin import AppiumAuthPlugin
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import ConfigError
from appium_mcp_base.hooks import Hooks, ServerOutline
from appium_mcp_base.urls import is_loopback
from appium_mcp_devices.capabilities.requested import read_defaults
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.inventory.sources import DiscoveredInventory, InventoryFile, InventorySource


class Server:
    """Made by `create_server`. Raises ConfigError with every problem that it finds."""

    def __init__(
        self,
        plugins: Sequence[Hooks],
        settings: Settings,
        environment: Mapping[str, str],
        *,
        problems: Sequence[str] = (),
        inventory: InventorySource | None = None,
        clock: Callable[[], float] = time.time,
        keep_alive: float = KEEP_ALIVE_SECONDS,
    ) -> None:
        guards = [plugin for plugin in plugins if isinstance(plugin, AppiumAuthPlugin)]
        if len(guards) != 1:
            raise ConfigError(
                ["A server needs one auth plugin: add create_auth_plugin_from_env()."]
            )
        self.settings = settings
        self.auth = guards[0]
        self.environment = environment
        self._plugins = list(plugins)
        self._clock = clock
        self._keep_alive = keep_alive
        added = [tool for each in plugins if isinstance(each, Plugin) for tool in each.tools]
        found = list(problems)
        with _adding_problems_to(found):
            added += optional_tools(settings, environment)
        self.catalogue = Catalogue([*TOOLS, *added], settings.toolsets, settings.read_only)
        found += [*self.catalogue.problems(), *self._problems_with(settings)]
        with _adding_problems_to(found):
            self._plugins[:0] = telemetry_for(settings, environment, lambda: self.services)
        with _adding_problems_to(found):
            self._inventory = inventory or _inventory_source(settings, environment)
        with _adding_problems_to(found):
            path = settings.capabilities_config
            self._defaults = read_defaults(path) if path else {}
        if found:
            raise ConfigError(found)

    @cached_property
    def services(self) -> Services:
        return Services(
            self.settings,
            self.auth,
            self._plugins,
            self._inventory,
            self._defaults,
            self._clock,
            max_connections(),
            self.environment,
        )

    @cached_property
    def methods(self) -> Methods:
        return Methods(Dispatcher(self.catalogue, self.services))

    @cached_property
    def app(self) -> web.Application:
        """To run it yourself, pass `handler_cancellation=True`: a disconnect cancels a call."""
        app = create_app(self.methods, self.started, self._keep_alive)
        return share_with(app, self.settings.allow_origin)

    @asynccontextmanager
    async def started(self) -> AsyncIterator[None]:
        if not structlog.is_configured():
            configure_logging(self.settings.log_level)
        async with running(self.services, self._plugins):
            await self.methods.start()
            yield

    def reconfigure(self, **changes: Any) -> None:
        """Change where it listens, before `app` is first used."""
        given = {name: value for name, value in changes.items() if value is not None}
        checked, problems = read_settings({}, **given)
        settings = self.settings.model_copy(update={name: getattr(checked, name) for name in given})
        if problems := problems + self._problems_with(settings):
            raise ConfigError(problems)
        self.settings = settings

    def run(
        self, *, host: str | None = None, port: int | None = None, endpoint: str | None = None
    ) -> None:
        """Serve HTTP until SIGINT or SIGTERM, then finish the calls in flight."""
        self.reconfigure(host=host, port=port, endpoint=endpoint)
        run_until_stopped(self.serving_http(), self.settings.log_level)

    @asynccontextmanager
    async def serving_http(self) -> AsyncIterator[None]:
        with self.listen() as listener:
            async with serving(self.app, listener, tls_context(self.settings)):
                announce(self.settings, "the authToken argument")
                yield

    def listen(self) -> socket.socket:
        """With port 0, the settings then have the port that the system chose."""
        listener = listen(self.settings.host, self.settings.port)
        self.reconfigure(port=listener.getsockname()[1])
        return listener

    def _problems_with(self, settings: Settings) -> list[str]:
        loopback = is_loopback(settings.host) and is_loopback(URL(settings.origin).host)
        outline = ServerOutline(self.catalogue.outlines() | OUTLINES, loopback_only=loopback)
        problems = [problem for plugin in self._plugins for problem in plugin.check(outline)]
        with _adding_problems_to(problems):
            tls_context(settings)
        return problems


@contextmanager
def _adding_problems_to(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        problems += error.problems


def _inventory_source(settings: Settings, environment: Mapping[str, str]) -> InventorySource:
    if settings.inventory:
        return InventoryFile(settings.inventory, environment)
    server = AppiumServer("appium", URL(settings.appium_url), attach=True)
    return DiscoveredInventory(server, environment)


def create_server(plugins: Sequence[Hooks], **settings: Any) -> Server:
    """Keyword arguments are the flags of `serve`, and win over the environment and `./.env`."""
    environment = read_environment()
    read, problems = read_settings(environment, **settings)
    return Server(plugins, read, environment, problems=problems)


def build_authenticated_server(plugins: Sequence[Hooks] = (), **settings: Any) -> Server:
    """The server that the command line runs: auth from the environment, then `plugins`."""
    return configured_server(plugins, settings)


def configured_server(
    plugins: Sequence[Hooks], flags: Mapping[str, Any], inventory: InventorySource | None = None
) -> Server:
    environment = read_environment()
    settings, problems = read_settings(environment, **flags)
    config, auth_problems = read_config(environment)
    return Server(
        [AppiumAuthPlugin(config), *plugins],
        settings,
        environment,
        problems=problems + auth_problems,
        inventory=inventory,
    )
