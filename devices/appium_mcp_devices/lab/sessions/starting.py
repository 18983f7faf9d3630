"""Creating a session: reserve quota and a device, start it, then commit or release."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import structlog

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.requested import Requested
from appium_mcp_devices.commands.installs import Build
from appium_mcp_devices.handover.preparing import note_start
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.appium_servers import AppiumServers
from appium_mcp_devices.lab.device_list.filters import DeviceFilter
from appium_mcp_devices.lab.pool import refusals
from appium_mcp_devices.lab.pool.leases import LeaseLost, Leases
from appium_mcp_devices.lab.pool.queue import Queue, Request
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.pool.view import PoolView
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.lab.sessions.capabilities import for_replay
from appium_mcp_devices.lab.sessions.cleaning import Cleaning, PhoneKept
from appium_mcp_devices.lab.sessions.drivers import Drivers, record_of
from appium_mcp_devices.lab.sessions.endings import Endings
from appium_mcp_devices.lab.sessions.handback import CAPABILITIES_NOTE, Handback
from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry, entries, record_key
from appium_mcp_devices.lab.sessions.turns import Turns
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.sight import Stir
from appium_mcp_devices.webdriver import NotSent, OutcomeUnknown, Refused
from appium_mcp_store.interface import Changes

LATE_START_SECONDS = 5
"""A start whose outcome is unknown may still be under way; the check gives it this long."""
REFUSALS_BEFORE_CHECK = 3
MAX_SERVERS_ASKED = 20
_UNFINISHED = "its create did not finish"

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Order:
    owner: Owner
    wanted: DeviceFilter
    requested: Requested = field(default_factory=Requested)
    build: Callable[[Device], Awaitable[Build]] | None = None
    """The caller's app, as this device's Appium host can fetch it."""
    label: str | None = None
    wait_seconds: float = 0
    confirm: Callable[[], Awaitable[None]] | None = None
    """Called while it waits, and when its turn has come. If it raises, so does the create."""
    holds_connection: bool = False
    """Its caller keeps a connection open while it waits."""


class Starter:
    def __init__(
        self,
        view: PoolView,
        queue: Queue,
        leases: Leases,
        servers: AppiumServers,
        drivers: Drivers,
        ownership: OwnershipRegistry,
        turns: Turns,
        endings: Endings,
        cleaning: Cleaning,
        handback: Handback,
        replica: Replica,
        clock: Callable[[], float],
    ) -> None:
        self.changes_at_start: list[Callable[[Lease, SessionRecord], Changes]] = []
        """Each gives further keys for the commit that starts a session."""
        self._view = view
        self._queue = queue
        self._leases = leases
        self._servers = servers
        self._drivers = drivers
        self._ownership = ownership
        self._turns = turns
        self._endings = endings
        self._cleaning = cleaning
        self._handback = handback
        self._replica = replica
        self._clock = clock
        self._refusals: Counter[str] = Counter()

    async def create(self, order: Order, ticket: str, progress: Callable[[str], None]) -> Session:
        arrived = self._clock()
        await self._ask_again_if_all_are_down(order.wanted)
        request = Request(
            order.owner,
            order.wanted,
            ticket,
            deadline=arrived + order.wait_seconds if order.wait_seconds else 0,
            label=order.label,
            holds_connection=order.holds_connection,
            progress=progress,
            confirm=order.confirm,
        )
        with self._replica.working_on(ticket):
            while True:
                lease, device = await self._queue.take(request)
                progress(f"Starting a session on {device.name}")
                work = self._start(order, lease, device, waited=self._clock() - arrived)
                starting = self._replica.spawn(work, ticket)
                try:
                    return await asyncio.shield(starting)
                except asyncio.CancelledError:
                    self._replica.spawn_retrying(partial(self._discard, starting))
                    raise
                except (NotSent, PhoneKept):
                    continue  # That phone is now out of reach; the same ticket may get another.

    async def adopt(self, lease: Lease, device: Device, record: SessionRecord) -> None:
        """For a session that was started elsewhere. If this raises, the caller holds nothing."""
        with self._withdrawn_on_failure(lease, record):
            try:
                await self._cleaning.prepare_attached(lease, device, record)
            except PhoneKept:
                raise refusals.kept([device]) from None
            await self._activate(lease, record)

    async def abandon(self, ticket: str) -> None:
        lease = self._leases.under(ticket)
        if lease and lease.session_id and (record := await self._ownership.find(lease.session_id)):
            await self._endings.end(record, _UNFINISHED, expected=True)

    async def _ask_again_if_all_are_down(self, wanted: DeviceFilter) -> None:
        candidates = self._view.candidates(wanted)
        if all(self._servers.is_down(device.server) for device in candidates):
            servers = dict.fromkeys(device.server for device in candidates)
            await self._servers.probe(list(servers)[:MAX_SERVERS_ASKED])

    @contextmanager
    def _withdrawn_on_failure(self, lease: Lease, record: SessionRecord) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._replica.spawn_retrying(partial(self._withdraw, lease, record), lease.ticket)
            if isinstance(error, LeaseLost):
                raise _taken_back() from None
            raise

    async def _withdraw(self, lease: Lease, record: SessionRecord) -> None:
        """A commit that got no answer may have been applied, or may yet be. Any change to the
        lease rules out the second, so that comes first."""
        if record.attached:
            if not await self._leases.release(lease):
                await self._endings.end(record, _UNFINISHED, expected=True)
        elif ending := await self._leases.move(lease, state="ending", driver_id=record.driver_id):
            await self._endings.hand_back(ending, record)
        elif not await self._endings.end(record, _UNFINISHED, expected=True):
            # A peer took this replica for dead, and the device back.
            await self._leases.drop_late_notes(lease.device_key, lease.ticket)
            self._endings.close_stray_session(lease, record.driver_id)

    async def _activate(self, lease: Lease, record: SessionRecord) -> None:
        await self._ownership.forget_ended_choice(record.owner)
        along = dict(entries(record))
        for further in self.changes_at_start:
            along |= further(lease, record)
        active = await self._leases.move(
            lease,
            state="active",
            since=record.created_at,
            session_id=record.id,
            driver_id=record.driver_id,
            along=along,
            expect={record_key(record.id): None},
        )
        if active is None:
            raise _taken_back()
        log.info("session started", session=record.id, device=record.device, owner=record.owner)

    async def _start(self, order: Order, lease: Lease, device: Device, waited: float) -> Session:
        fence = self._leases.fence(lease)
        requested = order.requested
        try:
            if order.confirm:
                await order.confirm()
            if build := order.build and await order.build(device):
                requested = replace(requested, passed_on={**requested.passed_on, "app": build.url})
            self._drivers.capabilities(lease, device, requested)  # Refusals come before any change.
            await self._cleaning.prepare(lease, device, requested, build)
            opened = await self._drivers.open(lease, device, requested, fence)
        except LeaseLost:
            raise _taken_back() from None
        except OutcomeUnknown as error:
            reason = f"A session may have started on it unseen: {error.message}"
            await self._leases.quarantine(lease, reason, check_in=LATE_START_SECONDS)
            raise CallError(
                error.code,
                f"Appium gave no usable answer while it started a session on '{device.name}', "
                "so that device is being checked.",
                for_agents="You hold nothing: create again.",
                retryable=True,
                retry_after_ms=LATE_START_SECONDS * 1000,
            ) from error
        except Refused as error:
            if not await self._handback.undo_failed_start(lease, device):
                await self._after_refusal(lease)
            raise CallError(
                ErrorCode.DEVICE_ERROR,
                f"Appium could not start a session on '{device.name}': {error.said} "
                + (error.remedy or "Check the capabilities, or choose another device."),
            ) from error
        except Exception:
            if not await self._handback.undo_failed_start(lease, device):
                await self._leases.release(lease)
            raise

        self._refusals.pop(device.key, None)
        facts = {"owner_name": order.owner.name, "label": order.label, "waited_seconds": waited}
        replayed = for_replay(opened.capabilities, build.source if build else None)
        record = record_of(lease, opened, self._clock(), started_with=replayed, **facts)
        session = self._drivers.session(record, device, fence)
        with self._withdrawn_on_failure(lease, record):
            if not device.is_slot and record.platform is not Platform.GENERAL:
                await note_start(session, opened.capabilities, build)
            if record.app_id and opened.capabilities.get("autoLaunch", True):
                await session.sight.acted(Stir.STARTS_AFRESH, session.notes)
                session.sight.app_id = record.app_id
            if order.requested.passed_on:
                await session.notes.put(CAPABILITIES_NOTE, order.requested.passed_on)
            await self._activate(lease, record)
        return replace(self._turns.without_turn(record, device), opened=opened)

    async def _after_refusal(self, lease: Lease) -> None:
        """The fault may be the caller's or the phone's. A check, which has no caller, tells."""
        if self._view.index.with_key(lease.device_key):
            self._refusals[lease.device_key] += 1
        if self._refusals[lease.device_key] < REFUSALS_BEFORE_CHECK:
            await self._leases.release(lease)
        else:
            del self._refusals[lease.device_key]
            reason = f"{REFUSALS_BEFORE_CHECK} sessions in a row did not start on it."
            await self._leases.quarantine(lease, reason, check_in=0)

    async def _discard(self, starting: asyncio.Task[Session]) -> None:
        await asyncio.wait([starting])
        if not starting.cancelled() and not starting.exception():
            await self._endings.end(starting.result().record, "it was cancelled", expected=True)


def _taken_back() -> CallError:
    return CallError(
        ErrorCode.UNAVAILABLE,
        "The device was taken back while the session started.",
        for_agents="Create again.",
        retryable=True,
        retry_after_ms=1000,
    )
