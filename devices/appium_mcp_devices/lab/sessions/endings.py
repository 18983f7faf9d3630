"""Ending a session, and returning its device to the pool."""

import asyncio
from contextlib import suppress
from functools import partial

import structlog

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.waiting import poll
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.sessions import resetting
from appium_mcp_devices.lab.sessions.ownership import DELETED, DETACHED, ended, entries
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import Refused
from appium_mcp_devices.webdriver.driver import unguarded
from appium_mcp_store import StoreUnavailable

LOST = (
    "Appium no longer has it, as after a restart of Appium or when someone opens a session on the "
    "phone straight on Appium"
)
TAKEN_OVER = "its device was taken over by a session that was opened straight on Appium"
STRAY_POLL_SECONDS = 0.1

log = structlog.get_logger()


async def explain_refusal(lab: LabParts, record: SessionRecord, error: Refused) -> CallError:
    """The error for the caller. If it shows that Appium lost the session, that ends it."""
    if error.code != ErrorCode.SESSION_ENDED:
        return error
    current = await lab.ownership.find(record.id)
    if current and current.powered_off:
        return CallError(
            ErrorCode.DEVICE_ERROR,
            "The device is shut down.",
            for_agents="Boot it with appium_devices power.",
        )
    reason = LOST
    if current and current.driver_id == record.driver_id:
        reason = TAKEN_OVER if await resetting.was_taken_over(lab, record) else LOST
        await end(lab, record, reason)
    return ended(reason)


async def give_back(
    lab: LabParts, owner: Owner, record: SessionRecord, *, detach: bool, waits: bool = True
) -> bool:
    """The owner's delete or detach, in its turn. False if the device was seen to need a check."""
    async with lab.store.lock(record.id):
        record = await lab.ownership.resolve(owner, record.id)
        reason = DETACHED if detach else DELETED
        returning = await end(lab, record, reason, expected=True, quit_driver=not detach)
    try:
        return returning is not None and (not waits or await asyncio.shield(returning))
    except StoreUnavailable:
        return False  # The session has ended all the same, and upkeep has its device checked.


async def end(
    lab: LabParts,
    record: SessionRecord,
    reason: str,
    *,
    expected: bool = False,
    quit_driver: bool | None = None,
) -> asyncio.Task[bool] | None:
    """No call gets the session from now on, and its owner is told the reason. Its device is
    reset in the background.

    Unless told otherwise, a session that was started elsewhere is left running.
    """
    with lab.replica.working_on(record.lease_id):
        quit_driver = not record.attached if quit_driver is None else quit_driver
        ending = None
        while ending is None:  # A restart of the device may change the lease meanwhile.
            if (lease := await lab.leases.active(record)) is None:
                return None
            await lab.ownership.remember_ending(record, reason, expected=expected)
            along: dict[str, str | None] = dict.fromkeys(entries(record))
            for further in lab.along_with_end:
                along |= further(lease, record, reason)
            ending = await lab.leases.move(
                lease,
                state="ending",
                driver_id=lease.driver_id if quit_driver else None,
                along=along,
            )
        log.info("session ended", session=record.id, device=record.device, reason=reason)
        work = _after_end(lab, ending, record, reason, expected)
        return lab.replica.spawn(work, ending.ticket)


async def end_lease(lab: LabParts, lease: Lease, reason: str, *, expected: bool = False) -> bool:
    """False if its session has not started, or has ended or been handed over."""
    record = await lab.ownership.find(lease.session_id or "")
    if record is None or record.lease_id != lease.ticket:
        return False
    await end(lab, record, reason, expected=expected)
    return True


def close_stray_session(lab: LabParts, lost: Lease, driver_id: str) -> None:
    """For a session that started although its lease was taken from this replica.

    The phone is not this replica's to touch, so a check under a lease has to close it.
    """
    lab.replica.spawn_retrying(partial(_have_checked, lab, lost, driver_id))


async def _have_checked(lab: LabParts, lost: Lease, driver_id: str) -> None:
    device = lab.leases.device_of(lost)
    if device and device.is_slot:  # That session has a phone of its own.
        with suppress(CallError):
            await lab.drivers.quit(device, driver_id, unguarded)
        return
    reason = "A session started on it after its server had been taken for dead."

    async def is_seen_to(device: Device) -> bool:
        if (current := await lab.leases.get(lost.device_key)) is None:
            return await lab.leases.quarantine_anew(lost, device, reason, driver_id=driver_id)
        # One phone has one session, so another holder's or a check's ends it.
        return current.state in ("active", "quarantined") or current.driver_id == driver_id

    if device:
        await poll(partial(is_seen_to, device), pause=STRAY_POLL_SECONDS)


async def _after_end(
    lab: LabParts, lease: Lease, record: SessionRecord, reason: str, expected: bool
) -> bool:
    if expected:
        await lab.ownership.forget_ended_choice(record.owner)
    # A command that is still in flight finishes first.
    async with lab.store.lock(record.id):
        await tell_listeners(lab, record, reason)
        return await resetting.return_to_pool(lab, lease, record)


async def tell_listeners(lab: LabParts, record: SessionRecord, reason: str) -> None:
    for listener in lab.on_end:
        try:
            await listener(record, reason)
        except Exception:
            log.exception("a listener failed at the end of a session", session=record.id)
