"""A create gets the phone that it named, with the version that it asked for."""

import pytest

from tests.devices.lab.steps import SESSIONS
from tests.support.lab import inventory_for, running_lab, simulated_appium

pytestmark = pytest.mark.promise(40)


async def test_a_phones_own_name_wins_over_anothers_udid_and_tag(tmp_path):
    async with simulated_appium() as here, simulated_appium() as there:
        inventory = inventory_for(here.url, extra={"android-1": 'tags = ["android-0"]'}) + (
            f'[servers.far]\nurl = "{there.url}"\nhost = "far"\n'
            '[devices.twin]\nserver = "far"\nplatform = "android"\nudid = "android-0"\n'
        )
        async with running_lab(tmp_path, inventory=inventory) as lab:
            caller = lab.caller()
            for _ in range(3):
                session_id = await caller.create(device="android-0")
                assert here.sessions[session_id].phone.udid == "android-0"
                busy = await caller.refused(SESSIONS, action="create", device="Android-0")
                assert busy["code"] == "device_busy"
                await caller.delete(session_id)
            listed = await caller.call("appium_devices", action="list", device="android-0")
            assert [each["name"] for each in listed.data["devices"]] == ["android-0"]


async def test_a_phone_that_lists_no_version_is_asked_before_anything_is_done_to_it(lab, platform):
    asked = {"platformVersion": "12.0", "appPackage": "com.example.demo"}
    error = await lab.caller().refused(
        SESSIONS, action="create", platform=platform, capabilities=asked
    )
    phone = lab.phones[f"{platform}-0"]
    assert error["code"] == "no_matching_device"
    assert f"{platform}-0 ({phone.os_version})" in error["message"]
    assert not lab.appium.sessions and "com.example.demo" not in str(lab.commands())
    await lab.caller().create(platform, capabilities={"platformVersion": phone.os_version})


async def test_the_create_goes_on_to_the_phone_that_has_the_version(lab):
    lab.phones["android-1"].os_version = "12"
    for _ in range(3):
        session_id = await lab.caller().create(capabilities={"platformVersion": "12.0"})
        assert lab.appium.sessions[session_id].phone.udid == "android-1"
        await lab.caller().delete(session_id)


async def test_a_udid_is_asked_too_where_there_is_no_inventory(tmp_path):
    async with running_lab(tmp_path, inventory=False) as lab:
        asked = {"platformVersion": "12.0", "udid": "android-0"}
        error = await lab.caller().refused(
            SESSIONS, action="create", platform="android", capabilities=asked
        )
        assert "android-0 (14)" in error["message"]
