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
from appium_mcp_devices.lab.pool.leases import Leases
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.sessions.drivers import Drivers
from appium_mcp_devices.lab.sessions.endings import Endings
from appium_mcp_devices.lab.sessions.handback import CAPABILITIES_NOTE, POWER_NOTE, PROXY_NOTE
from appium_mcp_devices.lab.sessions.ownership import ended, entries
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.verdicts import EffectAbsent, Outcome, Verdict
from appium_mcp_devices.webdriver import OutcomeUnknown, Refused, Timeouts

PowerChange = Literal["boot", "shutdown", "restart"]
POLL_SECONDS = 1
ANSWER_SECONDS = 10


class PowerAndProxy:
    def __init__(
        self, leases: Leases, drivers: Drivers, endings: Endings, timeouts: Timeouts
    ) -> None:
        self._leases = leases
        self._drivers = drivers
        self._endings = endings
        self._timeouts = timeouts

    async def set_proxy(self, session: Session, host: str, port: int) -> Outcome[str]:
        hooks = DeviceHooks.of(session)
        hooks.require("set_proxy")
        proxy = f"{host}:{port}"
        # Noted first, so that the reset clears it even if the hook dies halfway.
        await session.notes.put(PROXY_NOTE, proxy)
        values = {"host": host, "port": str(port), "proxy": proxy}
        await hooks.run("set_proxy", self._timeouts.command, **values)
        return await hooks.check_proxy(proxy, self._timeouts.command, is_set=True)

    async def clear_proxy(self, session: Session) -> Outcome[str]:
        hooks = DeviceHooks.of(session)
        await hooks.run("clear_proxy", self._timeouts.command)
        proxy = await session.notes.get(PROXY_NOTE)
        if not proxy:
            return Outcome(Verdict.UNCHECKED)
        outcome = await hooks.check_proxy(proxy, self._timeouts.command, is_set=False)
        await session.notes.put(PROXY_NOTE, None)
        return outcome

    async def power(self, session: Session, change: PowerChange) -> Outcome[str]:
        """Appium's session cannot survive this, so a new one is opened under the same id."""
        device, guard, hooks = session.device, session.wire.guard, DeviceHooks.of(session)
        hooks.require(change)
        if session.record.attached:
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                "That would end a session that was started elsewhere. Detach first.",
            )
        if change == "boot":
            if await self._is_up(session):
                return Outcome(Verdict.AS_ASKED)
        elif "is_on" in device.hooks:
            await self._is_up(session)  # A broken hook is found out before anything is changed.
        await guard()
        lease, record = await self._update(session.record, powered_off=True)
        await session.notes.put(POWER_NOTE, True)
        with suppress(CallError):  # A hung phone is the usual reason for a restart.
            await self._drivers.quit(device, record.driver_id, guard)
        await hooks.run(change, self._timeouts.start)
        if change == "shutdown":
            return await self._becomes(session, on=False)
        await session.notes.put(POWER_NOTE, False)
        await self._becomes(session, on=True)
        requested = Requested(
            {**(await session.notes.get(CAPABILITIES_NOTE) or {}), "noReset": True}
        )
        driver_id = await self._reopen(lease, session, requested)
        try:
            await self._update(record, powered_off=False, driver_id=driver_id)
        except CallError:
            self._endings.close_stray_session(lease, driver_id)
            raise
        return Outcome(Verdict.AS_ASKED)

    async def _is_up(self, session: Session) -> bool:
        """A hook that always fails would pass for "off", so the device itself is asked too."""
        said = await DeviceHooks.of(session).is_on(self._timeouts.command)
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

    async def _reopen(self, lease: Lease, session: Session, requested: Requested) -> str:
        reopen = partial(self._drivers.open, lease, session.device, requested, session.wire.guard)
        with suppress(TimeoutError):
            async with asyncio.timeout(self._timeouts.start):
                return (await retry(reopen, Refused, pause=POLL_SECONDS)).driver_id
        raise EffectAbsent("The hook ran, and the device has not come back. Delete the session.")

    async def _becomes(self, session: Session, *, on: bool) -> Outcome[str]:
        if "is_on" not in session.device.hooks:
            return Outcome(Verdict.UNCHECKED)
        limit = self._timeouts.start if on else self._timeouts.command
        with suppress(TimeoutError):
            async with asyncio.timeout(limit):
                ask = partial(DeviceHooks.of(session).is_on, limit)
                await poll(ask, lambda is_on: is_on == on, pause=POLL_SECONDS)
                return Outcome(Verdict.AS_ASKED)
        raise EffectAbsent(f"The hook ran, and the device is still {'off' if on else 'on'}.")

    async def _update(self, record: SessionRecord, **to: object) -> tuple[Lease, SessionRecord]:
        record = record.model_copy(update=to)
        lease = await self._leases.get(record.device_key)
        if lease and (lease.ticket, lease.state) == (record.lease_id, "active"):
            moved = await self._leases.move(
                lease, driver_id=record.driver_id, along=entries(record)
            )
            if moved:
                return moved, record
        raise ended("its device was taken back")
