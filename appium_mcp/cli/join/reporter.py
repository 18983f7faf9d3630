"""What this host tells the lab of its phones, and which device a name in a request means."""

import asyncio
import platform
import secrets
import time
from collections.abc import Mapping
from typing import Any

import structlog
from aiohttp import ClientWebSocketResponse
from pydantic import ValidationError

from appium_mcp.version import VERSION
from appium_mcp_base.http.host_link import PROTOCOL
from appium_mcp_devices.health import read_through_adb
from appium_mcp_devices.inventory.discovery.apple import find_xcrun
from appium_mcp_devices.inventory.entries import AppiumServer, Device, Inventory
from appium_mcp_devices.inventory.sources import InventorySource
from appium_mcp_devices.joined_hosts import MAX_DEVICES, Offered, Report

LOOK_SECONDS = 1
REPEAT_SECONDS = 60
"""An unchanged report is sent this often, with the phones' health read anew."""

log = structlog.get_logger()


class Reporter:
    def __init__(
        self, name: str, source: InventorySource, apps_port: int, environment: Mapping[str, str]
    ) -> None:
        self.devices: dict[str, Device] = {}
        self.servers: list[AppiumServer] = []
        """One keeps its number for as long as this process runs, whatever is edited."""
        self._source, self._environment = source, environment
        self._inventory: Inventory | None = None
        self._report = Report(
            name=name,
            process=secrets.token_hex(8),
            version=VERSION,
            system=platform.system() or "unknown",
            apps_port=apps_port,
        )

    @property
    def summary(self) -> str:
        names = ", ".join(f"{name}@{self._report.name}" for name in self.devices)
        return f"It lends {names}." if names else "It has no phone to lend yet."

    async def report(self, *, afresh: bool = False) -> dict[str, Any]:
        if (inventory := await self._source.current()) is not self._inventory:
            self._inventory, afresh = inventory, True
            self._report = self._report.model_copy(update={"devices": self._offers(inventory)})
        if afresh:
            has_xcode = await find_xcrun(self._environment) is not None
            read = await read_through_adb(self.devices.values(), self._environment)
            health = {each.name: read[each] for each in self.devices.values() if each in read}
            self._report = self._report.model_copy(
                update={"health": health, "has_xcode": has_xcode}
            )
        return {"protocol": PROTOCOL, **self._report.model_dump(mode="json", exclude_defaults=True)}

    async def keep_reporting(self, link: ClientWebSocketResponse, last: dict[str, Any]) -> None:
        sent_at = time.monotonic()
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            is_due = time.monotonic() - sent_at > REPEAT_SECONDS
            if (report := await self.report(afresh=is_due)) != last or is_due:
                last, sent_at = report, time.monotonic()
                await link.send_json(report)

    def _offers(self, inventory: Inventory) -> tuple[Offered, ...]:
        offers, self.devices = [], {}
        for device in inventory.devices[:MAX_DEVICES]:
            try:
                offers.append(Offered.of(device, self._number_of(device.server)))
                self.devices[device.name] = device
            except ValidationError as error:
                where = error.errors()[0]["loc"][0]
                log.error("a device is not lent", device=device.name, cause=f"its {where} is unfit")
        if len(inventory.devices) > MAX_DEVICES:
            log.error("only the first devices are lent", limit=MAX_DEVICES)
        return tuple(offers)

    def _number_of(self, server: AppiumServer) -> int:
        names = [each.name for each in self.servers]
        number = names.index(server.name) if server.name in names else len(names)
        self.servers[number : number + 1] = [server]
        return number
