"""Whose session a call means, and what becomes of the device."""

import asyncio
import gc
import re

import pytest
from aiohttp import web

from appium_mcp_devices.lab.sessions.ownership import SessionRecord
from tests.devices.lab.steps import SESSIONS, create_error, states
from tests.support.faults import Gate, answer_with, ends_with, w3c_error
from tests.support.lab import inventory_for, running_lab, until


async def test_create_answers_as_appium_mcp_does(lab, platform):
    text = (await lab.caller().call(SESSIONS, action="create", platform=platform.upper())).text
    (session_id,) = lab.appium.sessions
    assert text.startswith(
        f"{platform.upper()} session created successfully with ID: {session_id}\n"
    )
    assert text.endswith("Active sessions: 1")
    assert not re.search("error|failed", text, re.IGNORECASE)


@pytest.mark.promise(2)
async def test_a_tap_without_an_id_lands_on_the_callers_own_device(lab):
    first, second = lab.caller("first"), lab.caller("second")
    mine, theirs = [lab.appium.sessions[await each.create()].phone for each in (first, second)]
    await first.call("appium_gesture", action="tap", x=5, y=5)
    assert (len(mine.events), len(theirs.events)) == (1, 0)


@pytest.mark.promise(1, 2)
async def test_with_two_sessions_a_caller_must_say_which(lab):
    caller = lab.caller()
    android, ios = await caller.create("android"), await caller.create("ios")
    foreign = await lab.caller("second").create()
    error = await caller.refused("appium_get_window_size")
    listing = (await caller.call(SESSIONS, action="list")).text
    assert error["code"] == "session_required"
    for text in (error["message"], listing):
        assert (android in text, ios in text, foreign in text) == (True, True, False)

    await caller.call(SESSIONS, action="select", sessionId=ios)
    assert "Width: 390" in (await caller.call("appium_get_window_size")).text
    assert f"sessionId={ios} (active)" in (await caller.call(SESSIONS, action="list")).text
    await caller.call(SESSIONS, action="delete")
    assert "Width: 1080" in (await caller.call("appium_get_window_size")).text


@pytest.mark.parametrize(
    ("rule", "refused"), [("services", ["bot"]), ("all", ["bot", "first"]), ("none", [])]
)
async def test_who_must_always_name_a_session(tmp_path, rule, refused):
    async with running_lab(tmp_path, require_session_id=rule) as lab:
        for name in ("bot", "first"):
            await lab.caller(name).create()
            reply = await lab.caller(name).attempt("appium_get_window_size")
            assert reply.code == ("session_required" if name in refused else None)


async def test_ownership_can_be_switched_off(tmp_path):
    async with running_lab(tmp_path, auth={"enforce_ownership": False}) as lab:
        session_id = await lab.caller("first").create()
        await lab.caller("second").call("appium_get_window_size", sessionId=session_id)


async def test_only_the_listed_tools_may_open_sessions(tmp_path):
    async with running_lab(tmp_path, auth={"session_tools": ["select_device"]}) as lab:
        assert (await create_error(lab.caller()))["code"] == "not_allowed"


@pytest.mark.promise(3)
async def test_of_ten_simultaneous_creates_one_gets_the_device(tmp_path, store_url):
    async with running_lab(tmp_path, store=store_url) as lab:
        callers = [lab.caller(name) for name in ("first", "second") * 5]
        replies = await asyncio.gather(
            *(each.attempt(SESSIONS, action="create", platform="ios") for each in callers)
        )
        assert sorted(str(each.code) for each in replies) == ["None"] + ["device_busy"] * 9
        assert sum(each.path == "/session" for each in lab.commands()) == 1


@pytest.mark.promise(18)
async def test_a_quota_holds_under_simultaneous_creates(tmp_path, store_url):
    async with running_lab(tmp_path, store=store_url, auth={"max_sessions": 2}) as lab:
        caller = lab.caller("bot")
        replies = await asyncio.gather(
            *(
                caller.attempt(SESSIONS, action="create", platform="android", waitSeconds=5)
                for _ in range(10)
            )
        )
        assert [each.code for each in replies].count("session_quota_exceeded") == 8
        assert (await create_error(caller, "ios"))["code"] == "session_quota_exceeded"
        await caller.call(SESSIONS, action="list")
        await caller.delete(next(iter(lab.appium.sessions)))
        await caller.create("ios")


@pytest.mark.promise(21)
async def test_commands_run_in_order_and_a_hung_device_delays_nobody_else(tmp_path, store_url):
    async with running_lab(tmp_path, store=store_url) as lab:
        first, second = lab.caller("first"), lab.caller("second")
        hung = await first.create()
        await second.create()
        gate = Gate(lab.appium, lambda received: hung in received.path)
        taps = []
        for x in range(1, 6):
            taps.append(asyncio.create_task(first.call("appium_gesture", action="tap", x=x, y=1)))
            await until(lambda x=x: lab.services.lab.activity.calls_in_flight(hung) == x)
        await gate.reached.wait()
        await second.call("appium_gesture", action="tap", x=1, y=1)
        assert len(gate.held) == 1
        gate.open()
        await asyncio.gather(*taps)
        events = lab.appium.sessions[hung].phone.events
        assert [each.detail[0] for each in events] == [1, 2, 3, 4, 5]


@pytest.mark.promise(24)
async def test_calls_cannot_pile_up_without_end_behind_a_hung_device(lab):
    caller = lab.caller()
    session_id = await caller.create()
    gate = Gate(lab.appium, ends_with("/rect"))
    calls = [asyncio.create_task(caller.attempt("appium_get_window_size")) for _ in range(150)]
    await until(lambda: sum(each.done() for each in calls) == 50)
    assert lab.services.lab.activity.calls_in_flight(session_id) == 100
    gate.open()
    codes = [each.code for each in await asyncio.gather(*calls)]
    assert (codes.count(None), codes.count("rate_limited")) == (100, 50)


@pytest.mark.promise(22)
@pytest.mark.parametrize("fault", ["error", "not json", "hang up", "silence"])
async def test_a_failed_click_is_sent_once(tmp_path, fault):
    async def misbehave(received):
        if not received.path.endswith("/click"):
            return None
        if fault == "silence":
            await asyncio.Event().wait()
        if fault == "hang up":
            raise asyncio.CancelledError
        return w3c_error() if fault == "error" else web.Response(status=502, text="<html>")

    async with running_lab(tmp_path, command_timeout_ms=1000) as lab:
        caller = lab.caller()
        await caller.create()
        element = await caller.find("sign-in")
        lab.appium.intercept = misbehave
        error = await caller.refused("appium_gesture", action="tap", elementUUID=element)
        expected = {"hang up": "appium_unreachable", "silence": "timeout"}.get(
            fault, "device_error"
        )
        assert (error["code"], error["retryable"]) == (expected, False)
        assert sum(each.path.endswith("/click") for each in lab.commands()) == 1


async def test_a_read_is_sent_again_when_its_connection_breaks(driving):
    hang_ups = [asyncio.CancelledError]

    async def hang_up_once(received):
        if hang_ups:
            raise hang_ups.pop()

    driving.lab.appium.intercept = hang_up_once
    assert await driving.caller.find("sign-in")


async def test_appiums_errors_show_nothing_of_its_host(driving):
    said = "Command '/home/lab/sdk/adb -P 5037' failed, see http://10.0.0.7:4723/logs"
    answer_with(driving.lab.appium, ends_with("/rect"), lambda: w3c_error(message=said))
    message = (await driving.caller.refused("appium_get_window_size"))["message"]
    assert "failed" in message
    assert not re.search("/home|10.0.0.7", message)


@pytest.mark.promise(14)
async def test_a_servers_login_is_sent_to_it_and_shown_to_nobody(tmp_path, capfd):
    logins = []

    async def cloud(request):
        logins.append(request.headers.get("Authorization"))
        return w3c_error("session not created")

    runner = web.ServerRunner(web.Server(cloud))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://tenant:hunter2@127.0.0.1:{runner.addresses[0][1]}"
    async with running_lab(tmp_path, inventory=inventory_for(url)) as lab:
        shown = [await create_error(lab.caller())]
        await runner.cleanup()
        shown.append(await create_error(lab.caller()))
        assert [each["code"] for each in shown] == ["device_error", "appium_unreachable"]
        assert set((await states(lab.caller())).values()) == {"unavailable"}
        assert not re.search("tenant|hunter2", f"{shown}{lab.audit}{capfd.readouterr()}")
    assert set(logins) == {"Basic dGVuYW50Omh1bnRlcjI="}


@pytest.mark.promise(13)
async def test_no_credential_is_sent_to_appium(driving):
    await driving.caller.call("appium_set_value", strategy="text", selector="username", text="x")
    await driving.caller.create("android", capabilities={"appium:noReset": True})
    assert "ak_" not in str(driving.lab.appium.requests)


async def test_a_server_url_that_cannot_be_read_is_refused_as_an_unknown_one_is(lab):
    errors = [
        await lab.caller().refused(SESSIONS, action="create", platform="ios", remoteServerUrl=url)
        for url in ("http://[]@", "http://127.0.0.1:1")
    ]
    assert [each["code"] for each in errors] == ["not_allowed"] * 2


@pytest.mark.promise(2)
async def test_select_device_steers_only_its_callers_next_create(lab):
    first = lab.caller("first")
    listed = (await first.call("select_device", platform="android")).text.splitlines()
    assert listed[:2] == ["1. android-0", "2. android-1"]
    chosen = await first.call("select_device", platform="android", deviceUdid="android-1")
    assert chosen.data["capabilities"] == {"appium:udid": "android-1"}
    second = lab.caller("second")
    others = await second.create()
    assert lab.appium.sessions[others].phone.udid == "android-0"
    await second.delete(others)
    assert lab.appium.sessions[await first.create()].phone.udid == "android-1"
    await lab.settle()
    assert lab.appium.sessions[await first.create()].phone.udid == "android-0"
    error = await first.refused("select_device", platform="ios", iosDeviceType="simulator")
    assert error["code"] == "no_matching_device"


async def test_ended_sessions_do_not_stay_in_memory(lab):
    caller, ended = lab.caller(), set()
    for _ in range(5):
        session_id = await caller.create("ios")
        await caller.call("appium_get_window_size")
        await caller.delete(session_id)
        await lab.settle()
        ended.add(session_id)
    gc.collect()
    kept = {each.id for each in gc.get_objects() if type(each) is SessionRecord}
    assert len(kept & ended) <= 1  # A device keeps its latest.
