import asyncio

import pytest

from tests.devices.lab.steps import SESSIONS, create_error, states, task_ending
from tests.support.faults import Gate, is_create
from tests.support.lab import running_lab, until

CREATE = {"action": "create", "platform": "android"}


async def start(caller, **arguments):
    return (await caller.call(SESSIONS, **CREATE | arguments | {"async": True})).data


async def give_up_on_a_create(lab, caller, **arguments):
    gate = Gate(lab.appium, is_create)
    attempt = asyncio.create_task(caller.create(**arguments))
    await gate.reached.wait()
    attempt.cancel()
    await until(lambda: lab.services.store.scan("unclaimed/"))
    return gate


async def test_a_create_can_run_as_a_task(lab):
    first, second = lab.caller("first"), lab.caller("second")
    held = await first.create("ios")
    task = await start(second, platform="ios", waitSeconds=60)
    assert (task["terminal"], task["idempotentHit"]) == (False, False)
    shown = (await second.call("appium_task", action="get", taskId=task["taskId"])).data
    assert (shown["status"], shown["queuePosition"]) == ("queued", 1)
    await first.delete(held)
    task = await task_ending(second, task["taskId"])
    assert task["status"] == "success"
    assert task["result"]["sessionId"] in lab.appium.sessions


async def test_a_failed_task_carries_its_error(lab):
    task = await task_ending(lab.caller(), (await start(lab.caller(), device="none"))["taskId"])
    assert (task["status"], task["result"]["error"]["code"]) == ("failed", "no_matching_device")


@pytest.mark.promise(6)
@pytest.mark.parametrize("action", ["get", "cancel"])
async def test_a_task_is_its_owners(lab, action):
    task_id = (await start(lab.caller("first"), idempotencyKey="job"))["taskId"]
    for name in ("second", "admin"):
        errors = [
            await lab.caller(name).refused("appium_task", action=action, taskId=each)
            for each in (task_id, "unknown")
        ]
        assert errors[0] == errors[1]
    assert (await start(lab.caller("second"), idempotencyKey="job"))["taskId"] != task_id
    assert (await task_ending(lab.caller("first"), task_id))["status"] == "success"


@pytest.mark.promise(19)
async def test_cancelling_a_starting_create_gives_the_device_back(lab):
    caller, gate = lab.caller(), Gate(lab.appium, is_create)
    task = await start(caller)
    await gate.reached.wait()
    cancelled = await caller.call("appium_task", action="cancel", taskId=task["taskId"])
    assert cancelled.data["status"] == "cancelled"
    gate.open()
    await lab.settle()
    assert not lab.appium.sessions
    assert set((await states(caller)).values()) == {"free"}


async def test_an_idempotency_key_joins_the_first_call(tmp_path, store_url):
    async with running_lab(tmp_path, store=store_url) as lab:
        bot = lab.caller("bot")
        ids = await asyncio.gather(*(bot.create(idempotencyKey="job-7") for _ in range(5)))
        assert set(ids) == set(lab.appium.sessions)
        assert len(lab.appium.sessions) == 1
        assert (await start(bot, idempotencyKey="job-7"))["idempotentHit"]
        assert (await create_error(bot, "ios", idempotencyKey="job-7"))[
            "code"
        ] == "invalid_arguments"


async def test_a_key_can_be_used_again_after_a_retryable_failure(lab):
    held, bot = await lab.caller().create("ios"), lab.caller("bot")
    assert (await create_error(bot, "ios", idempotencyKey="job"))["code"] == "device_busy"
    await lab.caller().delete(held)
    await bot.create("ios", idempotencyKey="job")


@pytest.mark.parametrize("key", [None, "job-7"])
async def test_a_client_that_gave_up_and_retries_takes_no_second_device(lab, key):
    bot = lab.caller("bot")
    gate = await give_up_on_a_create(lab, bot, idempotencyKey=key)
    retry = asyncio.create_task(bot.create(idempotencyKey=key))
    await until(lambda: len(bot.progress) >= 2)
    gate.open()
    assert [await retry] == list(lab.appium.sessions)
    assert len(gate.held) == 1
    await lab.pass_time(120)
    assert len(lab.appium.sessions) == 1


@pytest.mark.promise(19)
async def test_a_create_that_nobody_comes_back_for_is_ended(lab):
    (await give_up_on_a_create(lab, lab.caller("bot"))).open()
    await lab.settle()
    await lab.pass_time(30)
    assert len(lab.appium.sessions) == 1
    await lab.pass_time(31)
    assert not lab.appium.sessions
