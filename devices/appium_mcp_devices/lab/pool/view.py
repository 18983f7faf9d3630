"""This replica's copy of the leases and the queue, kept current by the store's changes.

It decides whose turn it is. It never decides who holds a device: that is a compare-and-set.
"""

import bisect
import heapq
import itertools
from collections import Counter
from collections.abc import Callable

from appium_mcp_devices.inventory.entries import Device, Inventory
from appium_mcp_devices.lab.pool.records import DRAINS, LAST_CLAIM, LEASES, WAITERS, Lease, Waiter
from appium_mcp_devices.lab.pool.roster import Roster
from appium_mcp_devices.lab.servers import Servers


class PoolView:
    def __init__(self, roster: Roster, servers: Servers) -> None:
        self.leases: dict[str, Lease] = {}
        self.by_ticket: dict[str, Lease] = {}
        self.waiters: dict[str, Waiter] = {}
        self.waiting_by_owner: Counter[str] = Counter()
        self.drained: dict[str, str] = {}
        self.port_keys: set[str] = set()
        self.last_claim: str | None = None
        self.on_change: Callable[[], None] = lambda: None
        self._roster = roster
        self._servers = servers
        self._free: set[Device] = set()
        self._held_unlisted: set[str] = set()
        """Udids held under entries that are gone: an edit may have respelt their server's URL."""
        self._tickets: list[str] = []
        self._lines: dict[frozenset[Device], list[str]] = {}
        """Tickets in order, by the devices that would do for them."""
        self._line_of: dict[str, frozenset[Device]] = {}
        self._freed_turn: dict[str, int] = {}
        self._turns = itertools.count(1)
        servers.on_change = self._recount

    def use(self, inventory: Inventory) -> None:
        self._roster.replace(inventory)
        self._lines.clear()
        for ticket in self._tickets:
            self._join_line(self.waiters[ticket])
        self._recount()

    def apply(self, key: str, value: str | None) -> None:
        folder, _, name = key.rpartition("/")
        if key == LAST_CLAIM:
            self.last_claim = value
        elif folder + "/" == WAITERS:
            self._apply_waiter(name, value)
        elif folder + "/" == LEASES:
            self._apply_lease(name, value)
        elif folder + "/" == DRAINS:
            self.drained.pop(name, None)
            if value is not None:
                self.drained[name] = value
            self._reconsider(name)
        self.on_change()

    def position(self, ticket: str) -> int | None:
        """Counted from 1, among the waiters who want any of the same devices."""
        wanted = self._line_of.get(ticket)
        if wanted is None:
            return None
        return 1 + sum(
            bisect.bisect_left(tickets, ticket)
            for devices, tickets in self._lines.items()
            if devices is wanted or not devices.isdisjoint(wanted)
        )

    def offers(self) -> dict[str, Device]:
        """Each free device goes to the earliest waiter whom it suits."""
        heads = [
            (tickets[0], 0, tickets, sorted(usable, key=self._preference, reverse=True))
            for devices, tickets in self._lines.items()
            if (usable := self._free_among(devices))
        ]
        heapq.heapify(heads)
        offers: dict[str, Device] = {}
        taken: set[str] = set()
        while heads:
            ticket, place, tickets, free = heapq.heappop(heads)
            while free and not taken.isdisjoint((free[-1].key, free[-1].platform_key)):
                free.pop()
            if free:
                offers[ticket] = free.pop()
                taken.add(offers[ticket].key)
                if place + 1 < len(tickets):
                    heapq.heappush(heads, (tickets[place + 1], place + 1, tickets, free))
        return offers

    def is_free(self, device: Device) -> bool:
        if device.key == device.platform_key and any(
            (lease.server_address, lease.platform) == (device.server.address, device.platform)
            for lease in self.leases.values()
        ):
            return False
        return not (
            device.key in self.leases
            or device.platform_key in self.leases
            or (device.udid and device.udid.casefold() in self._held_unlisted)
            or device.key in self.drained
            or device.problem
            or self._servers.is_down(device.server)
        )

    def _free_among(self, devices: frozenset[Device]) -> set[Device]:
        if len(devices) == 1:  # Perhaps one that no inventory lists.
            return set(filter(self.is_free, devices))
        return self._free & devices

    def _preference(self, device: Device) -> tuple[bool, int, str]:
        """Own phones before rented ones; then in rotation, so a bad one cannot get every job."""
        return device.is_slot, self._freed_turn.get(device.key, 0), device.name

    def _apply_lease(self, device_key: str, value: str | None) -> None:
        if before := self.leases.pop(device_key, None):
            self.port_keys.discard(before.port_key)
            self.by_ticket.pop(before.ticket, None)
        if value is not None:
            lease = self.leases[device_key] = Lease.model_validate_json(value)
            self.port_keys.add(lease.port_key)
            self.by_ticket[lease.ticket] = lease
        elif device_key in self._roster.listed:
            self._freed_turn[device_key] = next(self._turns)
        self._reconsider(device_key)

    def _apply_waiter(self, ticket: str, value: str | None) -> None:
        if before := self.waiters.pop(ticket, None):
            wanted = self._line_of.pop(ticket)
            for tickets in (self._tickets, self._lines[wanted]):
                del tickets[bisect.bisect_left(tickets, ticket)]
            if not self._lines[wanted]:
                del self._lines[wanted]
            self.waiting_by_owner[before.owner] -= 1
            if not self.waiting_by_owner[before.owner]:
                del self.waiting_by_owner[before.owner]
        if value is not None:
            waiter = self.waiters[ticket] = Waiter.model_validate_json(value)
            self.waiting_by_owner[waiter.owner] += 1
            bisect.insort(self._tickets, ticket)
            self._join_line(waiter)

    def _join_line(self, waiter: Waiter) -> None:
        wanted = self._line_of[waiter.ticket] = self._roster.suitable(waiter.wish)
        bisect.insort(self._lines.setdefault(wanted, []), waiter.ticket)

    def _reconsider(self, device_key: str) -> None:
        device = self._roster.listed.get(device_key)
        if device is None:  # It may be a whole platform.
            self._recount()
        elif self.is_free(device):
            self._free.add(device)
        else:
            self._free.discard(device)

    def _recount(self) -> None:
        self._held_unlisted = {
            lease.udid.casefold()
            for key, lease in self.leases.items()
            if lease.udid and key not in self._roster.listed
        }
        self._free = set(filter(self.is_free, self._roster.inventory.devices))
        self.on_change()
