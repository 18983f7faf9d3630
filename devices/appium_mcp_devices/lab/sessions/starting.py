"""Creating or attaching a session: reserve quota and a device, start it, then commit or release."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import structlog

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.requested import Requested, flatten
from appium_mcp_devices.cleanup.before_session import note_start
from appium_mcp_devices.commands.installs import Build
from appium_mcp_devices.inventory.entries import AppiumServer, Device
from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.lab.pool import refusals
from appium_mcp_devices.lab.pool.leases import LeaseLost
from appium_mcp_devices.lab.pool.queue import Request
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.replica import numbered
from appium_mcp_devices.lab.sessions import cleaning, endings, resetting, turns
from appium_mcp_devices.lab.sessions.capabilities import for_replay
from appium_mcp_devices.lab.sessions.cleaning import OtherVersion, PhoneKept
from appium_mcp_devices.lab.sessions.drivers import record_of
from appium_mcp_devices.lab.sessions.ownership import entries, not_owner, record_key
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.lab.sessions.resetting import CAPABILITIES_NOTE
from appium_mcp_devices.lab.sessions.start_failures import Blame, TryAnother, blame_for
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Opened, Session
from appium_mcp_devices.session_record import Notes, SessionRecord, StartedBuild
from appium_mcp_devices.sight import Stir
from appium_mcp_devices.webdriver import NotSent, OutcomeUnknown, Refused, WebDriver

LATE_START_SECONDS = 5
"""A start whose outcome is unknown may still be under way; the check gives it this long."""
REFUSALS_BEFORE_CHECK = 3
MAX_PHONES_TRIED = 3
MAX_SERVERS_ASKED = 20
_NO_PHONE = (ErrorCode.DEVICE_BUSY, ErrorCode.NO_MATCHING_DEVICE)
_UNFINISHED = "its start did not finish"

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Order:
    owner: Owner
    wanted: Sequence[DeviceFilter]
    """One for each device."""
    requested: Requested = field(default_factory=Requested)
    build: Callable[[Device], Awaitable[Build]] | None = None
    """The caller's app, as this device's Appium host can fetch it."""
    label: str | None = None
    wait_seconds: float = 0
    confirm: Callable[[], Awaitable[None]] | None = None
    """Called while it waits, and when its turn has come. If it raises, so does the create."""
    holds_connection: bool = False
    """Its caller keeps a connection open while it waits."""


async def create(
    lab: LabParts, order: Order, ticket: str, progress: Callable[[str], None]
) -> list[Session]:
    """Queue for a device for each filter, and start a session on each, or on none.

    `ticket` comes from `replica.ticket`. Cancelling it leaves the queue at once, or ends the
    sessions as soon as they have started.
    """
    arrived, wishes, number = lab.clock(), list(order.wanted), 0
    deadline = arrived + order.wait_seconds if order.wait_seconds else 0
    versions, faults = {}, list[TryAnother]()
    request = partial(
        Request,
        order.owner,
        deadline=deadline,
        label=order.label,
        holds_connection=order.holds_connection,
        progress=progress,
        confirm=order.confirm,
    )
    with ExitStack() as working:
        while True:
            for wanted in wishes:
                await _ask_again_if_all_are_down(lab, wanted)
            places = _narrowest_first(lab, wishes)
            requests = [
                request(wishes[at], numbered(ticket, n)) for n, at in enumerate(places, number)
            ]
            for each in requests:
                working.enter_context(lab.replica.working_on(each.ticket))
            try:
                taken = await lab.queue.take(*requests)
            except CallError as error:
                is_for_want_of_phones = error.code in _NO_PHONE
                raise (faults[0] if faults and is_for_want_of_phones else error) from None
            progress(f"Starting a session on {' and '.join(device.name for _, device in taken)}")
            try:
                sessions = await _start_all(lab, order, taken, waited=lab.clock() - arrived)
                return [sessions[places.index(at)] for at in range(len(wishes))]
            except (NotSent, PhoneKept):
                pass  # That phone is now out of reach, and the same place may get another.
            except TryAnother as fault:
                faults.append(fault)
                if len(faults) == MAX_PHONES_TRIED:
                    raise
                wishes, number = _passing_over(fault.device, wishes), number + 1
            except OtherVersion as found:
                versions[found.device.name] = found.version
                wishes = _passing_over(found.device, wishes)
                if not all(map(lab.view.candidates, wishes)):
                    raise refusals.other_versions(wishes[0].version, versions) from None
            number += len(wishes) * (len(wishes) > 1)  # A lease that has lived keeps its ticket.


def _narrowest_first(lab: LabParts, wishes: Sequence[DeviceFilter]) -> list[int]:
    """Their indices, in an order in which "any phone" does not take the one that another names."""
    if len(wishes) == 1:
        return [0]
    keys = [{device.key for device in lab.view.candidates(each)} for each in wishes]
    for among in filter(None, (*keys, set[str]().union(*keys))):
        if all(keys) and sum(each <= among for each in keys) > len(among):
            raise refusals.too_few(len(wishes))
    return sorted(range(len(wishes)), key=lambda at: len(keys[at]))


def _passing_over(device: Device, wishes: Sequence[DeviceFilter]) -> list[DeviceFilter]:
    return [w.model_copy(update={"passed_over": w.passed_over | {device.key}}) for w in wishes]


async def _start_all(
    lab: LabParts, order: Order, taken: Sequence[tuple[Lease, Device]], waited: float
) -> list[Session]:
    starts = [
        lab.replica.spawn(_start(lab, order, lease, device, waited), lease.ticket)
        for lease, device in taken
    ]
    try:
        return await asyncio.shield(asyncio.gather(*starts))
    except BaseException:
        for start in starts:
            lab.replica.spawn_retrying(partial(_discard, lab, start))
        raise


async def attach(
    lab: LabParts, owner: Owner, session_id: str, server_name: str | None, label: str | None
) -> SessionRecord:
    """Adopt a session that was started elsewhere. If this raises, the caller holds nothing."""
    candidates = _servers_for(lab, owner, server_name)
    known = await lab.ownership.find(session_id)
    past = known or await lab.ownership.ending_of(session_id)
    if past and past.owner != owner.id:
        raise await _not_found(lab, candidates)
    if known:
        return known
    server, capabilities = await _locate(lab, session_id, candidates)
    name = str(capabilities.get("platformName")).lower()
    udid = capabilities.get("deviceUDID") or capabilities.get("udid")
    has_slots = any(device.is_slot for device in lab.view.index.on_server(server.name))
    wanted = DeviceFilter(
        labels=owner.labels,
        platform=Platform(name) if name in list(Platform) else Platform.GENERAL,
        udid=None if has_slots or not udid else str(udid),
        server=server.name,
    )
    suitable = lab.view.candidates(wanted)
    if not suitable or (len(suitable) > 1 and not has_slots):
        # It is on a device that this caller may not use, or on one that cannot be told.
        raise not_owner()
    ticket = lab.replica.ticket()
    with lab.replica.working_on(ticket):
        ((lease, device),) = await lab.queue.take(Request(owner, wanted, ticket))
        opened = Opened(session_id, capabilities)
        record = record_of(
            lease, opened, lab.clock(), owner_name=owner.name, label=label, attached=True
        )
        with _withdrawn_on_failure(lab, lease, record):
            try:
                await cleaning.prepare_attached(lab, lease, device, record)
            except PhoneKept:
                raise refusals.kept([device]) from None
            await _activate(lab, lease, record)
    return record


async def abandon(lab: LabParts, ticket: str) -> None:
    """End the sessions, if there are any, of a create whose caller is told that it failed."""
    for lease in [each for each in lab.view.leases.by_key.values() if each.is_of(ticket)]:
        await endings.end_lease(lab, lease, _UNFINISHED, expected=True)


async def _ask_again_if_all_are_down(lab: LabParts, wanted: DeviceFilter) -> None:
    candidates = lab.view.candidates(wanted)
    if all(lab.servers.is_down(device.server) for device in candidates):
        servers = dict.fromkeys(device.server for device in candidates)
        await lab.servers.probe(list(servers)[:MAX_SERVERS_ASKED])


@contextmanager
def _withdrawn_on_failure(lab: LabParts, lease: Lease, record: SessionRecord) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        lab.replica.spawn_retrying(partial(_withdraw, lab, lease, record), lease.ticket)
        if isinstance(error, LeaseLost):
            raise _taken_back() from None
        raise


async def _withdraw(lab: LabParts, lease: Lease, record: SessionRecord) -> None:
    """A commit that got no answer may have been applied, or may yet be. Any change to the
    lease rules out the second, so that comes first."""
    if record.attached:
        if not await lab.leases.release(lease):
            await endings.end(lab, record, _UNFINISHED, expected=True)
    elif ending := await lab.leases.move(lease, state="ending", driver_id=record.driver_id):
        await resetting.return_to_pool(lab, ending, record)
    elif not await endings.end(lab, record, _UNFINISHED, expected=True):
        # A peer took this replica for dead, and the device back.
        await lab.leases.drop_late_notes(lease.device_key, lease.ticket)
        endings.close_stray_session(lab, lease, record.driver_id)


async def _activate(
    lab: LabParts, lease: Lease, record: SessionRecord, *, warm: bool = False
) -> None:
    await lab.ownership.forget_ended_choice(record.owner)
    along = dict(entries(record))
    for further in lab.changes_at_start:
        along |= further(lease, record)
    active = await lab.leases.move(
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
    log.info(
        "session started", session=record.id, device=record.device, owner=record.owner, warm=warm
    )


async def _start(
    lab: LabParts, order: Order, lease: Lease, device: Device, waited: float
) -> Session:
    fence = lab.leases.fence(lease)
    requested, build = order.requested, None
    try:
        if order.confirm:
            await order.confirm()
        if build := order.build and await order.build(device):
            requested = replace(requested, passed_on={**requested.passed_on, "app": build.url})
        lab.drivers.capabilities(lease, device, requested)  # Refusals come before any change.
        warm = await cleaning.prepare(lab, lease, device, requested, build)
        opened = warm or await lab.drivers.open(lease, device, requested, fence)
    except LeaseLost:
        raise _taken_back() from None
    except OutcomeUnknown as error:
        reason = "A session may have started on it unseen"
        await lab.leases.quarantine(lease, reason, error.message, check_in=LATE_START_SECONDS)
        raise CallError(
            error.code,
            f"Appium gave no usable answer while it started a session on '{device.name}', "
            "so that device is being checked.",
            for_agents="You hold nothing: create again.",
            retry_after_ms=LATE_START_SECONDS * 1000,
        ) from error
    except Refused as error:
        blame = blame_for(error)
        await _after_refusal(lab, lease, device, blame, error, build)
        is_phones_fault = blame in (Blame.PHONE, Blame.STORAGE)
        advice = "Choose" if is_phones_fault else "Check the capabilities, or choose"
        message = (
            f"Appium could not start a session on '{device.name}': {error.said.rstrip('.')}. "
            + (error.remedy or f"{advice} another device.")
        )
        if blame in (Blame.BUILD, Blame.UNKNOWN) or device.is_slot:
            raise CallError(ErrorCode.DEVICE_ERROR, message) from error
        raise TryAnother(device, message) from error
    except Exception:
        if not await resetting.undo_failed_start(lab, lease, device):
            await lab.leases.release(lease)
        raise

    lab.refused_starts.pop(device.key, None)
    facts = {"owner_name": order.owner.name, "label": order.label, "waited_seconds": waited}
    replayed = for_replay(opened.capabilities, build.source if build else None)
    record = record_of(lease, opened, lab.clock(), started_with=replayed, **facts)
    if build and build.source and build.sha256:
        app_id, version = build.app_id or record.app_id, build.version and build.version[:60]
        started = StartedBuild(
            artifact_id=build.source, sha256=build.sha256, app_id=app_id, version=version
        )
        record = record.model_copy(update={"build": started})
    session = lab.drivers.session(record, device, fence)
    with _withdrawn_on_failure(lab, lease, record):
        if not device.is_slot and record.platform is not Platform.GENERAL:
            await note_start(session, opened.capabilities, build)
        if record.app_id and opened.capabilities.get("autoLaunch", True):
            await session.sight.acted(Stir.STARTS_AFRESH, session.notes)
            session.sight.app_id = record.app_id
        if order.requested.passed_on:
            await session.notes.put(CAPABILITIES_NOTE, order.requested.passed_on)
        await _activate(lab, lease, record, warm=warm is not None)
    return replace(turns.without_turn(lab, record, device), opened=opened)


async def _after_refusal(
    lab: LabParts, lease: Lease, device: Device, blame: Blame, error: Refused, build: Build | None
) -> None:
    """Where the words do not tell whose fault it is, a check does, which has no caller."""
    if device in lab.view.index and not device.is_slot and blame in (Blame.PHONE, Blame.STORAGE):
        if blame is Blame.STORAGE and build:
            await Notes(lab.store, lease.ticket).put(resetting.FAILED_BUILD_NOTE, asdict(build))
        what = "It had no room for a build" if blame is Blame.STORAGE else "A session did not start"
        wait = resetting.FIRST_RECHECK_SECONDS
        await lab.leases.quarantine(lease, what, error.said, check_in=wait)
        return
    if await resetting.undo_failed_start(lab, lease, device):
        return
    if device in lab.view.index and blame not in (Blame.BUILD, Blame.MISMATCH):
        lab.refused_starts[lease.device_key] += 1
    if lab.refused_starts[lease.device_key] < REFUSALS_BEFORE_CHECK:
        await lab.leases.release(lease)
    else:
        del lab.refused_starts[lease.device_key]
        reason = f"{REFUSALS_BEFORE_CHECK} sessions in a row did not start on it."
        await lab.leases.quarantine(lease, reason, check_in=0)


async def _discard(lab: LabParts, starting: asyncio.Task[Session]) -> None:
    await asyncio.wait([starting])
    if not starting.cancelled() and not starting.exception():
        await endings.end(lab, starting.result().record, "it was cancelled", expected=True)


def _taken_back() -> CallError:
    return CallError(
        ErrorCode.UNAVAILABLE,
        "The device was taken back while the session started.",
        for_agents="Create again.",
        retry_after_ms=1000,
    )


def _servers_for(lab: LabParts, owner: Owner, server_name: str | None) -> list[AppiumServer]:
    return [
        server
        for server in lab.device_list.servers.values()
        if server.attach
        and server_name in (None, server.name)
        and (
            server == lab.device_list.inventory.open_server
            or any(each.admits(owner.labels) for each in lab.view.index.on_server(server.name))
        )
    ]


async def _locate(
    lab: LabParts, session_id: str, candidates: list[AppiumServer]
) -> tuple[AppiumServer, dict[str, Any]]:
    for server in candidates:
        with suppress(Refused, NotSent, OutcomeUnknown):
            driver = WebDriver(lab.servers.connection(server), session_id)
            return server, flatten(await driver.capabilities())
    raise await _not_found(lab, candidates)


async def _not_found(lab: LabParts, candidates: list[AppiumServer]) -> CallError:
    """An outage is told for a foreign id too, or the answer would mark that id as held."""
    await lab.servers.probe(candidates)
    down = next(filter(lab.servers.is_down, candidates), None)
    return NotSent(down.name) if down else not_owner()
