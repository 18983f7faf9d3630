"""Power and proxy for a device's holder, through the operator's hooks.

Reading the effect back takes the hook `is_on` or `get_proxy`.
"""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Literal

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.waiting import poll, retry
from appium_mcp_devices.capabilities.requested import Requested
from appium_mcp_devices.lab.device_hooks import DeviceHooks
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.sessions import endings
from appium_mcp_devices.lab.sessions.ownership import ended, entries
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.lab.sessions.resetting import CAPABILITIES_NOTE, POWER_NOTE, PROXY_NOTE
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.verdicts import EffectAbsent, Outcome, Verdict
from appium_mcp_devices.webdriver import OutcomeUnknown, Refused

PowerChange = Literal["boot", "shutdown", "restart"]
POLL_SECONDS = 1
ANSWER_SECONDS = 10


async def set_proxy(lab: LabParts, session: Session, host: str, port: int) -> Outcome[str]:
    hooks = DeviceHooks.of(session)
    hooks.require("set_proxy")
    proxy = f"{host}:{port}"
    # Noted first, so that the reset clears it even if the hook dies halfway.
    await session.notes.put(PROXY_NOTE, proxy)
    values = {"host": host, "port": str(port), "proxy": proxy}
    await hooks.run("set_proxy", lab.timeouts.command, **values)
    return await hooks.check_proxy(proxy, lab.timeouts.command, is_set=True)


async def clear_proxy(lab: LabParts, session: Session) -> Outcome[str]:
    hooks = DeviceHooks.of(session)
    await hooks.run("clear_proxy", lab.timeouts.command)
    proxy = await session.notes.get(PROXY_NOTE)
    if not proxy:
        return Outcome(Verdict.UNCHECKED)
    outcome = await hooks.check_proxy(proxy, lab.timeouts.command, is_set=False)
    await session.notes.put(PROXY_NOTE, None)
    return outcome


async def power(lab: LabParts, session: Session, change: PowerChange) -> Outcome[str]:
    """Appium's session cannot survive this, so a new one is opened under the same id."""
    device, guard, hooks = session.device, session.wire.guard, DeviceHooks.of(session)
    hooks.require(change)
    if session.record.attached:
        raise CallError(
            ErrorCode.NOT_ALLOWED,
            "That would end a session that was started elsewhere. Detach first.",
        )
    if change == "boot":
        if await _is_up(lab, session):
            return Outcome(Verdict.AS_ASKED)
    elif "is_on" in device.hooks:
        await _is_up(lab, session)  # A broken hook is found out before anything is changed.
    await guard()
    lease, record = await _update(lab, session.record, powered_off=True)
    await session.notes.put(POWER_NOTE, True)
    with suppress(CallError):  # A hung phone is the usual reason for a restart.
        await lab.drivers.quit(device, record.driver_id, guard)
    await hooks.run(change, lab.timeouts.start)
    if change == "shutdown":
        return await _becomes(lab, session, on=False)
    await session.notes.put(POWER_NOTE, False)
    await _becomes(lab, session, on=True)
    requested = Requested({**(await session.notes.get(CAPABILITIES_NOTE) or {}), "noReset": True})
    driver_id = await _reopen(lab, lease, session, requested)
    try:
        await _update(lab, record, powered_off=False, driver_id=driver_id)
    except CallError:
        endings.close_stray_session(lab, lease, driver_id)
        raise
    return Outcome(Verdict.AS_ASKED)


async def _is_up(lab: LabParts, session: Session) -> bool:
    """A hook that always fails would pass for "off", so the device itself is asked too."""
    said = await DeviceHooks.of(session).is_on(lab.timeouts.command)
    if session.record.powered_off:
        return False
    if said:
        return True
    try:
        await session.driver.ping_device(ANSWER_SECONDS)
    except (Refused, OutcomeUnknown):
        return False
    if said is None:
        return True
    raise CallError(
        ErrorCode.DEVICE_ERROR,
        f"The is_on hook of '{session.device.name}' fails although the device answers, so "
        "nothing was done. Ask the operator to mend the hook.",
    )


async def _reopen(lab: LabParts, lease: Lease, session: Session, requested: Requested) -> str:
    reopen = partial(lab.drivers.open, lease, session.device, requested, session.wire.guard)
    with suppress(TimeoutError):
        async with asyncio.timeout(lab.timeouts.start):
            return (await retry(reopen, Refused, pause=POLL_SECONDS)).driver_id
    raise EffectAbsent("The hook ran, and the device has not come back. Delete the session.")


async def _becomes(lab: LabParts, session: Session, *, on: bool) -> Outcome[str]:
    if "is_on" not in session.device.hooks:
        return Outcome(Verdict.UNCHECKED)
    limit = lab.timeouts.start if on else lab.timeouts.command
    with suppress(TimeoutError):
        async with asyncio.timeout(limit):
            ask = partial(DeviceHooks.of(session).is_on, limit)
            await poll(ask, lambda is_on: is_on == on, pause=POLL_SECONDS)
            return Outcome(Verdict.AS_ASKED)
    raise EffectAbsent(f"The hook ran, and the device is still {'off' if on else 'on'}.")


async def _update(
    lab: LabParts, record: SessionRecord, **to: object
) -> tuple[Lease, SessionRecord]:
    record = record.model_copy(update=to)
    lease = await lab.leases.active(record)
    moved = lease and await lab.leases.move(
        lease, driver_id=record.driver_id, along=entries(record)
    )
    if moved:
        return moved, record
    raise ended("its device was taken back")
