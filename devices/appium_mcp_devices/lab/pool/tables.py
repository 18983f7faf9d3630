"""The leases and leftovers that this replica has heard of, and which devices each concerns."""

import re
from collections.abc import Hashable, Iterable, Iterator, Set
from typing import Generic, TypeVar
from urllib.parse import unquote

from appium_mcp_devices.inventory.entries import AppiumServer, Device
from appium_mcp_devices.lab.appium_servers import AppiumServers
from appium_mcp_devices.lab.device_list.index import DeviceIndex
from appium_mcp_devices.lab.device_list.stored import StoredDeviceList
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.leftovers import (
    EVERYWHERE,
    ChoiceOf,
    Leftovers,
    Plan,
    choice_key,
    choices_on,
    plan_for,
)
from appium_mcp_devices.platforms import Platform

HOST_LOCAL_UDID = re.compile(r"emulator-\d+|.*:\d+")
"""adb's names for emulators and network addresses, which any host may have."""


K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Hashable)


class MultiMap(Generic[K, V]):
    """Sets by key, for tables that must not keep the keys of what has gone."""

    def __init__(self) -> None:
        self._sets: dict[K, set[V]] = {}
        self._size = 0

    def __len__(self) -> int:
        """Of all the sets together."""
        return self._size

    def __getitem__(self, key: K) -> Set[V]:
        return self._sets.get(key, frozenset())

    def add(self, key: K, value: V) -> None:
        self._size += value not in self[key]
        self._sets.setdefault(key, set()).add(value)

    def remove(self, key: K, value: V) -> None:
        self._sets[key].remove(value)
        self._size -= 1
        if not self._sets[key]:
            del self._sets[key]

    def clear(self) -> None:
        self._sets.clear()
        self._size = 0


class LeaseTable:
    def __init__(
        self, index: DeviceIndex, devices: StoredDeviceList, servers: AppiumServers
    ) -> None:
        self.by_key: dict[str, Lease] = {}
        self.by_ticket: dict[str, Lease] = {}
        self.offered: dict[str, Lease] = {}
        self.port_keys: set[str] = set()
        self._index = index
        self._devices = devices
        self._servers = servers
        self._by_owner: MultiMap[str, str] = MultiMap()
        self._by_udid: MultiMap[str, str] = MultiMap()
        """Only leases whose key is not listed: their phone may be, under another key."""
        self._by_platform: MultiMap[tuple[str, Platform | None], str] = MultiMap()
        # Entries outlive their removal from the list, because their holders still need them.
        self._former_devices: dict[str, Device] = {}
        self._former_servers: dict[str, AppiumServer] = {}

    def add(self, lease: Lease) -> None:
        key = lease.device_key
        self.by_key[key] = self.by_ticket[lease.ticket] = lease
        if lease.offer:
            self.offered[key] = lease
        self.port_keys.add(lease.port_key)
        self._by_owner.add(lease.owner, key)
        if lease.udid and not self._index.with_key(key):
            self._by_udid.add(lease.udid.casefold(), key)
        self._by_platform.add((lease.host, lease.platform), key)

    def remove(self, device_key: str) -> Lease | None:
        if lease := self.by_key.pop(device_key, None):
            self.by_ticket.pop(lease.ticket, None)
            self.offered.pop(device_key, None)
            self.port_keys.discard(lease.port_key)
            self._by_owner.remove(lease.owner, device_key)
            if device_key in self._by_udid[udid := (lease.udid or "").casefold()]:
                self._by_udid.remove(udid, device_key)
            self._by_platform.remove((lease.host, lease.platform), device_key)
        return lease

    def of_owner(self, owner_id: str) -> list[Lease]:
        return [self.by_key[key] for key in self._by_owner[owner_id]]

    def remember(self, removed: Device) -> None:
        lease = self.by_key.get(removed.key)
        if lease is None or lease.server_address == removed.server.address:
            self._former_devices[removed.key] = removed
        self._former_servers[removed.server.address] = removed.server

    def device_of(self, lease: Lease) -> Device | None:
        """Through the Appium server that has its session. None when that server left the list
        before this process started."""
        listed = self.listed_devices_of(lease)
        if len(listed) == 1 and listed[0].server.address == lease.server_address:
            return listed[0]
        if lease.is_in_quarantine and listed:  # A check can go through any server that answers.
            return min(listed, key=lambda each: self._servers.is_down(each.server))
        known = sorted(listed, key=lambda each: each.name != lease.device)
        known += filter(None, [self._former_devices.get(lease.device_key)])
        if same := [each for each in known if each.server.address == lease.server_address]:
            return same[0]
        for server in (*self._devices.inventory.servers, *self._former_servers.values()):
            if server.address == lease.server_address:
                return Device(lease.device, server, lease.platform, lease.udid)
        return known[0] if known else None

    def holding(self, device: Device) -> Lease | None:
        """The lease on this phone, under its key or under an earlier one."""
        if lease := self.by_key.get(device.key):
            return lease
        alike = (self.by_key[key] for udid in device.udids for key in self._by_udid[udid])
        return next((each for each in alike if self._is_same_phone(each, device)), None)

    def holds_platform_of(self, device: Device) -> bool:
        """Whether it is a whole platform of which a phone is held, or the other way round."""
        if device.key == device.platform_key:
            return bool(self._by_platform[device.server.host, device.platform])
        return device.platform_key in self.by_key

    def listed_devices_of(self, lease: Lease) -> tuple[Device, ...]:
        return self._index.with_key(lease.device_key) or tuple(
            each for each in self._index.named(lease.udid or "") if self._is_same_phone(lease, each)
        )

    def devices_affected_by(self, lease: Lease) -> Iterable[Device]:
        return self._index.with_key(lease.device_key) or self._devices_with_its_udid(lease)

    def relist(self, device_key: str) -> Iterable[Device]:
        """After an entry with this key came or went. The other devices that this may concern."""
        if (lease := self.remove(device_key)) is None:
            return ()
        self.add(lease)
        return self._devices_with_its_udid(lease)

    def _devices_with_its_udid(self, lease: Lease) -> Iterable[Device]:
        """A lease with no udid may hold a whole platform."""
        return self._index.named(lease.udid) if lease.udid else self._index

    def _is_same_phone(self, lease: Lease, device: Device) -> bool:
        """For one udid under two keys: an edit may have spelt its host in another way."""
        if lease.host == device.server.host:
            return True
        return not device.server.simulated and (
            lease.device == device.name
            or lease.server == device.server.name
            or not HOST_LOCAL_UDID.fullmatch(lease.udid or "")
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
