"""Between holders: a device returns clean, or is quarantined until it passes a check."""

from collections.abc import Callable
from contextlib import suppress

import structlog

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.requested import Requested
from appium_mcp_devices.handover.preparing import CHANGED_NOTE, RESTORING_NOTE
from appium_mcp_devices.handover.reset import reset_device
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.appium_servers import AppiumServers
from appium_mcp_devices.lab.device_hooks import DeviceHooks
from appium_mcp_devices.lab.pool.leases import LeaseLost, Leases
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.sessions.capabilities import for_check
from appium_mcp_devices.lab.sessions.drivers import Drivers, record_of
from appium_mcp_devices.lab.sessions.outsiders import LOST_NOTE, outsider_since
from appium_mcp_devices.notes import Notes
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Opened, Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import NotSent
from appium_mcp_store import Store

FIRST_RECHECK_SECONDS = 5
LONGEST_RECHECK_SECONDS = 300
CAPABILITIES_NOTE = "capabilities"
PROXY_NOTE = "proxy"
POWER_NOTE = "powered-off"
_IN_USE_OUTSIDE = (
    "It has a session that was opened straight on Appium. It is checked once that has ended."
)

log = structlog.get_logger()


class Handback:
    def __init__(
        self,
        store: Store,
        leases: Leases,
        servers: AppiumServers,
        drivers: Drivers,
        clock: Callable[[], float],
    ) -> None:
        self._store = store
        self._leases = leases
        self._servers = servers
        self._drivers = drivers
        self._clock = clock

    async def after_holder(self, lease: Lease, session: Session, *, quit_driver: bool) -> bool:
        """True when the device is back in the pool."""
        try:
            if await session.notes.get(LOST_NOTE):
                raise CallError(ErrorCode.SESSION_ENDED, "Its session was taken over.")
            await self._reset_and_quit(session, quit_driver=quit_driver)
            if await session.notes.get(RESTORING_NOTE):
                await self._reopen_and_quit(lease, session.device)
        except LeaseLost:
            await self._leases.drop_late_notes(lease.device_key, lease.ticket)
            return False
        except CallError as error:
            # A session that Appium lost is no sign of a bad phone, so there is no need to wait.
            check_in = 0 if error.code == ErrorCode.SESSION_ENDED else FIRST_RECHECK_SECONDS
            if error.code == ErrorCode.SESSION_ENDED:
                await session.notes.put(LOST_NOTE, True)
            reason = f"It could not be reset and closed after its last holder: {error.message}"
            await self._leases.quarantine(lease, reason, check_in=check_in)
            return False
        return await self._leases.release(lease)

    async def undo_failed_start(self, lease: Lease, device: Device) -> bool:
        """A driver installs and sets things before it finds that it cannot start.

        False, with the lease as it was, where there is nothing to undo.
        """
        if not await Notes(self._store, lease.ticket).get(CHANGED_NOTE):
            return False
        try:
            await self._prove(lease, device)
        except LeaseLost:
            await self._leases.drop_late_notes(lease.device_key, lease.ticket)
        except CallError as error:
            reason = f"It could not be reset after a session failed to start: {error.message}"
            await self._leases.quarantine(lease, reason, check_in=FIRST_RECHECK_SECONDS)
        else:
            await self._leases.release(lease)
        return True

    async def was_taken_over(self, record: SessionRecord) -> bool:
        """For a session that Appium has lost."""
        lease = await self._leases.get(record.device_key)
        device = lease and lease.ticket == record.lease_id and self._leases.device_of(lease)
        if not device or await outsider_since(self._servers, device, record.driver_id) is None:
            return False
        await Notes(self._store, record.lease_id).put(LOST_NOTE, True)
        return True

    async def check(self, quarantined: Lease) -> None:
        lease = await self._leases.move(quarantined, state="checking")
        if lease is None:
            return
        if await self._is_in_use_outside(lease):
            await self._leases.quarantine(lease, _IN_USE_OUTSIDE, check_in=FIRST_RECHECK_SECONDS)
            return
        try:
            # The last holder may still have a command in flight, on any replica.
            async with self._store.lock(lease.session_id or lease.ticket):
                if device := self._leases.device_of(lease):
                    await self._prove(lease, device)
        except LeaseLost:
            await self._leases.drop_late_notes(lease.device_key, lease.ticket)
        except CallError as error:
            delay = FIRST_RECHECK_SECONDS * 2 ** min(lease.failed_checks, 10)
            await self._leases.quarantine(
                lease,
                f"It failed its check: {error.message}",
                # Asking a server that is down costs nothing, and it may be back at any moment.
                check_in=FIRST_RECHECK_SECONDS
                if isinstance(error, NotSent)
                else min(delay, LONGEST_RECHECK_SECONDS),
                failed_checks=lease.failed_checks + 1,
            )
        else:
            await self._leases.release(lease)
            log.info("device passed its check", device=lease.device)

    async def _is_in_use_outside(self, lease: Lease) -> bool:
        """Appium ends an idle session itself. One that asked it not to gets the age limit."""
        device = self._leases.device_of(lease)
        if not device or not await Notes(self._store, lease.ticket).get(LOST_NOTE):
            return False
        since = await outsider_since(self._servers, device, lease.driver_id, lease.session_id)
        return since is not None and self._clock() - since < self._servers.timeouts.session

    async def _prove(self, lease: Lease, device: Device) -> None:
        """Opening a session also ends any that was left on the phone, known to us or not."""
        fence = self._leases.fence(lease)
        if lease.driver_id:
            with suppress(CallError):
                await self._drivers.quit(device, lease.driver_id, fence)
        if device.is_slot:
            # The far end picks and cleans its devices, and a session there costs money.
            await self._servers.probe([device.server])
            if self._servers.is_down(device.server):
                raise NotSent(device.server.name)
            return
        notes = Notes(self._store, lease.ticket)
        if "boot" in device.hooks and await notes.get(POWER_NOTE):
            hooks = DeviceHooks(device, fence, self._servers.connection(device.server))
            await hooks.run("boot", self._servers.timeouts.start)
            await notes.put(POWER_NOTE, False)
        await notes.put(LOST_NOTE, False)  # The next session that is left there may be this one.
        opened = await self._open(lease, device)
        session = self._drivers.session(record_of(lease, opened, self._clock()), device, fence)
        await self._reset_and_quit(session, quit_driver=True)

    async def _reopen_and_quit(self, lease: Lease, device: Device) -> None:
        opened = await self._open(lease, device)
        await self._drivers.quit(device, opened.driver_id, self._leases.fence(lease))

    async def _open(self, lease: Lease, device: Device) -> Opened:
        """Only the start of a session can put back a language or a time zone."""
        notes = Notes(self._store, lease.ticket)
        needed = for_check(await notes.get(CAPABILITIES_NOTE) or {}).passed_on
        requested = Requested({**needed, **(await notes.get(RESTORING_NOTE) or {})})
        return await self._drivers.open(lease, device, requested, self._leases.fence(lease))

    async def _reset_and_quit(self, session: Session, *, quit_driver: bool) -> None:
        device, timeout = session.device, self._servers.timeouts.command
        hooks = DeviceHooks.of(session)
        try:
            if await session.notes.get(POWER_NOTE) and "boot" in device.hooks:
                raise CallError(ErrorCode.SESSION_ENDED, "It was left shut down.")
            if session.platform is not Platform.GENERAL:
                await reset_device(session, device.reset, left_running=not quit_driver)
        except CallError as error:
            # Closing the lab's session would stop the on-device agent, under the outsider's feet.
            if error.code == ErrorCode.SESSION_ENDED and await self.was_taken_over(session.record):
                quit_driver = False
            raise
        finally:
            if quit_driver:
                await self._drivers.quit(device, session.record.driver_id, session.wire.guard)
        if "proxy" in device.reset and (proxy := await session.notes.get(PROXY_NOTE)):
            await hooks.run("clear_proxy", timeout)
            await hooks.check_proxy(proxy, timeout, is_set=False)
        if "reset" in device.hooks:
            await hooks.run("reset", self._servers.timeouts.start)
