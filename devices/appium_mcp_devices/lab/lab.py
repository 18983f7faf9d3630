"""The lab as the rest of the server sees it. Its other modules are its parts."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace

from appium_mcp_devices.capabilities.defaults import Defaults
from appium_mcp_devices.inventory.sources import InventorySource
from appium_mcp_devices.joining.connector import Dial
from appium_mcp_devices.lab.appium_servers import AppiumServers
from appium_mcp_devices.lab.device_list.stored import StoredDeviceList, drop_unused_lists
from appium_mcp_devices.lab.devices import Devices
from appium_mcp_devices.lab.format_1 import PoolMigration
from appium_mcp_devices.lab.pool.leases import Leases
from appium_mcp_devices.lab.pool.queue import Queue
from appium_mcp_devices.lab.pool.queue_entries import QueueEntries, QueuePolicy
from appium_mcp_devices.lab.pool.refusals import other_versions
from appium_mcp_devices.lab.pool.view import PoolView
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.lab.sessions.activity import Activity
from appium_mcp_devices.lab.sessions.attaching import Attacher
from appium_mcp_devices.lab.sessions.cleaning import Cleaning, OtherVersion
from appium_mcp_devices.lab.sessions.drivers import Drivers, TypedSecrets
from appium_mcp_devices.lab.sessions.endings import Endings
from appium_mcp_devices.lab.sessions.handback import Handback
from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry
from appium_mcp_devices.lab.sessions.power_and_proxy import PowerAndProxy
from appium_mcp_devices.lab.sessions.starting import Order, Starter
from appium_mcp_devices.lab.sessions.turns import Turns
from appium_mcp_devices.lab.store_keys import POOL
from appium_mcp_devices.lab.upkeep import Upkeep
from appium_mcp_devices.lab.usage import Usage
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import Timeouts
from appium_mcp_store import Store, StoreUnavailable
from appium_mcp_store.migration import MigrationStep


class Lab:
    """Its methods take, use and end sessions. Its attributes are for looking things up, for an
    admin's actions, and for background work."""

    def __init__(
        self,
        store: Store,
        source: InventorySource,
        defaults: Defaults,
        timeouts: Timeouts,
        clock: Callable[[], float],
        *,
        dial: Dial,
        device_list: str | None = None,
        queue_policy: QueuePolicy = QueuePolicy(),  # noqa: B008 (it is frozen)
        enforce_ownership: bool = True,
        typed_secrets: TypedSecrets | None = None,
    ) -> None:
        """Processes that give the same `device_list` schedule over one list of devices."""
        self._store = store
        self.replica = replica = Replica(store, device_list)
        self._list = listed = StoredDeviceList(store, source, replica.device_list)
        self._servers = servers = AppiumServers(store, listed.folder, timeouts, dial)
        self._view = view = PoolView(listed, servers)
        leases = Leases(store, view, replica, clock)
        places = QueueEntries(store, view.lines, replica.id, queue_policy.order == "fair", clock)
        drivers = Drivers(store, servers, defaults, view.leftovers.choice_of)
        handback = Handback(store, leases, servers, drivers, clock)

        self.ownership = ownership = OwnershipRegistry(store, enforce=enforce_ownership)
        self.activity = activity = Activity(store, timeouts, clock)
        self.connection_to = servers.connection
        self.usage = Usage(store, clock)
        self.queue = queue = Queue(
            view, places, leases, servers, replica, queue_policy.max_connected, clock
        )
        self._endings = endings = Endings(store, leases, ownership, drivers, handback, replica)
        self._turns = turns = Turns(
            store, leases, ownership, activity, drivers, endings, replica, typed_secrets
        )
        self.cleaning = cleaning = Cleaning(store, view, leases, drivers, replica, clock)
        self._starter = Starter(
            view,
            queue,
            leases,
            servers,
            drivers,
            ownership,
            turns,
            endings,
            cleaning,
            handback,
            replica,
            clock,
        )
        self._attacher = Attacher(view, queue, servers, ownership, self._starter, replica, clock)
        self.devices = Devices(store, view, leases, ownership, endings)
        self.power_and_proxy = PowerAndProxy(leases, drivers, endings, timeouts)
        self.on_end, self.before_reset = endings.on_end, endings.before_reset
        self.on_end.append(self.usage.add)
        self.changes_at_start = self._starter.changes_at_start
        self.along_with_end = endings.along_with_end

        upkeep = Upkeep(
            view,
            leases,
            places,
            servers,
            ownership,
            activity,
            turns,
            endings,
            handback,
            replica,
            clock,
        )
        self.chores: Sequence[Callable[[], Awaitable[None]]] = (
            replica.beat,
            listed.follow_inventory,
            upkeep.run_once,
            queue.review,
        )
        """Each is to be run once a second."""

    async def create(self, order: Order, ticket: str, progress: Callable[[str], None]) -> Session:
        """Queue for a device and start a session on it. `ticket` comes from `replica.ticket`.

        Cancelling it leaves the queue at once, or ends the session as soon as it has started.
        """
        deadline, versions = time.monotonic() + order.wait_seconds, {}
        while True:
            try:
                return await self._starter.create(order, ticket, progress)
            except OtherVersion as found:  # The same ticket keeps its place for another phone.
                versions[found.device.name] = found.version
                passed_over = order.wanted.passed_over | {found.device.key}
            wanted = order.wanted.model_copy(update={"passed_over": passed_over})
            if not self.devices.matching(wanted):
                raise other_versions(wanted.version, versions)
            order = replace(order, wanted=wanted, wait_seconds=max(0, deadline - time.monotonic()))

    async def abandon(self, ticket: str) -> None:
        """End the session, if there is one, of a create whose caller is told that it failed."""
        await self._starter.abandon(ticket)

    async def attach(
        self, owner: Owner, session_id: str, server_name: str | None, label: str | None
    ) -> SessionRecord:
        """Adopt a session that was started elsewhere."""
        return await self._attacher.attach(owner, session_id, server_name, label)

    def use(
        self, owner: Owner, record: SessionRecord, *, cut_in: bool = False
    ) -> AbstractAsyncContextManager[Session]:
        """The owner's session, once every call that came before has finished. Its driver sends
        nothing after the block, or after this process has lost the turn or the lease.

        With `cut_in` it is also given while an earlier call pauses between looks at the screen.
        """
        return self._turns.use(owner, record, cut_in=cut_in)

    def resume(self, owner: Owner, held: Session) -> AbstractAsyncContextManager[Session]:
        """A further step within the turn that gave `held`, on the session as it is by now."""
        return self._turns.resume(owner, held)

    async def peek(self, record: SessionRecord) -> Session:
        """The session without its turn, for watchers: it neither waits nor counts as use."""
        return await self._turns.peek(record)

    async def give_back(self, owner: Owner, record: SessionRecord, *, detach: bool) -> bool:
        """The owner's delete or detach, in its turn. True when the device is back in the pool."""
        return await self._endings.give_back(owner, record, detach=detach)

    async def end(self, record: SessionRecord, reason: str) -> None:
        """No call gets the session from now on, and its owner is told the reason."""
        await self._endings.end(record, reason)

    async def migration_steps(self) -> Sequence[MigrationStep]:
        """To be run before `start`."""
        await self._list.read_inventory()
        return PoolMigration(self._store, self._list.inventory, self._list.name).steps

    async def start(self) -> None:
        await self._list.read_inventory()
        await self.replica.beat()
        await self._store.watch(self._list.folder, self._apply_to_list)
        await self._store.watch(POOL, self._view.apply)
        if len((await self.replica.peers()).sharing(self._list.name)) == 1:
            await self._servers.forget()
        await self._list.follow_inventory()
        await drop_unused_lists(self._store)

    async def finish_work(self, grace_seconds: float) -> None:
        self.queue.close()
        await self.replica.settle(grace_seconds)

    async def stop(self) -> None:
        """Sessions stay as they are: their owners find them again after a restart."""
        await self.finish_work(0)
        with suppress(StoreUnavailable):
            await self.activity.flush_all()
            await self.replica.leave()
        await self._servers.close()

    def _apply_to_list(self, key: str, value: str | None) -> None:
        self._list.apply(key, value)
        self._servers.apply(key, value)
