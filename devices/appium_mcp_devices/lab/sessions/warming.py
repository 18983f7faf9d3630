"""A fresh Appium session waits on each free `warm` phone, so that a create need not start one.

It holds no lease, so the phone stays free. Its record is written only while the phone has none, and
all work on it is under one lock, which whoever leases the phone takes first.
"""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import structlog

from appium_mcp_base.errors import CallError
from appium_mcp_devices.capabilities.requested import Requested
from appium_mcp_devices.commands.installs import Build
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.appium_servers import outsider_since
from appium_mcp_devices.lab.pool.leases import LeaseLost
from appium_mcp_devices.lab.pool.records import LEASES, WARM, Lease, Warm
from appium_mcp_devices.lab.sessions.drivers import record_of
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Opened, Session
from appium_mcp_devices.webdriver import Refused
from appium_mcp_store.records import parse

RENEW_SECONDS = 60
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 10, 600
_LOOKED_AT_EACH_SECOND, _AT_ONCE = 200, 8
_IDLE = ("free", "kept", "reserved")
_ANY_WEB_VIEW = {"additionalWebviewBundleIds": ["*"]}
"""XCUITest otherwise finds only the web views of an app that it was started for."""
_DONE_BY_THE_LAB = frozenset(
    {"app", "appPackage", "bundleId", "autoLaunch", "noReset", "forceAppLaunch"}
    | {"autoGrantPermissions", *_ANY_WEB_VIEW}
)

log = structlog.get_logger()


async def take(lab: LabParts, lease: Lease, device: Device) -> Opened | None:
    """For a new lease. The phone's warm session, if it has one that still works.

    One that is being opened is waited for, since two starts on one phone would end each other.
    """
    if device.key not in lab.view.warm:  # The lease's commit has brought the view up to date.
        return None
    async with lab.store.lock(WARM + device.key):
        warm = parse(Warm, await lab.store.get(WARM + device.key))
        await lab.store.commit({WARM + device.key: None})
    if warm is None or warm.opened is None:
        return None
    session = lab.own_session(lease, device, warm.opened)
    with suppress(CallError):
        if not warm.is_lost and warm.opened.asked == _capabilities(lab, lease, device):
            await session.driver.ping_device(lab.timeouts.command)
            return warm.opened
    await close(lab, lease, device, warm.opened)
    return None


async def close(lab: LabParts, lease: Lease, device: Device, opened: Opened | None) -> None:
    """The session that is opened next ends it in any case."""
    if opened:
        with suppress(CallError):
            await lab.drivers.quit(device, opened.driver_id, lab.leases.fence(lease))


def can_serve(
    warm: Opened, wanted: dict[str, Any], requested: Requested, build: Build | None
) -> bool:
    """Whether the lab can do all that the driver would have done with these capabilities."""
    names = {name for name in {*warm.asked, *wanted} if warm.asked.get(name) != wanted.get(name)}
    names = {name for name in names if not name.startswith("settings[")}
    if requested.by_suite:  # It was written against the driver's own handling of its app.
        return not names
    named = wanted.get("appPackage") or wanted.get("bundleId")
    is_known = build is None or (build.app_id is not None and named in (None, build.app_id))
    return is_known and names <= _DONE_BY_THE_LAB


@dataclass
class Warming:
    """Opens, renews and closes the warm sessions of the phones that fall to this replica."""

    lab: LabParts
    _due: dict[str, float] = field(default_factory=dict)
    _failures: dict[str, int] = field(default_factory=dict)
    _tasks: dict[str, asyncio.Task[None]] = field(default_factory=dict)
    _turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_AT_ONCE))
    _round: Iterator[str] = field(default_factory=lambda: iter(()))

    async def run_once(self) -> None:
        """In a large lab each second takes its share of the phones, after those just given back."""
        view, peers = self.lab.view, await self.lab.replica.peers()
        keys = [*view.released, *islice(self._round, _LOOKED_AT_EACH_SECOND)]
        if len(keys) == len(view.released):
            self._round = iter({*(each.key for each in view.index), *view.warm})
            keys += islice(self._round, _LOOKED_AT_EACH_SECOND)
        for key in view.released:
            self._due.pop(key, None)
        view.released.clear()
        for key in keys:
            is_mine = peers.is_mine(view.warm.get(key, self.lab.device_list.name), key)
            if is_mine and len(self._tasks) < _LOOKED_AT_EACH_SECOND and self._needs_care(key):
                self._tasks[key] = self.lab.replica.spawn(self._care_for(key))

    async def stop(self) -> None:
        """The sessions stay, for a restarted server to use."""
        for task in (tasks := list(self._tasks.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _wanted(self, key: str) -> Device | None:
        """Never one that a caller waits for, or that a caller who names no phone may be given."""
        view = self.lab.view
        for device in view.index.with_key(key):
            is_idle = view.states[device] in _IDLE and not view.lines.wants(device)
            if device.warm and is_idle and not view.index.with_key(device.platform_key):
                return device
        return None

    def _needs_care(self, key: str) -> bool:
        view = self.lab.view
        if key in self._tasks or key in view.leases.by_key:
            return False
        if key in view.warm and not self._is_to_stay(key):
            return True
        return self.lab.clock() >= self._due.get(key, 0) and self._wanted(key) is not None

    def _is_to_stay(self, key: str) -> bool:
        view = self.lab.view
        return key not in view.drained and any(each.warm for each in view.index.with_key(key))

    async def _care_for(self, key: str) -> None:
        pause: float = RENEW_SECONDS
        try:
            async with self._turns, self.lab.store.lock(WARM + key):
                warm = parse(Warm, await self.lab.store.get(WARM + key))
                if warm and not self._is_to_stay(key):
                    await self._give_up(warm)
                    pause = 0
                elif (device := self._wanted(key)) and warm and warm.opened:
                    await self._renew(device, warm, warm.opened)
                elif device:
                    await self._open(device)
            self._failures.pop(key, None)
        except LeaseLost:
            pass  # A caller has come.
        except Exception as error:
            failures = self._failures[key] = self._failures.get(key, 0) + 1
            pause = min(_FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 10), _LONGEST_RETRY_SECONDS)
            log.warning("no warm session", device=key, reason=str(error))
        finally:
            self._due[key] = self.lab.clock() + pause
            del self._tasks[key]

    async def _open(self, device: Device) -> None:
        lab = self.lab
        if await outsider_since(lab.servers, device) is not None:
            return
        warm = Warm(unclaimed=lab.leases.unclaimed(device))
        if not await lab.store.commit(warm.entry, expect={LEASES + device.key: None}):
            return
        asked, opened = _capabilities(lab, warm.unclaimed, device), None
        try:
            await self._require_free(device)
            opened = await lab.drivers.open_with(device, asked)
        finally:
            ready = warm.model_copy(update={"opened": opened})
            await lab.store.commit(ready.entry if opened else {warm.key: None}, expect=warm.entry)

    async def _renew(self, device: Device, warm: Warm, opened: Opened) -> None:
        """A session that was ended from outside is not replaced, which would end the outsider's."""
        if warm.is_lost:
            return
        session = self._session(device, warm, opened)
        try:
            await session.driver.ping_device(self.lab.timeouts.command)
            await session.driver.drop_logs()  # So that few are left to drop when a caller comes.
            await self.lab.readings.take_in(session)
        except Refused:
            lost = warm.model_copy(update={"is_lost": True})
            await self.lab.store.commit(lost.entry, expect=warm.entry)

    async def _give_up(self, warm: Warm) -> None:
        device = self.lab.leases.device_of(warm.unclaimed)
        if device and warm.opened and not warm.is_lost:
            with suppress(CallError):
                await self._session(device, warm, warm.opened).wire.quit()
        await self.lab.store.commit({warm.key: None})

    def _session(self, device: Device, warm: Warm, opened: Opened) -> Session:
        record = record_of(warm.unclaimed, opened, self.lab.clock())
        return self.lab.drivers.session(record, device, lambda: self._require_free(device))

    async def _require_free(self, device: Device) -> None:
        leases = self.lab.leases
        lease = await self.lab.replica.read_while_alive(lambda: leases.get(device.key))
        if lease or leases.view.leases.holding(device):
            raise LeaseLost


def _capabilities(lab: LabParts, lease: Lease, device: Device) -> dict[str, Any]:
    """The driver's own settings, as a suite gets them. The tools' are set when a caller comes."""
    more = _ANY_WEB_VIEW if lease.platform is Platform.IOS else {}
    return {**more, **lab.drivers.capabilities(lease, device, Requested(by_suite=True))}
