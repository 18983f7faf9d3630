"""Which devices a caller asks for, and an index by which finding them does not scan the lab."""

import bisect
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import BaseModel

from appium_mcp_devices.inventory.entries import Device, is_admitted
from appium_mcp_devices.platforms import Platform

Rank = tuple[int, str, int, Device]
"""The order in which free devices are lent: the one that was given back longest ago, then by name.
They take turns, so that a bad one cannot get every job."""

_ALL = ""


class DeviceClass(NamedTuple):
    """Devices that differ in nothing that a filter asks for, apart from their names."""

    platform: Platform | None
    """None for slots."""
    allow: frozenset[str] | None
    host_allow: frozenset[str] | None
    version: str | None

    @classmethod
    def of(cls, device: Device) -> "DeviceClass":
        return cls(device.platform, device.allow, device.host_allow, device.version)


class DeviceFilter(BaseModel, frozen=True):
    labels: frozenset[str]
    """The caller's, which a device's `allow` must name."""
    platform: Platform | None = None
    device: str | None = None
    """A name, a udid or a tag."""
    udid: str | None = None
    server: str | None = None
    version: str | None = None
    passed_over: frozenset[str] = frozenset()
    """The keys of phones that turned out not to suit, as by having another version."""

    def accepts_class(self, candidate: DeviceClass) -> bool:
        platform, allow, host_allow, version = candidate
        return (
            is_admitted(self.labels, allow, host_allow)
            and (self.platform in (None, platform) if platform else self.platform is not None)
            and (not self.version or not version or same_release(self.version, version))
        )

    def accepts(self, device: Device) -> bool:
        return (
            self.accepts_class(DeviceClass.of(device))
            and device.key not in self.passed_over
            and self.server in (None, device.server.name)
            and (self.udid is None or self.udid.casefold() in device.udids)
            and (
                self.device is None
                or self.device.casefold() in _names_of(device) | _tags_of(device)
            )
        )


def _names_of(device: Device) -> frozenset[str]:
    return device.udids | {device.name.casefold()}


def _tags_of(device: Device) -> set[str]:
    """Slots also answer to the name of their server."""
    tags = (*device.tags, device.server.name) if device.is_slot else device.tags
    return {tag.casefold() for tag in tags}


def same_release(one: str, other: str) -> bool:
    """14 matches 14.0, and 17 matches 17.5."""
    return all(a == b for a, b in zip(one.split("."), other.split("."), strict=False))


@dataclass(eq=False, slots=True)
class Group:
    """The devices of one class: all of them, those with one tag, or those of one server."""

    device_class: DeviceClass
    members: dict[Device, None] = field(default_factory=dict)
    free: list[Rank] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Candidates:
    """The devices that pass a filter. Callers who may use the same ones get equal values."""

    groups: frozenset[Group] = frozenset()
    singles: frozenset[Device] = frozenset()
    by_version: bool = False
    """A version was asked for, so a device that is known to have it goes first."""

    def __bool__(self) -> bool:
        return bool(self.groups or self.singles)

    def __len__(self) -> int:
        return sum(len(group.members) for group in self.groups) + len(self.singles)

    def __contains__(self, device: Device) -> bool:
        return device in self.singles or any(device in group.members for group in self.groups)

    def __iter__(self) -> Iterator[Device]:
        return itertools.chain(self.singles, *(group.members for group in self.groups))


class DeviceIndex:
    def __init__(self) -> None:
        self._by_key: dict[str, tuple[Device, ...]] = {}
        self._by_name: dict[str, tuple[Device, ...]] = {}
        self._groups: dict[str, dict[DeviceClass, Group]] = {}
        self._groups_of: dict[Device, tuple[Group, ...]] = {}
        self._ranks: dict[Device, Rank] = {}
        self._free: set[Device] = set()
        self._counter = itertools.count(1)

    def __contains__(self, device: Device) -> bool:
        return device in self._ranks

    def __iter__(self) -> Iterator[Device]:
        return iter(self._ranks)

    def add(self, device: Device) -> None:
        """It is not free until `set_free` says so."""
        device_class, groups = DeviceClass.of(device), []
        for term in _terms(device):
            classes = self._groups.setdefault(term, {})
            if device_class not in classes:
                classes[device_class] = Group(device_class)
            groups.append(classes[device_class])
            groups[-1].members[device] = None
        self._groups_of[device] = tuple(groups)
        self._ranks[device] = (0, device.name, next(self._counter), device)
        for table, name in self._places(device):
            table[name] = (*table.get(name, ()), device)

    def remove(self, device: Device) -> None:
        self.set_free(device, False)
        del self._groups_of[device], self._ranks[device]
        device_class = DeviceClass.of(device)
        for term in _terms(device):
            classes = self._groups[term]
            del classes[device_class].members[device]
            if not classes[device_class].members:
                del classes[device_class]
            if not classes:
                del self._groups[term]
        for table, name in self._places(device):
            table[name] = tuple(each for each in table[name] if each is not device)
            if not table[name]:
                del table[name]

    def with_key(self, key: str) -> tuple[Device, ...]:
        """More than one where a phone is listed under several Appium servers of its host."""
        return self._by_key.get(key, ())

    def named(self, name_or_udid: str) -> tuple[Device, ...]:
        return self._by_name.get(name_or_udid.casefold(), ())

    def tagged(self, tag: str) -> Iterator[Device]:
        return iter(Candidates(frozenset(self._groups_under(f"tag:{tag.casefold()}"))))

    def on_server(self, name: str) -> Iterator[Device]:
        return iter(Candidates(frozenset(self._groups_under(f"server:{name}"))))

    def groups_of(self, device: Device) -> tuple[Group, ...]:
        return self._groups_of.get(device, ())

    def matching(self, wanted: DeviceFilter) -> Candidates:
        """A device's own name wins over another's udid or tag."""
        name = (wanted.device or "").casefold()
        exact = (each for each in self.named(name) if each.name.casefold() == name)
        unnarrowed = wanted.model_copy(update={"version": None, "passed_over": frozenset()})
        if meant := list(filter(unnarrowed.accepts, exact)):
            return Candidates(singles=frozenset(filter(wanted.accepts, meant)))
        found = self._by_any_word(wanted)
        if wanted.passed_over:
            return Candidates(singles=frozenset(filter(wanted.accepts, found)), by_version=True)
        return found

    def _by_any_word(self, wanted: DeviceFilter) -> Candidates:
        singles: Iterable[Device] = ()
        term = None
        if wanted.udid is not None:
            singles = self.named(wanted.udid)
        elif wanted.device is None:
            term = _ALL if wanted.server is None else f"server:{wanted.server}"
        elif wanted.server is None:
            singles, term = self.named(wanted.device), f"tag:{wanted.device.casefold()}"
        elif any(self.tagged(wanted.device)):
            singles = self.on_server(wanted.server)
        else:
            singles = self.named(wanted.device)
        groups = frozenset(
            group for group in self._groups_under(term) if wanted.accepts_class(group.device_class)
        )
        others = (each for each in singles if groups.isdisjoint(self._groups_of[each]))
        return Candidates(groups, frozenset(filter(wanted.accepts, others)), bool(wanted.version))

    def rank(self, device: Device) -> Rank:
        return self._ranks.get(device) or (0, device.name, id(device), device)

    def set_free(self, device: Device, free: bool) -> None:
        if free == (device in self._free):
            return
        rank = self._ranks[device]
        self._free ^= {device}
        for group in self._groups_of[device]:
            if free:
                bisect.insort(group.free, rank)
            else:
                del group.free[bisect.bisect_left(group.free, rank)]

    def send_to_back(self, device: Device) -> None:
        self.set_free(device, False)
        turn = next(self._counter)
        self._ranks[device] = (turn, device.name, turn, device)

    def _groups_under(self, term: str | None) -> Iterable[Group]:
        return self._groups[term].values() if term is not None and term in self._groups else ()

    def _places(self, device: Device) -> Iterator[tuple[dict[str, tuple[Device, ...]], str]]:
        yield self._by_key, device.key
        for name in _names_of(device):
            yield self._by_name, name


def _terms(device: Device) -> list[str]:
    return [_ALL, f"server:{device.server.name}", *(f"tag:{tag}" for tag in _tags_of(device))]
