"""The lab as the rest of the server sees it. Its other modules are its parts."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cached_property

from appium_mcp_devices.lab.device_list.stored import drop_unused_lists
from appium_mcp_devices.lab.devices import Devices
from appium_mcp_devices.lab.migrations import PoolMigration
from appium_mcp_devices.lab.reserving import Reserving
from appium_mcp_devices.lab.sessions import endings, handing_over, starting, turns, warming
from appium_mcp_devices.lab.sessions.parts import LabParts
from appium_mcp_devices.lab.store_keys import POOL
from appium_mcp_devices.lab.upkeep import Upkeep
from appium_mcp_store import StoreUnavailable
from appium_mcp_store.migration import MigrationStep


class Lab(LabParts):
    """Its methods take, use and end sessions. Its attributes are for looking things up, for an
    admin's actions, and for background work."""

    create = starting.create
    abandon = starting.abandon
    attach = starting.attach
    use = turns.use
    linger = turns.linger
    resume = turns.resume
    peek = turns.peek
    give_back = endings.give_back
    end = endings.end
    offer = handing_over.offer
    offers_to = handing_over.offers_to
    take_over = handing_over.take_over

    @cached_property
    def devices(self) -> Devices:
        return Devices(self)

    @cached_property
    def reserving(self) -> Reserving:
        return Reserving(self)

    @cached_property
    def _warming(self) -> warming.Warming:
        return warming.Warming(self)

    @cached_property
    def chores(self) -> Sequence[Callable[[], Awaitable[None]]]:
        """Each is to be run once a second."""
        return (
            self.replica.beat,
            self.device_list.follow_inventory,
            Upkeep(self).run_once,
            self.reserving.run_once,
            self.queue.review,
            self._warming.run_once,
        )

    async def migration_steps(self) -> Sequence[MigrationStep]:
        """To be run before `start`."""
        await self.device_list.read_inventory()
        return PoolMigration(self.store, self.device_list.inventory, self.device_list.name).steps

    async def start(self) -> None:
        await self.device_list.read_inventory()
        await self.replica.beat()
        await self.store.watch(self.device_list.folder, self._apply_to_list)
        await self.store.watch(POOL, self.view.apply)
        if len((await self.replica.peers()).sharing(self.device_list.name)) == 1:
            await self.servers.forget()
        await self.device_list.follow_inventory()
        await drop_unused_lists(self.store)

    async def finish_work(self, grace_seconds: float) -> None:
        self.queue.close()
        await self._warming.stop()
        await self.replica.settle(grace_seconds)

    async def stop(self) -> None:
        """Sessions stay as they are: their owners find them again after a restart."""
        await self.finish_work(0)
        with suppress(StoreUnavailable):
            await self.activity.flush_all()
            await self.replica.leave()
        await self.servers.http.close()

    def _apply_to_list(self, key: str, value: str | None) -> None:
        self.device_list.apply(key, value)
        self.servers.apply(key, value)
