"""`discover` and `doctor`: what is on this host, and what is wrong with it."""

import asyncio
import json
from dataclasses import asdict

from appium_mcp.cli.flags import AsJson, Flag, Listening, Offering
from appium_mcp.client.terminal import note, print_table


def discover(*, as_json: AsJson = False) -> None:
    """Print inventory entries for the phones attached to this host.

    Example: `appium-mcp-auth discover > inventory.toml`

    Args:
        as_json: Print an array of devices in place of TOML.
    """
    from yarl import URL

    from appium_mcp.server.process import configure_logging
    from appium_mcp.settings import Settings, load_settings
    from appium_mcp_base.environment import read_environment
    from appium_mcp_devices.inventory.discovery import DiscoveredInventory
    from appium_mcp_devices.inventory.discovery.phones import as_record, as_toml
    from appium_mcp_devices.inventory.entries import AppiumServer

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


def doctor(
    *,
    as_json: AsJson = False,
    offline: Flag = False,
    listening: Listening | None = None,
    offering: Offering | None = None,
) -> None:
    """Check the set-up, and say how to mend each fault.

    Give it the flags that you give `serve`. Exits with 1 if a check fails.

    Example: `appium-mcp-auth doctor --inventory inventory.toml`

    Args:
        as_json: Print an array of {"check", "status", "message", "remedy"}.
        offline: Contact no Appium server and no issuer.
    """
    from appium_mcp.cli.doctor.examination import examine
    from appium_mcp.server.process import configure_logging

    configure_logging("error")
    flags = asdict(listening or Listening()) | asdict(offering or Offering())
    findings = asyncio.run(examine(flags, offline=offline))
    if as_json:
        print(json.dumps([asdict(each) for each in findings], indent=2))
    else:
        rows = (
            (each.status, each.check, "\n".join(filter(None, (each.message, each.remedy))))
            for each in findings
        )
        print_table(("", "", ""), rows)
    if any(each.status == "failed" for each in findings):
        raise SystemExit(1)
