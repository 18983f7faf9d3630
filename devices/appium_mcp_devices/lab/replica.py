"""This process among its peers: what it is working on, which of them are alive, and its share."""

import asyncio
import math
import secrets
import time
import zlib
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import structlog

from appium_mcp_base.errors import CallError
from appium_mcp_base.waiting import retry
from appium_mcp_store import Store, StoreUnavailable
from appium_mcp_store.migration import HEARTBEATS

HEARTBEAT_SECONDS = 5
SAFE_SHARE = 0.6
"""How much of a heartbeat's life its replica counts on. The rest is for a command to be sent."""
RETURN_SECONDS = 2.5
"""After an outage of the store, how long the others have to show that they are still alive."""
RETRY_SECONDS = 0.2

T = TypeVar("T")
log = structlog.get_logger()


def numbered(ticket: str, number: int) -> str:
    """For a further lease of the same create. It sorts beside the first, whose number is 0."""
    return f"{ticket[:-4]}{number:04x}"


class Peers:
    """The replicas that were alive at one moment, this one included."""

    def __init__(self, own_id: str, heartbeats: Mapping[str, str]) -> None:
        self._own_id = own_id
        self.alive = {own_id, *(key.removeprefix(HEARTBEATS) for key in heartbeats)}
        self._everyone = sorted(self.alive)
        self._by_list: dict[str, list[str]] = {}
        for key, device_list in sorted(heartbeats.items()):
            self._by_list.setdefault(device_list, []).append(key.removeprefix(HEARTBEATS))

    def sharing(self, device_list: str) -> list[str]:
        """Those that serve this list of devices. If none does, any has to."""
        return self._by_list.get(device_list, self._everyone)

    def is_mine(self, device_list: str, name: str) -> bool:
        """Whether upkeep of the host or device with this name falls to this replica."""
        among = self.sharing(device_list)
        return among[zlib.crc32(name.encode()) % len(among)] == self._own_id


class Replica:
    def __init__(self, store: Store, device_list: str | None) -> None:
        self.id = secrets.token_hex(6)
        self.device_list = device_list or self.id
        self._store = store
        self._last_ticket = 0
        self._beaten_at = math.inf
        self._alive_until = 0.0
        self.lapses = 0
        """How often its heartbeat may have run out. Earlier work may be a peer's by now."""
        self._judge_from = 0.0
        self._working: Counter[str] = Counter()
        self._background: set[asyncio.Task[Any]] = set()

    def ticket(self) -> str:
        """An id that nobody can guess and that sorts by time of arrival."""
        self._last_ticket = max(time.time_ns(), self._last_ticket + 1)
        return numbered(f"{self._last_ticket:016x}{secrets.token_hex(8)}", 0)

    @contextmanager
    def working_on(self, ticket: str) -> Iterator[None]:
        self._working[ticket] += 1
        try:
            yield
        finally:
            self._working[ticket] -= 1
            if not self._working[ticket]:
                del self._working[ticket]

    def spawn(self, work: Coroutine[Any, Any, T], ticket: str = "") -> asyncio.Task[T]:
        """Run work that must finish even if whoever asked for it goes away."""
        working = self.working_on(ticket)
        working.__enter__()

        def finished(task: asyncio.Task[T]) -> None:
            working.__exit__(None, None, None)
            self._background.discard(task)
            error = None if task.cancelled() else task.exception()
            if error and not isinstance(error, CallError | StoreUnavailable):
                log.error("background work failed", exc_info=error)

        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(finished)
        return task

    def spawn_retrying(self, work: Callable[[], Awaitable[T]], ticket: str = "") -> asyncio.Task[T]:
        """Spawn work that is safe to repeat, and repeat it for as long as the store is away."""
        return self.spawn(retry(work, StoreUnavailable, pause=RETRY_SECONDS), ticket)

    async def beat(self) -> None:
        # Counted from the request, because this process may be paused before the answer.
        alive_until = time.monotonic() + HEARTBEAT_SECONDS * SAFE_SHARE
        await self._store.commit({HEARTBEATS + self.id: self.device_list}, ttl=HEARTBEAT_SECONDS)
        self.lapses += not self.is_surely_alive
        self._alive_until = max(self._alive_until, alive_until)
        now = time.monotonic()
        if now - self._beaten_at > RETURN_SECONDS:
            self._judge_from = now + RETURN_SECONDS
        self._beaten_at = now

    @property
    def is_surely_alive(self) -> bool:
        """To its peers. It then also heard of every change up to its last beat."""
        return time.monotonic() < self._alive_until

    async def read_while_alive(self, read: Callable[[], Awaitable[T]]) -> T:
        """What is read of this replica's own work is then still true: no peer takes over the work
        of a replica whose heartbeat is in the store."""
        while True:
            if not self.is_surely_alive:
                await self.beat()
            alive_until = self._alive_until
            found = await read()
            if time.monotonic() < alive_until:
                return found

    async def peers(self) -> Peers:
        return Peers(self.id, await self._store.scan(HEARTBEATS))

    async def orphan_test(self) -> Callable[[str, str], bool]:
        """Tells whether work that a replica recorded under a ticket has nobody doing it.

        Read the records first: a replica beats before it writes any.
        """
        alive = (await self.peers()).alive
        # Whatever kept this replica from beating may have kept the others from it too.
        may_judge = self._judge_from <= time.monotonic() <= self._beaten_at + RETURN_SECONDS

        def is_orphan(replica: str, ticket: str) -> bool:
            if replica == self.id:
                return ticket not in self._working
            return may_judge and replica not in alive

        return is_orphan

    async def settle(self, seconds: float | None = None) -> None:
        """Wait for background work, and cancel what is left after `seconds`."""
        try:
            async with asyncio.timeout(seconds):
                while self._background:
                    await asyncio.wait(self._background)
        except TimeoutError:
            while self._background:
                for task in self._background:
                    task.cancel()
                await asyncio.wait(self._background)

    async def leave(self) -> None:
        await self._store.commit({HEARTBEATS + self.id: None})
