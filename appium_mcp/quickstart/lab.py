"""The lab that `up` runs."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from appium_mcp.hosting.modes import serve_behind_gateway
from appium_mcp.quickstart.phones import simulated_phones
from appium_mcp.quickstart.welcome import first_key, print_welcome
from appium_mcp.server import configured_server
from appium_mcp.settings import Settings


@asynccontextmanager
async def quick_lab(
    settings: Settings, flags: Mapping[str, Any], *, simulated: bool
) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        source = None
        if simulated or not settings.inventory:
            source = await stack.enter_async_context(simulated_phones())
        server = configured_server((), flags, source)
        await stack.enter_async_context(serve_behind_gateway(server, 0, allow_argument_auth=True))
        print_welcome(server, await first_key(server))
        yield
