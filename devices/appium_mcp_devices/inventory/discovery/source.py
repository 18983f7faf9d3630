"""An inventory that follows phones as they are plugged in and unplugged."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import structlog

from appium_mcp_devices.inventory.discovery.android import Adb
from appium_mcp_devices.inventory.discovery.apple import attached_iphones, booted_simulators
from appium_mcp_devices.inventory.discovery.phones import Phone, as_devices
from appium_mcp_devices.inventory.discovery.programs import ProgramFailed
from appium_mcp_devices.inventory.entries import AppiumServer, Inventory

ADB_SECONDS = 2
FAILURES_FORGIVEN = 2
FAILING_INTERVAL_SECONDS = 30

log = structlog.get_logger()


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
            self._take(frozenset(phone for watch in self._watches for phone in watch.phones))
        return self._inventory

    def _take(self, phones: frozenset[Phone]) -> None:
        if phones == self._phones:
            return
        server, devices = self._server, as_devices(list(phones), self._server)
        self._phones = phones
        self._inventory = Inventory((server,), devices, open_server=None if devices else server)
        log.info("phones discovered", devices=[device.name for device in devices])
