"""The lab that `up` runs."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from appium_mcp.cli.quickstart.first_key import first_key
from appium_mcp.cli.quickstart.leftovers import end_abandoned_sessions, end_own_sessions
from appium_mcp.cli.quickstart.phones import chosen_phones
from appium_mcp.cli.quickstart.welcome import welcome
from appium_mcp.server.hosting.sockets import listen
from appium_mcp.server.modes import serve_behind_gateway
from appium_mcp.server.server import configured_server
from appium_mcp_devices.inventory.entries import Inventory
from appium_mcp_devices.inventory.sources import FixedInventory
from appium_mcp_store import open_store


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
            await end_abandoned_sessions(server.services.lab)
            if phones.stop_with_up:
                stack.push_async_callback(end_own_sessions, server.services.lab)
            print(welcome(server, token, phones.explanation), flush=True)
        yield
