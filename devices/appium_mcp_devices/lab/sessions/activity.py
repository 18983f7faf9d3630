"""When each session was last used. Calls note it in memory; upkeep passes it on to the store."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection

from appium_mcp_devices.webdriver import Timeouts
from appium_mcp_store import Store

_FOLDER = "used/"


class Activity:
    def __init__(self, store: Store, timeouts: Timeouts, clock: Callable[[], float]) -> None:
        self._store = store
        self._clock = clock
        self._idle_seconds = timeouts.idle
        self._keep_seconds = timeouts.idle * 2 + 60
        # Far enough below the idle limit that no replica can act on an old value.
        self._write_every = min(timeouts.idle / 10, 30)
        self._busy: Counter[str] = Counter()
        self._used: dict[str, float] = {}
        self._written: dict[str, float] = {}
        self._last_read: dict[str, float] = {}
        self.lingering: dict[str, asyncio.Task[None]] = {}
        """By session, the work that keeps the turn of a call that has been answered."""

    def begin(self, session_id: str) -> None:
        self._busy[session_id] += 1

    def note_use(self, session_id: str) -> None:
        self._used[session_id] = self._clock()

    def end(self, session_id: str) -> None:
        self.note_use(session_id)
        if calls := self._busy.pop(session_id) - 1:
            self._busy[session_id] = calls

    def calls_in_flight(self, session_id: str) -> int:
        return self._busy[session_id]

    async def flush(self, live: Collection[str | None]) -> None:
        now = self._clock()
        self._used = {
            **{each: at for each, at in self._used.items() if each in live},
            **dict.fromkeys(self._busy, now),
        }
        self._written = {each: at for each, at in self._written.items() if each in live}
        self._last_read = {each: at for each, at in self._last_read.items() if each in live}
        due = {
            each: at
            for each, at in self._used.items()
            if at > (written := self._written.get(each, 0)) and now - written >= self._write_every
        }
        await self._write(due)

    async def flush_all(self) -> None:
        await self._write(dict(self._used))

    def last_use_here(self, session_id: str) -> float:
        return self._clock() if session_id in self._busy else self._used.get(session_id, 0)

    async def last_use(self, session_id: str) -> float:
        """On any replica; 0 if it was never used."""
        stored = await self._store.get(_FOLDER + session_id)
        return max(float(stored or 0), self.last_use_here(session_id))

    async def is_idle(self, session_id: str) -> bool:
        """The store is asked only when the last use that is known here is too long ago."""
        idle_since = self._clock() - self._idle_seconds
        if max(self.last_use_here(session_id), self._last_read.get(session_id, 0)) >= idle_since:
            return False
        last_use = self._last_read[session_id] = await self.last_use(session_id)
        return last_use < idle_since

    async def _write(self, uses: dict[str, float]) -> None:
        if uses:
            changes = {_FOLDER + each: repr(at) for each, at in uses.items()}
            await self._store.commit(changes, ttl=self._keep_seconds)
            self._written |= uses
