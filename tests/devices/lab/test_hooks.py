"""Power and proxy. The hooks are shell one-liners that keep a phone's state in files."""

import json
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest

from tests.devices.lab.steps import states, task_ending
from tests.standins.simulated import VIDEO
from tests.support.faults import answer_with, ends_with, w3c_error
from tests.support.lab import running_lab, until
from tests.tools.device.conftest import download

DEVICES = "appium_devices"


def shell(script, *arguments):
    return ["sh", "-c", script, "hook", *arguments]


PROXY = {
    "set_proxy": shell('printf "%s|" "$@" > proxy', "{udid}", "{host}:{port}"),
    "clear_proxy": shell(": > proxy"),
}
READ_BACK = {"get_proxy": shell("cat proxy")}
POWER = {
    "shutdown": shell("touch off"),
    "boot": shell("rm -f off"),
    "restart": shell("touch restarted"),
    "is_on": shell("test ! -e off"),
}


@asynccontextmanager
async def holding(folder, hooks, **settings):
    table = ", ".join(f"{name} = {json.dumps(command)}" for name, command in hooks.items())
    async with running_lab(folder, extra={"ios-0": f"hooks = {{ {table} }}"}, **settings) as lab:
        caller = lab.caller()
        yield lab, caller, await caller.create("ios")


async def status_of(caller, **arguments):
    task = await caller.call(DEVICES, **arguments | {"async": True})
    return (await task_ending(caller, task.data["taskId"]))["status"]


async def test_a_device_without_the_hook_says_so(driving):
    abilities = (await driving.caller.device(driving.phone.udid))["capabilities"]
    assert (abilities["power"], abilities["set_proxy"]) == (False, False)
    for arguments in ({"action": "power"}, {"action": "set_proxy", "proxy": "p:1"}):
        assert (await driving.caller.refused(DEVICES, **arguments))["code"] == "not_supported"
    await driving.caller.call("appium_get_window_size")


@pytest.mark.promise(9)
async def test_a_proxy_is_set_and_is_cleared_for_the_next_holder(tmp_path):
    async with holding(tmp_path, PROXY | READ_BACK) as (_, caller, session_id):
        assert (
            "read back" in (await caller.call(DEVICES, action="set_proxy", proxy="p.test:88")).text
        )
        assert Path("proxy").read_text() == "ios-0|p.test:88|"
        assert await status_of(caller, action="clear_proxy") == "success"
        await caller.call(DEVICES, action="set_proxy", proxy="p.test:88")
        await caller.delete(session_id)
        assert Path("proxy").read_text() == ""


@pytest.mark.promise(7, 8)
async def test_only_a_host_and_port_reach_a_hook(tmp_path):
    async with holding(tmp_path, PROXY) as (_, caller, _):
        for proxy in ("a;id:1", "-s:1", "a:1 b", "$(id):1", "{udid}:1", "a:70000", "a", "a:1\n"):
            error = await caller.refused(DEVICES, action="set_proxy", proxy=proxy)
            assert error["code"] == "invalid_arguments"
    assert not Path("proxy").exists()


@pytest.mark.parametrize(
    ("hooks", "status"),
    [
        (PROXY | READ_BACK, "success"),
        (PROXY, "success_unverified"),
        (PROXY | {"get_proxy": shell("echo none")}, "failed_silent"),
        (PROXY | {"set_proxy": shell("exit 3")}, "failed"),
        (PROXY | {"set_proxy": ["no-such-program"]}, "failed"),
    ],
)
async def test_a_task_tells_how_sure_it_is(tmp_path, hooks, status):
    async with holding(tmp_path, hooks) as (_, caller, _):
        assert await status_of(caller, action="set_proxy", proxy="p:1") == status


async def test_a_hook_that_hangs_is_ended_with_its_children(tmp_path):
    hooks = PROXY | {"set_proxy": shell("sleep 100 & echo $! > child; wait")}
    async with holding(tmp_path, hooks, command_timeout_ms=1000) as (_, caller, _):
        assert await status_of(caller, action="set_proxy", proxy="p:1") == "timeout"
    child = int(Path("child").read_text())
    await until(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie")


async def test_a_hook_is_not_given_the_servers_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("APPIUM_MCP_AUTH_API_KEYS", "private")
    async with holding(tmp_path, {"reset": shell("env > seen")}) as (_, caller, session_id):
        await caller.delete(session_id)
    assert "PATH=" in Path("seen").read_text()
    assert "private" not in Path("seen").read_text()


async def test_a_session_keeps_its_id_through_a_restart_and_a_shutdown(tmp_path):
    async with holding(tmp_path, POWER) as (lab, caller, session_id):
        assert await status_of(caller, action="power", state="restart") == "success"
        assert Path("restarted").exists()
        assert session_id not in lab.appium.sessions
        await caller.call("appium_get_window_size", sessionId=session_id)

        await caller.call(DEVICES, action="power", state="shutdown")
        await lab.pass_time(60)
        assert "shut down" in (await caller.refused("appium_get_window_size"))["message"]
        await caller.call(DEVICES, action="power", state="boot")
        await caller.call("appium_get_window_size", sessionId=session_id)
        await caller.delete(session_id)
        assert not lab.appium.sessions


@pytest.mark.promise(9)
async def test_a_device_that_was_left_off_is_booted_for_the_next_holder(tmp_path):
    async with holding(tmp_path, POWER) as (lab, caller, session_id):
        await caller.call(DEVICES, action="power", state="shutdown")
        await caller.delete(session_id)
        await lab.pass_time()
        assert not Path("off").exists()
        assert (await states(caller))["ios-0"] == "free"


@pytest.mark.parametrize("is_on", [["no-such-program"], shell("exit 3"), shell("kill -9 $$")])
@pytest.mark.parametrize("state", ["boot", "shutdown", "restart"])
async def test_a_broken_is_on_hook_is_an_error_and_changes_nothing(tmp_path, is_on, state):
    async with holding(tmp_path, POWER | {"is_on": is_on}) as (lab, caller, session_id):
        error = await caller.refused(DEVICES, action="power", state=state)
        assert (error["code"], "is_on hook" in error["message"]) == ("device_error", True)
        assert session_id in lab.appium.sessions
    assert not Path("off").exists()


async def test_boot_starts_a_device_that_went_off_by_itself(tmp_path):
    async with holding(tmp_path, POWER) as (lab, caller, _):
        Path("off").touch()
        answer_with(lab.appium, ends_with("/window/rect"), w3c_error)
        assert await status_of(caller, action="power", state="boot") == "success"
        assert not Path("off").exists()


@pytest.mark.parametrize("shown", ["p:18", "top:1"])
async def test_a_proxy_that_only_resembles_the_one_asked_for_is_not_it(tmp_path, shown):
    async with holding(tmp_path, PROXY | {"get_proxy": ["echo", shown]}) as (_, caller, _):
        assert await status_of(caller, action="set_proxy", proxy="p:1") == "failed_silent"


@pytest.mark.promise(9)
async def test_a_proxy_that_survives_the_reset_keeps_the_device_out_of_the_pool(tmp_path):
    hooks = PROXY | READ_BACK | {"clear_proxy": ["true"]}
    async with holding(tmp_path, hooks) as (_, caller, session_id):
        await caller.call(DEVICES, action="set_proxy", proxy="p:1")
        await caller.delete(session_id)
        assert (await states(caller))["ios-0"] == "quarantined"


async def test_a_restart_saves_the_recording_that_it_ends(tmp_path):
    async with holding(tmp_path, POWER) as (_, caller, _):
        await caller.call("appium_screen_recording", action="start")
        reply = await caller.call(DEVICES, action="power", state="restart")
        assert await download(caller, reply.data["url"]) == VIDEO
