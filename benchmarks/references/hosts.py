"""Many joined hosts in one process, each with five simulated phones: ORIGIN TOKEN COUNT PORT."""

import asyncio
import socket
import sys
from contextlib import AsyncExitStack
from itertools import chain
from pathlib import Path

import uvloop
from yarl import URL

from appium_mcp.cli.join import linked
from appium_mcp.cli.join.link import LabAddress
from appium_mcp_devices.inventory.entries import AppiumServer, Device, Inventory
from appium_mcp_devices.inventory.sources import FixedInventory
from appium_mcp_devices.platforms import Platform
from tests.standins.simulated import StandInAppium, StandInPhone
from tests.support.lab import until

PHONES_PER_HOST = 5


async def serve(origin: str, token: str, count: str, port: str) -> None:
    hosts = {f"h{h}": [f"p{h}-{n}" for n in range(PHONES_PER_HOST)] for h in range(int(count))}
    appium = StandInAppium(StandInPhone("android", udid) for udid in chain(*hosts.values()))
    server = AppiumServer("appium", URL(await appium.start()), simulated=True)
    lab = LabAddress(origin, token, None)
    async with AsyncExitStack() as stack:
        for name, udids in hosts.items():
            phones = tuple(Device(udid, server, Platform.ANDROID, udid) for udid in udids)
            source = FixedInventory(Inventory((server,), phones))
            await stack.enter_async_context(linked(lab, name, source, Path("hosts"), {}))
        await until(lambda: len(appium.sessions) == len(appium.phones), seconds=80)
        with socket.create_server(("127.0.0.1", int(port))):
            await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
