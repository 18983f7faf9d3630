"""Where the inventory in force comes from."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import structlog

from appium_mcp_base.errors import ConfigError
from appium_mcp_devices.inventory.doubles import Doubles
from appium_mcp_devices.inventory.entries import Device, Inventory
from appium_mcp_devices.inventory.file import parse_inventory, read_bytes

log = structlog.get_logger()


class InventorySource(Protocol):
    async def current(self) -> Inventory:
        """Asked about once a second. The same object comes back for as long as nothing changed."""


@dataclass(frozen=True, slots=True)
class FixedInventory:
    inventory: Inventory

    async def current(self) -> Inventory:
        return self.inventory


class InventoryFile:
    """Raises ConfigError when it is made. Later, a broken edit leaves the old one in force."""

    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        self.path = path
        self._environment = environment
        self._content = read_bytes(path)
        self._inventory = parse_inventory(self._content, path, environment)
        self._reported: list[str] = []
        self._doubles: Doubles | None = None

    async def current(self) -> Inventory:
        try:
            if (content := read_bytes(self.path)) != self._content:
                self._content = content
                # Ten thousand devices take seconds to read, and calls must go on meanwhile.
                self._inventory = await asyncio.to_thread(
                    parse_inventory, content, self.path, self._environment, self._inventory
                )
                self._reported = []
                log.info("inventory reloaded", devices=len(self._inventory.devices))
        except ConfigError as error:
            if error.problems != self._reported:
                self._reported = error.problems
                log.error("inventory is broken; the last good one stays", problems=error.problems)
        if self._doubles is None or self._doubles.listed is not self._inventory:
            self._doubles = Doubles(self._inventory, self._environment)
            _note_phones_listed_twice(self._inventory)
        return await self._doubles.checked()


def _note_phones_listed_twice(inventory: Inventory) -> None:
    first_with_key: dict[str, Device] = {}
    for device in inventory.devices:
        if (first := first_with_key.setdefault(device.key, device)) is not device:
            log.warning(
                "One udid on one host is one device. If these are on different machines, "
                "give each server its own `host`.",
                devices=[first.name, device.name],
            )
