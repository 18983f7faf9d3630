"""Ending a session, and handing its device back."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import structlog

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.lab.pool.leases import LeaseLost, Leases
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.lab.sessions.drivers import Drivers
from appium_mcp_devices.lab.sessions.handback import Handback
from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry, ended, entries
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import Refused
from appium_mcp_devices.webdriver.driver import unguarded
from appium_mcp_store import Store, StoreUnavailable
from appium_mcp_store.interface import Changes

LOST = (
    "Appium no longer has it, as after a restart of Appium or when someone opens a session on the "
    "phone straight on Appium"
)
TAKEN_OVER = "its device was taken over by a session that was opened straight on Appium"
GIVEN_BACK = DELETED, DETACHED = "you deleted it", "you detached from it"
STRAY_POLL_SECONDS = 0.1

EndListener = Callable[[SessionRecord, str], Awaitable[None]]
log = structlog.get_logger()


class Endings:
    def __init__(
        self,
        store: Store,
        leases: Leases,
        ownership: OwnershipRegistry,
        drivers: Drivers,
        handback: Handback,
        replica: Replica,
    ) -> None:
        self.on_end: list[EndListener] = []
        self.along_with_end: list[Callable[[Lease, SessionRecord, str], Changes]] = []
        """Each gives further keys for the commit that ends a session."""
        self.before_reset: list[Callable[[Session], Awaitable[object]]] = []
        """For saving what only the ending session's driver has, such as a recording."""
        self._store = store
        self._leases = leases
        self._ownership = ownership
        self._drivers = drivers
        self._handback = handback
        self._replica = replica

    async def explain_refusal(self, record: SessionRecord, error: Refused) -> CallError:
        """The error for the caller. If it shows that Appium lost the session, that ends it."""
        if error.code != ErrorCode.SESSION_ENDED:
            return error
        current = await self._ownership.find(record.id)
        if current and current.powered_off:
            return CallError(
                ErrorCode.DEVICE_ERROR,
                "The device is shut down.",
                for_agents="Boot it with appium_devices power.",
            )
        reason = LOST
        if current and current.driver_id == record.driver_id:
            reason = TAKEN_OVER if await self._handback.was_taken_over(record) else LOST
            await self.end(record, reason)
        return ended(reason)

    async def give_back(self, owner: Owner, record: SessionRecord, *, detach: bool) -> bool:
        async with self._store.lock(record.id):
            record = await self._ownership.resolve(owner, record.id)
            reason = DETACHED if detach else DELETED
            handing_back = await self.end(record, reason, expected=True, quit_driver=not detach)
        try:
            return handing_back is not None and await asyncio.shield(handing_back)
        except StoreUnavailable:
            return False  # The session has ended all the same, and upkeep has its device checked.

    async def end(
        self,
        record: SessionRecord,
        reason: str,
        *,
        expected: bool = False,
        quit_driver: bool | None = None,
    ) -> asyncio.Task[bool] | None:
        """No call gets the session from now on; its device is handed back in the background.

        Unless told otherwise, a session that was started elsewhere is left running.
        """
        with self._replica.working_on(record.lease_id):
            quit_driver = not record.attached if quit_driver is None else quit_driver
            ending = None
            while ending is None:  # A restart of the device may change the lease meanwhile.
                lease = await self._leases.get(record.device_key)
                if lease is None or (lease.ticket, lease.state) != (record.lease_id, "active"):
                    return None
                await self._ownership.remember_ending(record, reason, expected=expected)
                along: dict[str, str | None] = dict.fromkeys(entries(record))
                for further in self.along_with_end:
                    along |= further(lease, record, reason)
                ending = await self._leases.move(
                    lease,
                    state="ending",
                    driver_id=lease.driver_id if quit_driver else None,
                    along=along,
                )
            log.info("session ended", session=record.id, device=record.device, reason=reason)
            work = self._after_end(ending, record, reason, expected)
            return self._replica.spawn(work, ending.ticket)

    async def hand_back(self, lease: Lease, record: SessionRecord) -> bool:
        """For a lease that is `ending`. True when the device is back in the pool."""
        device = self._leases.device_of(lease)
        if device is None:
            return await self._leases.release(lease)
        # The lease has the later driver id, if the device was restarted since `record` was read.
        record = record.model_copy(update={"driver_id": lease.driver_id or record.driver_id})
        session = self._drivers.session(record, device, self._leases.fence(lease))
        for rescue in self.before_reset:
            try:
                await rescue(session)
            except LeaseLost:
                return False
            except Exception:
                log.exception("a listener failed before a reset", session=record.id)
        quit_driver = lease.driver_id is not None
        return await self._handback.after_holder(lease, session, quit_driver=quit_driver)

    def close_stray_session(self, lost: Lease, driver_id: str) -> None:
        """For a session that started although its lease was taken from this replica.

        The phone is not this replica's to touch, so a check under a lease has to close it.
        """
        self._replica.spawn_retrying(partial(self._have_checked, lost, driver_id))

    async def _have_checked(self, lost: Lease, driver_id: str) -> None:
        device = self._leases.device_of(lost)
        if device and device.is_slot:  # That session has a phone of its own.
            with suppress(CallError):
                await self._drivers.quit(device, driver_id, unguarded)
            return
        reason = "A session started on it after its server had been taken for dead."
        while device:
            current = await self._leases.get(lost.device_key)
            if current is None:
                if await self._leases.quarantine_anew(lost, device, reason, driver_id=driver_id):
                    return
            elif current.state in ("active", "quarantined") or current.driver_id == driver_id:
                return  # One phone has one session, so another holder's or a check's ends it.
            await asyncio.sleep(STRAY_POLL_SECONDS)

    async def _after_end(
        self, lease: Lease, record: SessionRecord, reason: str, expected: bool
    ) -> bool:
        if expected:
            await self._ownership.forget_ended_choice(record.owner)
        # A command that is still in flight finishes first.
        async with self._store.lock(record.id):
            for listener in self.on_end:
                try:
                    await listener(record, reason)
                except Exception:
                    log.exception("a listener failed at the end of a session", session=record.id)
            return await self.hand_back(lease, record)
