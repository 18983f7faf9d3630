import asyncio

import pytest

from appium_mcp_devices.lab.pool.queue import MAX_WAITERS_PER_OWNER
from tests.devices.lab.steps import SESSIONS, create_error, queued, states
from tests.support.lab import inventory_for, running_lab, simulated_appium, until

TAGGED = {
    "android-0": 'tags = ["Tablet"]\ncapabilities = { platformVersion = "14" }',
    "android-1": 'allow = ["role:qa", "key:second"]\ncapabilities = { platformVersion = "15" }',
}


@pytest.mark.parametrize(
    ("asked", "udid"),
    [
        ({"device": "tablet"}, "android-0"),
        ({"device": " ANDROID-1 "}, "android-1"),
        ({"capabilities": {"platformName": "iOS"}}, "ios-0"),
        ({"platform": "android", "capabilities": {"appium:platformVersion": "15.0"}}, "android-1"),
    ],
)
async def test_a_device_is_picked_by_name_tag_platform_or_version(tmp_path, asked, udid):
    async with running_lab(tmp_path, extra=TAGGED) as lab:
        await lab.caller("tester").call(SESSIONS, action="create", **asked)
        assert [each.phone.udid for each in lab.appium.sessions.values()] == [udid]


async def test_a_device_that_is_not_allowed_does_not_exist_for_that_caller(tmp_path):
    async with running_lab(tmp_path, extra=TAGGED) as lab:
        first = lab.caller("first")
        assert list(await states(first)) == ["android-0", "ios-0"]
        hidden, unknown = [
            await create_error(first, device=name, waitSeconds=600)
            for name in ("android-1", "none")
        ]
        assert hidden == unknown
        assert hidden["code"] == "no_matching_device"
        assert "android-0 (android, Tablet); ios-0 (ios)." in hidden["message"]
        await lab.caller("second").create(device="android-1")


@pytest.mark.promise(23)
async def test_waiters_are_served_in_order_and_told_their_position(tmp_path, store_url):
    async with running_lab(tmp_path, store=store_url) as lab:
        holder = lab.caller("first")
        session_id = await holder.create("ios")
        callers = [lab.caller(name) for name in ("second", "bot", "tester", "second")]
        creates = [await queued(lab, each) for each in callers]
        await until(lambda: callers[-1].progress)
        assert callers[-1].progress == ["Waiting for a device: position 4 in the queue"]
        for caller, create in zip(callers, creates, strict=True):
            await holder.delete(session_id)
            assert (await create_error(lab.caller("admin"), "ios"))["code"] == "device_busy"
            holder, session_id = caller, await create


@pytest.mark.promise(23)
async def test_a_waiter_for_one_device_holds_up_nobody_whom_another_suits(lab):
    holder = lab.caller("first")
    held = [await holder.create(device=name) for name in ("android-0", "android-1")]
    choosy = await queued(lab, lab.caller("second"), "android", device="android-0")
    easy = await queued(lab, lab.caller("bot"), "android")
    await holder.delete(held[1])
    assert lab.appium.sessions[await easy].phone.udid == "android-1"
    await holder.delete(held[0])
    assert lab.appium.sessions[await choosy].phone.udid == "android-0"


@pytest.mark.promise(19)
async def test_leaving_the_queue_or_timing_out_gives_back_the_quota(tmp_path):
    async with running_lab(tmp_path, auth={"max_sessions": 1}) as lab:
        await lab.caller("first").create("ios")
        second = lab.caller("second")
        error = await create_error(second, "ios", waitSeconds=0.05)
        assert (error["code"], error["retryable"]) == ("device_busy", True)
        (await queued(lab, second)).cancel()
        await until(lambda: not lab.services.lab.queue.waiters)
        await second.create("android")


@pytest.mark.promise(1)
async def test_only_an_admin_sees_who_holds_and_who_waits(lab):
    session_id = await lab.caller("first").create("ios", label="nightly")
    waiting = await queued(lab, lab.caller("second"))
    other, admin = [
        await lab.caller(n).call("appium_devices", action="list") for n in ("bot", "admin")
    ]
    assert other.data["queue"] == {"length": 1, "waiting": []}
    for private in (session_id, "key:first", "nightly", "key:second"):
        assert private in admin.text
        assert private not in other.text
    waiting.cancel()


@pytest.mark.promise(24)
async def test_a_full_queue_refuses_at_once(lab):
    await lab.caller("first").create("ios")
    bot, asked = lab.caller("bot"), {"platform": "ios", "waitSeconds": 600, "async": True}
    for _ in range(MAX_WAITERS_PER_OWNER):
        await bot.call(SESSIONS, action="create", **asked)
    error = await create_error(bot, "ios", waitSeconds=600)
    assert (error["code"], error["retryAfterMs"]) == ("device_busy", 30_000)
    await lab.caller("second").create("android")


async def test_slots_queue_as_devices_do(tmp_path):
    async with simulated_appium() as grid:
        inventory = f'[servers.cloud]\nurl = "{grid.url}"\nslots = 2'
        async with running_lab(tmp_path, inventory=inventory, appium=grid) as lab:
            caller, choice = lab.caller("bot"), {"appium:deviceName": "Pixel 8"}
            held = [await caller.create("android", capabilities=choice), await caller.create("ios")]
            asked = lab.commands()[0].body["capabilities"]["alwaysMatch"]
            assert choice.items() <= asked.items()
            assert not asked.keys() & {"appium:udid", "appium:systemPort"}
            push = {"action": "push", "remotePath": "/note", "payloadBase64": "aGk="}
            error = await caller.refused("appium_mobile_file", sessionId=held[1], **push)
            assert "allow_install" in error["message"]
            third = await queued(lab, caller, "android")
            await caller.delete(held[1])
            assert await third in grid.sessions


async def test_a_live_host_is_used_when_another_is_down(tmp_path):
    async with simulated_appium({"a": "android"}) as one, simulated_appium({"b": "android"}) as two:
        inventory = inventory_for(one.url, {"a": "android"}) + inventory_for(
            two.url, {"b": "android"}
        ).replace("lab", "other")
        async with running_lab(tmp_path, inventory=inventory) as lab:
            await lab.pass_time()
            await one.stop()
            assert await lab.caller().create() in two.sessions
            assert await states(lab.caller()) == {"a": "unavailable", "b": "busy"}

            waiting = await queued(lab, lab.caller("second"), "android")
            await one.start(int(one.url.rpartition(":")[2]))
            await lab.pass_time(5)
            assert await waiting in one.sessions


@pytest.mark.promise(3)
async def test_with_no_inventory_a_udid_is_leased_and_no_udid_holds_the_platform(tmp_path):
    async with running_lab(tmp_path, inventory=False) as lab:
        first, second = lab.caller("first"), lab.caller("second")
        zero, one = ({"appium:udid": f"android-{n}"} for n in range(2))
        held = await first.create(capabilities=zero)
        for capabilities in (zero, {"udid": "ANDROID-0"}, {}, {"udid": "auto"}):
            assert (await create_error(second, capabilities=capabilities))["code"] == "device_busy"
        await second.delete(await second.create(capabilities=one))
        await first.delete(held)

        replies = await asyncio.gather(
            first.attempt(SESSIONS, action="create", platform="android"),
            second.attempt(SESSIONS, action="create", platform="android", capabilities=one),
        )
        assert {each.code for each in replies} == {None, "device_busy"}
        await second.create("ios")
