"""Using a session: one call at a time, each in its turn.

A call that waits for the screen keeps its turn, so that no other call overtakes it, and lends it
for one input of a person's. The two may be on different replicas, so they agree through one key:
the input asks, the call lends, and the input deletes the key when it is done.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.waiting import poll
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.sessions import endings
from appium_mcp_devices.lab.sessions.ownership import ended
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import Refused
from appium_mcp_devices.webdriver.driver import Guard
from appium_mcp_store import Store, StoreUnavailable, key_part
from appium_mcp_store.interface import HeldLock

MAX_CALLS_WAITING = 100
ASKING_SECONDS = 10
LOAN_SECONDS = 60
"""After this a call goes on, as when the input's replica has died."""
POLL_SECONDS = 0.02
_ASKED, _LENT = "asked:", "lent:"


@asynccontextmanager
async def use(
    lab: LabParts, owner: Owner, record: SessionRecord, *, cut_in: bool = False
) -> AsyncIterator[Session]:
    """The owner's session, once every call that came before has finished. Its driver sends
    nothing once the turn is over, or after this process has lost the turn or the lease.

    With `cut_in` it is also given while an earlier call pauses between looks at the screen.
    """
    session_id, store = record.id, lab.store
    if lab.activity.calls_in_flight(session_id) >= MAX_CALLS_WAITING:
        raise CallError(
            ErrorCode.RATE_LIMITED,
            f"{MAX_CALLS_WAITING} calls are waiting for this session.",
            next_step="Let them finish.",
            retry_after_ms=1000,
        )
    lock = _turn_or_loan(store, session_id) if cut_in else store.lock(session_id)
    lab.activity.begin(session_id)
    try:
        turn = await lock.__aenter__()  # No block, since the turn may outlast the call.
    except BaseException:
        lab.activity.end(session_id)
        raise
    try:
        # It may have ended while this call waited.
        record = await lab.ownership.resolve(owner, session_id)
        guard = partial(_require_turn, lab, turn, record)
        lend = partial(_pause_and_lend, store, session_id, guard)
        pause = asyncio.sleep if cut_in else lend  # It would lend to itself, and wait.
        device = await _device_of(lab, record)
        yield lab.drivers.holders_session(record, device, guard, pause=pause, is_patient=not cut_in)
    except Refused as error:
        raise await endings.explain_refusal(lab, record, error) from None
    finally:
        if not lab.leases.under(record.lease_id):
            tidy = partial(lab.leases.drop_late_notes, record.device_key, record.lease_id)
            lab.replica.spawn_retrying(tidy)
        if work := lab.activity.lingering.get(session_id):
            lab.replica.spawn(_pass_on(lab, session_id, lock, after=work))
        else:
            await _pass_on(lab, session_id, lock)


def linger(lab: LabParts, session: Session, work: Coroutine[Any, Any, None]) -> None:
    """Within a turn, which then lasts until the work is done. Its call is answered meanwhile."""
    task = lab.activity.lingering[session.id] = lab.replica.spawn(work)
    task.add_done_callback(lambda _: lab.activity.lingering.pop(session.id, None))


async def _pass_on(
    lab: LabParts,
    session_id: str,
    lock: AbstractAsyncContextManager[HeldLock],
    after: asyncio.Task[None] | None = None,
) -> None:
    try:
        if after:
            await after
    finally:
        lab.activity.end(session_id)
        await lock.__aexit__(None, None, None)


@asynccontextmanager
async def resume(lab: LabParts, owner: Owner, held: Session) -> AsyncIterator[Session]:
    """A further step within the turn that gave `held`, on the session as it is by now."""
    record = await lab.ownership.resolve(owner, held.id)
    session = replace(held, record=record)
    if record.driver_id != held.record.driver_id:  # The device has been restarted.
        session = lab.drivers.holders_session(
            record, held.device, held.wire.guard, pause=held.pause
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
    return lab.drivers.holders_session(record, device, guard)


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
    if still_mine and _is_surely_leased(lab, record):
        return
    await _require_lease(lab, record)
    if not (still_mine and await turn.still_held()):  # That read may have taken any time.
        raise CallError(
            ErrorCode.UNAVAILABLE,
            "This server stalled and another took over the session, so it sent nothing more.",
            next_step="Look at the screen, then try again.",
            retry_after_ms=1000,
        )


async def _require_lease(lab: LabParts, record: SessionRecord) -> None:
    """So that a long wait or scroll stops when its session expires or an admin ends it."""
    # This replica may be late in hearing of the lease, and then the store decides.
    if not (_is_surely_leased(lab, record) or await lab.leases.active(record)):
        raise await _ended(lab, record)


def _is_surely_leased(lab: LabParts, record: SessionRecord) -> bool:
    lease = lab.leases.under(record.lease_id)
    return lease is not None and lease.state == "active" and lab.replica.is_surely_alive


async def _ended(lab: LabParts, record: SessionRecord) -> CallError:
    past = await lab.ownership.ending_of(record.id)
    return ended(past.reason if past else "its device was taken back")


class _Borrower:
    """It also queues for the turn in the usual way, and takes whichever comes first."""

    def __init__(self, store: Store, session_id: str) -> None:
        self._store = store
        self._key, token = _key_of(session_id), secrets.token_hex(8)
        self._asked, self._lent = _ASKED + token, _LENT + token
        self._has_asked = False
        self._turn: asyncio.Future[HeldLock] = asyncio.get_running_loop().create_future()
        self._queueing = asyncio.create_task(self._queue(session_id))

    async def get_in(self) -> None:
        while True:
            either: list[asyncio.Future[HeldLock] | asyncio.Task[None]]
            either = [self._turn, self._queueing]
            await asyncio.wait(either, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if self._queueing.done():
                self._queueing.result()
            if self._turn.done() or (state := await self._store.get(self._key)) == self._lent:
                return
            if state is None:
                self._has_asked = True
                asking = {self._key: self._asked}
                await self._store.commit(asking, expect={self._key: None}, ttl=ASKING_SECONDS)

    async def still_held(self) -> bool:
        if self._turn.done():
            return await self._turn.result().still_held()
        return await self._store.get(self._key) == self._lent

    async def leave(self) -> None:
        self._queueing.cancel()
        await asyncio.gather(self._queueing, return_exceptions=True)
        with suppress(StoreUnavailable):  # The key expires.
            for mine in (self._asked, self._lent) if self._has_asked else ():
                await self._store.commit({self._key: None}, expect={self._key: mine})

    async def _queue(self, session_id: str) -> None:
        async with self._store.lock(session_id) as turn:
            self._turn.set_result(turn)
            await asyncio.Event().wait()


@asynccontextmanager
async def _turn_or_loan(store: Store, session_id: str) -> AsyncIterator[HeldLock]:
    borrower = _Borrower(store, session_id)
    try:
        await borrower.get_in()
        yield borrower
    finally:
        await asyncio.shield(borrower.leave())


async def _pause_and_lend(store: Store, session_id: str, guard: Guard, seconds: float) -> None:
    """For the holder of the turn. While nobody asks, it costs no trip to the store."""
    await asyncio.sleep(seconds)
    key = _key_of(session_id)
    asked = await store.get(key, cached=True)
    if asked is None or not asked.startswith(_ASKED):
        return
    await guard()
    lent = _LENT + asked.removeprefix(_ASKED)
    try:
        await store.commit({key: lent}, expect={key: asked}, ttl=LOAN_SECONDS)
        # An expiry wakes no watcher.
        await poll(partial(store.get, key), lambda loan: loan != lent, pause=POLL_SECONDS)
    except asyncio.CancelledError:  # The turn is about to pass on, so the loan must end.
        with suppress(StoreUnavailable):
            await store.commit({key: None}, expect={key: lent})
        raise


def _key_of(session_id: str) -> str:
    return "cutting-in/" + key_part(session_id)
