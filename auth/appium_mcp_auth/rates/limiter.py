"""A rate limit on calls, shared between replicas where there is a Redis."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from appium_mcp_auth.rates.windows import Rate, Windows, network_of
from appium_mcp_base.errors import Denial, ErrorCode

if TYPE_CHECKING:
    from appium_mcp_auth.rates.redis_windows import RedisWindows
FAILURES_PER_ADDRESS = Rate(limit=100, window_ms=60_000)


class RateLimiter:
    def __init__(
        self, rate: Rate, redis_url: str | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        self._rate = rate
        self._local = Windows(rate, clock)
        self._shared: RedisWindows | None = None
        if redis_url:
            from appium_mcp_auth.rates import redis_windows

            self._shared = redis_windows.RedisWindows(rate, redis_url)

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
