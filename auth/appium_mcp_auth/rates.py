"""Rate limits as moving windows: in this process, or shared by replicas where there is a Redis.

The in-memory store of `limits` starts a task on every hit, hands each of its keys to a thread, and
has no bound, so that library is used for Redis alone.
"""

import ipaddress
import math
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import Literal, NamedTuple

from appium_mcp_base.errors import Denial, ErrorCode

MAX_WINDOWS = 20_000


class Rate(NamedTuple):
    limit: int
    window_ms: int


class Windows:
    def __init__(self, rate: Rate, clock: Callable[[], float]) -> None:
        self._limit = rate.limit
        self._seconds = rate.window_ms / 1000
        self._clock = clock
        self._hits: OrderedDict[str, deque[float]] = OrderedDict()

    def hit(self, name: str) -> float:
        """Count one and return 0, or return the seconds until there is room for it."""
        now = self._clock()
        hits = self._hits.get(name)
        if hits is None:
            hits = self._hits[name] = deque()
            if len(self._hits) > MAX_WINDOWS:
                self._hits.popitem(last=False)
        self._hits.move_to_end(name)
        while hits and hits[0] + self._seconds <= now:
            hits.popleft()
        if len(hits) >= self._limit:
            return hits[0] + self._seconds - now
        hits.append(now)
        return 0

    def take_back(self, name: str) -> None:
        if hits := self._hits.get(name):
            hits.pop()


def network_of(address: str) -> str:
    """What is counted for a client address: one IPv6 host has a whole /64 to choose from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))


FAILURES_PER_ADDRESS = Rate(limit=100, window_ms=60_000)


class RateLimiter:
    def __init__(
        self, rate: Rate, redis_url: str | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        self._rate = rate
        self._local = Windows(rate, clock)
        self._shared = None
        if redis_url:
            from appium_mcp_auth.redis_rates import RedisWindows

            self._shared = RedisWindows(*rate, redis_url)

    async def count(self, name: str) -> None:
        """Raises Denial when `name` has had its share, and StoreUnavailable without Redis."""
        wait = await self._shared.hit(name) if self._shared else self._local.hit(name)
        if wait:
            limit, window_ms = self._rate
            raise rate_limited(f"The limit is {limit} calls in {window_ms / 1000:g} s.", wait)

    async def close(self) -> None:
        if self._shared:
            await self._shared.close()


def rate_limited(why: str, wait: float) -> Denial:
    return Denial(
        ErrorCode.RATE_LIMITED,
        f"{why} Try again in {math.ceil(wait)} s.",
        retry_after_ms=math.ceil(wait * 1000),
    )


class FailureThrottle:
    """Counts in this process, so that a flood costs the store nothing."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._failures = Windows(FAILURES_PER_ADDRESS, clock)
        self._lines = Windows(FAILURES_PER_ADDRESS, clock)
        self._notices = Windows(Rate(1, FAILURES_PER_ADDRESS.window_ms), clock)

    def count(self, address: str) -> None:
        """Raises Denial when the address has failed too often."""
        if wait := self._failures.hit(network_of(address)):
            raise rate_limited("Too many invalid credentials came from this address.", wait)

    def forgive(self, address: str) -> None:
        self._failures.take_back(network_of(address))

    def audit_turn(self, address: str) -> Literal["write", "last", "skip"]:
        """Whether an unidentified caller's failure gets a line. The last one says that it is."""
        network = network_of(address)
        if not self._lines.hit(network):
            return "write"
        return "skip" if self._notices.hit(network) else "last"
