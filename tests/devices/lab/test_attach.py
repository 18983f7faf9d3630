import pytest

from tests.devices.lab.steps import SESSIONS, create_error, states
from tests.support.faults import is_create, is_delete
from tests.support.lab import inventory_for, running_lab, simulated_appium


async def started_by_a_runner(lab, udid="ios-0"):
    wanted = {"platformName": "iOS", "appium:automationName": "XCUITest", "appium:udid": udid}
    body = {"capabilities": {"alwaysMatch": wanted}}
    async with lab.http.post(f"{lab.appium.url}/session", json=body) as response:
        session_id = (await response.json())["value"]["sessionId"]
    lab.appium.requests.clear()
    return session_id


@pytest.mark.promise(1, 18)
@pytest.mark.parametrize("inventory", [None, False], ids=["inventory", "none"])
async def test_attaching_takes_the_lease_and_detaching_leaves_the_session(tmp_path, inventory):
    async with running_lab(tmp_path, inventory=inventory, auth={"max_sessions": 1}) as lab:
        first, second = lab.caller("first"), lab.caller("second")
        session_id = await started_by_a_runner(lab)
        error = await first.refused("appium_get_window_size", sessionId=session_id)
        assert error["code"] == "not_session_owner"

        attached = await first.call(SESSIONS, action="attach", sessionId=session_id)
        released, warning = attached.text.splitlines()
        assert released == f"Attached to existing session {session_id}. Active sessions: 1"
        assert "do not count as activity" in warning
        assert f"{lab.origin}/wd/hub" in warning
        await first.call("appium_get_window_size")
        assert (await create_error(second, "ios"))["code"] == "device_busy"
        for _ in ("while it is attached", "and afterwards"):
            error = await second.refused(SESSIONS, action="attach", sessionId=session_id)
            assert error["code"] == "not_session_owner"
            await first.attempt(SESSIONS, action="detach", sessionId=session_id)

        assert not any(is_create(each) or is_delete(each) for each in lab.commands())
        assert "busy" not in (await states(first)).values()
        await first.call(SESSIONS, action="attach", sessionId=session_id)
        await first.delete(session_id)
        assert not lab.appium.sessions


async def test_an_idle_attached_session_is_left_running(lab):
    session_id = await started_by_a_runner(lab)
    await lab.caller().call(SESSIONS, action="attach", sessionId=session_id)
    await lab.pass_time(601)
    assert (await states(lab.caller()))["ios-0"] == "free"
    assert session_id in lab.appium.sessions


async def test_a_created_session_cannot_be_detached(driving):
    assert (await driving.caller.refused(SESSIONS, action="detach"))["code"] == "not_allowed"


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (("attach = true", ""), "not_allowed"),
        (('udid = "ios-0"', 'udid = "ios-0"\nallow = ["role:qa"]'), "not_session_owner"),
    ],
)
async def test_attaching_obeys_the_inventory(tmp_path, edit, code):
    async with simulated_appium() as appium:
        inventory = inventory_for(appium.url).replace(*edit)
        async with running_lab(tmp_path, inventory=inventory, appium=appium) as lab:
            session_id = await started_by_a_runner(lab)
            error = await lab.caller().refused(SESSIONS, action="attach", sessionId=session_id)
            assert error["code"] == code


@pytest.mark.promise(1)
async def test_an_outage_does_not_tell_a_held_id_from_an_unknown_one(driving):
    await driving.lab.appium.stop()
    held, unknown = [
        await driving.lab.caller("second").refused(SESSIONS, action="attach", sessionId=each)
        for each in (driving.session_id, "unknown")
    ]
    assert (held["code"], held["message"]) == (unknown["code"], unknown["message"])
    assert held["code"] == "appium_unreachable"
