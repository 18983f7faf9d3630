"""Many joined hosts in one process, each with five simulated phones: ORIGIN TOKEN COUNT PORT."""

import asyncio
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import uvloop
from yarl import URL

from appium_mcp.cli.join import linked
from appium_mcp.cli.join.link import LabAddress
from appium_mcp_devices.inventory.entries import AppiumServer, Device, Inventory
from appium_mcp_devices.inventory.sources import FixedInventory
from appium_mcp_devices.platforms import Platform
from tests.standins.simulated import StandInAppium

PHONES_PER_HOST = 5


async def serve(origin: str, token: str, count: str, port: str) -> None:
    url = URL(await StandInAppium([]).start(int(port)))
    server = AppiumServer("appium", url, simulated=True)
    phones = [Device(f"p{n}", server, Platform.ANDROID, f"p{n}") for n in range(PHONES_PER_HOST)]
    source, lab = (
        FixedInventory(Inventory((server,), tuple(phones))),
        LabAddress(origin, token, None),
    )
    async with AsyncExitStack() as stack:
        for number in range(int(count)):
            await stack.enter_async_context(linked(lab, f"h{number}", source, Path("hosts"), {}))
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
