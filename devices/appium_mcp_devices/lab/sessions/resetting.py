"""Between holders: a device returns clean, or is quarantined until it passes a check."""

from collections.abc import Awaitable
from contextlib import suppress

import structlog

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.requested import Requested
from appium_mcp_devices.cleanup.before_session import CHANGED_NOTE, RESTORING_NOTE
from appium_mcp_devices.cleanup.reset import reset_device
from appium_mcp_devices.commands import installs
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.appium_servers import outsider_since
from appium_mcp_devices.lab.device_hooks import DeviceHooks
from appium_mcp_devices.lab.pool.leases import LeaseLost
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.sessions import warming
from appium_mcp_devices.lab.sessions.capabilities import for_check
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.lab.sessions.start_failures import Blame, blame_for
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Opened, Session
from appium_mcp_devices.session_record import Notes, SessionRecord
from appium_mcp_devices.webdriver import NotSent, Refused

FIRST_RECHECK_SECONDS = 5
LONGEST_RECHECK_SECONDS = 300
CAPABILITIES_NOTE = "capabilities"
FAILED_BUILD_NOTE = "build-without-room"
PROXY_NOTE = "proxy"
POWER_NOTE = "powered-off"
LOST_NOTE = "session-lost"
"""On a lease whose session Appium lost. Any session on its phone since then is not the lab's."""
_IN_USE_OUTSIDE = (
    "It has a session that was opened straight on Appium. It is checked once that has ended."
)

log = structlog.get_logger()


async def return_to_pool(lab: LabParts, lease: Lease, record: SessionRecord) -> bool:
    """For a lease that is `ending`. True when the device is back in the pool."""
    device = lab.leases.device_of(lease)
    if device is None:
        return await lab.leases.release(lease)
    # The lease has the later driver id, if the device was restarted since `record` was read.
    record = record.model_copy(update={"driver_id": lease.driver_id or record.driver_id})
    session = lab.drivers.session(record, device, lab.leases.fence(lease))
    for rescue in lab.before_reset:
        try:
            await rescue(session)
        except LeaseLost:
            return False
        except Exception:
            log.exception("a listener failed before a reset", session=record.id)

    async def reset() -> None:
        if await session.notes.get(LOST_NOTE):
            raise CallError(ErrorCode.SESSION_ENDED, "Its session was taken over.")
        await _reset_and_quit(lab, session, quit_driver=lease.driver_id is not None)
        if await session.notes.get(RESTORING_NOTE):
            opened = await _open(lab, lease, device)
            await lab.drivers.quit(device, opened.driver_id, session.wire.guard)

    failure = "It could not be reset and closed after its last holder"
    return await _release_after(reset(), lab, lease, failure)


async def _release_after(work: Awaitable[None], lab: LabParts, lease: Lease, failure: str) -> bool:
    """Whether the device is back in the pool. If the work fails it is quarantined."""
    try:
        await work
    except LeaseLost:
        await lab.leases.drop_late_notes(lease.device_key, lease.ticket)
    except CallError as error:
        check_in, failed = FIRST_RECHECK_SECONDS, lease.failed_checks + (lease.state == "checking")
        if lease.state == "ending" and error.code == ErrorCode.SESSION_ENDED:
            # A session that Appium lost is no sign of a bad phone, so there is no need to wait.
            check_in = 0
            await Notes(lab.store, lease.ticket).put(LOST_NOTE, True)
        elif not isinstance(error, NotSent):
            # Asking a server that is down costs nothing, and it may be back at any moment.
            check_in = min(check_in * 2 ** min(lease.failed_checks, 10), LONGEST_RECHECK_SECONDS)
        await lab.leases.quarantine(
            lease, failure, error.message, check_in=check_in, failed_checks=failed
        )
    else:
        return await lab.leases.release(lease)
    return False


async def undo_failed_start(lab: LabParts, lease: Lease, device: Device) -> bool:
    """A driver installs and sets things before it finds that it cannot start.

    False, with the lease as it was, where there is nothing to undo.
    """
    if not await Notes(lab.store, lease.ticket).get(CHANGED_NOTE):
        return False
    failure = "It could not be reset after a session failed to start"
    await _release_after(_prove(lab, lease, device), lab, lease, failure)
    return True


async def was_taken_over(lab: LabParts, record: SessionRecord) -> bool:
    """For a session that Appium has lost."""
    lease = await lab.leases.get(record.device_key)
    device = lease and lease.ticket == record.lease_id and lab.leases.device_of(lease)
    if not device or await outsider_since(lab.servers, device, record.driver_id) is None:
        return False
    await Notes(lab.store, record.lease_id).put(LOST_NOTE, True)
    return True


async def check(lab: LabParts, quarantined: Lease) -> None:
    lease = await lab.leases.move(quarantined, state="checking")
    if lease is None:
        return
    if await _is_in_use_outside(lab, lease):
        await lab.leases.quarantine(lease, _IN_USE_OUTSIDE, check_in=FIRST_RECHECK_SECONDS)
        return

    async def prove() -> None:
        # The last holder may still have a command in flight, on any replica.
        async with lab.store.lock(lease.session_id or lease.ticket):
            if device := lab.leases.device_of(lease):
                await _prove(lab, lease, device)

    if await _release_after(prove(), lab, lease, "It failed its check"):
        log.info("device passed its check", device=lease.device)


async def _is_in_use_outside(lab: LabParts, lease: Lease) -> bool:
    """Appium ends an idle session itself. One that asked it not to gets the age limit."""
    device = lab.leases.device_of(lease)
    if not device or not await Notes(lab.store, lease.ticket).get(LOST_NOTE):
        return False
    since = await outsider_since(lab.servers, device, lease.driver_id, lease.session_id)
    return since is not None and lab.clock() - since < lab.timeouts.session


async def _prove(lab: LabParts, lease: Lease, device: Device) -> None:
    """Opening a session also ends any that was left on the phone, known to us or not."""
    fence = lab.leases.fence(lease)
    if lease.driver_id:
        with suppress(CallError):
            await lab.drivers.quit(device, lease.driver_id, fence)
    if device.is_slot:
        # The far end picks and cleans its devices, and a session there costs money.
        await lab.servers.probe([device.server])
        if lab.servers.is_down(device.server):
            raise NotSent(device.server.name)
        return
    await warming.close(lab, lease, device, await warming.take(lab, lease, device))
    notes = Notes(lab.store, lease.ticket)
    if "boot" in device.hooks and await notes.get(POWER_NOTE):
        hooks = DeviceHooks(device, fence, lab.servers.connection(device.server))
        await hooks.run("boot", lab.timeouts.start)
        await notes.put(POWER_NOTE, False)
    await notes.put(LOST_NOTE, False)  # The next session that is left there may be this one.
    session = lab.own_session(lease, device, await _open(lab, lease, device))
    try:
        await _require_room(session)
    finally:
        await _reset_and_quit(lab, session, quit_driver=True)


async def _require_room(session: Session) -> None:
    """A session starts on a full phone too, so the build that did not fit is installed again.

    Once its link has run out there is nothing to test with, and the next create finds out.
    """
    if build := await session.notes.get(FAILED_BUILD_NOTE):
        try:
            await installs.install(session, installs.Build(**build), app_id=None)
        except Refused as error:
            if blame_for(error) is Blame.STORAGE:
                raise


async def _open(lab: LabParts, lease: Lease, device: Device) -> Opened:
    """Only the start of a session can put back a language or a time zone."""
    notes = Notes(lab.store, lease.ticket)
    needed = for_check(await notes.get(CAPABILITIES_NOTE) or {}).passed_on
    requested = Requested({**needed, **(await notes.get(RESTORING_NOTE) or {})})
    return await lab.drivers.open(lease, device, requested, lab.leases.fence(lease))


async def _reset_and_quit(lab: LabParts, session: Session, *, quit_driver: bool) -> None:
    device, timeout = session.device, lab.timeouts.command
    hooks = DeviceHooks.of(session)
    try:
        if await session.notes.get(POWER_NOTE) and "boot" in device.hooks:
            raise CallError(ErrorCode.SESSION_ENDED, "It was left shut down.")
        if session.platform is not Platform.GENERAL:
            await reset_device(session, device.reset, left_running=not quit_driver)
            await lab.readings.take_in(session)
    except CallError as error:
        # Closing the lab's session would stop the on-device agent, under the outsider's feet.
        if error.code == ErrorCode.SESSION_ENDED and await was_taken_over(lab, session.record):
            quit_driver = False
        raise
    finally:
        if quit_driver:
            await lab.drivers.quit(device, session.record.driver_id, session.wire.guard)
    if "proxy" in device.reset and (proxy := await session.notes.get(PROXY_NOTE)):
        await hooks.run("clear_proxy", timeout)
        await hooks.check_proxy(proxy, timeout, is_set=False)
    if "reset" in device.hooks:
        await hooks.run("reset", lab.timeouts.start)
