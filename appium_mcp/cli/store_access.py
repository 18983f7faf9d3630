"""For commands that work on the store directly, so that no server need be running."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from appium_mcp.settings import VARIABLES, Settings, read_settings
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import CallError, ConfigError
from appium_mcp_store import Store, StoreUnavailable, StoreUnusable, open_store

T = TypeVar("T")


def with_store(work: Callable[[Store, Settings], Awaitable[T]], *more_settings: str) -> T:
    async def on_the_store(settings: Settings) -> T:
        async with opened_store(settings) as store:
            return await work(store, settings)

    return with_settings(on_the_store, *more_settings)


@asynccontextmanager
async def opened_store(settings: Settings) -> AsyncIterator[Store]:
    store = await open_store(settings.home, settings.store)
    try:
        yield store
    finally:
        await store.close()


def with_settings(work: Callable[[Settings], Coroutine[Any, Any, T]], *more_settings: str) -> T:
    try:
        env = read_environment()
        # Only a fault in a setting that is needed may stand in the way of revoking a key.
        needed = (VARIABLES[name] for name in ("home", "store", *more_settings))
        settings, problems = read_settings({name: env[name] for name in needed if name in env})
        if problems:
            raise ConfigError(problems)
        return asyncio.run(work(settings))
    except (CallError, ConfigError, StoreUnavailable, StoreUnusable) as error:
        sys.exit(str(error))
