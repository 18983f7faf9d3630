"""The connection to the SQLite file, which never makes the event loop wait for another process.

Statements run on the loop: in WAL mode a read or a commit takes microseconds, which is less than
handing it to a thread would cost. SQLite's own waiting for a lock is off, and done here instead.
"""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from appium_mcp_store.interface import FORMAT_VERSION, StoreUnavailable, StoreUnusable, check_format

FILE_NAME = "store.sqlite3"
LOCK_WAIT_SECONDS = 2
LONGEST_PAUSE_SECONDS = 0.05

_TABLES = (
    """CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL)
    WITHOUT ROWID""",
    "CREATE INDEX IF NOT EXISTS by_expiry ON entries (expires) WHERE expires IS NOT NULL",
    # With row ids, long values stay out of the tree of keys, where every search would load them.
    "CREATE TABLE IF NOT EXISTS archive (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE IF NOT EXISTS watchers (id TEXT PRIMARY KEY, folders TEXT, seen INT, until REAL)",
    "CREATE TABLE IF NOT EXISTS changes (revision INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT)",
)

T = TypeVar("T")


class Locked(StoreUnavailable):
    """Another process has the lock that a statement needs."""


class Database:
    def __init__(self, path: Path) -> None:
        self.stuck = False
        """A wait for the lock has run out, and nothing has been written since."""
        self._path = path
        self._connection = sqlite3.connect(":memory:", check_same_thread=False)
        self._connection.close()  # Until `open`, every statement fails as it does after `close`.
        self._waiting = asyncio.Lock()

    async def open(self) -> None:
        path = self._path
        try:
            if not path.exists():
                path.touch(mode=0o600)
            self._connection = sqlite3.connect(path, timeout=0, isolation_level=None)
            check_format(await self.when_unlocked(self.format), str(path))
            await self.when_unlocked(lambda: self.run("PRAGMA journal_mode = WAL"))
            self.run("PRAGMA synchronous = NORMAL")
            await self.write(self._create_tables)
        except Locked:
            raise
        except (OSError, sqlite3.Error, StoreUnavailable) as error:
            raise StoreUnusable(
                f"{path} cannot be opened ({error.__cause__ or error}). "
                "Mend it, or set APPIUM_MCP_HOME elsewhere."
            ) from error

    def format(self) -> int:
        return int(self.run("PRAGMA user_version")[0][0])

    def stamp_format(self) -> None:
        self.run(f"PRAGMA user_version = {FORMAT_VERSION}")

    def run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
                raise Locked(f"SQLite: another process keeps {self._path} locked") from error
            raise StoreUnavailable(f"SQLite: {error}") from error

    def transaction(self, work: Callable[[], T]) -> T:
        """At once, or not at all."""
        self.run("BEGIN IMMEDIATE")
        self.stuck = False
        try:
            result = work()
            self.run("COMMIT")
            return result
        finally:
            if self._connection.in_transaction:
                self.run("ROLLBACK")

    async def write(self, work: Callable[[], T]) -> T:
        """Writes that have to wait keep their order."""
        if not self._waiting.locked():
            try:
                return self.transaction(work)
            except Locked:
                pass
        async with self._waiting:
            return await self.when_unlocked(lambda: self.transaction(work))

    async def when_unlocked(self, attempt: Callable[[], T]) -> T:
        pause, give_up_at = 0.001, time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            try:
                return attempt()
            except Locked:
                if self.stuck or time.monotonic() >= give_up_at:
                    self.stuck = True
                    raise
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def close(self) -> None:
        self._connection.close()

    def _create_tables(self) -> None:
        for statement in _TABLES:
            self.run(statement)
        if not self.format():
            self.stamp_format()
