"""`discover`: the phones that are attached to this host."""

import asyncio
import json

from yarl import URL

from appium_mcp.cli.flags import AsJson
from appium_mcp.client.terminal import note
from appium_mcp.server.process import configure_logging
from appium_mcp.settings import Settings, load_settings
from appium_mcp_base.environment import read_environment
from appium_mcp_devices.inventory.discovery.phones import as_record, as_toml
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.inventory.sources import DiscoveredInventory


def discover(*, as_json: AsJson = False) -> None:
    """Print inventory entries for the phones attached to this host.

    Example: `appium-mcp-auth discover > inventory.toml`

    Args:
        as_json: Print an array of devices in place of TOML.
    """
    configure_logging("error")
    server = AppiumServer("local", URL(load_settings().appium_url))
    if not server.is_on_this_host:
        server = AppiumServer("local", URL(Settings().appium_url))
    discovery = DiscoveredInventory(server, read_environment())
    devices = asyncio.run(discovery.current()).devices
    for failure in discovery.failures:
        note(f"{failure}.")
    if as_json:
        print(json.dumps([as_record(device) for device in devices], indent=2))
    elif devices:
        print(as_toml(server, devices), end="")
    if not devices:
        note("No phone was found. Without an inventory, `appium-mcp-auth doctor` says why.")
        raise SystemExit(1)
