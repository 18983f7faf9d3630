"""Where the inventory in force comes from: a file, or phones as they are plugged in and out."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Protocol

import structlog

from appium_mcp_base.errors import ConfigError
from appium_mcp_devices.inventory.discovery.android import Adb, is_over_network
from appium_mcp_devices.inventory.discovery.apple import attached_iphones, booted_simulators
from appium_mcp_devices.inventory.discovery.phones import Phone, as_devices
from appium_mcp_devices.inventory.discovery.programs import ProgramFailed
from appium_mcp_devices.inventory.entries import AppiumServer, Device, Inventory
from appium_mcp_devices.inventory.file import parse_inventory, read_bytes
from appium_mcp_devices.platforms import Platform

ADB_SECONDS = 2
FAILURES_FORGIVEN = 2
FAILING_INTERVAL_SECONDS = 30


log = structlog.get_logger()


class InventorySource(Protocol):
    async def current(self) -> Inventory:
        """Asked about once a second. The same object comes back for as long as nothing changed."""


@dataclass(frozen=True, slots=True)
class FixedInventory:
    inventory: Inventory

    async def current(self) -> Inventory:
        return self.inventory


@dataclass
class Watch:
    """What one program last listed, and when to run it again."""

    program: str
    list_phones: Callable[[], Awaitable[list[Phone]]]
    """Empty where the program is not installed. Raises ProgramFailed."""
    interval_seconds: float
    clock: Callable[[], float] = time.monotonic
    phones: list[Phone] = field(default_factory=list)
    failure: str | None = None
    due_at: float = -math.inf
    _last_listed: list[Phone] = field(default_factory=list)
    _failures: int = 0

    async def refresh(self) -> None:
        wait = self.interval_seconds
        try:
            listed = await self.list_phones()
        except ProgramFailed as error:
            self._failures += 1
            self.failure = str(error)
            if self._failures == 1:
                log.warning("phones cannot be listed", cause=self.failure)
            if self._failures > FAILURES_FORGIVEN:
                # Callers read this, so it leaves out what the program said of the host.
                problem = f"{self.program} keeps failing. Run `appium-mcp-auth doctor`."
                self.phones = [replace(phone, problem=problem) for phone in self.phones]
                wait = FAILING_INTERVAL_SECONDS
        else:
            # A phone goes when two lists lack it: a daemon that has just restarted lists none.
            names = {
                name for each in listed for name in (each.identity, each.udid, *each.other_udids)
            }
            self.phones = listed + [
                each for each in self._last_listed if names.isdisjoint((each.identity, each.udid))
            ]
            self._last_listed, self._failures, self.failure = listed, 0, None
        self.due_at = self.clock() + wait


class DiscoveredInventory:
    """The phones on this host, as devices of `server`. With none, callers name theirs by udid."""

    def __init__(
        self,
        server: AppiumServer,
        environment: Mapping[str, str],
        *,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        watches = [
            Watch("adb", Adb(environment).phones, ADB_SECONDS, clock),
            Watch("simctl", partial(booted_simulators, environment), 5, clock),
            Watch("devicectl", partial(attached_iphones, environment), 10, clock),
        ]
        self._watches = watches if server.is_on_this_host else []
        self._server = server
        self._clock = clock
        self._phones: frozenset[Phone] = frozenset()
        self._inventory = Inventory((server,), open_server=server)

    @property
    def failures(self) -> list[str]:
        """Why programs failed when they last ran."""
        return [watch.failure for watch in self._watches if watch.failure]

    async def current(self) -> Inventory:
        if due := [watch for watch in self._watches if watch.due_at <= self._clock()]:
            await asyncio.gather(*(watch.refresh() for watch in due))
            phones = frozenset(phone for watch in self._watches for phone in watch.phones)
            if phones != self._phones:
                server, devices = self._server, as_devices(list(phones), self._server)
                self._phones = phones
                self._inventory = Inventory((server,), devices, None if devices else server)
                log.info("phones discovered", devices=[device.name for device in devices])
        return self._inventory


class InventoryFile:
    """Raises ConfigError when it is made. Later, a broken edit leaves the old one in force."""

    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        self.path = path
        self._environment = environment
        self._content = read_bytes(path)
        self._inventory = parse_inventory(self._content, path, environment)
        self._reported: list[str] = []
        self._twice: PhonesListedTwice | None = None

    async def current(self) -> Inventory:
        try:
            if (content := read_bytes(self.path)) != self._content:
                self._content = content
                # Ten thousand devices take seconds to read, and calls must go on meanwhile.
                self._inventory = await asyncio.to_thread(
                    parse_inventory, content, self.path, self._environment, self._inventory
                )
                self._reported = []
                log.info("inventory reloaded", devices=len(self._inventory.devices))
        except ConfigError as error:
            if error.problems != self._reported:
                self._reported = error.problems
                log.error("inventory is broken; the last good one stays", problems=error.problems)
        if self._twice is None or self._twice.listed is not self._inventory:
            self._twice = PhonesListedTwice(self._inventory, self._environment)
            _note_phones_listed_twice(self._inventory)
        return await self._twice.checked()


def _note_phones_listed_twice(inventory: Inventory) -> None:
    first_with_key: dict[str, Device] = {}
    for device in inventory.devices:
        if (first := first_with_key.setdefault(device.key, device)) is not device:
            log.warning(
                "One udid on one host is one device. If these are on different machines, "
                "give each server its own `host`.",
                devices=[first.name, device.name],
            )


class PhonesListedTwice:
    """Takes the second entry out of service. adb is asked only where there can be one."""

    def __init__(self, listed: Inventory, environment: Mapping[str, str]) -> None:
        self.listed = self._checked = listed
        self._watch = Watch("adb", Adb(environment).phones, ADB_SECONDS)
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
