"""The store on SQLite."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from typing import Any, TypeVar

from appium_mcp_store.copies import MISSING, Copies, Mirror
from appium_mcp_store.interface import ARCHIVE, Changes, HeldLock, StoreUnavailable, Watcher
from appium_mcp_store.sqlite.changes import ChangeLog
from appium_mcp_store.sqlite.database import Database, Locked
from appium_mcp_store.sqlite.locks import FileLocks

_LIVE = "(expires IS NULL OR expires > ?)"
_GET = f"SELECT value, expires FROM entries WHERE key = ? AND {_LIVE}"
_SCAN = f"SELECT * FROM entries WHERE key >= ? AND key < ? AND {_LIVE} ORDER BY key"
_ARCHIVE_KEYS = "SELECT key FROM archive WHERE key >= ? AND key < ? ORDER BY key DESC LIMIT ?"

T = TypeVar("T")


class SqliteStore:
    def __init__(self, path: Path, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._locks = FileLocks(path, self._catch_up)
        self._copies = Copies(clock)
        self._copies_are_current = False
        self._database = Database(path)
        self._run = self._database.run
        self._log = ChangeLog(self._database, self._scan)
        self._seen_version: list[Any] = []

    async def connect(self) -> None:
        await self._database.open()

    async def stored_format(self) -> int:
        return await self._database.when_unlocked(self._database.format)

    async def stamp_format(self) -> None:
        await self._write(self._database.stamp_format)

    async def get(self, key: str, *, cached: bool = False) -> str | None:
        if cached and self._copies_are_current and not self._database.stuck:
            copy: str | None = self._copies.get(key)
            if copy is not MISSING:  # The way of most of a call's reads.
                return copy
        try:
            return self._read(self._get, key, cached)
        except Locked:
            return await self._database.when_unlocked(lambda: self._read(self._get, key, cached))

    async def scan(self, folder: str, *, cached: bool = False) -> Mapping[str, str]:
        try:
            return self._read(self._scan, folder, cached)
        except Locked:
            return await self._database.when_unlocked(
                lambda: self._read(self._scan, folder, cached)
            )

    async def seconds_left(self, key: str) -> float | None:
        now = self._clock()
        rows = await self._database.when_unlocked(lambda: self._run(_GET, key, now))
        return rows[0][1] - now if rows and rows[0][1] is not None else None

    async def archive_keys(self, lowest: str, below: str, limit: int) -> list[str]:
        rows = await self._database.when_unlocked(
            lambda: self._run(_ARCHIVE_KEYS, lowest, below, limit)
        )
        return [key for (key,) in rows]

    async def archive_values(self, keys: Sequence[str]) -> list[str | None]:
        return await self._database.when_unlocked(lambda: list(map(self._archived, keys)))

    async def commit(
        self, changes: Changes, *, expect: Changes | None = None, ttl: float | None = None
    ) -> bool:
        archived = {key: value for key, value in changes.items() if key.startswith(ARCHIVE)}
        if archived:
            changes = {key: value for key, value in changes.items() if key not in archived}

        def apply() -> tuple[bool, int | None]:
            self._notice_other_processes()
            for key, value in (expect or {}).items():
                if (self._archived(key) if key.startswith(ARCHIVE) else self._get(key)) != value:
                    return False, None
            for key, value in archived.items():
                if value is None:
                    self._run("DELETE FROM archive WHERE key = ?", key)
                else:
                    self._run("REPLACE INTO archive VALUES (?, ?)", key, value)
            expires = None if ttl is None else self._clock() + ttl
            for key, value in changes.items():
                if value is None:
                    self._run("DELETE FROM entries WHERE key = ?", key)
                else:
                    self._run("REPLACE INTO entries VALUES (?, ?, ?)", key, value, expires)
            return True, self._log.append(changes)

        applied, revision = await self._database.write(apply)
        if applied:
            self._copies.drop(changes)
            self._log.show(changes, revision)
        return applied

    async def watch(self, folder: str, watcher: Watcher) -> None:
        await self._write(lambda: self._log.add(Mirror(folder, watcher)))

    def lock(self, name: str) -> AbstractAsyncContextManager[HeldLock]:
        return self._locks.hold(name)

    async def sweep(self) -> None:
        def drop_expired() -> None:
            self._run("DELETE FROM entries WHERE expires <= ?", self._clock())
            self._log.tidy()

        self._locks.renew()
        await self._write(drop_expired)
        self._locks.is_alone = not self._log.is_watched_elsewhere

    async def close(self) -> None:
        with suppress(StoreUnavailable):  # The registration also ends by itself.
            self._log.leave()
        self._locks.renew()
        self._copies.clear()
        self._database.close()

    async def _write(self, work: Callable[[], None]) -> None:
        def once_current() -> None:
            self._notice_other_processes()
            work()

        await self._database.write(once_current)

    def _read(self, read: Callable[[str, bool], T], key: str, cached: bool) -> T:
        if self._database.stuck:
            # It could be read, but a store that takes no write keeps no lease or trace.
            self._database.transaction(lambda: None)
        if not cached:
            return read(key, False)
        self._catch_up()
        copy: T = self._copies.get(key)
        return read(key, True) if copy is MISSING else copy

    def _get(self, key: str, keep: bool = False) -> str | None:
        rows = self._run(_GET, key, self._clock())
        value: str | None = rows[0][0] if rows else None
        if keep:
            self._keep(key, value, rows)
        return value

    def _archived(self, key: str) -> str | None:
        rows = self._run("SELECT value FROM archive WHERE key = ?", key)
        return str(rows[0][0]) if rows else None

    def _scan(self, folder: str, keep: bool = False) -> dict[str, str]:
        # "0" is the character after "/".
        rows = self._run(_SCAN, folder, folder[:-1] + "0", self._clock())
        values = {key: value for key, value, _ in rows}
        if keep:
            self._keep(folder, values, rows)
        return values

    def _keep(self, key: str, value: object, rows: list[Any]) -> None:
        expires = min((row[-1] for row in rows if row[-1] is not None), default=None)
        life_ms = -1 if expires is None else max(0, expires - self._clock()) * 1000
        self._copies.put(key, value, life_ms)

    def _catch_up(self) -> None:
        """One look for other processes' writes serves a whole turn of the event loop.

        That is exact: a request that is sent after such a write is not read until a later turn.
        """
        if not self._copies_are_current:
            self._notice_other_processes()
            self._copies_are_current = True
            asyncio.get_running_loop().call_soon(self._doubt_copies)

    def _doubt_copies(self) -> None:
        self._copies_are_current = False

    def _notice_other_processes(self) -> None:
        """The command line and other stdio servers write to the same file."""
        version = self._run("PRAGMA data_version")
        if version != self._seen_version:
            self._copies.clear()
            self._log.catch_up()
            self._seen_version = version
