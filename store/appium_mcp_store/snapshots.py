"""Copying a whole store out while servers use it, and into an empty one of either kind."""

from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from appium_mcp_store import make_store
from appium_mcp_store.interface import Row, Snapshot
from appium_mcp_store.sqlite.database import FILE_NAME
from appium_mcp_store.sqlite.snapshots import SqliteSnapshots


class Snapshots(Protocol):
    def take(self) -> AbstractAsyncContextManager[Snapshot]:
        """It holds up no commit, however long it is read for."""

    async def require_empty(self) -> None:
        """Raises StoreNotEmpty if the store has anything that lasts."""

    async def fill(self, store_format: int, rows: Iterable[Row]) -> None:
        """No server ever opens a part of the rows. Raises StoreNotEmpty."""


def snapshots_of(home: Path, redis_url: str | None) -> Snapshots:
    make_store(home, redis_url)  # It makes the folder, and explains a missing extra or a bad URL.
    if redis_url is None:
        return SqliteSnapshots(home / FILE_NAME)
    from appium_mcp_store.redis.snapshots import RedisSnapshots

    return RedisSnapshots(redis_url)
