"""The leftovers and admins' choices that this replica has heard of, and which phones they keep."""

from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.device_list.index import DeviceIndex
from appium_mcp_devices.lab.pool.lease_table import HOST_LOCAL_UDID
from appium_mcp_devices.lab.pool.multimap import MultiMap
from appium_mcp_devices.leftovers import (
    EVERYWHERE,
    ChoiceOf,
    Leftovers,
    Plan,
    choice_key,
    choices_on,
    plan_for,
)


class LeftoverTable:
    def __init__(self, index: DeviceIndex) -> None:
        self.by_key: dict[str, Leftovers] = {}
        self.choices: dict[str, str] = {}
        self._index = index
        self._by_owner: MultiMap[str, str] = MultiMap()
        self._by_udid: MultiMap[str, str] = MultiMap()

    def replace(self, device_key: str, left: Leftovers | None) -> Iterable[Device]:
        """Returns the listed devices that this may concern."""
        if old := self.by_key.pop(device_key, None):
            self._by_owner.remove(old.owner, device_key)
            self._by_udid.remove((old.udid or "").casefold(), device_key)
        if left:
            self.by_key[device_key] = left
            self._by_owner.add(left.owner, device_key)
            self._by_udid.add((left.udid or "").casefold(), device_key)
        return [device for each in (old, left) if each for device in self.devices_with(each)]

    def of_owner(self, owner_id: str) -> Iterator[Leftovers]:
        return (self.by_key[key] for key in self._by_owner[owner_id])

    def devices_with(self, left: Leftovers) -> tuple[Device, ...]:
        """Under its key or, once the phone has moved to another host, under its udid."""
        return self._index.with_key(left.device_key) or tuple(
            device
            for device in self._index.named(left.udid or "")
            if (left.udid or "").casefold() in device.udids
            and not device.server.simulated
            and (left.device == device.name or not HOST_LOCAL_UDID.fullmatch(left.udid or ""))
        )

    def on(self, device: Device) -> list[Leftovers]:
        keys = {device.key, *(key for udid in device.udids for key in self._by_udid[udid])}
        return [
            left
            for key in sorted(keys)
            if (left := self.by_key.get(key))
            and (key == device.key or device in self.devices_with(left))
        ]

    def choice_of(self, device: Device) -> ChoiceOf:
        return choices_on(device.key, self.choices.get)

    def choices_for(self, device: Device) -> dict[str, str]:
        """By app, those that hold on this phone."""
        return {
            unquote(key.removeprefix(folder)): choice
            for folder in (choice_key(EVERYWHERE, ""), choice_key(device.key, ""))
            for key, choice in self.choices.items()
            if key.startswith(folder)
        }

    def plan(self, left: Leftovers, device: Device) -> Plan:
        if left.device_key != device.key and left not in self.on(device):
            # The lab cannot tell which phone has them, so it cannot erase them through this one.
            return Plan((), tuple(left.items))
        return plan_for(left, device, self.choice_of(device))

    def maybe_on(self, device: Device) -> list[Leftovers]:
        """Where Appium picks the phone, also whatever is on any phone that it may pick."""
        if not self.by_key or device.is_slot:
            return []
        if device in self._index:
            return self.on(device)
        is_whole = device.key == device.platform_key
        return [
            left
            for left in self.by_key.values()
            if left.device_key in (device.key, device.platform_key)
            or (is_whole and (left.host, left.platform) == (device.server.host, device.platform))
        ]

    def kept_for(self, device: Device) -> set[str]:
        """The callers whose leftovers keep it."""
        return {left.owner for left in self.maybe_on(device) if self.plan(left, device).keeping}
