"""Phones that are asked for together are leased together or not at all."""

import asyncio

import pytest
from aiohttp import web

from appium_mcp_devices.lab.pool.queue import PATIENCE_SECONDS
from tests.support.lab import KEYS, running_lab, until

pytestmark = pytest.mark.promise(45)
SESSIONS = "appium_session_management"


async def together(caller, *wanted, **more):
    made = await caller.call(SESSIONS, action="create", together=wanted, **more)
    return made.data["sessions"]


async def queued(lab, work, places):
    before, task = len(lab.services.lab.queue.waiters), asyncio.create_task(work)
    await until(lambda: len(lab.services.lab.queue.waiters) == before + places)
    return task


async def test_each_wish_gets_its_own_phone_in_the_order_given(lab):
    made = await together(lab.caller(), "android", "IOS", "android-0")
    phones = [lab.appium.sessions[each["sessionId"]].phone.udid for each in made]
    assert phones == [each["device"] for each in made] == ["android-1", "ios-0", "android-0"]


@pytest.mark.parametrize(
    ("wanted", "code"),
    [
        (["android", "ios"], "device_busy"),
        (["android"] * 3, "no_matching_device"),
        (["android-0", "android-0"], "no_matching_device"),
        (["android", "no-such-tag"], "no_matching_device"),
    ],
)
async def test_one_that_cannot_have_all_takes_none(lab, wanted, code):
    await lab.caller("second").create("ios")
    assert (await lab.caller().refused(SESSIONS, action="create", together=wanted))["code"] == code
    assert (len(lab.appium.sessions), list(lab.services.lab.queue.waiters)) == (1, [])


async def test_a_start_that_fails_gives_the_others_back(lab):
    async def refuse_ios(received):
        if received.path == "/session" and "ios-0" in str(received.body):
            return web.json_response(
                {"value": {"error": "unknown error", "message": "No"}}, status=500
            )
        return None

    lab.appium.intercept = refuse_ios
    await lab.caller().refused(SESSIONS, action="create", together=["android", "ios"])
    await lab.settle()
    assert (lab.appium.sessions, list(lab.services.lab.devices.leases)) == ({}, [])


async def test_all_count_against_the_quota(tmp_path):
    async with running_lab(tmp_path, auth={"max_sessions": 1}) as lab:
        refused = await lab.caller().refused(SESSIONS, action="create", together=["android", "ios"])
        assert refused["code"] == "session_quota_exceeded"
        await lab.caller().create()


@pytest.mark.parametrize("order", ["arrival", "fair"])
async def test_two_pairs_that_wait_for_the_same_phones_do_not_deadlock(tmp_path, order):
    async with running_lab(tmp_path, queue=order) as lab:
        holder, callers = lab.caller("bot"), [lab.caller("first"), lab.caller("second")]
        held = [await holder.create() for _ in range(2)]
        pairs = [
            await queued(lab, together(each, "android", "android", waitSeconds=600), 2)
            for each in callers
        ]
        for session_id in held:
            await holder.delete(session_id)
        for caller, pair in zip(callers, pairs, strict=True):
            for each in await pair:
                await caller.delete(each["sessionId"])


async def test_it_holds_a_phone_back_for_a_while_and_still_gets_its_turn(lab):
    holder, single = lab.caller("bot"), lab.caller("second")
    on_ios, _ = await holder.create("ios"), await holder.create(device="android-1")
    pair = await queued(lab, together(lab.caller(), "android", "ios", waitSeconds=3600), 2)
    behind = await queued(lab, single.create(waitSeconds=3600), 1)
    await lab.tick(PATIENCE_SECONDS - 10)
    assert not behind.done()
    await lab.tick(20)
    session_id = await behind
    await until(lambda: len(lab.services.lab.queue.waiters) == 2)
    next_behind = await queued(lab, single.create(waitSeconds=3600), 1)
    await single.delete(session_id)
    await lab.tick(PATIENCE_SECONDS + 10)
    await holder.delete(on_ios)
    assert (len(await pair), next_behind.done()) == (2, False)
    next_behind.cancel()


async def test_more_than_a_quota_invites_no_retry(tmp_path):
    async with running_lab(tmp_path, auth={"api_keys": KEYS, "max_sessions": 1}) as lab:
        refused = await lab.caller().refused(SESSIONS, action="create", together=["android", "ios"])
    assert (refused["code"], refused["retryable"]) == ("session_quota_exceeded", False)
    assert "you asked for 2" in refused["message"]


async def test_a_platform_that_contradicts_a_wish_is_refused(lab):
    asked = {"action": "create", "together": ["android"], "platform": "ios"}
    assert (await lab.caller().refused(SESSIONS, **asked))["code"] == "invalid_arguments"


async def test_a_phone_that_is_held_back_says_so_and_no_reservation_takes_it(lab):
    await lab.caller("bot").create(device="android-0")
    pair = await queued(lab, together(lab.caller(), "android-0", "ios", waitSeconds=60), 2)
    late = lab.caller("second")
    assert "held back" in (await late.refused(SESSIONS, action="create", platform="ios"))["message"]
    reserving = {"action": "reserve", "platform": "ios", "until": "5m"}
    assert (await late.refused("appium_devices", **reserving))["code"] == "device_busy"
    pair.cancel()
