"""The store fails at the worst commit, which it may or may not have applied."""

import asyncio
from types import SimpleNamespace

import pytest

from appium_mcp.rules.record import Step
from appium_mcp.rules.record.recorder import Traces
from appium_mcp_auth import Access
from appium_mcp_devices.lab.replica import HEARTBEAT_SECONDS
from appium_mcp_devices.simulated.session import SimulatedSession
from appium_mcp_store import StoreUnavailable
from tests.support.faults import Gate, is_create
from tests.support.lab import Clock, simulated_appium, until
from tests.whole.faults.failing_store import FailingStore
from tests.whole.faults.leftovers import leftovers
from tests.whole.faults.replicas import BareReplica, owner

pytestmark = pytest.mark.promise(19)

FIRST = owner("first")


def activates(changes):
    return any(key.startswith("session/") and value for key, value in changes.items())


def ends_the_task(changes):
    return any(key.startswith("running/") and value is None for key, value in changes.items())


@pytest.fixture
async def appium():
    async with simulated_appium() as appium:
        yield appium


@pytest.fixture
async def start(tmp_path, store_url, appium):
    started = []

    async def start():
        started.append(await BareReplica.start(tmp_path, store_url, appium, Clock()))
        return started[-1]

    yield start
    for replica in started:
        if not replica.store.away:
            await replica.kill()


async def assert_nothing_is_held(replica, appium):
    async def clean():
        await replica.keep_house()
        return not await leftovers(replica.store) and not appium.sessions

    await until(clean)


@pytest.mark.parametrize("applied", [True, False])
async def test_a_create_that_is_told_unavailable_holds_nothing(start, appium, applied):
    replica = await start()
    replica.store.fail(activates, applied=applied, stay_away=True)
    task = await replica.tasks.finished(await replica.create(FIRST, "ios"))
    assert (task.error["code"], task.error["retryable"]) == ("unavailable", True)
    replica.store.mend()
    await assert_nothing_is_held(replica, appium)


@pytest.mark.parametrize("applied", [True, False])
async def test_a_session_is_kept_when_only_the_record_of_its_task_fails(start, appium, applied):
    replica = await start()
    replica.store.fail(ends_the_task, applied=applied, stay_away=True)
    task = await replica.tasks.finished(await replica.create(FIRST, "ios"))
    replica.store.mend()
    await replica.keep_house()
    await replica.lab.replica.settle()
    assert await replica.tasks.get(FIRST.id, task.id) == task
    assert list(appium.sessions) == [task.data["sessionId"]]


async def test_a_kill_just_after_the_activation_leaks_nothing(start, appium):
    killed = await start()
    killed.store.fail(activates, applied=True, stay_away=True)
    task = await killed.create(FIRST, "ios")
    await until(lambda: killed.store.away)
    await killed.kill()
    survivor = await start()
    await assert_nothing_is_held(survivor, appium)
    assert (await survivor.tasks.get(FIRST.id, task.id)).error["retryable"]


@pytest.mark.parametrize("applied", [True, False])
async def test_an_attach_that_fails_leaves_the_session_running(start, appium, applied):
    replica = await start()
    appium.sessions["theirs"] = SimulatedSession(
        appium.phones["ios-0"], {"platformName": "iOS", "udid": "ios-0"}
    )
    replica.store.fail(activates, applied=applied)
    with pytest.raises(StoreUnavailable):
        await replica.lab.attach(FIRST, "theirs", None, None)
    await replica.lab.replica.settle()
    await replica.keep_house()
    assert (await leftovers(replica.store), list(appium.sessions)) == ([], ["theirs"])


@pytest.mark.real
@pytest.mark.parametrize("store_url", ["redis"], indirect=True)
async def test_replicas_do_not_take_each_other_for_dead_after_an_outage(start, appium):
    early, late = await start(), await start()
    gate = Gate(appium, is_create)
    task = await late.create(FIRST, "ios")
    await gate.reached.wait()
    await asyncio.sleep(HEARTBEAT_SECONDS + 0.1)  # Neither beats, as when Redis is away.
    await early.keep_house()
    await late.keep_house()
    gate.open()
    assert (await late.tasks.finished(task)).status == "success"


@pytest.mark.parametrize("applied", [True, False])
async def test_a_step_is_traced_once(lab, applied):
    services = lab.services
    record = await services.lab.ownership.find(await lab.caller().create())
    store = FailingStore(services.store)
    traces = Traces(store, services.artifacts, lab.clock)
    call = SimpleNamespace(tool="appium_gesture", action="back", arguments={}, access=Access.USE)
    traces.record(call, record, Step.begun(), None)
    store.fail(lambda _: True, applied=applied)
    with pytest.raises(StoreUnavailable):
        await traces.flush()
    assert [step.action for step in (await traces.current(record)).steps] == ["back"]
