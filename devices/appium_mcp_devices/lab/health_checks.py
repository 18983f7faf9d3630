"""Keeping each phone's health up to date: through adb where there is one, or else in a session."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from appium_mcp_base.errors import CallError
from appium_mcp_devices.health import read_through_adb
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.pool.health_readings import HEALTH
from appium_mcp_devices.lab.sessions import cleaning
from appium_mcp_devices.lab.sessions.parts import LabParts

EVERY_SECONDS = 60
FORGET_SECONDS = 3600
"""A reading that nothing renews, as of a phone that has left the lab, is then unknown."""
VISIT_SECONDS = 300
"""How often a session is opened on a withheld phone that no adb reads."""


@dataclass
class Checkups:
    lab: LabParts
    environment: Mapping[str, str]
    _due: float = 0
    _rounds: list[asyncio.Task[None]] = field(default_factory=list)

    async def run_once(self) -> None:
        lab = self.lab
        if lab.clock() >= self._due and all(each.done() for each in self._rounds):
            self._due = lab.clock() + EVERY_SECONDS
            self._rounds = [lab.replica.spawn(self._round())]

    async def _round(self) -> None:
        lab, peers = self.lab, await self.lab.replica.peers()
        mine = [d for d in lab.view.index if peers.is_mine(lab.device_list.name, d.server.host)]
        found = await read_through_adb(mine, self.environment)
        await lab.readings.note({device.key: health for device, health in found.items()})
        ages = {key: lab.clock() - each.at for key, each in lab.view.health.items()}
        old = [HEALTH + key for key, age in ages.items() if age > FORGET_SECONDS]
        if old:
            await lab.store.commit(dict.fromkeys(old))
        for device in mine:
            reading = lab.view.health.get(device.key)
            is_withheld = reading and reading.ailment and not reading.health.connection
            if is_withheld and ages.get(device.key, 0) >= VISIT_SECONDS:
                await self._visit(device)

    async def _visit(self, device: Device) -> None:
        if device.key not in self.lab.view.drained:
            with suppress(CallError):
                async with cleaning.visit(self.lab, device) as session:
                    await self.lab.readings.take_in(session)
