"""Every replica's commits, in Redis's order. They drop local copies and update the mirrors."""

import asyncio
import json
from typing import Any

import structlog
from redis.exceptions import RedisError

from appium_mcp_store.copies import Copies, Mirror
from appium_mcp_store.interface import StoreUnavailable
from appium_mcp_store.redis import scripts
from appium_mcp_store.redis.link import TIMEOUT_SECONDS, Link

RECONNECT_SECONDS = 0.2

log = structlog.get_logger()


class ChangeStream:
    def __init__(self, link: Link) -> None:
        self.copies = Copies()
        self.revision: int | None = None
        """The last commit that has been seen here. None while the stream is broken."""
        self._link = link
        self._mirrors: dict[Mirror, int] = {}
        """With the revision at which each was loaded."""
        self._advanced = asyncio.Event()
        self._following: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._following = asyncio.create_task(self._follow())

    def restart(self) -> None:
        """For a stream that has fallen silent: a dead connection looks just like a quiet one."""
        if self._following and self.revision is not None:
            self._following.cancel()
            self._broke()
            self.start()

    async def stop(self) -> None:
        if following := self._following:
            self._following = None
            following.cancel()
            await asyncio.wait([following])

    async def reach(self, revision: int) -> None:
        if self.revision is not None and self.revision >= revision:
            return
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                while self.revision is None or self.revision < revision:
                    await self._advanced.wait()
        except TimeoutError:
            self.restart()
            raise StoreUnavailable("Redis: its changes are not arriving") from None

    async def add(self, mirror: Mirror) -> None:
        """A new subscription loads it, which leaves no gap between its contents and the changes."""
        await self.reach(0)
        self._mirrors[mirror] = 0
        self.restart()
        await self.reach(0)

    async def _follow(self) -> None:
        while True:
            try:
                await self._follow_one_connection()
            except (RedisError, OSError, StoreUnavailable):
                pass
            except Exception:  # A record that a watcher cannot read must not stop the stream.
                log.exception("a change in the store could not be applied")
            self._broke()
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _follow_one_connection(self) -> None:
        async with self._link.client.pubsub() as subscription:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await subscription.subscribe(self._link.channel)
                await subscription.get_message(timeout=None)  # Redis confirms it.
            revision = await self._link.run(scripts.SWEEP)
            for mirror in list(self._mirrors):
                await self._load(mirror)
            self._advance(revision)
            heard = 0
            async for message in subscription.listen():
                if message["type"] != "message":
                    return  # The client has reconnected by itself, so commits may be missing.
                number, changes = json.loads(message["data"])
                if not heard < number <= revision + 1:
                    return  # Commits are missing, or Redis was emptied and counts from 1 again.
                heard = number
                if number > revision:
                    await self._apply(number, changes or {})
                    self._advance(revision := number)

    async def _apply(self, revision: int, changes: dict[str, Any]) -> None:
        self.copies.drop(changes)
        for mirror, loaded_at in list(self._mirrors.items()):
            if revision <= loaded_at:
                continue
            if any(
                value is True and key.startswith(mirror.folder) for key, value in changes.items()
            ):
                await self._load(mirror)
            else:
                mirror.apply(changes)

    async def _load(self, mirror: Mirror) -> None:
        scanned = await self._link.run(scripts.SCAN, mirror.folder)
        self._mirrors[mirror], _, *found = json.loads(scanned)
        mirror.replace(dict(zip(found[::2], found[1::2], strict=True)))

    def _advance(self, revision: int) -> None:
        self.revision = revision
        self._advanced.set()
        self._advanced.clear()

    def _broke(self) -> None:
        self.revision = None
        self.copies.clear()
