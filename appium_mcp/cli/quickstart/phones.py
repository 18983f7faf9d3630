"""The phones that `up` serves: the operator's list, the attached ones, or simulated ones."""

from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from yarl import URL

from appium_mcp.cli.appium_status import ask_status
from appium_mcp.cli.quickstart.managed_appium import appium_at
from appium_mcp.settings import Settings
from appium_mcp_devices.inventory.discovery.android import find_adb
from appium_mcp_devices.inventory.entries import AppiumServer, Device, Inventory
from appium_mcp_devices.inventory.sources import (
    DiscoveredInventory,
    FixedInventory,
    InventoryFile,
    InventorySource,
)
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.simulated import SimulatedAppium, SimulatedPhone

SIMULATED_UDIDS = ("simulated-android", "simulated-ios")

_NO_DRIVER = "Appium has no driver for it yet. Restart `appium-mcp-auth up` to install one."


@dataclass(frozen=True)
class Phones:
    source: InventorySource
    explanation: str
    stop_with_up: bool = False


@asynccontextmanager
async def chosen_phones(
    settings: Settings, environment: Mapping[str, str], *, simulated: bool
) -> AsyncIterator[Phones]:
    if simulated:
        async with _simulated() as source:
            yield Phones(source, "These are simulated.", stop_with_up=True)
        return
    if settings.inventory:
        yield Phones(InventoryFile(settings.inventory, environment), f"From {settings.inventory}.")
        return
    server = AppiumServer("appium", URL(settings.appium_url), attach=True)
    attached = DiscoveredInventory(server, environment)
    platforms = {each.platform for each in (await attached.current()).devices if each.platform}
    theirs = Phones(attached, f"Through your Appium at {server.address}.")
    if platforms:
        async with appium_at(
            server, settings.home, platforms, environment, settings.chromedriver
        ) as managed:
            if managed is None:
                yield theirs
            else:
                yield Phones(
                    WithDrivers(attached, managed.installation.platforms),
                    f"Through an Appium that `up` runs at {server.address} (log: {managed.log}).",
                    stop_with_up=True,
                )
    elif await _is_meant(server, settings):
        yield theirs
    else:
        async with _simulated() as source:
            why = _why_none(attached, environment)
            yield Phones(source, f"These are simulated: {why}", stop_with_up=True)


async def _is_meant(server: AppiumServer, settings: Settings) -> bool:
    """An Appium that the user named may have phones that this host cannot see."""
    if not server.is_on_this_host:
        return True
    return "appium_url" in settings.model_fields_set and not (await ask_status(server)).problem


def _why_none(attached: DiscoveredInventory, environment: Mapping[str, str]) -> str:
    if attached.failures:
        return f"{attached.failures[0]}. Mend that, and run `up` again."
    if find_adb(environment) is None:
        return (
            "no phone was found.\nAn Android phone needs the SDK's adb: "
            "install it, set ANDROID_HOME, and run `up` again."
        )
    return "no phone is attached. Attach one and run `up` again."


@asynccontextmanager
async def _simulated() -> AsyncIterator[InventorySource]:
    android, ios = SIMULATED_UDIDS
    phones = [SimulatedPhone("android", android), SimulatedPhone("ios", ios)]
    appium = SimulatedAppium(phones)
    url = URL(await appium.start())
    # Each run has phones of its own, which no lease of an earlier run holds.
    server = AppiumServer("simulated", url, simulated=True, host_name=f"simulated-{url.port}")
    devices = tuple(
        Device(
            each.udid,
            server,
            Platform(each.platform),
            each.udid,
            dedicated=True,
            clear_data=("com.example.*",),
        )
        for each in phones
    )
    try:
        yield FixedInventory(Inventory((server,), devices))
    finally:
        await appium.stop()


class WithDrivers:
    """Marks a phone that was plugged in later, of a platform whose driver is not installed."""

    def __init__(self, source: InventorySource, platforms: Collection[Platform]) -> None:
        self._source = source
        self._platforms = platforms
        self._seen = self._marked = Inventory()

    async def current(self) -> Inventory:
        if (inventory := await self._source.current()) is not self._seen:
            devices = tuple(
                each if each.platform in self._platforms else replace(each, problem=_NO_DRIVER)
                for each in inventory.devices
            )
            self._seen, self._marked = inventory, replace(inventory, devices=devices)
        return self._marked
