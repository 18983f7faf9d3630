"""One phone that an inventory lists twice, as by its serial and by its address."""

import time
from collections.abc import Mapping
from dataclasses import replace

from appium_mcp_devices.inventory.discovery.adb_names import is_over_network
from appium_mcp_devices.inventory.discovery.android import Adb
from appium_mcp_devices.inventory.discovery.source import Watch
from appium_mcp_devices.inventory.entries import Device, Inventory
from appium_mcp_devices.platforms import Platform


class Doubles:
    """Takes the second entry out of service. adb is asked only where there can be one."""

    def __init__(self, listed: Inventory, environment: Mapping[str, str]) -> None:
        self.listed = self._checked = listed
        self._watch = Watch(Adb(environment), time.monotonic)
        self._problems: dict[str, str] = {}
        here = [
            each
            for each in listed.devices
            if each.platform is Platform.ANDROID and each.server.is_on_this_host
        ]
        # The entry on a cable stays, since it does not come and go.
        self._suspects = sorted(here, key=_is_remote) if any(map(_is_remote, here)) else []

    async def checked(self) -> Inventory:
        if len(self._suspects) > 1 and self._watch.due_at <= time.monotonic():
            await self._watch.refresh()
            if (problems := self._find()) != self._problems:
                self._problems = problems
                devices = (
                    replace(each, problem=problems[each.name]) if each.name in problems else each
                    for each in self.listed.devices
                )
                self._checked = replace(self.listed, devices=tuple(devices))
        return self._checked

    def _find(self) -> dict[str, str]:
        identities = {
            udid: phone.identity
            for phone in self._watch.phones
            for udid in (phone.udid, *phone.other_udids)
        }
        firsts: dict[tuple[str, str], Device] = {}
        problems = {}
        for device in self._suspects:
            if identity := identities.get(device.udid or ""):
                first = firsts.setdefault((device.server.host, identity), device)
                if first.key != device.key:
                    problems[device.name] = (
                        "It is the same phone as another entry. Keep one of the two in the "
                        "inventory; `appium-mcp-auth doctor` names them."
                    )
        return problems


def _is_remote(device: Device) -> bool:
    return is_over_network(device.udid or "")
