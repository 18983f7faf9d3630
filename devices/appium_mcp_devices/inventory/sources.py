"""Where the inventory in force comes from."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import structlog

from appium_mcp_devices.errors import InventoryError
from appium_mcp_devices.inventory.entries import Inventory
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
    """Raises InventoryError when it is made. Later, a broken edit leaves the old one in force."""

    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        self._path = path
        self._environment = environment
        self._content = read_bytes(path)
        self._inventory = parse_inventory(self._content, path, environment)
        self._reported: list[str] = []

    async def current(self) -> Inventory:
        try:
            if (content := read_bytes(self._path)) != self._content:
                self._content = content
                self._inventory = parse_inventory(content, self._path, self._environment)
                self._reported = []
                log.info("inventory reloaded", devices=len(self._inventory.devices))
        except InventoryError as error:
            if error.problems != self._reported:
                self._reported = error.problems
                log.error("inventory is broken; the last good one stays", problems=error.problems)
        return self._inventory
