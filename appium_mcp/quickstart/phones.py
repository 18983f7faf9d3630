"""The phones that `up` serves."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from yarl import URL

from appium_mcp_devices.inventory.entries import Device, Inventory, Server
from appium_mcp_devices.inventory.sources import FixedInventory, InventorySource
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.simulated import SimulatedAppium, SimulatedPhone


@asynccontextmanager
async def simulated_phones() -> AsyncIterator[InventorySource]:
    phones = [
        SimulatedPhone("android", "simulated-android"),
        SimulatedPhone("ios", "simulated-ios"),
    ]
    appium = SimulatedAppium(phones)
    server = Server("simulated", URL(await appium.start()), simulated=True)
    devices = tuple(
        Device(each.udid, server, Platform(each.platform), each.udid) for each in phones
    )
    try:
        yield FixedInventory(Inventory((server,), devices))
    finally:
        await appium.stop()
