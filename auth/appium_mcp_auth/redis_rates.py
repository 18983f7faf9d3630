"""Moving windows that replicas share."""

import asyncio
import math
import time

from limits import RateLimitItemPerSecond
from limits.aio.storage import RedisStorage
from limits.aio.strategies import MovingWindowRateLimiter
from redis.asyncio import BlockingConnectionPool
from redis.exceptions import RedisError

from appium_mcp_store import StoreUnavailable

TIMEOUT_SECONDS = 2
MAX_CONNECTIONS = 32


class RedisWindows:
    def __init__(self, limit: int, window_ms: int, url: str) -> None:
        # `limits` counts in whole seconds; a longer window with more room keeps the same rate.
        seconds = math.ceil(window_ms / 1000)
        self._item = RateLimitItemPerSecond(limit * seconds * 1000 // window_ms, seconds)
        self._pool = BlockingConnectionPool.from_url(url, max_connections=MAX_CONNECTIONS)
        storage = RedisStorage(
            "async+redis://",
            implementation="redispy",
            key_prefix="appium-mcp-rates",
            connection_pool=self._pool,  # type: ignore[arg-type]
        )
        self._limiter = MovingWindowRateLimiter(storage)

    async def hit(self, name: str) -> float:
        """Count one and return 0, or return the seconds until there is room for it."""
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                if await self._limiter.hit(self._item, name):
                    return 0
                window = await self._limiter.get_window_stats(self._item, name)
        except (RedisError, OSError) as error:
            raise StoreUnavailable(f"Redis, for rate limits: {type(error).__name__}") from error
        return max(window.reset_time - time.time(), 0.001)

    async def close(self) -> None:
        await self._pool.aclose()
