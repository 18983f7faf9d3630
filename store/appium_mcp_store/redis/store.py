"""The store on Redis. An ordinary call costs two round trips: to lock, and to unlock."""

import asyncio
import json
import math
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from appium_mcp_store.copies import MISSING
from appium_mcp_store.interface import Changes, StoreUnavailable, Watcher, check_format
from appium_mcp_store.local_locks import LocalLocks
from appium_mcp_store.mirror import Mirror
from appium_mcp_store.redis import scripts
from appium_mcp_store.redis.feed import Feed
from appium_mcp_store.redis.link import Link

LOCK_MS = 5000
"""A lock outlives a dead replica by this long at most. `sweep` renews those of a live one."""
LOCK_POLL_SECONDS = 0.01


class RedisStore:
    def __init__(self, url: str) -> None:
        self._link = Link(url)
        self._feed = Feed(self._link)
        self._local_locks = LocalLocks()
        self._held: dict[str, str] = {}

    async def connect(self) -> None:
        check_format(await self._link.run(scripts.FORMAT), "Redis")
        self._feed.start()
        await self._feed.reach(0)

    async def get(self, key: str, *, cached: bool = False) -> str | None:
        value: str | None = self._feed.copies.get(key) if cached else MISSING
        if value is MISSING:
            revision, life_ms, value = await self._run(scripts.GET, key)
            value = value if isinstance(value, str) else None
            if cached:
                self._keep(key, value, revision, life_ms)
        return value

    async def scan(self, folder: str, *, cached: bool = False) -> Mapping[str, str]:
        values: Mapping[str, str] = self._feed.copies.get(folder) if cached else MISSING
        if values is MISSING:
            revision, life_ms, *found = await self._run(scripts.SCAN, folder)
            values = dict(zip(found[::2], found[1::2], strict=True))
            if cached:
                self._keep(folder, values, revision, life_ms)
        return values

    async def commit(
        self, changes: Changes, *, expect: Changes | None = None, ttl: float | None = None
    ) -> bool:
        revision, applied = await self._run(
            scripts.COMMIT,
            self._link.channel,
            json.dumps(dict(changes)),
            json.dumps(dict(expect or {})),
            0 if ttl is None else max(1, math.ceil(ttl * 1000)),
        )
        await self._feed.reach(revision)
        return bool(applied)

    async def watch(self, folder: str, watcher: Watcher) -> None:
        await self._feed.add(Mirror(folder, watcher))

    @asynccontextmanager
    async def lock(self, name: str) -> AsyncIterator[None]:
        holder = secrets.token_hex(8)
        async with self._local_locks[name]:
            try:
                while True:
                    revision, won = await self._run(scripts.LOCK, name, holder, LOCK_MS)
                    if won:
                        break
                    await asyncio.sleep(LOCK_POLL_SECONDS)
                self._held[name] = holder
                # Local copies then show all that the last holder wrote.
                await self._feed.reach(revision)
                yield
            finally:
                self._held.pop(name, None)
                with suppress(StoreUnavailable):  # The work is done, and the lock will expire.
                    await self._link.run(scripts.UNLOCK, name, holder)

    async def sweep(self) -> None:
        if self._held:
            await self._run(scripts.KEEP_LOCKS, json.dumps(self._held), LOCK_MS)
        before = self._feed.revision
        revision = await self._run(scripts.SWEEP)
        if before is not None and revision < before:  # Redis was emptied, or restored from a copy.
            self._feed.restart()
        await self._feed.reach(revision)

    async def close(self) -> None:
        await self._feed.stop()
        await self._link.client.aclose()

    def _keep(self, key: str, value: object, revision: int, life_ms: int) -> None:
        """Not if the feed is ahead of the read: it may already have passed a change to this key."""
        if self._feed.revision is not None and self._feed.revision <= revision:
            self._feed.copies.put(key, value, life_ms)

    async def _run(self, script: str, *arguments: str | int) -> Any:
        try:
            return await self._link.run(script, *arguments)
        except StoreUnavailable:
            self._feed.restart()  # No copy may answer for a Redis that does not.
            raise
