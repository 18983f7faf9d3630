"""This process among its peers: what it is working on, and whether the others are alive."""

import asyncio
import math
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import structlog

from appium_mcp_devices.errors import DeviceError
from appium_mcp_store import Store, StoreUnavailable

HEARTBEAT_SECONDS = 5
RETURN_SECONDS = 2.5
"""After an outage of the store, how long the others have to show that they are still alive."""
INSIST_SECONDS = 0.2

T = TypeVar("T")
log = structlog.get_logger()


class Replica:
    def __init__(self, store: Store) -> None:
        self.id = secrets.token_hex(6)
        self._store = store
        self._last_ticket = 0
        self._beaten_at = math.inf
        self._judge_from = 0.0
        self._working: Counter[str] = Counter()
        self._background: set[asyncio.Task[Any]] = set()

    def ticket(self) -> str:
        """An id that nobody can guess and that sorts by time of arrival."""
        self._last_ticket = max(time.time_ns(), self._last_ticket + 1)
        return f"{self._last_ticket:016x}{secrets.token_hex(8)}"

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
            if error and not isinstance(error, DeviceError | StoreUnavailable):
                log.error("background work failed", exc_info=error)

        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(finished)
        return task

    def insist(self, work: Callable[[], Awaitable[T]], ticket: str = "") -> asyncio.Task[T]:
        """Spawn work that is safe to repeat, and repeat it for as long as the store is away."""

        async def until_done() -> T:
            while True:
                try:
                    return await work()
                except StoreUnavailable:
                    await asyncio.sleep(INSIST_SECONDS)

        return self.spawn(until_done(), ticket)

    async def beat(self) -> None:
        await self._store.commit({f"replica/{self.id}": ""}, ttl=HEARTBEAT_SECONDS)
        now = time.monotonic()
        if now - self._beaten_at > RETURN_SECONDS:
            self._judge_from = now + RETURN_SECONDS
        self._beaten_at = now

    async def orphan_test(self) -> Callable[[str, str], bool]:
        """Tells whether work that a replica recorded under a ticket has nobody doing it.

        Read the records first: a replica beats before it writes any.
        """
        alive = await self._store.scan("replica/")
        # Whatever kept this replica from beating may have kept the others from it too.
        may_judge = self._judge_from <= time.monotonic() <= self._beaten_at + RETURN_SECONDS

        def is_orphan(replica: str, ticket: str) -> bool:
            if replica == self.id:
                return ticket not in self._working
            return may_judge and f"replica/{replica}" not in alive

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
        await self._store.commit({f"replica/{self.id}": None})
