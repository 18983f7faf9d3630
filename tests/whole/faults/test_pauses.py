"""SIGSTOP at each step of create, use, reset and check. The phone has one holder throughout."""

import asyncio
import itertools

import pytest
import redis

from appium_mcp_base.errors import CallError
from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.lab.sessions.starting import Order
from appium_mcp_store.sqlite import locks
from tests.devices.lab.steps import SESSIONS
from tests.support.faults import is_create, is_delete
from tests.support.lab import Clock, simulated_appium, until
from tests.whole.faults.hasty_server import LIFE_SECONDS
from tests.whole.faults.pausing import NEXT_HOLDER, PHONE, paused_lab
from tests.whole.faults.replicas import BareReplica, owner

pytestmark = [pytest.mark.slow, pytest.mark.promise(3, 29)]

TAP = {"tool": "appium_gesture", "arguments": {"action": "tap", "x": 5, "y": 5}}


@pytest.fixture
async def lab(tmp_path, store_url, monkeypatch):
    monkeypatch.setattr(locks, "LOCK_SECONDS", LIFE_SECONDS)  # On SQLite the waiter judges.
    async with paused_lab(tmp_path, store_url) as lab:
        yield lab


async def at_each_step(scenario, *hooks):
    """`scenario` is given each step, and says whether it got that far. Returns the count."""
    for hook in hooks:
        assert await scenario(hook), hook
    for step in itertools.count(1):
        if not await scenario(step):
            return step - 1
    return None


async def with_proxy(lab):
    session_id = await lab.caller.create("ios")
    await lab.caller.call("appium_devices", action="set_proxy", proxy="proxy.example.com:8888")
    return session_id


async def test_in_a_create(lab):
    async def scenario(step):
        creating = lab.caller.attempt(SESSIONS, action="create", platform="ios")
        if not (task := await lab.pause_at(step, creating)):
            return False
        record = await lab.lend_on()
        error = (await lab.resume(task)).error
        assert (error["code"], error["retryable"]) == ("unavailable", True)
        await lab.assert_undisturbed(record)
        return True

    assert await at_each_step(scenario) >= 1


async def test_in_a_reset(lab):
    async def scenario(step):
        if not (task := await lab.pause_at(step, lab.caller.delete(await with_proxy(lab)))):
            return False
        record = await lab.lend_on()
        assert "not confirmed clean" in (await lab.resume(task)).text
        await lab.assert_undisturbed(record)
        return True

    assert await at_each_step(scenario, "clear_proxy", "reset") >= 3


async def test_in_a_check(lab):
    async def check():
        await lab.admin.call("appium_devices", action="enable", device=PHONE)
        await until(has_passed)

    async def has_passed():
        return (await lab.admin.device(PHONE))["state"] != "quarantined"

    async def scenario(step):
        session_id, lab.refuse = await with_proxy(lab), is_delete
        await lab.caller.delete(session_id)
        lab.refuse = lambda _: False
        if not (task := await lab.pause_at(step, check())):
            return False
        record = await lab.lend_on()
        await lab.resume(task)
        await lab.assert_undisturbed(record)
        return True

    assert await at_each_step(scenario, "clear_proxy", "reset") >= 5


@pytest.mark.parametrize(
    ("tool", "arguments", "hooks"),
    [
        ("appium_batch", {"steps": [TAP] * 2}, ()),
        ("appium_devices", {"action": "power", "state": "restart"}, ("restart",)),
    ],
    ids=["batch", "restart"],
)
async def test_in_a_call_whose_device_is_taken_back(lab, tool, arguments, hooks):
    async def scenario(step):
        record = await lab.peer.lab.ownership.find(await lab.caller.create("ios"))
        if not (task := await lab.pause_at(step, lab.caller.attempt(tool, **arguments))):
            return False
        await lab.peer.lab.end(record, "it was taken back")
        record = await lab.lend_on()
        await lab.resume(task)
        await lab.assert_undisturbed(record)
        return True

    assert await at_each_step(scenario, *hooks) >= 2


@pytest.mark.promise(21)
@pytest.mark.parametrize("served_meanwhile", [True, False])
async def test_in_a_batch_whose_session_another_replica_may_serve(lab, served_meanwhile):
    record = await lab.peer.lab.ownership.find(await lab.caller.create("ios"))
    # Late enough for a tap to be done, whatever is read before each.
    task = await lab.pause_at(8, lab.caller.attempt("appium_batch", steps=[TAP] * 10))
    if served_meanwhile:
        async with lab.peer.lab.use(owner("first"), record) as session:
            await session.phone.info()
        error = (await lab.resume(task)).error
        assert (error["code"], error["retryable"]) == ("unavailable", False)
        assert "another took over the session" in error["message"]
    else:
        await asyncio.sleep(2 * LIFE_SECONDS)
        lab.go_on()
        assert not (await task).error
    await lab.caller.call("appium_get_window_size")


@pytest.fixture
async def pair(tmp_path, store_url):
    """Two replicas in this process, for the steps that no command to Appium marks."""
    async with simulated_appium() as appium:
        replicas = [await BareReplica.start(tmp_path, store_url, appium, Clock()) for _ in range(2)]
        yield appium, *replicas
        for each in replicas:
            await each.kill()


async def take_for_dead(stalled, peer):
    await peer.store.commit({f"replica/{stalled.lab.replica.id}": None})
    for _ in range(2):
        await peer.keep_house()
        await peer.lab.replica.settle()


async def test_between_getting_the_device_and_starting_its_session(pair):
    appium, stalled, peer = pair

    async def stall():
        await take_for_dead(stalled, peer)
        assert (await peer.tasks.finished(await peer.create(NEXT_HOLDER, "ios"))).data
        appium.requests.clear()

    order = Order(owner("first"), [DeviceFilter(labels=(), platform="ios")], confirm=stall)
    with pytest.raises(CallError, match="taken back"):
        await stalled.lab.create(order, stalled.lab.replica.ticket(), lambda _: None)
    await stalled.lab.replica.settle()
    assert not appium.requests


@pytest.mark.promise(19)
async def test_a_session_that_starts_after_the_peers_check_is_closed_by_another(pair):
    appium, stalled, peer = pair

    async def arrive_late(received):
        if is_create(received):
            appium.intercept = None
            await take_for_dead(stalled, peer)

    appium.intercept = arrive_late
    task = await stalled.tasks.finished(await stalled.create(owner("first"), "ios"))
    await stalled.lab.replica.settle()
    assert task.error["retryable"]
    assert [lease.state for lease in stalled.lab.devices.leases] == ["quarantined"]
    assert len(appium.sessions) == 1
    await peer.keep_house()
    await peer.lab.replica.settle()
    assert (appium.sessions, list(peer.lab.devices.leases)) == ({}, [])


@pytest.mark.real
@pytest.mark.parametrize("store_url", ["redis"], indirect=True)
async def test_the_checks_cost_an_ordinary_call_no_round_trip(pair, store_url):
    _, replica, _ = pair
    task = await replica.tasks.finished(await replica.create(NEXT_HOLDER, "ios"))
    record = await replica.lab.ownership.find(task.data["sessionId"])

    async def call():
        await replica.lab.replica.beat()
        with redis.from_url(store_url) as client:
            client.config_resetstat()
            async with replica.lab.use(NEXT_HOLDER, record) as session:
                for _ in range(3):
                    await session.phone.info()
            return client.info("commandstats")["cmdstat_evalsha"]["calls"]

    await call()  # Redis learns the scripts.
    assert await call() == 2
