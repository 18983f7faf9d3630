"""A phone that is too low, hot or full, or cannot be reached, is not lent until that is mended."""

import pytest
from aiohttp import web

from tests.cli.join.hosts import AUTH, becomes, joined_host
from tests.cli.shell import run
from tests.standins.apps import app_file
from tests.support.lab import running_lab
from tests.support.programs import free_port
from tests.tools.device.conftest import upload

SESSIONS = "appium_session_management"


@pytest.fixture
def adb_says(tmp_path):
    """As Android 14 prints `dumpsys battery` and toybox's `df -k`."""
    (adb := tmp_path / "platform-tools/adb").parent.mkdir()

    def say(level=84, tenths=312, free=41_000_000, present="true", note="", error=None):
        printed = (
            f"Current Battery Service state:\n{note}  status: 3\n  present: {present}"
            f"\n  level: {level}\n  scale: 100\n  voltage: 4012\n  temperature: {tenths}\n"
            "Filesystem       1K-blocks     Used Available Use% Mounted on\n"
            f"/dev/block/dm-48 114786388 73655316 {free}  65% /data/user/0\n"
        )
        answer = f'echo "{error}" >&2; exit 1' if error else f"printf %s '{printed}'"
        adb.write_text(f'#!/bin/sh\n[ "$2" = android-0 ] || [ "$2" = pixel ] || exit 1\n{answer}\n')
        adb.chmod(0o755)

    say()
    return say


@pytest.fixture
async def lab(tmp_path, adb_says):
    settings = {"environment": {"ANDROID_HOME": str(tmp_path)}, "metrics_port": free_port()}
    async with running_lab(tmp_path, auth=AUTH, **settings) as lab:
        await lab.pass_time()
        yield lab


async def state_a_minute_later(lab, name="android-0", minutes=1):
    await lab.pass_time(61 * minutes)
    return (await lab.caller().device(name))["state"]


@pytest.mark.slow
async def test_it_is_in_the_tools_the_metrics_and_doctor(lab):
    shown = await lab.caller().device("android-0")
    facts = ("battery", "temperatureC", "freeStorageMb", "connection")
    assert [shown[name] for name in facts] == [84, 31, 40_039, "usb"]
    assert "battery" not in await lab.caller().device("android-1")
    metrics = await lab.http.get(f"http://127.0.0.1:{lab.server.settings.metrics_port}/metrics")
    assert 'appium_mcp_device_battery_percent{device="android-0"} 84' in await metrics.text()
    assert "battery 84" in (await run("doctor", "--offline")).out


@pytest.mark.parametrize(
    ("ill", "not_yet_well", "said"),
    [
        ({"level": 2}, {"level": 11}, "battery is at 2%"),
        ({"tenths": 510}, {"tenths": 460}, "too hot"),
        ({"free": 90_000}, {"free": 200_000}, "87 MB free"),
        ({"error": "adb: device 'x' not found"}, {"error": "adb: device offline"}, "lost it"),
    ],
)
async def test_it_is_withheld_and_returns_by_itself(lab, adb_says, ill, not_yet_well, said):
    adb_says(**ill)
    assert await state_a_minute_later(lab) == "unavailable"
    assert (
        said
        in (await lab.caller().refused(SESSIONS, action="create", device="android-0"))["message"]
    )
    adb_says(**not_yet_well)
    assert await state_a_minute_later(lab) == "unavailable"
    adb_says()
    assert await state_a_minute_later(lab) == "free"


@pytest.mark.parametrize(
    "reading",
    [
        {"level": 11},
        {"level": 0, "present": "false"},
        {"level": 1, "note": "  (UPDATES STOPPED -- use reset to restart)\n"},
        {"error": "protocol fault"},
    ],
)
async def test_a_falling_battery_or_an_unknown_reading_withholds_nothing(lab, adb_says, reading):
    adb_says(**reading)
    assert await state_a_minute_later(lab) == "free"


async def test_a_phone_that_this_adb_never_had_is_still_lent(tmp_path, adb_says):
    adb_says(error="adb: device 'android-0' not found")
    async with running_lab(tmp_path, environment={"ANDROID_HOME": str(tmp_path)}) as lab:
        assert await state_a_minute_later(lab) == "free"


async def test_a_joined_host_reads_its_own(lab, tmp_path, adb_says):
    adb_says(level=3)
    async with joined_host(lab, environment={"ANDROID_HOME": str(tmp_path)}, wait=False):
        await becomes(lab.caller(), "iphone@mac", "free")
        await becomes(lab.caller(), "pixel@mac", "unavailable")
        assert (await lab.caller().device("pixel@mac"))["battery"] == 3


async def test_without_adb_it_is_read_in_sessions(lab):
    lab.phones["ios-0"].battery_percent = 4
    await lab.caller().delete(await lab.caller().create("ios"))
    assert await state_a_minute_later(lab, "ios-0", minutes=5) == "unavailable"
    lab.phones["ios-0"].battery_percent = 40
    assert await state_a_minute_later(lab, "ios-0", minutes=5) == "free"
    assert lab.appium.sessions == {}


async def test_a_full_phone_costs_no_create_and_stays_out_until_the_build_fits(lab):
    caller, full = lab.caller(), lab.phones["android-0"]
    app, full.is_full = await upload(caller, *app_file("android")), True
    session_id = await caller.create(app=app)
    assert lab.appium.sessions[session_id].phone is lab.phones["android-1"]
    for _ in range(2):
        assert await state_a_minute_later(lab) == "quarantined"
    full.is_full = False
    assert await state_a_minute_later(lab) == "free"
    assert "com.example.shop" not in full.installed


@pytest.mark.parametrize(
    ("said", "states", "phones_tried"),
    [
        ("Failure [INSTALL_PARSE_FAILED_NO_CERTIFICATES]", {"free"}, 1),
        ("Failure [INSTALL_FAILED_NO_MATCHING_ABIS]", {"free"}, 2),
        ("The instrumentation process cannot be initialized.", {"quarantined"}, 2),
    ],
)
async def test_only_a_phones_own_fault_counts_against_it(lab, said, states, phones_tried):
    tried = set()

    async def refuse(received):
        if received.path == "/session":
            tried.add("android-0" in str(received.body))
            return web.json_response(
                {"value": {"error": "unknown error", "message": said}}, status=500
            )
        return None

    lab.appium.intercept = refuse
    refused = await lab.caller().refused(SESSIONS, action="create", platform="android")
    assert (said in refused["message"], len(tried)) == (True, phones_tried)
    for _ in range(6):
        await lab.caller().refused(SESSIONS, action="create", platform="android")
    assert {(await lab.caller().device(f"android-{n}"))["state"] for n in (0, 1)} == states


@pytest.mark.parametrize(
    "said",
    [
        "ENOSPC: no space left on device, write",
        "Unable to start WebDriverAgent session. Original error: Application is not running",
    ],
)
async def test_a_full_host_or_an_app_that_does_not_launch_quarantines_no_phone(lab, said):
    async def refuse(received):
        error = {"value": {"error": "unknown error", "message": said}}
        return web.json_response(error, status=500) if received.path == "/session" else None

    lab.appium.intercept = refuse
    assert (
        said in (await lab.caller().refused(SESSIONS, action="create", device="ios-0"))["message"]
    )
    assert (await lab.caller().device("ios-0"))["state"] == "free"
