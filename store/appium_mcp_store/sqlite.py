"""The default store: one SQLite file.

Statements run on the event loop. In WAL mode a read or a commit takes microseconds and waits for
no disk flush, which is less than handing it to a thread would cost.
"""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from appium_mcp_store.copies import MISSING, Copies
from appium_mcp_store.interface import (
    FORMAT_VERSION,
    Changes,
    StoreUnavailable,
    StoreUnusable,
    Watcher,
    check_format,
)
from appium_mcp_store.local_locks import LocalLocks
from appium_mcp_store.mirror import Mirror

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL)
    WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_expiry ON entries (expires) WHERE expires IS NOT NULL;
PRAGMA user_version = {FORMAT_VERSION};
"""
_LIVE = "(expires IS NULL OR expires > ?)"
_GET = f"SELECT value, expires FROM entries WHERE key = ? AND {_LIVE}"
_SCAN = f"SELECT * FROM entries WHERE key >= ? AND key < ? AND {_LIVE} ORDER BY key"


class SqliteStore:
    def __init__(self, path: Path, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._locks = LocalLocks()
        self._mirrors: list[Mirror] = []
        self._copies = Copies(clock)
        self._copies_are_current = False
        self._path = path
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.close()  # Until `connect`, every statement fails as it does after `close`.
        self._seen_version: list[Any] = []

    async def connect(self) -> None:
        path = self._path
        try:
            if not path.exists():
                path.touch(mode=0o600)
            self._database = sqlite3.connect(path, timeout=2, isolation_level=None)
            check_format(self._database.execute("PRAGMA user_version").fetchone()[0], str(path))
            self._database.execute("PRAGMA journal_mode = WAL")
            self._database.execute("PRAGMA synchronous = NORMAL")
            self._database.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            raise StoreUnusable(
                f"{path} cannot be opened ({error}). Mend it, or set APPIUM_MCP_HOME elsewhere."
            ) from error
        self._seen_version = self._run("PRAGMA data_version")

    async def get(self, key: str, *, cached: bool = False) -> str | None:
        value: str | None = self._copy_of(key) if cached else MISSING
        return self._get(key, keep=cached) if value is MISSING else value

    async def scan(self, folder: str, *, cached: bool = False) -> Mapping[str, str]:
        values: Mapping[str, str] = self._copy_of(folder) if cached else MISSING
        return self._scan(folder, keep=cached) if values is MISSING else values

    async def commit(
        self, changes: Changes, *, expect: Changes | None = None, ttl: float | None = None
    ) -> bool:
        expires = None if ttl is None else self._clock() + ttl
        self._run("BEGIN IMMEDIATE")
        try:
            self._notice_other_processes()
            if expect and any(self._get(key) != value for key, value in expect.items()):
                return False
            for key, value in changes.items():
                if value is None:
                    self._run("DELETE FROM entries WHERE key = ?", key)
                else:
                    self._run("REPLACE INTO entries VALUES (?, ?, ?)", key, value, expires)
            self._run("COMMIT")
        finally:
            if self._database.in_transaction:
                self._run("ROLLBACK")
        self._copies.drop(changes)
        for mirror in self._mirrors:
            mirror.apply(changes)
        return True

    async def watch(self, folder: str, watcher: Watcher) -> None:
        mirror = Mirror(folder, watcher)
        self._mirrors.append(mirror)
        mirror.replace(self._scan(folder))

    def lock(self, name: str) -> asyncio.Lock:
        return self._locks[name]

    async def sweep(self) -> None:
        self._notice_other_processes()
        self._run("DELETE FROM entries WHERE expires <= ?", self._clock())

    async def close(self) -> None:
        self._copies.clear()
        self._database.close()

    def _get(self, key: str, *, keep: bool = False) -> str | None:
        rows = self._run(_GET, key, self._clock())
        value: str | None = rows[0][0] if rows else None
        if keep:
            self._keep(key, value, rows)
        return value

    def _scan(self, folder: str, *, keep: bool = False) -> dict[str, str]:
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

    def _copy_of(self, key: str) -> Any:
        """One look for other processes' writes serves a whole turn of the event loop.

        That is exact: a request that is sent after such a write is not read until a later turn.
        """
        if not self._copies_are_current:
            self._notice_other_processes()
            self._copies_are_current = True
            asyncio.get_running_loop().call_soon(self._doubt_copies)
        return self._copies.get(key)

    def _doubt_copies(self) -> None:
        self._copies_are_current = False

    def _notice_other_processes(self) -> None:
        """The command line and other stdio servers write to the same file."""
        version = self._run("PRAGMA data_version")
        if version != self._seen_version:
            self._seen_version = version
            self._copies.clear()
            for mirror in self._mirrors:
                mirror.replace(self._scan(mirror.folder))

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise StoreUnavailable(f"SQLite: {error}") from error
