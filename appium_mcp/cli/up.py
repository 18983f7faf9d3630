"""`up`: a working lab with no set-up, its first key, and how it ends its sessions."""

import shlex
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import asdict
from typing import Any

from yarl import URL

from appium_mcp.artifacts.builds import Builds
from appium_mcp.cli.appium_status import ask_status
from appium_mcp.cli.flags import Flag, Listening, Offering
from appium_mcp.cli.quickstart.phones import SIMULATED_UDIDS, chosen_phones
from appium_mcp.cli.store_access import opened_store
from appium_mcp.client.configurations import client_snippet
from appium_mcp.server.modes import serve_behind_gateway
from appium_mcp.server.process import run_until_stopped
from appium_mcp.server.server import Server, configured_server
from appium_mcp.server.sockets import listen
from appium_mcp.settings import Settings, read_settings
from appium_mcp_auth.config import AuthConfig
from appium_mcp_auth.key_record import new_key
from appium_mcp_auth.keys.store import KeyStore
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import CallError
from appium_mcp_devices.inventory.entries import AppiumServer, Inventory
from appium_mcp_devices.inventory.sources import FixedInventory
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.simulated.demo import demo_builds
from appium_mcp_store import open_store

FIRST_KEY_ID = "admin"
_REASON = "`up` stopped, and its Appium with it"
MAX_PHONES_NAMED = 12
_INDENT = "\n" + " " * 13


def up(
    *,
    simulated: Flag = False,
    listening: Listening | None = None,
    offering: Offering | None = None,
) -> None:
    """Serve the attached phones, or simulated ones, and print a URL and a key.

    Where a phone is attached and no Appium answers, it installs and runs one.

    Example: `appium-mcp-auth up --port 9000`

    Args:
        simulated: Use a simulated Android and a simulated iOS phone, even if real ones are
            attached.
    """
    flags = asdict(listening or Listening()) | asdict(offering or Offering())
    settings, _ = read_settings(read_environment(), **flags)  # The server lists the problems.
    run_until_stopped(quick_lab(flags, simulated=simulated), settings.log_level)


@asynccontextmanager
async def quick_lab(flags: Mapping[str, Any], *, simulated: bool) -> AsyncIterator[None]:
    # Whatever can be refused at once is refused before Appium takes a minute to install.
    checked = configured_server((), flags, FixedInventory(Inventory()) if simulated else None)
    settings = checked.settings
    listen(settings.host, settings.port).close()
    await (await open_store(settings.home, settings.store)).close()

    async with AsyncExitStack() as stack:
        phones = await stack.enter_async_context(
            chosen_phones(settings, checked.environment, simulated=simulated)
        )
        server = configured_server((), flags, phones.source)
        async with first_key(settings, server.auth.config) as token:
            await stack.enter_async_context(
                serve_behind_gateway(server, 0, allow_argument_auth=True)
            )
            await end_abandoned_sessions(lab := server.services.lab)
            own = [each for each in lab.devices.servers if not each.is_joined]
            if any(each.simulated for each in own):
                await shelve_demo_builds(server.services.builds)
            if phones.stop_with_up:  # Before Appium stops, so that each phone is still reset.
                stack.push_async_callback(_end_sessions, lab, {each.address for each in own})
            print(welcome(server, token, phones.explanation), flush=True)
        yield


@asynccontextmanager
async def first_key(settings: Settings, config: AuthConfig) -> AsyncIterator[str | None]:
    """The token of a new key, for the block to show; None if some key already works.

    If the block fails, the key is taken back, so that the next start makes and shows another.
    """
    async with opened_store(settings) as store:
        keys = KeyStore(store, config)
        if await keys.any_usable():
            yield None
            return
        key = new_key(
            id=FIRST_KEY_ID,
            subject=FIRST_KEY_ID,
            kind="user",
            scopes=["appium:use"],
            roles=["admin"],
        )
        await keys.save(key.record)
        try:
            yield key.token
        except BaseException:
            try:
                await keys.revoke(FIRST_KEY_ID)
            except Exception:
                print(f"This admin key was saved, and is shown only this once: {key.token}")
            raise


async def shelve_demo_builds(builds: Builds) -> None:
    """So that the first key has something to install on the simulated phones."""
    owner = f"key:{FIRST_KEY_ID}"
    if not await builds.on([owner]):
        with suppress(CallError):  # A full shelf is no reason not to start.
            for name, content in demo_builds().items():
                await builds.add(await builds.artifacts.save(owner, name, content), owner, ["demo"])


async def end_abandoned_sessions(lab: Lab) -> None:
    """On the simulated phones of an `up` that was killed. Each run has them at another port."""
    leases = lab.devices.leases
    for address in {lease.server_address for lease in leases if lease.udid in SIMULATED_UDIDS}:
        if not (await ask_status(AppiumServer("simulated", URL(f"http://{address}")))).listening:
            await _end_sessions(lab, {address})


async def _end_sessions(lab: Lab, addresses: Collection[str]) -> None:
    for lease in list(lab.devices.leases):
        meant = lease.session_id if lease.server_address in addresses else None
        if meant and (record := await lab.ownership.find(meant)):
            await lab.end(record, _REASON)


def welcome(server: Server, token: str | None, about_phones: str) -> str:
    origin = server.settings.origin
    url = origin + server.settings.endpoint
    lab_devices = server.services.lab.devices
    devices = [device for device, _ in lab_devices.all()]
    drained = (lab_devices.status(each) for each, state in lab_devices.all() if state == "drained")
    names = [each.name for each in devices[:MAX_PHONES_NAMED]]
    if len(devices) > MAX_PHONES_NAMED:
        names.append(f"and {len(devices) - MAX_PHONES_NAMED} more")
    phones = [
        ", ".join(names) or "those that callers name by udid",
        *about_phones.splitlines(),
        *(f"{each.name}: {each.problem}" for each in devices if each.problem),
        *(f"{each.device.name} is drained. {each.reason}" for each in drained),
    ]
    key = (
        f"{token}{_INDENT}An admin key, shown only this once."
        if token
        else f"the one you have (lost? `appium-mcp-auth keys rotate {FIRST_KEY_ID}`)"
    )
    usable = (each.platform for each in devices if each.platform and not each.problem)
    credential = token or "YOUR_KEY"
    snippet = client_snippet("cursor", url, credential, server.auth.config.gateway_header)
    return f"""
  URL        {url}
  Dashboard  {origin}/
  Key        {key}
  Phones     {_INDENT.join(phones)}

Take a phone from a shell:

  export APPIUM_MCP_URL={shlex.quote(url)} APPIUM_MCP_TOKEN={credential}
  appium-mcp-auth call appium_session_management action=create platform={next(usable, "android")}

For Cursor's mcp.json (`appium-mcp-auth config CLIENT` prints it for other clients):

{snippet}
"""
