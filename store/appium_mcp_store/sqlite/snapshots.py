"""A SQLite store is read whole in one transaction, and filled in one."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing
from pathlib import Path

from appium_mcp_store.interface import ARCHIVE, Row, Snapshot, StoreNotEmpty
from appium_mcp_store.sqlite.database import Database

_PAGES = (
    "SELECT key, value, expires FROM entries WHERE key > ? ORDER BY key LIMIT 500",
    "SELECT key, value FROM archive WHERE key > ? ORDER BY key LIMIT 500",
)
_ANY_LASTING = "SELECT 1 FROM entries WHERE expires IS NULL UNION ALL SELECT 1 FROM archive LIMIT 1"


class SqliteSnapshots:
    def __init__(self, path: Path) -> None:
        self._path = path

    @asynccontextmanager
    async def take(self) -> AsyncIterator[Snapshot]:
        async with self._opened() as database:
            database.run("BEGIN")  # From its first read on, it sees no later commit.
            yield Snapshot(await database.when_unlocked(database.format), _rows(database))

    async def require_empty(self) -> None:
        async with self._opened() as database:
            await database.write(lambda: self._check_empty(database))

    async def fill(self, store_format: int, rows: Iterable[Row]) -> None:
        def write_all() -> None:
            self._check_empty(database)
            for row in rows:
                if row.key.startswith(ARCHIVE):
                    database.run("REPLACE INTO archive VALUES (?, ?)", row.key, row.value)
                else:
                    values = row.key, row.value, row.expires_at
                    database.run("REPLACE INTO entries VALUES (?, ?, ?)", *values)
            database.run(f"PRAGMA user_version = {store_format:d}")

        async with self._opened() as database:
            database.run("PRAGMA synchronous = FULL")
            await database.write(write_all)

    def _check_empty(self, database: Database) -> None:
        if database.run(_ANY_LASTING):
            raise StoreNotEmpty(str(self._path))

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[Database]:
        with closing(Database(self._path)) as database:
            await database.open()
            yield database


async def _rows(database: Database) -> AsyncIterator[Row]:
    for page_after in _PAGES:
        last = ""
        while page := database.run(page_after, last):
            last = page[-1][0]
            for columns in page:
                yield Row(*columns)
