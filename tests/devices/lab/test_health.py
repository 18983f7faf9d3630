"""A phone that is too low, hot or full, or cannot be reached, is not lent until that is mended."""

import asyncio
from contextlib import closing

import pytest
from aiohttp import web

from tests.cli.join.hosts import AUTH, becomes, joined_host
from tests.cli.shell import run
from tests.standins.android_shell import battery_report, storage_report
from tests.standins.apps import app_file
from tests.support.lab import running_lab
from tests.support.programs import free_port
from tests.tools.device.conftest import upload

SESSIONS = "appium_session_management"


class StandInAdbServer:
    """As adb's SERVICES.TXT has it. It knows `android-0` and `pixel`."""

    def __init__(self):
        self.says()

    def says(self, error=None, free=41_000_000, **battery):
        self.error, self.printed = error, battery_report(**battery) + storage_report(free)

    async def serve(self, reader, writer):
        async def request():
            return (await reader.readexactly(int(await reader.readexactly(4), 16))).decode()

        with closing(writer):
            serial = (await request()).removeprefix("host:transport:")
            error = (
                self.error if serial in ("android-0", "pixel") else f"device '{serial}' not found"
            )
            if error:
                writer.write(b"FAIL%04x%s" % (len(error), error.encode()))
                return
            writer.write(b"OKAY")
            assert await request() == "exec:dumpsys battery; df -k /data"
            writer.write(b"OKAY" + self.printed.encode())


@pytest.fixture
async def adb():
    adb = StandInAdbServer()
    async with await asyncio.start_server(adb.serve, "127.0.0.1", port := free_port()):
        adb.environment = {"ANDROID_ADB_SERVER_PORT": str(port)}
        yield adb


@pytest.fixture
async def lab(tmp_path, adb):
    settings = {"environment": adb.environment, "metrics_port": free_port()}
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
        ({"error": "device 'x' not found"}, {"error": "device offline"}, "lost it"),
    ],
)
async def test_it_is_withheld_and_returns_by_itself(lab, adb, ill, not_yet_well, said):
    adb.says(**ill)
    assert await state_a_minute_later(lab) == "unavailable"
    assert (
        said
        in (await lab.caller().refused(SESSIONS, action="create", device="android-0"))["message"]
    )
    adb.says(**not_yet_well)
    assert await state_a_minute_later(lab) == "unavailable"
    adb.says()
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
async def test_a_falling_battery_or_an_unknown_reading_withholds_nothing(lab, adb, reading):
    adb.says(**reading)
    assert await state_a_minute_later(lab) == "free"


async def test_a_phone_that_this_adb_never_had_is_still_lent(tmp_path, adb):
    adb.says(error="device 'android-0' not found")
    async with running_lab(tmp_path, environment=adb.environment) as lab:
        assert await state_a_minute_later(lab) == "free"


async def test_a_joined_host_reads_its_own(lab, adb):
    adb.says(level=3)
    async with joined_host(lab, environment=adb.environment, wait=False):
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
