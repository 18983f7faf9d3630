"""The parts of a lab, wired together."""

from collections.abc import Callable
from contextlib import suppress

from appium_mcp_devices.capabilities.defaults import Defaults
from appium_mcp_devices.inventory.sources import InventorySource
from appium_mcp_devices.lab.pool.leases import Leases
from appium_mcp_devices.lab.pool.queue import Queue
from appium_mcp_devices.lab.pool.roster import Roster
from appium_mcp_devices.lab.pool.view import PoolView
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.lab.servers import Servers
from appium_mcp_devices.lab.sessions.activity import Activity
from appium_mcp_devices.lab.sessions.attaching import Attacher
from appium_mcp_devices.lab.sessions.controls import Controls
from appium_mcp_devices.lab.sessions.drivers import Drivers
from appium_mcp_devices.lab.sessions.handback import Handback
from appium_mcp_devices.lab.sessions.holding import Sessions
from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry
from appium_mcp_devices.lab.sessions.starting import Starter
from appium_mcp_devices.lab.status import Statuses
from appium_mcp_devices.lab.upkeep import Upkeep
from appium_mcp_devices.lab.usage import Usage
from appium_mcp_devices.webdriver import Timeouts
from appium_mcp_store import Store, StoreUnavailable


class Lab:
    def __init__(
        self,
        store: Store,
        source: InventorySource,
        defaults: Defaults,
        timeouts: Timeouts,
        clock: Callable[[], float],
        *,
        enforce_ownership: bool = True,
    ) -> None:
        self._store = store
        self._source = source
        self.replica = replica = Replica(store)
        self.roster = roster = Roster()
        self.servers = servers = Servers(timeouts)
        self.view = view = PoolView(roster, servers)
        self.ownership = ownership = OwnershipRegistry(store, enforce=enforce_ownership)
        self.activity = activity = Activity(store, timeouts, clock)
        self.usage = Usage(store, clock)
        leases = Leases(store, view, replica, clock)
        drivers = Drivers(store, servers, defaults)
        handback = Handback(store, roster, leases, servers, drivers, clock)
        self.queue = queue = Queue(store, roster, view, leases, servers, replica, clock)
        self.sessions = sessions = Sessions(
            store, roster, leases, ownership, activity, drivers, handback, replica
        )
        self.starter = Starter(
            roster, queue, leases, servers, drivers, ownership, sessions, replica, clock
        )
        self.attacher = Attacher(roster, queue, servers, ownership, self.starter, replica, clock)
        self.controls = Controls(leases, drivers, timeouts)
        self.statuses = Statuses(store, roster, view, leases, servers, ownership, sessions)
        self.upkeep = Upkeep(
            roster,
            view,
            leases,
            queue,
            servers,
            ownership,
            activity,
            sessions,
            handback,
            replica,
            clock,
        )
        sessions.on_end.append(self.usage.add)

    async def start(self) -> None:
        await self.replica.beat()
        await self.follow_inventory()
        await self._store.watch("pool/", self.view.apply)

    async def follow_inventory(self) -> None:
        inventory = await self._source.current()
        if inventory is not self.roster.inventory:
            self.view.use(inventory)

    async def finish_work(self, grace_seconds: float) -> None:
        self.queue.close()
        await self.replica.settle(grace_seconds)

    async def stop(self) -> None:
        """Sessions stay as they are: their owners find them again after a restart."""
        await self.finish_work(0)
        with suppress(StoreUnavailable):
            await self.activity.flush_all()
            await self.replica.leave()
        await self.servers.close()
