"""The store on Redis. An ordinary call costs two round trips: to lock, and to unlock."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from appium_mcp_store.copies import MISSING, Mirror
from appium_mcp_store.interface import Changes, HeldLock, StoreUnavailable, Watcher, check_format
from appium_mcp_store.redis import scripts
from appium_mcp_store.redis.changes import ChangeStream
from appium_mcp_store.redis.link import Link
from appium_mcp_store.redis.locks import RedisLocks


class RedisStore:
    def __init__(self, url: str) -> None:
        self._link = Link(url)
        self._changes = ChangeStream(self._link)
        self._locks = RedisLocks(self._run, self._changes.reach)

    async def connect(self) -> None:
        check_format(await self.stored_format(), "Redis")
        self._changes.start()
        await self._changes.reach(0)

    async def stored_format(self) -> int:
        return int(await self._run(scripts.FORMAT))

    async def stamp_format(self) -> None:
        await self._run(scripts.STAMP_FORMAT)

    async def get(self, key: str, *, cached: bool = False) -> str | None:
        value: str | None = self._changes.copies.get(key) if cached else MISSING
        if value is MISSING:
            revision, life_ms, value = await self._run(scripts.GET, key)
            value = value if isinstance(value, str) else None
            if cached:
                self._keep(key, value, revision, life_ms)
        return value

    async def scan(self, folder: str, *, cached: bool = False) -> Mapping[str, str]:
        values: Mapping[str, str] = self._changes.copies.get(folder) if cached else MISSING
        if values is MISSING:
            revision, life_ms, *found = json.loads(await self._run(scripts.SCAN, folder))
            values = dict(zip(found[::2], found[1::2], strict=True))
            if cached:
                self._keep(folder, values, revision, life_ms)
        return values

    async def seconds_left(self, key: str) -> float | None:
        _, life_ms, _ = await self._run(scripts.GET, key)
        return life_ms / 1000 if life_ms >= 0 else None

    async def archive_keys(self, lowest: str, below: str, limit: int) -> list[str]:
        # Lua writes an empty list as an object.
        return list(json.loads(await self._run(scripts.ARCHIVE_KEYS, lowest, below, limit)))

    async def archive_values(self, keys: Sequence[str]) -> list[str | None]:
        if not keys:
            return []
        return list(json.loads(await self._run(scripts.ARCHIVE_VALUES, json.dumps(keys))))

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
        await self._changes.reach(revision)
        return bool(applied)

    async def watch(self, folder: str, watcher: Watcher) -> None:
        await self._changes.add(Mirror(folder, watcher))

    def lock(self, name: str) -> AbstractAsyncContextManager[HeldLock]:
        return self._locks.hold(name)

    async def sweep(self) -> None:
        if self._locks.held:
            await self._locks.renew(list(self._locks.held))
        before = self._changes.revision
        revision = await self._run(scripts.SWEEP)
        if before is not None and revision < before:  # Redis was emptied, or restored from a copy.
            self._changes.restart()
        await self._changes.reach(revision)

    async def close(self) -> None:
        await self._changes.stop()
        await self._link.aclose()

    def _keep(self, key: str, value: object, revision: int, life_ms: int) -> None:
        """Not if the stream is ahead of the read: it may have passed a change to this key."""
        if self._changes.revision is not None and self._changes.revision <= revision:
            self._changes.copies.put(key, value, life_ms)

    async def _run(self, script: str, *arguments: str | int) -> Any:
        try:
            return await self._link.run(script, *arguments)
        except StoreUnavailable:
            self._changes.restart()  # No copy may answer for a Redis that does not.
            raise
