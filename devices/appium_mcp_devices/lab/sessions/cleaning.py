"""Before a holder: the last one's leftovers are erased, at a create or by an admin's choice."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Literal

import structlog

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.requested import Requested
from appium_mcp_devices.cleanup import before_session
from appium_mcp_devices.cleanup.noting_changes import note_holders_own
from appium_mcp_devices.cleanup.reset import erase
from appium_mcp_devices.commands.installs import Build
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.device_list.index import same_release
from appium_mcp_devices.lab.pool.leases import LeaseLost
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.pool.refusals import busy
from appium_mcp_devices.lab.sessions import warming
from appium_mcp_devices.lab.sessions.capabilities import for_check
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.leftovers import AFTER_BACKUP, EVERYWHERE, Choice, Leftovers, choice_key
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Opened, Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import NotSent, OutcomeUnknown, Refused
from appium_mcp_store import StoreUnavailable
from appium_mcp_store.records import update

Scope = Literal["once", "always", "everywhere"]
_CHECK_AFTER_SECONDS = 5
_VERSION_SECONDS = 300
"""How long a phone's word for its version is believed: less than an upgrade takes."""

log = structlog.get_logger()


class PhoneKept(Exception):
    """It has turned out to hold another caller's leftovers that cannot be erased."""


class OtherVersion(Exception):
    """Its operating system is not the one that was asked for."""

    def __init__(self, device: Device, version: str) -> None:
        self.device, self.version = device, version


async def prepare(
    lab: LabParts, lease: Lease, device: Device, requested: Requested, build: Build | None
) -> Opened | None:
    """For a lease that is starting. Gives the phone's warm session if the holder can have it, with
    its app started. Raises PhoneKept and OtherVersion."""
    if device.is_slot or lease.platform is Platform.GENERAL:
        return None
    await _require_version(lab, lease, device, requested)
    asked, others = requested.passed_on, await _to_erase(lab, lease, device)
    opened = await warming.take(lab, lease, device)
    wanted = lab.drivers.capabilities(lease, device, requested)
    is_for_holder = opened is not None and warming.can_serve(opened, wanted, requested, build)
    if others or build or before_session.outlasting(device, lease.platform, asked):
        opened = opened or await _open_for_cleaning(lab, lease, device, requested)
        async with _closed_on_failure(lab, lease, device, opened) as session:
            await _erase_for_next_holder(lab, session, others)
            await before_session.note_what_capabilities_change(session, asked)
            if build:
                await before_session.put_build_on(session, build, asked)
    # Notes need no driver, and the session that the holder gets is not open yet.
    unopened = lab.own_session(lease, device, Opened("none", {}))
    await before_session.note_named_apps(unopened, asked)
    for app_id in requested.apps_under_test if device.dedicated else ():
        await note_holders_own(unopened, app_id)
    if opened and is_for_holder:
        async with _closed_on_failure(lab, lease, device, opened) as session:
            with suppress(Refused):  # The driver may manage it, as by signing the app, or say why.
                done = await before_session.start_as_a_driver_would(session, wanted, build)
                return Opened(opened.driver_id, wanted, opened.answered | done, was_warm=True)
    if opened:
        await _quit(lab, lease, device, opened)
    return None


async def prepare_attached(
    lab: LabParts, lease: Lease, device: Device, record: SessionRecord
) -> None:
    """Another session would end the runner's, so its own is used. Raises PhoneKept."""
    if others := await _to_erase(lab, lease, device):
        session = lab.drivers.session(record, device, lab.leases.fence(lease))
        await _erase_for_next_holder(lab, session, others)


async def erase_all(lab: LabParts, device: Device, scope: Scope) -> None:
    """An admin's word, so whatever a driver can erase is erased."""
    async with _out_of_the_pool(lab, device) as lease:
        items, keeping = await _items_on(lab, device)
        apps = (item for left in lab.view.leftovers.on(device) for item in left.apps)
        await _remember(lab, device, set(apps) & set(keeping), "erase", scope)
        if items:
            async with _own_session(lab, lease, device) as session:
                await erase(session, items, by_admin=True)


@asynccontextmanager
async def visit(lab: LabParts, device: Device) -> AsyncIterator[Session]:
    """A session of the lab's own on a phone that nobody holds."""
    async with _out_of_the_pool(lab, device) as lease, _own_session(lab, lease, device) as session:
        yield session


@asynccontextmanager
async def _own_session(lab: LabParts, lease: Lease, device: Device) -> AsyncIterator[Session]:
    opened = await _open_for_cleaning(lab, lease, device, Requested())
    async with _closed_on_failure(lab, lease, device, opened) as session:
        yield session
    await _quit(lab, lease, device, opened)


async def share(lab: LabParts, device: Device, scope: Scope) -> None:
    """Accepts what keeps the phone. The rest is still erased before its next caller."""
    async with _out_of_the_pool(lab, device):
        _, keeping = await _items_on(lab, device)
        # Accepting a restored lab's phones must not share this one's sign-ins everywhere.
        keeping = [item for item in keeping if item.startswith(AFTER_BACKUP)] or keeping
        for left in lab.view.leftovers.maybe_on(device):
            await _rewrite(lab, left, left.without(keeping))
        await _remember(lab, device, keeping, "share", scope)


async def forget_choices(lab: LabParts, device: Device, *, everywhere: bool) -> None:
    scopes = (device.key, EVERYWHERE) if everywhere else (device.key,)
    for scope in scopes:
        await lab.store.commit(dict.fromkeys(await lab.store.scan(choice_key(scope, ""))))


async def _require_version(
    lab: LabParts, lease: Lease, device: Device, requested: Requested
) -> None:
    """Where none is listed, the phone is asked. Raises OtherVersion.

    That takes a session of the lab's own: XCUITest repeats whatever version it is given, and
    the holder's session would start by changing a phone that may not suit.
    """
    wanted, key = requested.choices.get("platformVersion"), f"version/{device.key}"
    if not wanted or device.version or not device.udid:
        return
    if (version := await lab.store.get(key)) is None:
        opened = await _open_for_cleaning(lab, lease, device, requested)
        await _quit(lab, lease, device, opened)
        version = str(opened.capabilities.get("platformVersion") or "unknown")[:20]
        await lab.store.commit({key: version}, ttl=_VERSION_SECONDS)
    if not same_release(wanted, version):
        raise OtherVersion(device, version)


async def _to_erase(lab: LabParts, lease: Lease, device: Device) -> tuple[str, ...]:
    """The claim's commit has brought this replica's view up to date."""
    if lab.view.leftovers.kept_for(device) - {lease.owner}:
        raise PhoneKept
    left = await _under_own_key(lab, device)
    if left is None or left.owner == lease.owner:
        return ()
    plan = lab.view.leftovers.plan(left, device)
    await _rewrite(lab, left, left.without(set(left.items) - set(plan.erase)))
    return plan.erase


async def _erase_for_next_holder(lab: LabParts, session: Session, items: tuple[str, ...]) -> None:
    if not items:
        return
    await erase(session, items)
    left = await session.leftovers.get()
    if lab.view.leftovers.plan(left, session.device).keeping:
        log.warning("device kept", device=left.device, stuck=len(left.stuck))
        raise PhoneKept
    await session.leftovers.forget(*left.items)


async def _items_on(lab: LabParts, device: Device) -> tuple[list[str], list[str]]:
    """Those that can be erased through this device, and those that keep it."""
    left, table = await _under_own_key(lab, device), lab.view.leftovers
    keeping = [i for each in table.maybe_on(device) for i in table.plan(each, device).keeping]
    shared = {i for i in (left.items if left else ()) if table.choice_of(device)(i) == "share"}
    return [i for i in (*left.files, *left.apps) if i not in shared] if left else [], keeping


async def _under_own_key(lab: LabParts, device: Device) -> Leftovers | None:
    """Leftovers follow a phone that an edit or a cable has given another key."""
    for moved in lab.view.leftovers.on(device):
        if moved.device_key != device.key:
            here = moved.model_copy(update={"device_key": device.key})
            if own := lab.view.leftovers.by_key.get(device.key):
                here = here.adding(apps=own.apps, files=own.files, lasting=own.lasting)
            await lab.store.commit({moved.key: None, here.key: here.model_dump_json()})
    return lab.view.leftovers.by_key.get(device.key)


async def _rewrite(lab: LabParts, left: Leftovers, to: Leftovers) -> None:
    """Unless they have changed meanwhile."""
    after = to if to.items else None
    await update(lab.store, left.key, Leftovers, lambda now: after if now == left else now)


async def _remember(
    lab: LabParts, device: Device, items: Iterable[str], choice: Choice, scope: Scope
) -> None:
    if scope != "once":
        where = EVERYWHERE if scope == "everywhere" else device.key
        own = {choice_key(device.key, item): None for item in items}
        await lab.store.commit(own | {choice_key(where, item): choice for item in items})


@asynccontextmanager
async def _out_of_the_pool(lab: LabParts, device: Device) -> AsyncIterator[Lease]:
    ticket = lab.replica.ticket()
    with lab.replica.working_on(ticket):
        if (lease := await lab.leases.take_for_upkeep(device, ticket)) is None:
            raise busy(
                f"'{device.name}' is in use, or is being reset or checked. Clean it once it is "
                "free or kept, or release it first.",
                retry_after_ms=2000,
            )
        try:
            yield lease
        except OutcomeUnknown as error:
            reason = "The lab's own work on it got no answer"
            await lab.leases.quarantine(lease, reason, error.message, check_in=_CHECK_AFTER_SECONDS)
            raise
        except LeaseLost:
            message = "This server stalled, and the device is being checked. Try again."
            raise CallError(ErrorCode.UNAVAILABLE, message, retryable=True) from None
        finally:
            await lab.leases.release(lease)


async def _open_for_cleaning(
    lab: LabParts, lease: Lease, device: Device, holders: Requested
) -> Opened:
    """The phone's warm session, or else a new one."""
    warm, fence = await warming.take(lab, lease, device), lab.leases.fence(lease)
    return warm or await lab.drivers.open(lease, device, for_check(holders.passed_on), fence)


@asynccontextmanager
async def _closed_on_failure(
    lab: LabParts, lease: Lease, device: Device, opened: Opened
) -> AsyncIterator[Session]:
    try:
        yield lab.own_session(lease, device, opened)
    except (OutcomeUnknown, LeaseLost, StoreUnavailable):
        raise  # The check that follows ends the session.
    except Exception:
        await _quit(lab, lease, device, opened)
        raise


async def _quit(lab: LabParts, lease: Lease, device: Device, opened: Opened) -> None:
    """Whatever goes wrong here must lead to a check, since the phone may have been changed."""
    try:
        await lab.drivers.quit(device, opened.driver_id, lab.leases.fence(lease))
    except (NotSent, Refused) as error:
        raise OutcomeUnknown(error.code, error.message, read=True) from error
