"""The queue as lines, one for each set of devices that is waited for, and whose turn it is.

Every replica holds the same waiters, and so works out the same order.
"""

import bisect
import heapq
import itertools
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field

from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.device_list.index import Candidates, DeviceFilter, DeviceIndex, Group
from appium_mcp_devices.lab.pool.records import Place, Waiter
from appium_mcp_devices.lab.pool.tables import MultiMap


@dataclass(eq=False, slots=True)
class _Line:
    candidates: Candidates
    places: list[Place] = field(default_factory=list)
    last_served: dict[str, int] = field(default_factory=dict)
    """By caller: the round of its last waiter to leave from the front round."""


class WaitersByDevice:
    def __init__(
        self,
        index: DeviceIndex,
        candidates: Callable[[DeviceFilter], Candidates],
        free_among: Callable[[Candidates], Iterator[Device]],
    ) -> None:
        self.waiters: dict[str, Waiter] = {}
        self.by_owner: MultiMap[str, str] = MultiMap()
        self._index = index
        self._candidates = candidates
        self._free_among = free_among
        self._lines: dict[Candidates, _Line] = {}
        self._line_of: dict[str, _Line] = {}
        self._waiting_for: MultiMap[Group | str, _Line] = MultiMap()
        """By a group, or by the key of a single device."""
        self._rivals: dict[Candidates, set[_Line]] = {}
        self._hopeful: set[_Line] = set()
        """Every line for which a device is free, and perhaps some more."""
        self._outdated = False

    def add(self, waiter: Waiter) -> None:
        self._bring_up_to_date()
        self.waiters[waiter.ticket] = waiter
        self.by_owner.add(waiter.owner, waiter.ticket)
        self._enter_line(waiter)

    def remove(self, ticket: str) -> None:
        self._bring_up_to_date()
        waiter, line = self.waiters.pop(ticket), self._line_of.pop(ticket)
        self.by_owner.remove(waiter.owner, ticket)
        if waiter.round == line.places[0][0] > 0:
            line.last_served[waiter.owner] = waiter.round
        del line.places[bisect.bisect_left(line.places, waiter.place)]
        if not line.places:
            del self._lines[line.candidates]
            self._hopeful.discard(line)
            self._rivals.clear()
            for wanted in _wanted_by(line.candidates):
                self._waiting_for.remove(wanted, line)

    def devices_changed(self) -> None:
        """The lines are formed again when next needed, so once for a whole edit."""
        self._outdated = True

    def became_free(self, device: Device) -> None:
        self._hopeful |= self._lines_for(device)

    def wants(self, device: Device) -> bool:
        self._bring_up_to_date()
        return bool(self._lines_for(device))

    def waiting_for(self, device: Device) -> Iterator[Waiter]:
        self._bring_up_to_date()
        return (self.waiters[t] for line in self._lines_for(device) for _, t in line.places)

    def anything_may_be_free(self) -> None:
        self._hopeful.update(self._lines.values())

    def has_devices(self, ticket: str) -> bool:
        """False for a waiter whom no listed device suits any more."""
        self._bring_up_to_date()
        return ticket not in self._line_of or bool(self._line_of[ticket].candidates)

    def position(self, ticket: str) -> int | None:
        """Counted from 1, among the waiters who want any of the same devices."""
        if (waiter := self.waiters.get(ticket)) is None:
            return None
        self._bring_up_to_date()
        own, place = self._line_of[ticket], waiter.place
        lines = self._rivals_for(own.candidates) or (own,)
        return 1 + sum(bisect.bisect_left(line.places, place) for line in lines)

    def next_round(self, owner_id: str, wanted: DeviceFilter) -> int:
        """In the `fair` queue: the first round that is not over and has no turn of this caller."""
        self._bring_up_to_date()
        rivals = self._rivals_for(self._candidates(wanted))
        front = min((line.places[0][0] for line in rivals), default=1)
        waiting = (
            self.waiters[ticket].round
            for ticket in self.by_owner[owner_id]
            if self._line_of[ticket] in rivals
        )
        served = (min(front, line.last_served.get(owner_id, 0)) for line in rivals)
        return max(front, 1 + max((*waiting, *served), default=0))

    def offers(self, served: Container[str]) -> dict[str, Device]:
        """By ticket. Each free device goes to the first waiter whom it suits, and who has none."""
        self._bring_up_to_date()
        heads = []
        for line in list(self._hopeful):
            free = self._free_among(line.candidates)
            if first := next(free, None):
                heads.append((line.places[0], 0, line, itertools.chain([first], free)))
            else:
                self._hopeful.remove(line)
        heapq.heapify(heads)
        offers: dict[str, Device] = {}
        taken: set[str] = set()
        while heads:
            (_, ticket), at, line, rest = heapq.heappop(heads)
            left = (each for each in rest if taken.isdisjoint((each.key, each.platform_key)))
            if ticket not in served:
                if (device := next(left, None)) is None:
                    continue
                offers[ticket] = device
                taken.add(device.key)
            if at + 1 < len(line.places):
                heapq.heappush(heads, (line.places[at + 1], at + 1, line, rest))
        return offers

    def _enter_line(self, waiter: Waiter) -> None:
        candidates = self._candidates(waiter.wanted)
        if (line := self._lines.get(candidates)) is None:
            line = self._lines[candidates] = _Line(candidates)
            self._hopeful.add(line)
            self._rivals.clear()
            for wanted in _wanted_by(candidates):
                self._waiting_for.add(wanted, line)
        bisect.insort(line.places, waiter.place)
        self._line_of[waiter.ticket] = line

    def _bring_up_to_date(self) -> None:
        if self._outdated:
            self._outdated = False
            for table in (self._lines, self._waiting_for, self._rivals, self._hopeful):
                table.clear()
            for waiter in self.waiters.values():
                self._enter_line(waiter)

    def _lines_for(self, device: Device) -> set[_Line]:
        wanted: tuple[Group | str, ...] = (device.key, *self._index.groups_of(device))
        return {line for each in wanted for line in self._waiting_for[each]}

    def _rivals_for(self, candidates: Candidates) -> set[_Line]:
        """The lines that want any of these devices."""
        if (rivals := self._rivals.get(candidates)) is None:
            rivals = {line for each in candidates.singles for line in self._lines_for(each)}
            if groups := candidates.groups:
                rivals.update(each for each in self._lines.values() if self._shares(each, groups))
            if candidates in self._lines:
                self._rivals[candidates] = rivals
        return rivals

    def _shares(self, line: _Line, groups: frozenset[Group]) -> bool:
        theirs = line.candidates
        return (
            not groups.isdisjoint(theirs.groups)
            or any(not groups.isdisjoint(self._index.groups_of(each)) for each in theirs.singles)
            or any(
                one.device_class == other.device_class
                and not one.members.keys().isdisjoint(other.members.keys())
                for one, other in itertools.product(groups, theirs.groups)
            )
        )


def _wanted_by(candidates: Candidates) -> set[Group | str]:
    return {*candidates.groups, *(device.key for device in candidates.singles)}
