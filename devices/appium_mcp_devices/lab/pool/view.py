"""This replica's copy of the devices, leases and queue, kept current by the store's changes.

It decides whose turn it is. It never decides who holds a device: that is a compare-and-set.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Literal

from appium_mcp_devices.capabilities.allowed import is_udid
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.appium_servers import AppiumServers
from appium_mcp_devices.lab.device_list.index import (
    Candidates,
    DeviceClass,
    DeviceFilter,
    DeviceIndex,
    Rank,
)
from appium_mcp_devices.lab.device_list.stored import StoredDeviceList
from appium_mcp_devices.lab.pool.health_readings import HEALTH, Reading
from appium_mcp_devices.lab.pool.records import (
    LAST_CLAIM,
    LEASES,
    WAITERS,
    WARM,
    Lease,
    Waiter,
    Warm,
)
from appium_mcp_devices.lab.pool.reservations import RESERVATIONS, Reservation, ReservationTable
from appium_mcp_devices.lab.pool.tables import LeaseTable, LeftoverTable
from appium_mcp_devices.lab.pool.waiters_by_device import WaitersByDevice
from appium_mcp_devices.lab.store_keys import DRAINS, POOL
from appium_mcp_devices.leftovers import CHOICES, LEFTOVERS, Leftovers
from appium_mcp_devices.platforms import Platform
from appium_mcp_store.records import mirror, parse

State = Literal[
    "free",
    "busy",
    "resetting",
    "reserved",
    "kept",
    "quarantined",
    "drained",
    "unavailable",
    "unknown",
]
KEPT = "Its last holder left something on it that the lab may not erase by itself."
LENDABLE: tuple[State, ...] = ("free", "unknown")


class PoolView:
    def __init__(self, devices: StoredDeviceList, servers: AppiumServers) -> None:
        self.devices = devices
        self.index = DeviceIndex()
        self.leases = LeaseTable(self.index, devices, servers)
        self.leftovers = LeftoverTable(self.index)
        self.reservations = ReservationTable()
        self.health: dict[str, Reading] = {}
        self.candidates = lru_cache(maxsize=4096)(self._candidates)
        self.lines = WaitersByDevice(self.index, self.candidates, self.free_among)
        self.states: dict[Device, State] = {}
        """Of the listed devices."""
        self.alike: dict[tuple[DeviceClass, State], set[Device]] = defaultdict(set)
        self.kept: set[Device] = set()
        self.reserved: set[Device] = set()
        self.drained: dict[str, str] = {}
        self.warm: dict[str, str] = {}
        """The devices that have a warm session, by key, with the list that each is kept up by."""
        self.warm_ports: dict[str, str] = {}
        """By the key of a port, the key of the device whose warm session has it."""
        self.released: set[str] = set()
        """The warm devices that have been given back, until upkeep has seen to them."""
        self.last_claim: str | None = None
        self.on_change: Callable[[], None] = lambda: None
        self.on_waiter_gone: Callable[[str], None] = lambda ticket: None
        self.servers = servers
        devices.on_change = self._replace_device
        servers.on_change = self._reconsider_server

    def apply(self, key: str, value: str | None) -> None:
        """A change under `pool/`."""
        folder = key[: key.find("/", len(POOL)) + 1]
        name = key.removeprefix(folder)
        if key == LAST_CLAIM:
            self.last_claim = value
        elif folder == WAITERS:
            self._apply_waiter(name, parse(Waiter, value))
        elif folder == LEASES:
            self._apply_lease(name, parse(Lease, value))
        elif folder == WARM:
            self.warm.pop(name, None)
            if warm := parse(Warm, value):
                self.warm[name] = warm.unclaimed.device_list
                self.warm_ports[warm.unclaimed.port_key] = name
        elif folder == DRAINS:
            mirror(self.drained, name, value)
            self._reconsider(self.index.with_key(name))
        elif folder == HEALTH:
            mirror(self.health, name, parse(Reading, value))
            self._reconsider(self.index.with_key(name))
        elif folder == RESERVATIONS:
            for device_key in self.reservations.replace(name, parse(Reservation, value)):
                self._reconsider(self.index.with_key(device_key))
        elif folder == LEFTOVERS:
            self._reconsider(self.leftovers.replace(name, parse(Leftovers, value)))
        elif folder == CHOICES:
            mirror(self.leftovers.choices, key, value)
            for left in self.leftovers.by_key.values():
                self._reconsider(self.leftovers.devices_with(left))
        self.on_change()

    def state_of(self, device: Device) -> tuple[State, str | None]:
        """With the reason, if there is one."""
        lease = self.leases.holding(device)
        drain = self.drained.get(device.key)
        answers = self.servers.answers(device.server)
        if lease and lease.state in ("starting", "active"):
            return "busy", drain
        if answers is False:
            known = device.problem if device.server.is_joined else None
            return "unavailable", known or "Its Appium server does not answer."
        if lease:
            return "resetting" if lease.state == "ending" else "quarantined", lease.reason
        if drain is not None:
            return "drained", drain
        if problem := self.problem_of(device):
            return "unavailable", problem
        if self.leases.holds_platform_of(device):
            return "busy", "It is held with its whole platform."
        if self.leftovers.kept_for(device):
            return "kept", KEPT
        if self.reservations.on(device.key):
            return "reserved", None
        return "free" if answers else "unknown", None

    def problem_of(self, device: Device) -> str | None:
        reading = self.health.get(device.key)
        return device.problem or (reading.problem if reading else None)

    def is_free(self, device: Device) -> bool:
        return self.state_of(device)[0] in LENDABLE

    def kept_for(self, owner_id: str, wanted: DeviceFilter) -> Iterator[Device]:
        """The devices that suit, and that only this caller may have."""
        table = self.leftovers
        devices = [
            device
            for left in table.of_owner(owner_id)
            for device in table.devices_with(left)
            if device in self.candidates(wanted)
        ]
        if self.devices.inventory.open_server:
            devices += self.candidates(wanted).singles
        return (
            each
            for each in devices
            if self.is_kept(each) and not self.bars(each, owner_id)
            if self.reservations.admits(each.key, wanted.labels)
        )

    def set_aside_for(self, owner_id: str, wanted: DeviceFilter) -> Iterator[Device]:
        """The idle devices that suit, and that are kept or reserved for this caller."""
        yield from self.kept_for(owner_id, wanted)
        for device in sorted(self.reserved, key=self.index.rank):
            is_theirs = self.reservations.admits(device.key, wanted.labels)
            if is_theirs and device in self.candidates(wanted):
                yield device

    def is_kept(self, device: Device) -> bool:
        return self.state_of(device)[0] == "kept"

    def bars(self, device: Device, owner_id: str) -> bool:
        """Whether it is kept for somebody else."""
        return self.is_kept(device) and self.leftovers.kept_for(device) != {owner_id}

    def offers(self) -> dict[str, Device]:
        """By ticket. A caller gets what is set aside for it, which leaves a free phone over."""
        own: dict[str, Device] = {}
        taken: set[str] = set()
        for waiter in sorted(self._favoured_waiters(), key=lambda each: each.place):
            set_aside = self.set_aside_for(waiter.owner, waiter.wanted)
            if device := next((each for each in set_aside if each.key not in taken), None):
                own[waiter.ticket] = device
                taken.add(device.key)
        return self.lines.offers(served=own) | own

    def _favoured_waiters(self) -> list[Waiter]:
        table, lines = self.leftovers, self.lines
        if self.devices.inventory.open_server:
            owners = {left.owner for left in table.by_key.values()}
        else:
            owners = {left.owner for device in self.kept for left in table.on(device)}
        if holders := {self.reservations.on(each.key)[0].holder for each in self.reserved}:
            owners |= {w.owner for w in lines.waiters.values() if holders & w.wanted.labels}
        return [lines.waiters[ticket] for owner in owners for ticket in lines.by_owner[owner]]

    def free_among(self, candidates: Candidates) -> Iterator[Device]:
        """Best first: own phones before rented ones, and a version that is known to be right."""

        def ranked(
            device_class: DeviceClass, ranks: Iterable[Rank]
        ) -> Iterator[tuple[bool, bool, Rank]]:
            unsure = candidates.by_version and device_class.version is None
            return ((device_class.platform is None, unsure, rank) for rank in ranks)

        sources = [ranked(each.device_class, each.free) for each in candidates.groups if each.free]
        for device in filter(self.is_free, candidates.singles):
            sources.append(ranked(DeviceClass.of(device), [self.index.rank(device)]))
        return (rank[-1] for *_, rank in heapq.merge(*sources))

    def _candidates(self, wanted: DeviceFilter) -> Candidates:
        """With no inventory, the caller's udid is the device; without one, the whole platform."""
        listed, server = self.index.matching(wanted), self.devices.inventory.open_server
        if listed or server is None or wanted.platform is None:
            return listed
        udid = wanted.udid or wanted.device
        if udid is None or wanted.platform is Platform.GENERAL:
            return Candidates(singles=frozenset([Device.whole_platform(server, wanted.platform)]))
        named = [Device(udid, server, wanted.platform, udid)] if is_udid(udid) else []
        return Candidates(singles=frozenset(d for d in named if d.key not in wanted.passed_over))

    def _replace_device(self, old: Device | None, new: Device | None) -> None:
        if old:
            self.index.remove(old)
            self.alike[DeviceClass.of(old), self.states.pop(old)].remove(old)
            self.kept.discard(old)
            self.reserved.discard(old)
            self.leases.remember(old)
        if new:
            self.index.add(new)
            self._reconsider([new])
        if (old is None or new is None) and (device := old or new):
            self._reconsider(self.leases.relist(device.key))
            if left := self.leftovers.by_key.get(device.key):
                self._reconsider(self.index.named(left.udid or ""))
        self.candidates.cache_clear()
        self.lines.devices_changed()
        self.on_change()

    def _apply_waiter(self, ticket: str, waiter: Waiter | None) -> None:
        if ticket in self.lines.waiters:
            self.lines.remove(ticket)
        if waiter is None:
            self.on_waiter_gone(ticket)
        else:
            self.lines.add(waiter)

    def _apply_lease(self, device_key: str, lease: Lease | None) -> None:
        before = self.leases.remove(device_key)
        if lease:
            self.leases.add(lease)
        else:
            for device in self.index.with_key(device_key):
                self.index.send_to_back(device)
                self.released |= {device_key} if device.warm else set()
        for each in filter(None, (before, lease)):
            self._reconsider(self.leases.devices_affected_by(each))

    def _reconsider_server(self, address: str) -> None:
        for server in self.devices.servers_by_address.get(address, ()):
            self._reconsider(self.index.on_server(server.name))
        self.on_change()

    def _reconsider(self, devices: Iterable[Device]) -> None:
        for device in devices:
            device_class = DeviceClass.of(device)
            self.alike[device_class, self.states.get(device, "unknown")].discard(device)
            self.states[device], _ = self.state_of(device)
            self.alike[device_class, self.states[device]].add(device)
            for state, members in (("kept", self.kept), ("reserved", self.reserved)):
                (members.add if self.states[device] == state else members.discard)(device)
            free = self.states[device] in LENDABLE
            self.index.set_free(device, free)
            if free:
                self.lines.became_free(device)
        if self.devices.inventory.open_server:  # Its devices are in no index.
            self.lines.anything_may_be_free()
