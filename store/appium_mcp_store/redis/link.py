"""The connections to Redis."""

import asyncio
import hashlib
from contextlib import suppress
from functools import cache
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import MasterDownError, NoScriptError, ReadOnlyError, RedisError

from appium_mcp_store.interface import StoreUnavailable, StoreUnusable
from appium_mcp_store.redis.scripts import NAMESPACE

TIMEOUT_SECONDS = 3
MAX_CONNECTIONS = 64


class Link:
    def __init__(self, url: str) -> None:
        try:
            # No retries: a commit whose answer was lost would fail its own comparison.
            pool = BlockingConnectionPool.from_url(
                url,
                decode_responses=True,
                max_connections=MAX_CONNECTIONS,
                timeout=None,
                socket_timeout=None,
                socket_connect_timeout=TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
            # The URL's query is not looked at until there is a connection. This opens nothing.
            pool.connection_class(**pool.connection_kwargs)
        except (ValueError, TypeError, RedisError) as error:
            raise StoreUnusable("APPIUM_MCP_STORE is not a usable Redis URL.") from error
        self.client = Redis.from_pool(pool)
        # Channels are shared between a server's databases.
        self.channel = f"{NAMESPACE}changes:{pool.connection_kwargs.get('db', 0)}"

    async def aclose(self) -> None:
        await self.client.aclose()

    async def run(self, script: str, *arguments: str | int | bytes) -> Any:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                try:
                    return await self.client.evalsha(_digest(script), 0, *arguments)
                except NoScriptError:
                    return await self.client.eval(script, 0, *arguments)
        except (RedisError, OSError) as error:
            if _is_from_a_replica(error):
                # A demoted primary may keep its connections, while its name leads to the new one.
                with suppress(RedisError, OSError):
                    await self.client.connection_pool.disconnect(inuse_connections=False)
            raise StoreUnavailable(f"Redis: {str(error) or 'no answer in time'}") from error


def _is_from_a_replica(error: Exception) -> bool:
    """Before Redis 7, a script's error has the cause in the middle of its text."""
    return isinstance(error, ReadOnlyError | MasterDownError) or "-READONLY" in str(error)


@cache
def _digest(script: str) -> str:
    return hashlib.sha1(script.encode(), usedforsecurity=False).hexdigest()
