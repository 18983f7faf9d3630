"""What a create does to a phone's apps, and what the next holder finds."""

import pytest
from yarl import URL

from appium_mcp_devices.inventory.entries import AppiumServer, Device, Inventory
from appium_mcp_devices.inventory.sources import FixedInventory
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.simulated.demo import APP_ID
from appium_mcp_devices.simulated.phone_state import NOTES_ID
from tests.devices.lab.steps import SESSIONS, states
from tests.standins.simulated import VIDEO
from tests.support.faults import answer_with, is_create, is_delete, w3c_error
from tests.support.lab import running_lab
from tests.tools.device.conftest import REAL, answers, download, hold

APPS, RECORDING = "appium_app_lifecycle", "appium_screen_recording"


def real_only(test):
    for mark in REAL:
        test = mark(test)
    return test


def discovered(real, udid):
    """The phone as discovery gives it, with the capabilities that its stand-in needs."""
    server = AppiumServer("appium", URL(real.url))
    needs = {name.removeprefix("appium:"): v for name, v in real.capabilities(udid).items()}
    device = Device(udid, server, Platform(real.phones[udid].platform), udid, capabilities=needs)
    return FixedInventory(Inventory((server,), (device,)))


def cleared(phone):
    return [event.target for event in phone.events if event.kind == "clear_app"]


@pytest.mark.promise(9)
async def test_the_next_holder_finds_the_home_screen_upright_with_no_app_running(held):
    await held.caller.call(APPS, action="activate", id=NOTES_ID)
    held.phone.activate(APP_ID)  # As by a tap on its icon.
    await held.caller.call("appium_orientation", action="set", orientation="LANDSCAPE")
    assert "not confirmed" not in (await held.caller.delete(held.session_id)).text
    assert (held.phone.foreground, held.phone.orientation) == (None, "PORTRAIT")
    assert not held.phone.running
    assert not cleared(held.phone)


async def test_an_orientation_that_cannot_be_restored_does_not_cost_the_lab_a_phone(driving):
    await driving.caller.call("appium_orientation", action="set", orientation="LANDSCAPE")
    answers(driving.lab.appium, {"orientation": Exception("Unable To Rotate Device")})
    await driving.caller.delete(driving.session_id)
    assert (await states(driving.caller))[driving.phone.udid] == "free"


@pytest.mark.promise(9)
async def test_the_data_of_the_apps_that_the_inventory_names_is_cleared(tmp_path):
    extra = {"android-0": f'clear_data = ["{APP_ID}", "com.example.absent"]'}
    async with running_lab(tmp_path, extra=extra) as lab:
        held = await hold(lab, None, "android")
        await held.caller.delete(held.session_id)
        assert cleared(held.phone) == [APP_ID]
        assert (await states(held.caller))["android-0"] == "free"


@real_only
@pytest.mark.parametrize(("asked", "erased"), [({}, []), ({"noReset": False}, [APP_ID])])
async def test_an_app_on_a_discovered_phone_keeps_its_data(tmp_path, real_appium, asked, erased):
    source, phone = discovered(real_appium, "android-0"), real_appium.phones["android-0"]
    async with running_lab(tmp_path, source=source) as lab:
        caller = lab.caller()
        phone.go_home()
        session_id = await caller.create(capabilities={"appPackage": APP_ID, **asked})
        assert phone.foreground == APP_ID
        phone.activate(NOTES_ID)  # Its owner picks it up.
        await caller.delete(session_id)
    assert cleared(phone) == erased
    assert phone.running == {NOTES_ID}


@real_only
async def test_an_app_on_a_listed_phone_starts_without_its_data(tmp_path, real_appium):
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        await lab.caller().create(device="android-0", capabilities={"appPackage": APP_ID})
    assert cleared(real_appium.phones["android-0"]) == [APP_ID]


@real_only
async def test_a_phone_that_refuses_the_hidden_api_policy_passes_its_check(tmp_path, real_appium):
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        held = await hold(lab, real_appium, "android", "android-1")
        real_appium.reset()  # Appium loses the session, so the phone is checked.
        await held.caller.refused("appium_get_window_size")
        await lab.settle()
        await lab.pass_time()
        assert (await states(held.caller))["android-1"] == "free"


async def test_a_check_starts_with_what_the_last_holder_needed_to_start(lab):
    needs = {"skipUnlock": True, "adbExecTimeout": 90_000}
    rest = {"uiautomator2ServerLaunchTimeout": 1, "appPackage": APP_ID}
    held = await hold(lab, None, "android", capabilities=needs | rest)
    answer_with(lab.appium, is_delete, w3c_error)
    await held.caller.delete(held.session_id)
    lab.appium.intercept = None
    await lab.pass_time(10)
    _, check = filter(is_create, lab.commands())
    sent = {
        name.removeprefix("appium:"): value
        for name, value in check.body["capabilities"]["alwaysMatch"].items()
    }
    assert {name: sent[name] for name in needs | rest if name in sent} == needs


async def test_deleting_a_session_saves_its_recording(held):
    await held.caller.call(RECORDING, action="start")
    reply = await held.caller.delete(held.session_id)
    assert reply.text.startswith(f"Session {held.session_id} deleted successfully.")
    assert reply.data["url"] in reply.data["text"] == reply.text
    assert await download(held.caller, reply.data["url"]) == VIDEO


async def test_a_session_that_expires_leaves_its_recording_as_an_artifact(driving):
    await driving.caller.call(RECORDING, action="start")
    await driving.lab.pass_time(3600)
    listed = await driving.caller.call("appium_artifacts", action="list")
    assert f"recording-{driving.session_id}.mp4" in listed.text


async def test_a_delete_says_so_when_the_recording_is_lost(driving):
    await driving.caller.call(RECORDING, action="start")
    answers(driving.lab.appium, {"stop_recording_screen": Exception("No such file")})
    assert "could not be saved" in (await driving.caller.delete(driving.session_id)).text
    assert (await states(driving.caller))[driving.phone.udid] == "free"


async def test_a_create_and_a_recording_answer_with_complete_data(lab):
    caller = lab.caller()
    created = await caller.call(SESSIONS, action="create", platform="ios")
    (session_id,) = lab.appium.sessions
    facts = {"sessionId": session_id, "device": "ios-0", "platform": "ios"}
    assert created.data == {"text": created.text, **facts}
    await caller.call(RECORDING, action="start")
    stopped = await caller.call(RECORDING, action="stop")
    assert stopped.data["text"] == stopped.text
    assert await download(caller, stopped.data["url"]) == VIDEO
