"""A lab whose phones are labelled simulated, and where things are on their screens."""

from contextlib import asynccontextmanager

from yarl import URL

from appium_mcp_devices.inventory.entries import AppiumServer, Device, Inventory
from appium_mcp_devices.inventory.sources import FixedInventory
from appium_mcp_devices.platforms import Platform
from tests.support.lab import PHONES, running_lab, simulated_appium


@asynccontextmanager
async def labelled_lab(folder, phones=PHONES, tags=(), **settings):
    async with simulated_appium(phones) as appium:
        server = AppiumServer("lab", URL(appium.url), simulated=True)
        devices = tuple(
            Device(name, server, Platform(platform), name, frozenset(tags))
            for name, platform in phones.items()
        )
        source = FixedInventory(Inventory((server,), devices))
        async with running_lab(
            folder, appium=appium, inventory=False, source=source, **settings
        ) as lab:
            await lab.pass_time()
            yield lab


async def live_link(caller, **arguments):
    return (await caller.call("appium_devices", action="live_view", **arguments)).data["url"]


async def centre_of(lab, link, selector):
    """As shares of the screen's width and height."""
    layout = await (await lab.http.get(f"{link}/elements", raise_for_status=True)).json()
    left, top, right, bottom = next(
        each["bounds"] for each in layout["elements"] if each["locator"]["selector"] == selector
    )
    width, height = layout["window"]
    return (left + right) / 2 / width, (top + bottom) / 2 / height
