"""The indexed pool against the plainest statement of its rules, over random edits and leases."""

import random
from types import SimpleNamespace

import pytest
from yarl import URL

from appium_mcp_devices.inventory.entries import AppiumServer, Device, Inventory
from appium_mcp_devices.lab.appium_servers import AppiumServers
from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.lab.device_list.stored import StoredDeviceList
from appium_mcp_devices.lab.pool.leases import Leases
from appium_mcp_devices.lab.pool.records import WAITERS, Waiter
from appium_mcp_devices.lab.pool.view import PoolView
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.lab.store_keys import DRAINS, POOL
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.webdriver import Timeouts
from appium_mcp_store import open_store

SERVERS = [AppiumServer(f"s{n}", URL(f"http://host-{n // 2}:{4723 + n}")) for n in range(4)]
PLATFORMS = (Platform.ANDROID, Platform.IOS)
NAMES = ("d1", "d2", "d3", "emulator-1", "red", "blue", "s1")


class Pool:
    def __init__(self, store, seed):
        self.store, self.random, self.inventory = store, random.Random(seed), Inventory()
        self.list = StoredDeviceList(store, SimpleNamespace(current=self._current), "list")
        self.servers = AppiumServers(store, self.list.folder, Timeouts(), dial=None)
        self.view = PoolView(self.list, self.servers)
        self.leases = Leases(store, self.view, Replica(store, "list"), lambda: 0)
        self.tickets = 0

    async def _current(self):
        return self.inventory

    def _maybe(self, *values):
        return self.random.choice((None, None, *values))

    def _device(self, name):
        platform = self.random.choice((*PLATFORMS, *PLATFORMS, None))
        version = self._maybe("14", "15.1")
        return Device(
            name,
            self.random.choice(SERVERS),
            platform,
            platform and f"emulator-{self.random.randrange(6)}",
            tags=frozenset(self.random.sample(("red", "Blue", "d1"), self.random.randrange(3))),
            allow=self._maybe(frozenset(["role:qa"])),
            capabilities={"platformVersion": version} if version else {},
        )

    async def edit(self):
        kept = {each.name: each for each in self.inventory.devices if self.random.random() < 0.8}
        names = (f"d{n}" for n in self.random.sample(range(14), 12))
        self.inventory = Inventory(
            tuple(SERVERS), tuple(kept.get(name) or self._device(name) for name in names)
        )
        await self.list.follow_inventory()

    async def join(self):
        wanted = DeviceFilter(
            labels=self.random.choice(((), ["role:qa"])),
            platform=self.random.choice((None, *PLATFORMS)),
            device=self._maybe(self.random.choice(NAMES)),
            udid=self._maybe(None, None, "EMULATOR-2"),
            server=self._maybe(None, "s1"),
            version=self._maybe("15"),
        )
        self.tickets += 1
        ticket, stage = f"{self.tickets:04}", self.random.randrange(3)
        waiter = Waiter(
            ticket=ticket, owner="", wanted=wanted, replica="", since=0, quota_key=None, round=stage
        )
        await self.store.commit({WAITERS + ticket: waiter.model_dump_json()})

    async def leave(self):
        if tickets := list(self.view.lines.waiters):
            await self.store.commit({WAITERS + self.random.choice(tickets): None})

    async def serve(self):
        for ticket, device in self.view.offers().items():
            assert await self.leases.claim([(self.view.lines.waiters[ticket], device)])

    async def release(self):
        if leases := list(self.view.leases.by_key.values()):
            await self.leases.release(self.random.choice(leases))

    async def drain(self):
        key = DRAINS + self.random.choice(self.inventory.devices).key
        await self.store.commit({key: self._maybe("drained")})

    async def outage(self):
        await self.servers.mark(self.random.choice(SERVERS), answers=self.random.random() < 0.7)

    def check(self):
        view, devices = self.view, self.inventory.devices
        assert self.list.in_order == list(devices)
        assert view.states == {each: view.state_of(each)[0] for each in devices}
        assert view.states == {d: state for (_, state), some in view.alike.items() for d in some}
        assert sum(map(len, view.alike.values())) == len(devices)
        offers, free = view.offers(), set(filter(view.is_free, devices))
        earlier = []
        for waiter in sorted(view.lines.waiters.values(), key=lambda each: each.place):
            suitable = set(filter(waiter.wanted.accepts, devices))
            unversioned = waiter.wanted.model_copy(update={"version": None})
            if named := [
                d for d in filter(unversioned.accepts, devices) if d.name == unversioned.device
            ]:
                suitable &= set(named)
            found = view.candidates(waiter.wanted)
            assert (set(found), len(found)) == (suitable, len(suitable))
            if suitable:
                rivals = sum(not suitable.isdisjoint(each) for each in earlier)
                # A phone under two servers is one device, for which more may be waiting.
                phones = {each.key for each in suitable}
                most = sum(any(each.key in phones for each in wanted) for wanted in earlier)
                assert rivals < view.lines.position(waiter.ticket) <= most + 1
            earlier.append(suitable)
            if offered := offers.get(waiter.ticket):
                assert offered in suitable & free
                free = {each for each in free if each.key != offered.key}
            else:
                assert not suitable & free


@pytest.mark.promise(23)
@pytest.mark.parametrize("seed", range(6))
async def test_every_free_device_is_offered_to_the_first_waiter_whom_it_suits(tmp_path, seed):
    store = await open_store(tmp_path)
    pool = Pool(store, seed)
    await store.watch(pool.list.folder, pool.list.apply)
    await store.watch(pool.list.folder, pool.servers.apply)
    await store.watch(POOL, pool.view.apply)
    await pool.edit()
    steps = (pool.edit, pool.join, pool.leave, pool.serve, pool.release, pool.drain, pool.outage)
    for step in pool.random.choices(steps, (1, 5, 2, 2, 4, 1, 1), k=300):
        await step()
        pool.check()
    await store.close()
