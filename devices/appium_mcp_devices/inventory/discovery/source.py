"""An inventory that follows phones as they are plugged in and unplugged."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

import structlog

from appium_mcp_devices.inventory.discovery.android import Adb
from appium_mcp_devices.inventory.discovery.apple import Devicectl, Simctl
from appium_mcp_devices.inventory.discovery.phones import Lister, Phone, as_devices
from appium_mcp_devices.inventory.discovery.programs import ProgramFailed
from appium_mcp_devices.inventory.entries import AppiumServer, Inventory

FAILURES_FORGIVEN = 2
FAILING_INTERVAL_SECONDS = 30

log = structlog.get_logger()


class Watch:
    """What one program last listed, and when to run it again."""

    def __init__(self, lister: Lister, clock: Callable[[], float]) -> None:
        self.phones: list[Phone] = []
        self.failure: str | None = None
        self.due_at = -math.inf
        self._lister = lister
        self._clock = clock
        self._last_listed: list[Phone] = []
        self._failures = 0

    async def refresh(self) -> None:
        wait = self._lister.interval_seconds
        try:
            listed = await self._lister.phones()
        except ProgramFailed as error:
            self._failures += 1
            self.failure = str(error)
            if self._failures == 1:
                log.warning("phones cannot be listed", cause=self.failure)
            if self._failures > FAILURES_FORGIVEN:
                # Callers read this, so it leaves out what the program said of the host.
                problem = f"{self._lister.name} keeps failing. Run `appium-mcp-auth doctor`."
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
        self.due_at = self._clock() + wait


class DiscoveredInventory:
    """The phones on this host, as devices of `server`. With none, callers name theirs by udid."""

    def __init__(
        self,
        server: AppiumServer,
        environment: Mapping[str, str],
        *,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        listers: tuple[Lister, ...] = (
            Adb(environment),
            Simctl(environment),
            Devicectl(environment),
        )
        self._watches = [Watch(each, clock) for each in listers if server.is_on_this_host]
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
