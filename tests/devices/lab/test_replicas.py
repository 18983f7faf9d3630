"""Two servers on one Redis."""

import asyncio

import pytest

from tests.devices.lab.steps import SESSIONS, create_error, queued, task_ending
from tests.support.faults import Gate, ends_with
from tests.support.lab import Clock, running_lab, simulated_appium, token, until

pytestmark = pytest.mark.real


@pytest.fixture
async def replicas(tmp_path, redis_server):
    async with simulated_appium() as appium:
        auth = {"max_sessions": 2, "rate_limit": "200/600000"}
        shared = {"appium": appium, "store": redis_server.url, "clock": Clock(), "auth": auth}
        async with running_lab(tmp_path, **shared) as one, running_lab(tmp_path, **shared) as two:
            yield one, two


@pytest.mark.promise(3, 18)
async def test_leases_and_quotas_hold_across_replicas(replicas):
    async def codes(name, platform):
        attempts = (
            each.caller(name).attempt(SESSIONS, action="create", platform=platform)
            for each in replicas * 5
        )
        return [each.code for each in await asyncio.gather(*attempts)]

    assert (await codes("first", "ios")).count(None) == 1
    assert (await codes("first", "android")).count(None) == 1
    assert len(replicas[0].appium.sessions) == 2


@pytest.mark.promise(21)
async def test_any_replica_serves_a_session_one_command_at_a_time(replicas):
    one, two = replicas
    session_id = await one.caller().create()
    gate = Gate(one.appium, ends_with("/rect"))
    calls = [asyncio.create_task(each.caller().call("appium_get_window_size")) for each in replicas]
    await until(lambda: all(r.services.lab.activity.calls_in_flight(session_id) for r in replicas))
    await gate.reached.wait()
    await two.caller("second").call("auth_whoami")
    assert len(gate.held) == 1
    gate.open()
    await asyncio.gather(*calls)
    await two.caller().delete(session_id)
    error = await one.caller().refused("appium_get_window_size", sessionId=session_id)
    assert error["code"] == "session_ended"


@pytest.mark.promise(23)
async def test_one_queue_serves_both(replicas):
    holder = replicas[0].caller()
    session_id = await holder.create("ios")
    callers = [
        replicas[n % 2].caller(name) for n, name in enumerate(("second", "bot", "tester"), 1)
    ]
    creates = [await queued(replicas[0], each) for each in callers]
    for caller, create in zip(callers, creates, strict=True):
        await holder.delete(session_id)
        holder, session_id = caller, await create


async def test_a_task_is_joined_and_cancelled_from_the_other_replica(replicas):
    one, two = replicas
    await one.caller().create("ios")
    asked = {"action": "create", "platform": "ios", "waitSeconds": 60, "idempotencyKey": "job"}
    task_id = (await one.caller("bot").call(SESSIONS, **asked, **{"async": True})).data["taskId"]
    joined = asyncio.create_task(create_error(two.caller("bot"), "ios", idempotencyKey="job"))
    await until(lambda: two.services.lab.queue.waiters)
    await asyncio.sleep(0)
    again = await two.caller("bot").call(SESSIONS, **asked, **{"async": True})
    assert (again.data["taskId"], again.data["idempotentHit"]) == (task_id, True)
    await two.caller("bot").call("appium_task", action="cancel", taskId=task_id)
    assert (await task_ending(two.caller("bot"), task_id))["status"] == "cancelled"
    assert (await joined)["code"] == "cancelled"


@pytest.mark.promise(20)
async def test_use_on_one_replica_keeps_the_other_from_expiring_a_session(replicas):
    one, two = replicas
    await one.caller().create()
    await one.pass_time(500)
    await two.caller().call("appium_get_window_size")
    await two.pass_time(1)
    await one.pass_time(500)
    assert one.appium.sessions


@pytest.mark.promise(11)
async def test_tokens_revocation_and_rates_hold_across_replicas(replicas):
    one, two = replicas
    login = await one.caller_with(None).call("auth_login", apiKey=token("first"))
    elsewhere = two.caller_with(login.data["sessionToken"])
    await elsewhere.call("auth_whoami")
    await one.server.auth.authenticator.keys.revoke("first")
    assert (await elsewhere.refused("auth_whoami"))["code"] == "invalid_credential"

    calls = [await each.caller("bot").attempt(SESSIONS, action="list") for each in replicas * 110]
    assert [each.code for each in calls].count(None) == 200


async def test_a_key_that_is_revoked_while_it_waits_gets_no_device(replicas):
    one, two = replicas
    held = await one.caller().create("ios")
    queueing = {"action": "create", "platform": "ios", "waitSeconds": 60, "async": True}
    task = (await one.caller("second").call(SESSIONS, **queueing)).data
    assert (task["status"], task["queuePosition"]) == ("queued", 1)
    behind = await queued(one, one.caller("bot"))
    await two.server.auth.authenticator.keys.revoke("second")
    await one.caller().delete(held)
    assert [await behind] == list(one.appium.sessions)
    ended = await one.services.tasks.get("key:second", task["taskId"])
    assert "was revoked" in ended.error["message"]
