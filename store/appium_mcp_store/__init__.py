"""Shared state behind one small key-value interface, on SQLite or on Redis."""

import time
from collections.abc import Callable
from pathlib import Path

from appium_mcp_store.interface import Snapshots, Store, StoreUnavailable, StoreUnusable, key_part
from appium_mcp_store.sqlite.database import FILE_NAME
from appium_mcp_store.sqlite.snapshots import SqliteSnapshots
from appium_mcp_store.sqlite.store import SqliteStore

__all__ = ["Store", "StoreUnavailable", "StoreUnusable", "key_part", "make_store", "open_store"]


def make_store(
    home: Path, redis_url: str | None = None, clock: Callable[[], float] = time.time
) -> Store:
    """Redis where there is a URL, otherwise the SQLite file in the state folder."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StoreUnusable(
            f"The state folder {home} cannot be made ({error.strerror}). Set APPIUM_MCP_HOME."
        ) from error
    if redis_url is None:
        return SqliteStore(home / FILE_NAME, clock)
    try:
        from appium_mcp_store.redis.store import RedisStore
    except ModuleNotFoundError as error:
        raise StoreUnusable(
            "APPIUM_MCP_STORE names Redis, which needs the extra `redis`: pip install redis"
        ) from error
    return RedisStore(redis_url)


async def open_store(
    home: Path, redis_url: str | None = None, clock: Callable[[], float] = time.time
) -> Store:
    store = make_store(home, redis_url, clock)
    try:
        await store.connect()
    except BaseException:
        await store.close()
        raise
    return store


def snapshots_of(home: Path, redis_url: str | None) -> Snapshots:
    make_store(home, redis_url)  # It makes the folder, and explains a missing extra or a bad URL.
    if redis_url is None:
        return SqliteSnapshots(home / FILE_NAME)
    from appium_mcp_store.redis.snapshots import RedisSnapshots

    return RedisSnapshots(redis_url)
