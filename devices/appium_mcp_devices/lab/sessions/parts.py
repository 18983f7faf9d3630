"""What a lab is made of. Each step in the life of a session is a function that is given this."""

from collections import Counter
from collections.abc import Awaitable, Callable

from appium_mcp_devices.capabilities.requested import Defaults
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.inventory.sources import InventorySource
from appium_mcp_devices.lab.appium_servers import AppiumServers
from appium_mcp_devices.lab.device_list.stored import StoredDeviceList
from appium_mcp_devices.lab.pool.health_readings import Readings
from appium_mcp_devices.lab.pool.leases import Leases
from appium_mcp_devices.lab.pool.queue import Queue, QueuePolicy
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.pool.view import PoolView
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.lab.sessions.activity import Activity
from appium_mcp_devices.lab.sessions.drivers import Drivers, TypedSecrets, record_of
from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry
from appium_mcp_devices.lab.usage import Usage
from appium_mcp_devices.session import Opened, Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import Timeouts
from appium_mcp_devices.webdriver.http_client import Dial
from appium_mcp_store import Store
from appium_mcp_store.interface import Changes


class LabParts:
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
        self.store, self.timeouts, self.clock = store, timeouts, clock
        self.replica = Replica(store, device_list)
        self.device_list = StoredDeviceList(store, source, self.replica.device_list)
        self.servers = AppiumServers(store, self.device_list.folder, timeouts, dial)
        self.view = PoolView(self.device_list, self.servers)
        self.leases = Leases(store, self.view, self.replica, clock)
        self.readings = Readings(store, self.view.health, clock)
        self.queue = Queue(self.leases, queue_policy)
        choice_of = self.view.leftovers.choice_of
        self.drivers = Drivers(store, self.servers, defaults, choice_of, typed_secrets)
        self.ownership = OwnershipRegistry(store, enforce=enforce_ownership)
        self.activity = Activity(store, timeouts, clock)
        self.usage = Usage(store, clock)
        self.refused_starts: Counter[str] = Counter()
        """In a row, by device."""

        self.changes_at_start: list[Callable[[Lease, SessionRecord], Changes]] = []
        """Each gives further keys for the commit that starts a session."""
        self.along_with_end: list[Callable[[Lease, SessionRecord, str], Changes]] = []
        """Each gives further keys for the commit that ends a session."""
        self.on_end: list[Callable[[SessionRecord, str], Awaitable[None]]] = [self.usage.add]
        self.before_reset: list[Callable[[Session], Awaitable[object]]] = []
        """For saving what only the ending session's driver has, such as a recording."""

    def own_session(self, lease: Lease, device: Device, opened: Opened) -> Session:
        """For the lab's own work, which stops when the lease moves on."""
        record = record_of(lease, opened, self.clock())
        return self.drivers.session(record, device, self.leases.fence(lease))
