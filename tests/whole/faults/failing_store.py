"""A real store whose commits can be made to fail, before or after they are applied."""

import asyncio

from appium_mcp_store import StoreUnavailable


class FailingStore:
    def __init__(self, store):
        self.real = store
        self.away = False
        self.lag = lambda: 0
        """The seconds that a request is under way. Even none lets other work run, as SQLite
        by itself never does."""
        self._plan = None

    def fail(self, matches, *, applied, stay_away=False):
        """The next commit whose changes match gets no answer."""
        self._plan = matches, applied, stay_away

    def mend(self):
        self.away, self._plan = False, None

    async def commit(self, changes, **conditions):
        await self._reach()
        if self._plan and self._plan[0](changes):
            (_, applied, self.away), self._plan = self._plan, None
            if applied:
                await self.real.commit(changes, **conditions)
            raise StoreUnavailable("The answer was lost")
        return await self.real.commit(changes, **conditions)

    async def get(self, key, **options):
        await self._reach()
        return await self.real.get(key, **options)

    async def scan(self, folder, **options):
        await self._reach()
        return await self.real.scan(folder, **options)

    def __getattr__(self, name):
        return getattr(self.real, name)

    async def _reach(self):
        await asyncio.sleep(self.lag())
        if self.away:
            raise StoreUnavailable("The store is away")
