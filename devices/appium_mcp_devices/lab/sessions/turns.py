"""Using a session: one call at a time, each in its turn."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.pool.leases import Leases
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.lab.sessions.activity import Activity
from appium_mcp_devices.lab.sessions.cutting_in import pause_and_lend, turn_or_loan
from appium_mcp_devices.lab.sessions.drivers import Drivers, TypedSecrets
from appium_mcp_devices.lab.sessions.endings import Endings
from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry, ended
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import Refused
from appium_mcp_store import Store
from appium_mcp_store.interface import HeldLock

MAX_CALLS_WAITING = 100


class Turns:
    def __init__(
        self,
        store: Store,
        leases: Leases,
        ownership: OwnershipRegistry,
        activity: Activity,
        drivers: Drivers,
        endings: Endings,
        replica: Replica,
        typed_secrets: TypedSecrets | None,
    ) -> None:
        self._store = store
        self._leases = leases
        self._ownership = ownership
        self._activity = activity
        self._session = partial(drivers.holders_session, typed_secrets=typed_secrets)
        self._endings = endings
        self._replica = replica
        self._last_used: dict[str, SessionRecord] = {}
        """By device. While a record is referred to, the registry need not parse it again."""

    @asynccontextmanager
    async def use(
        self, owner: Owner, record: SessionRecord, *, cut_in: bool
    ) -> AsyncIterator[Session]:
        session_id, store = record.id, self._store
        if self._activity.calls_in_flight(session_id) >= MAX_CALLS_WAITING:
            raise CallError(
                ErrorCode.RATE_LIMITED,
                f"{MAX_CALLS_WAITING} calls are waiting for this session.",
                next_step="Let them finish.",
                retryable=True,
                retry_after_ms=1000,
            )
        self._activity.begin(session_id)
        try:
            async with (
                turn_or_loan(store, session_id) if cut_in else store.lock(session_id) as turn
            ):
                # It may have ended while this call waited.
                record = await self._ownership.resolve(owner, session_id)
                self._last_used[record.device_key] = record
                guard = partial(self._require_turn, turn, record)
                lend = partial(pause_and_lend, store, session_id, guard)
                pause = asyncio.sleep if cut_in else lend  # It would lend to itself, and wait.
                try:
                    device = await self._device_of(record)
                    yield self._session(record, device, guard, pause=pause, is_patient=not cut_in)
                except Refused as error:
                    raise await self._endings.explain_refusal(record, error) from None
                finally:
                    if not self._leases.under(record.lease_id):
                        tidy = partial(
                            self._leases.drop_late_notes, record.device_key, record.lease_id
                        )
                        self._replica.spawn_retrying(tidy)
        finally:
            self._activity.end(session_id)

    @asynccontextmanager
    async def resume(self, owner: Owner, held: Session) -> AsyncIterator[Session]:
        record = await self._ownership.resolve(owner, held.id)
        session = replace(held, record=record)
        if record.driver_id != held.record.driver_id:  # The device has been restarted.
            session = self._session(record, held.device, held.wire.guard, pause=held.pause)
        try:
            yield session
        except Refused as error:
            raise await self._endings.explain_refusal(record, error) from None

    async def peek(self, record: SessionRecord) -> Session:
        return self.without_turn(record, await self._device_of(record))

    def without_turn(self, record: SessionRecord, device: Device) -> Session:
        return self._session(record, device, partial(self._require_lease, record))

    async def _device_of(self, record: SessionRecord) -> Device:
        lease = self._leases.under(record.lease_id) or await self._leases.get(record.device_key)
        if lease is None or lease.ticket != record.lease_id:
            raise await self._ended(record)
        if device := self._leases.device_of(lease):
            return device
        raise CallError(
            ErrorCode.APPIUM_UNREACHABLE,
            "This session's Appium server is no longer in the inventory. Delete the session.",
        )

    async def _require_turn(self, turn: HeldLock, record: SessionRecord) -> None:
        still_mine = await turn.still_held()
        await self._require_lease(record)
        if not (still_mine and await turn.still_held()):  # That read may have taken any time.
            raise CallError(
                ErrorCode.UNAVAILABLE,
                "This server stalled and another took over the session, so it sent nothing more.",
                next_step="Look at the screen, then try again.",
                retryable=True,
                retry_after_ms=1000,
            )

    async def _require_lease(self, record: SessionRecord) -> None:
        """So that a long wait or scroll stops when its session expires or an admin ends it."""
        lease = self._leases.under(record.lease_id)
        if lease and lease.state == "active" and self._replica.is_surely_alive:
            return
        # This replica may be late in hearing of the lease, so the store decides.
        lease = await self._leases.get(record.device_key)
        if lease is None or (lease.ticket, lease.state) != (record.lease_id, "active"):
            raise await self._ended(record)

    async def _ended(self, record: SessionRecord) -> CallError:
        past = await self._ownership.ending_of(record.id)
        return ended(past.reason if past else "its device was taken back")
