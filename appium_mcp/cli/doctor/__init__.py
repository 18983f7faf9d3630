"""`doctor`: every check, on the settings that `serve` would read here."""

import asyncio
import difflib
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from yarl import URL

from appium_mcp.cli.doctor import devices
from appium_mcp.cli.doctor.finding import Finding
from appium_mcp.cli.doctor.lab_state import check_issuer, check_store_and_keys
from appium_mcp.cli.flags import AsJson, Flag, Listening, Offering
from appium_mcp.client.terminal import print_table
from appium_mcp.server.process import configure_logging
from appium_mcp.server.server import configured_server
from appium_mcp.settings import VARIABLES, Settings, read_settings
from appium_mcp_auth.config import read_config
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import ConfigError
from appium_mcp_devices.inventory.entries import AppiumServer, Inventory
from appium_mcp_devices.inventory.sources import DiscoveredInventory, InventoryFile

_CLIENT_VARIABLES = ("APPIUM_MCP_URL", "APPIUM_MCP_TOKEN", "APPIUM_MCP_SESSION")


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


async def examine(flags: Mapping[str, Any], *, offline: bool) -> list[Finding]:
    """`offline` leaves out the checks that contact an Appium server or an issuer."""
    try:
        environment = read_environment()
    except ConfigError as error:
        return [Finding("settings", "failed", problem) for problem in error.problems]
    settings, problems = read_settings(environment, **flags)
    config, _ = read_config(environment)
    findings = [*_check_settings(flags), *_misspelt_variables(environment)]
    if problems:  # A default has taken a bad value's place, and checking that would mislead.
        return findings
    findings += await check_store_and_keys(settings, config)
    if not offline:
        findings += await asyncio.gather(*map(check_issuer, config.oauth))
    return findings + await _check_lab(settings, environment, offline)


def _check_settings(flags: Mapping[str, Any]) -> list[Finding]:
    try:
        configured_server((), flags)
    except ConfigError as error:
        return [Finding("settings", "failed", problem) for problem in error.problems]
    return [Finding("settings", "ok", "The server would start with these.")]


def _misspelt_variables(environment: Mapping[str, str]) -> Iterator[Finding]:
    known = {name.removeprefix("APPIUM_MCP_") for name in (*VARIABLES.values(), *_CLIENT_VARIABLES)}
    for name in environment:
        prefix, rest = name[:11], name[11:]
        if prefix != "APPIUM_MCP_" or rest in known or rest.startswith("AUTH_"):
            continue
        for near in difflib.get_close_matches(rest.upper(), known, n=1, cutoff=0.8):
            yield Finding("settings", "warning", f"{name} is ignored.", f"Name it {prefix}{near}.")


async def _check_lab(
    settings: Settings, environment: Mapping[str, str], offline: bool
) -> list[Finding]:
    listed = None
    if settings.inventory:
        try:
            listed = await InventoryFile(settings.inventory, environment).current()
        except ConfigError:
            return []  # The check of the settings has named its problems.
    servers = listed.servers if listed else (AppiumServer("appium", URL(settings.appium_url)),)
    findings = [] if offline else list(await asyncio.gather(*map(devices.check_server, servers)))
    findings += (finding for server in servers for finding in devices.check_links(server, settings))
    attached = Inventory()
    if local := next((each for each in servers if each.is_on_this_host), None):
        discovery = DiscoveredInventory(local, environment)
        attached = await discovery.current()
        remedy = "Run that command by hand, and mend what it reports."
        findings += (Finding("devices", "failed", f"{why}.", remedy) for why in discovery.failures)
        findings += await devices.check_toolchain(attached, environment)
        findings += devices.check_chromedriver(attached, settings.chromedriver)
    return [*findings, *devices.check_devices(listed or attached, attached, environment)]
