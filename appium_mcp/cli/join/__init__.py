"""`join`, and all that a joined host runs: its phones, its cache of apps, and its link."""

import asyncio
import re
import socket
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import aiohttp
from cyclopts import Parameter
from yarl import URL

from appium_mcp.cli.flags import Flag
from appium_mcp.cli.join.app_cache import serving_apps
from appium_mcp.cli.join.link import LabAddress, Link
from appium_mcp.cli.join.reporter import Reporter
from appium_mcp.cli.join.service import HostService
from appium_mcp.cli.join.xcode import Xcode
from appium_mcp.cli.quickstart.phones import chosen_phones
from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp.server.process import run_until_stopped
from appium_mcp.settings import Settings, load_settings
from appium_mcp_base.environment import read_environment
from appium_mcp_base.http.host_link import until_one_ends
from appium_mcp_devices.inventory.entries import AppiumServer, Inventory
from appium_mcp_devices.inventory.sources import (
    DiscoveredInventory,
    FixedInventory,
    InventorySource,
)
from appium_mcp_devices.inventory.tables import HOST_NAME
from appium_mcp_devices.webdriver.http_client import HttpClient


def join(
    url: Annotated[str, Parameter(name="URL")],
    /,
    *,
    name: str | None = None,
    inventory: Path | None = None,
    simulated: Flag = False,
) -> None:
    """Lend this host's phones to a lab. The host dials out, and listens only on its loopback.

    APPIUM_MCP_TOKEN is a credential with the scope appium:host.

    Example: `appium-mcp-auth join https://phones.example.com --name mac-1`

    Args:
        url: The lab's origin.
        name: What the lab calls this host. Default: its host name.
        inventory: A list of this host's devices and their hooks, in place of the attached phones.
        simulated: Lend a simulated Android and a simulated iOS phone.
    """
    settings = load_settings(inventory=inventory)
    try:
        run_until_stopped(lending(url, name, settings, simulated=simulated), settings.log_level)
    except CallFailed as failed:
        sys.exit(failed.message)


@asynccontextmanager
async def lending(
    url: str, name: str | None, settings: Settings, *, simulated: bool
) -> AsyncIterator[asyncio.Future[None]]:
    environment = read_environment()
    lab, name = LabAddress.read(url, environment), _host_name(name)
    async with _open_http() as http:
        await lab.require_a_lab(http)  # Before Appium takes a minute to install.
    if not simulated and not settings.inventory:
        await _wait_for_a_phone(lab, name, settings, environment)
    async with (
        chosen_phones(settings, environment, simulated=simulated) as phones,
        linked(lab, name, phones.source, settings.home, environment) as linking,
    ):
        yield linking


@asynccontextmanager
async def linked(
    lab: LabAddress, name: str, source: InventorySource, home: Path, environment: Mapping[str, str]
) -> AsyncIterator[asyncio.Future[None]]:
    """What it gives is done, with CallFailed, once the lab has refused this host for good."""
    async with (
        _open_http() as http,
        HttpClient() as appium,
        serving_apps(http, lab, home / "apps") as port,
    ):
        reporter = Reporter(name, source, port, environment)
        service = HostService(appium, reporter, Xcode(home, environment), environment)
        linking = asyncio.create_task(Link(http, lab, reporter, service.new_connection).keep_up())
        try:
            yield asyncio.shield(linking)
        finally:
            linking.cancel()
            await asyncio.wait([linking])


def _open_http() -> aiohttp.ClientSession:
    """With no limit on connections, since each stream to the lab holds one."""
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=4)
    return aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(sock_connect=5))


async def _wait_for_a_phone(
    lab: LabAddress, name: str, settings: Settings, environment: Mapping[str, str]
) -> None:
    """Joined meanwhile, so that a wrong credential or name is told while somebody is watching."""
    attached = DiscoveredInventory(AppiumServer("appium", URL(settings.appium_url)), environment)

    async def first_phone() -> None:
        while not (await attached.current()).devices:  # noqa: ASYNC110 (nothing announces a cable)
            await asyncio.sleep(1)

    if not (await attached.current()).devices:
        print("No phone is attached. Appium starts once there is one.", flush=True)
        async with linked(
            lab, name, FixedInventory(Inventory()), settings.home, environment
        ) as linking:
            await until_one_ends(linking, first_phone())


def _host_name(given: str | None) -> str:
    own = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().partition(".")[0].lower())[:40].strip("-")
    name = own if given is None else given.strip().lower()
    if not re.fullmatch(HOST_NAME, name):
        raise UsageError("--name must be up to 40 letters, digits and dashes, such as mac-1.")
    return name
