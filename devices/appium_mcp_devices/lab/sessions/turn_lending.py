"""How a person's input gets in between the polls of a call that is waiting for the screen.

The call keeps its turn, so that no other call overtakes it, and lends it for one input. The two may
be on different replicas, so they agree through one key: the input asks, the call lends, and the
input deletes the key when it is done.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from appium_mcp_base.waiting import poll
from appium_mcp_devices.webdriver.driver import Guard
from appium_mcp_store import Store, StoreUnavailable, key_part
from appium_mcp_store.interface import HeldLock

ASKING_SECONDS = 10
LOAN_SECONDS = 60
"""After this a call goes on, as when the input's replica has died."""
POLL_SECONDS = 0.02

_ASKED, _LENT = "asked:", "lent:"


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
async def turn_or_loan(store: Store, session_id: str) -> AsyncIterator[HeldLock]:
    borrower = _Borrower(store, session_id)
    try:
        await borrower.get_in()
        yield borrower
    finally:
        await asyncio.shield(borrower.leave())


async def pause_and_lend(store: Store, session_id: str, guard: Guard, seconds: float) -> None:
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
