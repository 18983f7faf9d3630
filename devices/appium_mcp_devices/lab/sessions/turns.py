"""Using a session: one call at a time, each in its turn."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.sessions import endings
from appium_mcp_devices.lab.sessions.ownership import ended
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.lab.sessions.turn_lending import pause_and_lend, turn_or_loan
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import Refused
from appium_mcp_store.interface import HeldLock

MAX_CALLS_WAITING = 100


@asynccontextmanager
async def use(
    lab: LabParts, owner: Owner, record: SessionRecord, *, cut_in: bool = False
) -> AsyncIterator[Session]:
    """The owner's session, once every call that came before has finished. Its driver sends
    nothing after the block, or after this process has lost the turn or the lease.

    With `cut_in` it is also given while an earlier call pauses between looks at the screen.
    """
    session_id, store = record.id, lab.store
    if lab.activity.calls_in_flight(session_id) >= MAX_CALLS_WAITING:
        raise CallError(
            ErrorCode.RATE_LIMITED,
            f"{MAX_CALLS_WAITING} calls are waiting for this session.",
            next_step="Let them finish.",
            retryable=True,
            retry_after_ms=1000,
        )
    lab.activity.begin(session_id)
    try:
        async with turn_or_loan(store, session_id) if cut_in else store.lock(session_id) as turn:
            # It may have ended while this call waited.
            record = await lab.ownership.resolve(owner, session_id)
            guard = partial(_require_turn, lab, turn, record)
            lend = partial(pause_and_lend, store, session_id, guard)
            pause = asyncio.sleep if cut_in else lend  # It would lend to itself, and wait.
            try:
                device = await _device_of(lab, record)
                yield lab.drivers.holders_session(
                    record, device, guard, lab.typed_secrets, pause, is_patient=not cut_in
                )
            except Refused as error:
                raise await endings.explain_refusal(lab, record, error) from None
            finally:
                if not lab.leases.under(record.lease_id):
                    tidy = partial(lab.leases.drop_late_notes, record.device_key, record.lease_id)
                    lab.replica.spawn_retrying(tidy)
    finally:
        lab.activity.end(session_id)


@asynccontextmanager
async def resume(lab: LabParts, owner: Owner, held: Session) -> AsyncIterator[Session]:
    """A further step within the turn that gave `held`, on the session as it is by now."""
    record = await lab.ownership.resolve(owner, held.id)
    session = replace(held, record=record)
    if record.driver_id != held.record.driver_id:  # The device has been restarted.
        session = lab.drivers.holders_session(
            record, held.device, held.wire.guard, lab.typed_secrets, held.pause
        )
    try:
        yield session
    except Refused as error:
        raise await endings.explain_refusal(lab, record, error) from None


async def peek(lab: LabParts, record: SessionRecord) -> Session:
    """The session without its turn, for watchers: it neither waits nor counts as use."""
    return without_turn(lab, record, await _device_of(lab, record))


def without_turn(lab: LabParts, record: SessionRecord, device: Device) -> Session:
    guard = partial(_require_lease, lab, record)
    return lab.drivers.holders_session(record, device, guard, lab.typed_secrets)


async def _device_of(lab: LabParts, record: SessionRecord) -> Device:
    lease = lab.leases.under(record.lease_id) or await lab.leases.get(record.device_key)
    if lease is None or lease.ticket != record.lease_id:
        raise await _ended(lab, record)
    if device := lab.leases.device_of(lease):
        return device
    raise CallError(
        ErrorCode.APPIUM_UNREACHABLE,
        "This session's Appium server is no longer in the inventory. Delete the session.",
    )


async def _require_turn(lab: LabParts, turn: HeldLock, record: SessionRecord) -> None:
    still_mine = await turn.still_held()
    await _require_lease(lab, record)
    if not (still_mine and await turn.still_held()):  # That read may have taken any time.
        raise CallError(
            ErrorCode.UNAVAILABLE,
            "This server stalled and another took over the session, so it sent nothing more.",
            next_step="Look at the screen, then try again.",
            retryable=True,
            retry_after_ms=1000,
        )


async def _require_lease(lab: LabParts, record: SessionRecord) -> None:
    """So that a long wait or scroll stops when its session expires or an admin ends it."""
    lease = lab.leases.under(record.lease_id)
    if lease and lease.state == "active" and lab.replica.is_surely_alive:
        return
    # This replica may be late in hearing of the lease, so the store decides.
    if not await lab.leases.active(record):
        raise await _ended(lab, record)


async def _ended(lab: LabParts, record: SessionRecord) -> CallError:
    past = await lab.ownership.ending_of(record.id)
    return ended(past.reason if past else "its device was taken back")
