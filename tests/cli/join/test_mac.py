"""The two iOS tools, over a stand-in `xcrun`. Nothing here has run on a Mac."""

import datetime
import json
import plistlib

import pytest

from tests.cli.join.hosts import joined_host
from tests.devices.inventory.discovery.scripts import write_script
from tests.support.faults import answer_with, is_create, w3c_error

SIMULATOR = "0a1b2c3d-1111-2222-3333-444455556666"
REAL = "appium_prepare_ios_real_device"


def listing(state):
    simulator = {"udid": SIMULATOR.upper(), "name": "iPhone 16", "state": state}
    return json.dumps({"devices": {"com.apple.CoreSimulator.SimRuntime.iOS-18-2": [simulator]}})


@pytest.fixture
async def mac(lab, tmp_path):
    (state := tmp_path / "simulators.json").write_text(listing("Shutdown"))
    (tmp_path / "booted.json").write_text(listing("Booted"))
    write_script(
        tmp_path / "bin/xcrun",
        f"""case "$*" in
        "simctl list devices --json") /bin/cat {state};;
        "simctl bootstatus {SIMULATOR} -b") /bin/cp {tmp_path}/booted.json {state};;
        *) exit 64;; esac""",
    )
    (folder := tmp_path / "Library/Developer/Xcode/UserData/Provisioning Profiles").mkdir(
        parents=True
    )
    profile = {
        "UUID": "AB-12",
        "Name": "iOS Team Provisioning Profile: com.example.wda.xctrunner",
        "TeamName": "Example",
        "TeamIdentifier": ["ABCDE12345"],
        "Entitlements": {"application-identifier": "ABCDE12345.com.example.wda.xctrunner"},
        "ExpirationDate": datetime.datetime(2030, 1, 1),
    }
    (folder / "a.mobileprovision").write_bytes(b"0\x82\x1d" + plistlib.dumps(profile) + b"\xa0\x82")
    (folder / "broken.mobileprovision").write_bytes(b"0\x82")
    phones = {"pixel": "android", "iphone": "ios", SIMULATOR: "ios"}
    environment = {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}
    async with joined_host(lab, phones=phones, environment=environment) as host:
        yield host


async def test_a_simulator_is_booted_and_its_hint_is_taken_by_create(lab, mac):
    caller = lab.caller()
    assert "prepare_ios_simulator" in str(await caller.tools())
    first = (await caller.call("prepare_ios_simulator", udid=SIMULATOR.upper())).data
    assert [first[step]["status"] for step in ("boot", "wda_install")] == ["completed"] * 2
    assert (first["ready"], mac.appium.sessions) == (True, {})
    again = (await caller.call("prepare_ios_simulator", udid=SIMULATOR, skipWda=True)).data
    assert (again["boot"]["status"], again["ready"]) == ("skipped", True)
    await caller.create("ios", capabilities=first["capabilitiesHint"])
    assert [each.phone.udid for each in mac.appium.sessions.values()] == [SIMULATOR]
    busy = await lab.caller("second").refused("prepare_ios_simulator", udid=SIMULATOR)
    assert busy["code"] == "device_busy"


async def test_a_simulator_that_does_not_come_up_is_not_called_ready(lab, mac, tmp_path):
    (tmp_path / "booted.json").write_text(listing("Shutdown"))
    told = (await lab.caller().call("prepare_ios_simulator", udid=SIMULATOR)).data
    assert (told["boot"]["status"], told["ready"], "capabilitiesHint" in told) == (
        "failed",
        False,
        False,
    )


async def test_an_admin_chooses_the_profile_that_later_sessions_are_signed_with(lab, mac):
    admin = lab.caller("admin")
    assert (await lab.caller().refused(REAL, udid="iphone"))["code"] == "insufficient_scope"
    [profile] = (await admin.call(REAL, udid="iphone")).data["recommendedProfiles"]
    absent = (await admin.call(REAL, udid="iphone", provisioningProfileUuid="other")).data
    assert (absent["wda_sign"]["status"], absent["ready"]) == ("failed", False)

    chosen = {"udid": "iphone", "provisioningProfileUuid": profile["uuid"]}
    answer_with(
        mac.appium, is_create, lambda: w3c_error("session not created", "xcodebuild failed")
    )
    assert "xcodebuild failed" in (await admin.call(REAL, **chosen)).data["wda_sign"]["detail"]
    mac.appium.intercept = None
    built = (await admin.call(REAL, **chosen)).data
    await lab.caller().create("ios", capabilities=built["capabilitiesHint"])
    [session] = mac.appium.sessions.values()
    signing = {"xcodeOrgId": "ABCDE12345", "updatedWDABundleId": "com.example.wda"}
    assert session.capabilities.items() >= signing.items()


async def test_a_host_that_is_no_mac_cannot(lab):
    async with joined_host(lab):
        for tool in ("prepare_ios_simulator", REAL):
            assert (await lab.caller("admin").refused(tool, udid="iphone"))[
                "code"
            ] == "not_supported"
