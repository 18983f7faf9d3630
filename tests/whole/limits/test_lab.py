"""Queues, tasks, leases and their lifetimes. A count that is slow to reach is lowered."""

import asyncio
from collections import Counter

import pytest

from appium_mcp.rules import tasks
from appium_mcp.tools.lab.device_views import MAX_WAITERS_SHOWN
from appium_mcp_devices.inventory.tables import MAX_SLOTS
from appium_mcp_devices.lab.pool import leases, queue
from appium_mcp_store.copies import MAX_COPIES, MISSING, Copies
from tests.devices.lab.steps import SESSIONS, create_error, states, task_ending
from tests.support.lab import running_lab, simulated_appium, until

pytestmark = pytest.mark.promise(24)

LOWERED = 5
QUEUEING = {"action": "create", "platform": "ios", "waitSeconds": 600, "async": True}


async def test_waiters_of_all_callers_together(lab, monkeypatch):
    monkeypatch.setattr(queue, "MAX_WAITERS", LOWERED)
    await lab.caller().create("ios")
    callers = [lab.caller(name) for name in ("second", "bot")] * 10 * LOWERED
    tasks = await asyncio.gather(*(each.call(SESSIONS, **QUEUEING) for each in callers))

    async def outcome(caller, task_id):
        task = (await caller.call("appium_task", action="get", taskId=task_id)).data
        if lab.services.lab.queue.position(task_id):
            return "waiting"
        return task["terminal"] and task["result"]["error"]["code"]

    outcomes = [
        await until(lambda caller=caller, task=task: outcome(caller, task.data["taskId"]))
        for caller, task in zip(callers, tasks, strict=True)
    ]
    assert Counter(outcomes) == {"waiting": LOWERED, "device_busy": len(callers) - LOWERED}


async def test_running_tasks_of_one_caller(lab, monkeypatch):
    monkeypatch.setattr(tasks, "MAX_RUNNING_PER_OWNER", LOWERED)
    await lab.caller().create("ios")
    bot = lab.caller("bot")
    replies = await asyncio.gather(*(bot.attempt(SESSIONS, **QUEUEING) for _ in range(100)))
    assert Counter(each.code for each in replies) == {None: LOWERED, "rate_limited": 100 - LOWERED}
    await lab.caller("second").call(SESSIONS, **QUEUEING)

    task_id = next(each.data["taskId"] for each in replies if each.data)
    await bot.call("appium_task", action="cancel", taskId=task_id)
    await task_ending(bot, task_id)
    await bot.call(SESSIONS, **QUEUEING)


async def test_waiters_shown_in_the_list_of_devices(lab):
    caller = lab.caller()
    await caller.create("ios")
    for length in (MAX_WAITERS_SHOWN, 3 * MAX_WAITERS_SHOWN):
        for _ in range(length - len(lab.services.lab.queue.waiters)):
            await caller.call(SESSIONS, **QUEUEING)
        await until(lambda length=length: len(lab.services.lab.queue.waiters) == length)
        shown = (await caller.call("appium_devices", action="list")).data["queue"]
        assert (shown["length"], len(shown["waiting"])) == (length, MAX_WAITERS_SHOWN)


async def test_sessions_on_one_appium_host(tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "PORT_SLOTS", LOWERED)
    phones = {f"android-{number}": "android" for number in range(2 * LOWERED)}
    async with simulated_appium(phones) as appium, running_lab(tmp_path, appium=appium) as lab:
        caller = lab.caller()
        held = [await caller.create() for _ in range(LOWERED)]
        for _ in range(10 * LOWERED):
            error = await create_error(caller)
            assert (error["code"], "already runs" in error["message"]) == ("device_busy", True)
        await caller.delete(held[0])
        await caller.create()


async def test_slots_on_a_server(tmp_path):
    async with simulated_appium() as grid:
        inventory = f'[servers.grid]\nurl = "{grid.url}"\nslots = '
        async with running_lab(tmp_path, inventory=f"{inventory}{MAX_SLOTS}") as lab:
            await lab.caller().create()
            assert len(await states(lab.caller())) == MAX_SLOTS
        with pytest.raises(Exception, match=rf"slots.*{MAX_SLOTS}"):
            async with running_lab(tmp_path, inventory=f"{inventory}{10**12}"):
                pass


async def test_a_session_in_use_lasts_to_its_age_limit(driving):
    settings, caller = driving.lab.server.settings, driving.caller
    # The margin is for the real time that passes meanwhile.
    pause = settings.idle_timeout_ms / 1000 - 60
    for _ in range(int(settings.max_session_ms / 1000 // pause)):
        await driving.lab.pass_time(pause)
        await caller.call("appium_get_window_size")
    await driving.lab.pass_time(pause)
    assert "age limit" in (await caller.refused("appium_get_window_size"))["message"]


async def test_a_finished_task_is_kept_for_a_while(lab):
    caller = lab.caller()
    task_id = (await caller.call(SESSIONS, **QUEUEING)).data["taskId"]
    await task_ending(caller, task_id)
    for seconds, code in (
        (tasks.KEEP_SECONDS - 60, None),
        (tasks.KEEP_SECONDS, "task_not_found"),
    ):
        await lab.pass_time(seconds)
        assert (await caller.attempt("appium_task", action="get", taskId=task_id)).code == code


@pytest.mark.parametrize("count", [MAX_COPIES, 5 * MAX_COPIES])
def test_local_copies_of_store_entries(count):
    copies, keys = Copies(), list(map(str, range(count)))
    for key in keys:
        copies.put(key, "value", life_ms=-1)
    assert sum(copies.get(key) is not MISSING for key in keys) == MAX_COPIES
