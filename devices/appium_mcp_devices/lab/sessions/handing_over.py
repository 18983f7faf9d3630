"""Offering a session to another caller, who takes it as it stands.

One commit ends the holder's lease and begins the taker's, so the session has one holder at every
moment. What belongs to a lease, such as links, approvals and the trace, ends with the old one.
"""

from collections.abc import Awaitable, Callable

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.lab.pool.quotas import within_quotas
from appium_mcp_devices.lab.pool.records import Lease, Offer
from appium_mcp_devices.lab.sessions import endings
from appium_mcp_devices.lab.sessions.ownership import HANDED_OVER, entries
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.leftovers import LEFTOVERS, Leftovers
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session_record import Notes, SessionRecord
from appium_mcp_store.interface import Changes
from appium_mcp_store.records import parse

Preparation = Callable[[SessionRecord, SessionRecord], Awaitable[None]]
"""Given the session as it is and as it would be. It may refuse, by raising."""


async def offer(lab: LabParts, owner: Owner, record: SessionRecord, to: Offer | None) -> None:
    """None takes an offer back."""
    if record.attached:
        message = "A test runner started this session and drives it, so it is not yours to give."
        raise CallError(ErrorCode.NOT_ALLOWED, message)
    while True:
        record = await lab.ownership.resolve(owner, record.id)
        if (lease := await lab.leases.active(record)) and await lab.leases.move(lease, offer=to):
            return


def offers_to(lab: LabParts, taker: Owner) -> list[Lease]:
    """As far as this replica has heard."""
    return [lease for lease in lab.view.leases.offered.values() if _is_for(lab, lease, taker)]


async def take_over(
    lab: LabParts, taker: Owner, session_id: str, prepare: Preparation
) -> SessionRecord:
    await _offered(lab, taker, session_id)  # So that a stranger cannot queue for its turn.
    async with lab.store.lock(session_id):
        ticket = lab.replica.ticket()
        while True:
            old, lease = await _offered(lab, taker, session_id)
            new = old.model_copy(
                update={"owner": taker.id, "owner_name": taker.name, "lease_id": ticket}
                | {"created_at": lab.clock(), "waited_seconds": 0, "first_lease_id": old.mask_salt}
            )
            counted = await within_quotas(lab.store, taker, lease)
            await prepare(old, new)
            await lab.ownership.remember_ending(old, HANDED_OVER, expected=True)
            to = {"ticket": ticket, "owner": taker.id, "since": new.created_at, "offer": None}
            to |= dict(counted)
            along = await _changes(lab, lease, lease.model_copy(update=to), old, new)
            free = dict.fromkeys(set(counted.quota_keys) - set(lease.quota_keys))
            if await lab.leases.move(lease, along=along, expect=free, **to):
                break
        await endings.tell_listeners(lab, old, HANDED_OVER)
    await lab.ownership.forget_ended_choice(taker.id)
    lab.activity.note_use(session_id)
    return new


async def _offered(lab: LabParts, taker: Owner, session_id: str) -> tuple[SessionRecord, Lease]:
    """An offer to somebody else gets the same answer as a session that does not exist."""
    record = await lab.ownership.find(session_id)
    lease = record and await lab.leases.active(record)
    if record and lease and _is_for(lab, lease, taker):
        return record, lease
    raise CallError(
        ErrorCode.NOT_SESSION_OWNER,
        "No session with that id is on offer to you. It may have ended, or been taken.",
        for_agents="appium_session_management list shows those that are.",
    )


def _is_for(lab: LabParts, lease: Lease, taker: Owner) -> bool:
    made, device = lease.offer, lab.leases.device_of(lease)
    is_open = made is not None and made.to in taker.labels and lab.clock() < made.until
    return is_open and device is not None and device.admits(taker.labels)


async def _changes(
    lab: LabParts, ending: Lease, starting: Lease, old: SessionRecord, new: SessionRecord
) -> Changes:
    """The notes carry the masks, and all that the reset will have to undo."""
    store, ticket = lab.store, starting.ticket
    before, after = Notes(store, ending.ticket).folder, Notes(store, ticket).folder
    notes = await store.scan(before)
    changes: dict[str, str | None] = dict.fromkeys((*entries(old), *notes, *ending.quota_keys))
    changes |= {after + key.removeprefix(before): note for key, note in notes.items()}
    changes |= {**entries(new), **dict.fromkeys((starting.port_key, *starting.quota_keys), ticket)}
    left = parse(Leftovers, await store.get(LEFTOVERS + ending.device_key))
    if left and left.owner == old.owner:
        changes[left.key] = left.model_copy(update={"owner": new.owner}).model_dump_json()
    for further in lab.along_with_end:
        changes |= further(ending, old, HANDED_OVER)
    for first in lab.changes_at_start:
        changes |= first(starting, new)
    return changes
