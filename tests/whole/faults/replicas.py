"""The lab and its tasks with no HTTP in front, on a store that can fail at any commit."""

import asyncio
from contextlib import suppress

from appium_mcp.rules.acquire.unclaimed import Unclaimed
from appium_mcp.rules.tasks import Tasks
from appium_mcp.toolkit import Result
from appium_mcp_devices.inventory.file import parse_inventory
from appium_mcp_devices.inventory.sources import FixedInventory
from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.lab.sessions.starting import Order
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.webdriver import Timeouts
from appium_mcp_store import StoreUnavailable, open_store
from tests.support.lab import inventory_for
from tests.whole.faults.failing_store import FailingStore

QUOTA = 2
TIMEOUTS = Timeouts()


def owner(name):
    return Owner(f"key:{name}", frozenset(), max_sessions=QUOTA)


class BareReplica:
    @classmethod
    async def start(cls, folder, store_url, appium, clock, extra=None):
        self = cls()
        listed = inventory_for(appium.url, extra=extra).encode()
        source = FixedInventory(parse_inventory(listed, folder / "inventory.toml", {}))
        self.store = FailingStore(await open_store(folder, store_url))
        self.lab = Lab(self.store, source, {}, TIMEOUTS, clock, dial=None, device_list="shared")
        self.tasks = Tasks(self.lab)
        self.unclaimed = Unclaimed(self.lab, self.tasks)
        await self.lab.start()
        await self.tasks.start()
        return self

    async def create(self, holder, platform, wait_seconds=0):
        """The task."""
        wanted = DeviceFilter(labels=holder.labels, platform=platform)

        async def work(ticket, progress):
            order = Order(holder, [wanted], wait_seconds=wait_seconds)
            (session,) = await self.lab.create(order, ticket, progress)
            return Result("created", {"sessionId": session.id}, verified=True)

        task, _ = await self.tasks.run(holder.id, platform, None, work)
        return task

    async def keep_house(self):
        chores = (self.store.sweep, *self.lab.chores)
        for chore in (*chores, self.tasks.recover_orphans, self.unclaimed.expire):
            with suppress(StoreUnavailable):
                await chore()

    async def kill(self):
        """Nothing that it does from here on reaches the store, and its heartbeat runs out."""
        self.store.away = True
        # Cancelled work starts more work, which keeps trying a store that will never answer.
        await self.lab.finish_work(0)
        await asyncio.sleep(0)
        await self.lab.stop()
        await self.store.real.commit({f"replica/{self.lab.replica.id}": None})
        await self.store.close()
