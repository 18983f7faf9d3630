"""No device leaks and no session is lost."""

import asyncio

import pytest

from tests.devices.lab.steps import SESSIONS, create_error, queued, states
from tests.support.faults import Gate, answer_with, ends_with, is_create, is_delete, w3c_error
from tests.support.lab import Clock, inventory_for, running_lab, simulated_appium, until


@pytest.mark.promise(19)
async def test_an_idle_session_ends_and_its_owner_is_told_why(driving):
    lab, caller = driving.lab, driving.caller
    await lab.pass_time(590)
    await caller.call("appium_get_window_size")
    await lab.pass_time(590)
    assert lab.appium.sessions
    await lab.pass_time(11)
    assert not lab.appium.sessions
    assert set((await states(caller)).values()) == {"free"}
    for named in ({}, {"sessionId": driving.session_id}):
        error = await caller.refused("appium_get_window_size", **named)
        assert error["code"] == "session_ended"
        assert "expired after 10 min" in error["message"]
    other = await lab.caller("second").refused(
        "appium_get_window_size", sessionId=driving.session_id
    )
    assert other["code"] == "not_session_owner"
    await caller.create()
    await caller.call("appium_get_window_size")


async def test_a_session_in_use_still_ends_at_its_age_limit(tmp_path):
    async with running_lab(tmp_path, max_session_ms=300_000) as lab:
        await lab.caller().create()
        await lab.pass_time(301)
        assert "age limit" in (await lab.caller().refused("appium_get_window_size"))["message"]


@pytest.mark.promise(20)
async def test_a_long_command_is_not_idleness(driving):
    gate = Gate(driving.lab.appium, ends_with("/rect"))
    command = asyncio.create_task(driving.caller.call("appium_get_window_size"))
    await gate.reached.wait()
    await driving.lab.pass_time(3000)
    gate.open()
    await command
    await driving.lab.pass_time(1)
    await driving.caller.call("appium_get_window_size")


@pytest.mark.promise(3, 20)
async def test_sessions_and_leases_outlive_a_restart(tmp_path, store_url):
    clock = Clock()
    async with simulated_appium() as appium:
        async with running_lab(tmp_path, appium=appium, store=store_url, clock=clock) as lab:
            kept, lost = await lab.caller().create("ios"), await lab.caller("bot").create()
            clock.offset += 500
            await lab.caller().call("appium_get_window_size")
        del appium.sessions[lost]
        clock.offset += 500
        async with running_lab(tmp_path, appium=appium, store=store_url, clock=clock) as lab:
            await lab.pass_time()
            await lab.pass_time()
            assert await states(lab.caller()) == {
                "android-0": "free",
                "android-1": "free",
                "ios-0": "busy",
            }
            await lab.caller().call("appium_get_window_size", sessionId=kept)
            error = await lab.caller("second").refused("appium_get_window_size", sessionId=kept)
            assert error["code"] == "not_session_owner"


@pytest.mark.promise(9, 19)
@pytest.mark.parametrize("noticed_by", ["a call", "upkeep"])
async def test_after_appium_restarts_the_device_is_reset_and_freed(driving, noticed_by):
    lab, caller = driving.lab, driving.caller
    await caller.call("appium_mobile_clipboard", action="set", content="private")
    await lab.appium.stop()
    assert (await caller.refused("appium_get_window_size"))["code"] == "appium_unreachable"
    await lab.appium.start(int(lab.appium.url.rpartition(":")[2]))
    if noticed_by == "upkeep":
        await lab.pass_time(31)
        assert (await caller.call(SESSIONS, action="list")).text == "No active sessions found."
    assert (await caller.refused("appium_get_window_size"))["code"] == "session_ended"
    await lab.settle()
    await lab.pass_time(5)
    assert set((await states(caller)).values()) == {"free"}
    assert not driving.phone.clipboard
    assert not lab.appium.sessions


@pytest.mark.promise(19)
async def test_a_refused_create_holds_nothing_and_a_phone_that_keeps_refusing_is_checked(lab):
    caller = lab.caller()
    answer_with(lab.appium, is_create, lambda: w3c_error("session not created", "WDA is dead"))
    for state in ("free", "free", "quarantined"):
        assert "WDA is dead" in (await create_error(caller, "ios"))["message"]
        assert (await states(caller))["ios-0"] == state
    await lab.pass_time()
    assert (await caller.device("ios-0"))["reason"] == "It failed its check"
    assert "WDA is dead" in (await lab.caller("admin").device("ios-0"))["reason"]
    lab.appium.intercept = None
    await lab.pass_time(6)
    await caller.create("ios")


@pytest.mark.promise(9, 19)
async def test_a_create_with_an_unknown_outcome_quarantines_the_device(tmp_path):
    async with running_lab(tmp_path, start_timeout_ms=300, auth={"max_sessions": 1}) as lab:
        caller, gate = lab.caller(), Gate(lab.appium, is_create)
        error = await create_error(caller, "ios")
        assert (error["code"], error["retryable"]) == ("timeout", True)
        gate.open()
        await until(lambda: lab.appium.sessions)
        device = await caller.device("ios-0")
        assert (device["state"], device["capabilities"]["create"]) == ("quarantined", False)
        assert "unseen" in device["reason"]
        assert (await create_error(caller, "ios"))["code"] == "device_busy"
        await lab.pass_time(6)
        assert not lab.appium.sessions
        await caller.create("ios")


@pytest.mark.promise(9)
@pytest.mark.parametrize("failing", [is_delete, ends_with("/execute/sync")], ids=["quit", "reset"])
async def test_a_device_that_is_not_clean_stays_out_until_it_passes_a_check(driving, failing):
    lab, name = driving.lab, driving.phone.udid
    answer_with(lab.appium, failing, w3c_error)
    assert "out of the pool" in (await driving.caller.delete(driving.session_id)).text
    waiting = await queued(lab, lab.caller("second"), None, device=name)
    lab.clock.offset += 6
    await until(lambda: any(each.failed_checks for each in lab.services.lab.devices.leases))
    assert (await driving.caller.device(name))["state"] == "quarantined"
    lab.appium.intercept = None
    await lab.pass_time(11)
    assert [await waiting] == list(lab.appium.sessions)


@pytest.mark.promise(5)
async def test_an_admin_releases_drains_and_enables(driving):
    lab, admin, name = driving.lab, driving.lab.caller("admin"), driving.phone.udid
    for action in ("release", "drain", "enable"):
        error = await lab.caller("second").refused("appium_devices", action=action, device=name)
        assert error["code"] == "insufficient_scope"

    drained = await admin.call("appium_devices", action="drain", device=name, reason="new screen")
    assert (drained.data["state"], drained.data["draining"]) == ("busy", True)
    await driving.caller.call("appium_get_window_size")
    await admin.call("appium_devices", action="release", device=name, reason="repair")
    assert lab.audit[-1]["notes"]["releasedFrom"] == "key:first"
    error = await driving.caller.refused("appium_get_window_size")
    assert "an admin released its device (repair)" in error["message"]
    await lab.settle()
    assert not lab.appium.sessions
    assert (await admin.device(name))["reason"] == "new screen"

    waiting = await queued(lab, driving.caller, None, device=name)
    await admin.call("appium_devices", action="enable", device=name)
    await waiting
    (use,) = (await admin.call("appium_devices", action="usage")).data["callers"]
    assert (use["caller"], use["sessions"]) == ("key:first", 1)


@pytest.mark.promise(5, 19)
async def test_a_release_stops_a_call_that_would_go_on_for_a_minute(driving):
    lab = driving.lab
    waiting = asyncio.create_task(
        driving.caller.refused("appium_wait", strategy="text", selector="Never", timeoutMs=60_000)
    )
    await until(lab.commands)
    await lab.caller("admin").call("appium_devices", action="release", device=driving.phone.udid)
    assert "an admin released" in (await waiting)["message"]
    await lab.settle()
    assert set((await states(driving.caller)).values()) == {"free"}


async def test_an_admin_can_vouch_for_a_quarantined_device(driving):
    answer_with(driving.lab.appium, is_delete, w3c_error)
    await driving.caller.delete(driving.session_id)
    admin = driving.lab.caller("admin")
    enabling = {"action": "enable", "device": driving.phone.udid}
    assert "being checked" in (await admin.call("appium_devices", **enabling)).data["note"]
    await driving.lab.pass_time()
    enabled = await admin.call("appium_devices", **enabling, force=True)
    assert enabled.data["state"] == "free"


@pytest.mark.promise(3)
async def test_the_inventory_is_followed_as_it_is_edited(lab, capsys):
    caller, path = lab.caller(), lab.server.settings.inventory
    session_id = await caller.create("ios")
    path.write_text("[devices.broken")
    await lab.pass_time()
    assert len(await states(caller)) == 3
    assert "inventory is broken" in capsys.readouterr().err

    renamed = inventory_for(lab.appium.url, {"ios-0": "ios"}).replace(
        "devices.ios-0", "devices.new"
    )
    path.write_text(renamed)
    await lab.pass_time()
    assert (await create_error(lab.caller("second"), "ios"))["code"] == "device_busy"

    path.write_text(renamed.replace("127.0.0.1", "localhost"))
    await lab.pass_time()
    assert (await create_error(lab.caller("second"), "ios"))["code"] == "device_busy"

    path.write_text(inventory_for(lab.appium.url, {"android-0": "android"}))
    await lab.pass_time()
    await caller.call("appium_get_window_size")
    assert await states(caller) == {"android-0": "free", "new": "busy"}
    await caller.delete(session_id)
    assert await states(caller) == {"android-0": "free"}
    assert not lab.appium.sessions


@pytest.mark.real
@pytest.mark.promise(25)
async def test_while_the_store_is_away_calls_fail_and_afterwards_work(tmp_path, redis_server):
    async with running_lab(tmp_path, store=redis_server.url) as lab:
        caller = lab.caller()
        await caller.create()
        await caller.call("appium_get_window_size")
        redis_server.kill()
        lab.appium.requests.clear()
        for tool in ("appium_get_window_size", "auth_whoami"):
            error = await caller.refused(tool)
            assert (error["code"], error["retryable"]) == ("unavailable", True)
        assert lab.commands() == []
        async with lab.http.get(lab.origin + "/ready") as response:
            assert response.status == 503
        redis_server.start()

        async def works():
            return not (await caller.attempt("appium_get_window_size")).error

        await until(works)
