"""`up` from an empty folder, and `discover`."""

import re
import shlex
import shutil
import socket
from functools import partial
from pathlib import Path

import pytest

from appium_mcp.cli.up import first_key
from appium_mcp.settings import Settings
from appium_mcp_auth import AuthConfig
from appium_mcp_devices.inventory.file import parse_inventory
from tests.cli.shell import run, running_up
from tests.devices.inventory.discovery.scripts import write_script
from tests.support.lab import simulated_appium

pytestmark = pytest.mark.slow


async def test_what_it_prints_drives_a_phone_and_the_key_is_shown_once():
    async with running_up() as first:
        client = first.client
        assert "These are simulated: no phone was found" in first.output
        assert "set ANDROID_HOME" in first.output
        assert f"Dashboard  {client['APPIUM_MCP_URL'].removesuffix('sse')}\n" in first.output
        suggested = re.search(r"appium-mcp-auth (call .*)", first.output)[1]
        assert "(simulated)" in (await run(*shlex.split(suggested), **client)).out
        tap = ("appium_gesture", "action=tap", "strategy=text", "selector=Sign in", "observe=true")
        assert "Enter a username and a password" in (await run("call", *tap, **client)).out
        assert await first.stop() == 0
        assert "`up` stopped" in first.output
        assert not re.search("quarantined|No usable credential|Traceback", first.output)

    async with running_up("--simulated") as second:
        assert "ak_" not in second.output
        again = client | {"APPIUM_MCP_URL": second.client["APPIUM_MCP_URL"]}
        assert "Active sessions: 1" in (await run(*shlex.split(suggested), **again)).out
        second.process.kill()

    async with running_up("--simulated") as third:
        again = client | {"APPIUM_MCP_URL": third.client["APPIUM_MCP_URL"]}
        assert "Active sessions: 1" in (await run(*shlex.split(suggested), **again)).out


async def printed_by_call(up, *words):
    ran = await run("call", *words, **up.client)
    assert ran.status == 0, ran.err
    return ran.out


async def test_the_next_holder_of_a_simulated_phone_does_not_see_the_last_ones_screen():
    async with running_up("--simulated") as up:
        call = partial(printed_by_call, up)
        await call("appium_session_management", "action=create", "platform=ios")
        assert "Sign in" in await call("appium_snapshot")
        await call("appium_session_management", "action=delete")
        await call("appium_session_management", "action=create", "platform=ios")
        assert "Sign in" not in await call("appium_snapshot")


async def test_the_demo_has_a_build_and_a_video():
    async with running_up("--simulated") as up:
        call = partial(printed_by_call, up)
        await call("appium_session_management", "action=create", "platform=ios")
        build = "path=build:com.example.demo@demo"
        assert "installed" in await call("appium_app_lifecycle", "action=install", build)
        await call("appium_screen_recording", "action=start")
        assert re.search(r"of \d{6,} bytes", await call("appium_screen_recording", "action=stop"))
        await call("appium_app_lifecycle", "action=uninstall", "id=com.example.demo")
        await call("appium_session_management", "action=delete")
        await call("appium_session_management", "action=create", "platform=ios")
        await call("appium_app_lifecycle", "action=activate", "id=com.example.demo")


async def test_a_start_that_fails_does_not_use_up_the_key(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = await run("up", "--port", taken.getsockname()[1])
    assert (ran.status, "--port" in ran.err) == (2, True)

    settings = Settings(home=tmp_path / "home")
    with pytest.raises(OSError, match="late"):
        async with first_key(settings, AuthConfig()):
            raise OSError("a late failure")
    async with first_key(settings, AuthConfig()) as token:
        assert token.startswith("ak_admin_")


async def test_an_appium_that_answers_is_used_and_an_unauthorized_phone_is_explained(stand_in_adb):
    stand_in_adb.states["android-1"] = "unauthorized"
    sdk = {"ANDROID_HOME": stand_in_adb.android_home}
    async with (
        simulated_appium() as appium,
        running_up(APPIUM_MCP_APPIUM_URL=appium.url, **sdk) as up,
    ):
        assert "Through your Appium" in up.output
        assert re.search("android-oid1: .*Allow USB debugging", up.output)
        creating = ("appium_session_management", "action=create", "device=stand-in")
        await run("call", *creating, **up.client)
        assert [each.phone.udid for each in appium.sessions.values()] == ["android-0"]


@pytest.mark.parametrize(
    ("programs", "said"),
    [
        ({}, "needs `node`, which is not on PATH. Install Node.js"),
        ({"node": "echo v22.11.0"}, "does not run on Node.js v22.11.0"),
        ({"node": "echo v22.12.0"}, "needs `npm`"),
        ({"node": "echo v24.0.0", "npm": "echo npm error ENOTFOUND; exit 1"}, "error ENOTFOUND"),
        ({"node": "echo v24.0.0", "npm": "exit 0"}, "Appium did not start"),
    ],
)
async def test_a_host_that_cannot_run_appium_is_told_why(programs, said, stand_in_adb, tmp_path):
    for name, body in programs.items():
        write_script(tmp_path / "bin" / name, body)
    ran = await run("up", "--port=0", PATH=tmp_path / "bin", ANDROID_HOME=stand_in_adb.android_home)
    assert (ran.status, ran.out) == (2, "")
    assert said in ran.err


async def test_adb_without_the_sdk(stand_in_adb, tmp_path):
    (lone := tmp_path / "lone").mkdir()
    shutil.copy(stand_in_adb.android_home / "platform-tools" / "adb", lone)
    ran = await run("up", "--port=0", PATH=lone)
    assert (ran.status, "set ANDROID_HOME" in ran.err) == (2, True)


async def test_discover_prints_an_inventory_that_the_server_reads(stand_in_adb):
    stand_in_adb.states['odd"serial'] = "offline"
    ran = await run("discover", ANDROID_HOME=stand_in_adb.android_home)
    devices = parse_inventory(ran.out.encode(), Path("inventory.toml"), {}).devices
    assert [each.udid for each in devices] == ['odd"serial', "android-0", "android-1"]
    assert "# Not usable yet. adb shows it as offline" in ran.out
    none = await run("discover", "--json")
    assert (none.status, none.json, "No phone" in none.err) == (1, [], True)
