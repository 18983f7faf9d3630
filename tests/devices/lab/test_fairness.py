"""One caller's waiters keep nobody else from a device, and none waits past its point."""

import asyncio

import pytest

from appium_mcp_devices.lab.pool import queue
from appium_mcp_devices.lab.pool.queue import ABSENCE_SECONDS
from tests.devices.lab.steps import SESSIONS, create_error, queued, task_ending
from tests.support.lab import inventory_for, running_lab, token, until

QUEUEING = {"action": "create", "waitSeconds": 3600, "async": True}


async def enqueue(caller, platform="ios", **arguments):
    return (await caller.call(SESSIONS, platform=platform, **QUEUEING, **arguments)).data["taskId"]


async def serve_next(lab):
    """Take the iPhone from its holder, and return the name of its next one."""
    admin = lab.caller("admin")
    before = (await admin.call("appium_devices", action="get", device="ios-0")).data["sessionId"]
    await admin.call("appium_devices", action="release", device="ios-0")

    async def next_holder():
        device = await admin.device("ios-0")
        return device.get("sessionId", before) != before and device["holder"]

    return (await until(next_holder)).removeprefix("key:")


@pytest.mark.promise(23)
@pytest.mark.parametrize(
    ("queue", "order"),
    [
        ("arrival", "bot bot bot second second tester"),
        ("fair", "bot second tester bot second bot"),
    ],
)
async def test_the_order_of_the_queue(tmp_path, store_url, queue, order):
    async with running_lab(tmp_path, store=store_url, queue=queue) as lab:
        await lab.caller().create("ios")
        await asyncio.gather(*(enqueue(lab.caller("bot")) for _ in range(3)))
        for name in ("second", "second", "tester"):
            last = await enqueue(lab.caller(name))
        assert lab.services.lab.queue.position(last) == order.split().index("tester") + 1
        assert [await serve_next(lab) for _ in order.split()] == order.split()


async def test_callers_who_come_back_at_once_do_not_starve_a_long_line(tmp_path):
    async with running_lab(tmp_path, queue="fair") as lab:
        await lab.caller().create("ios")
        for name in ("bot", "bot", "bot", "second", "tester"):
            await enqueue(lab.caller(name))
        served = []
        for _ in range(9):
            served.append(await serve_next(lab))
            if served[-1] != "bot":
                await enqueue(lab.caller(served[-1]))
        assert served == ["bot", "second", "tester"] * 3


@pytest.mark.promise(30)
async def test_a_full_queue_keeps_nobody_from_a_free_device_or_a_first_place(lab, monkeypatch):
    monkeypatch.setattr(queue, "MAX_WAITERS", 10)
    bot, second = lab.caller("bot"), lab.caller("second")
    for _ in range(2):
        await bot.create("android")
    for _ in range(10):
        await enqueue(bot, "android")
    assert "queue is full" in (await create_error(bot, waitSeconds=60))["message"]
    assert lab.services.lab.queue.position(await enqueue(second, "android")) == 11
    assert "queue is full" in (await create_error(second, waitSeconds=60))["message"]
    await second.create("ios", waitSeconds=60)


@pytest.mark.promise(30)
async def test_an_admin_drops_one_callers_waiters_or_all(tmp_path):
    async with running_lab(tmp_path, auth={"max_sessions": 2}) as lab:
        await lab.caller().create("ios")
        bot, second, admin = map(lab.caller, ("bot", "second", "admin"))
        tasks = [await enqueue(each) for each in (bot, bot, second)]
        dropping = {"action": "drop_waiters", "caller": "key:bot", "reason": "a runaway job"}
        assert (await second.refused("appium_devices", **dropping))["code"] == "insufficient_scope"
        reply = (await admin.call("appium_devices", **dropping)).data
        assert (reply["dropped"], reply["queue"]["length"]) == (2, 1)
        ending = await task_ending(bot, tasks[0])
        assert ending["status"] == "cancelled"
        assert "an admin removed you (a runaway job)" in ending["result"]["error"]["message"]
        await bot.create("android")
        await admin.call("appium_devices", action="drop_waiters")
        assert (await task_ending(second, tasks[2]))["status"] == "cancelled"


async def test_a_waiter_leaves_when_its_credential_is_revoked_or_expires(lab):
    login = await lab.caller_with(None).call("auth_login", apiKey=token("bot"))
    await lab.pass_time(3500)
    await lab.caller().create("ios")
    revoked = await enqueue(lab.caller("second"))
    expired = await enqueue(lab.caller_with(login.data["sessionToken"]))
    staying = await enqueue(lab.caller("tester"))
    await lab.server.auth.authenticator.keys.revoke("second")
    lab.clock.offset += 101
    await lab.services.lab.queue.review()
    await until(lambda: [each.ticket for each in lab.services.lab.queue.waiters] == [staying])
    assert (
        "expired" in (await task_ending(lab.caller("bot"), expired))["result"]["error"]["message"]
    )
    tasks = lab.services.tasks
    ending = await tasks.finished(await tasks.get("key:second", revoked))
    assert "revoked" in ending.error["message"]


async def test_waiters_outlast_a_half_written_inventory_and_not_a_removal(lab):
    holder, path = lab.caller(), lab.server.settings.inventory
    whole, session_id = path.read_text(), await holder.create("ios")
    waiting = await queued(lab, lab.caller("second"))
    late = await enqueue(lab.caller("bot"))

    async def edit(text, seconds):
        path.write_text(text)
        for pause in (0, seconds):
            lab.clock.offset += pause
            for chore in lab.services.lab.chores:
                await chore()

    await edit(whole.partition("[devices.ios-0]")[0], ABSENCE_SECONDS - 10)
    await edit(whole, 0)
    await holder.delete(session_id)
    assert await waiting in lab.appium.sessions
    await edit(inventory_for(lab.appium.url, {"android-0": "android"}), ABSENCE_SECONDS)
    ending = await task_ending(lab.caller("bot"), late)
    assert ending["result"]["error"]["code"] == "no_matching_device"


async def test_a_version_that_is_known_goes_before_one_that_is_not(tmp_path):
    known = {"android-1": 'capabilities = { platformVersion = "14" }'}
    async with running_lab(tmp_path, extra=known) as lab:
        asked = {"capabilities": {"appium:platformVersion": "14"}}
        held = [await lab.caller().create(**asked) for _ in range(2)]
        assert [lab.appium.sessions[each].phone.udid for each in held] == ["android-1", "android-0"]


async def test_a_task_is_cancelled_through_another_process_on_the_file(tmp_path):
    async with running_lab(tmp_path) as one, running_lab(tmp_path, appium=one.appium) as two:
        await one.caller().create("ios")
        task_id = await enqueue(one.caller("bot"))
        reply = await two.caller("bot").call("appium_task", action="cancel", taskId=task_id)
        assert reply.data["status"] == "cancelled"
        assert not one.services.lab.queue.waiters
