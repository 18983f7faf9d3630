"""`certify` as a process: its table, its exit status, Ctrl-C and its record."""

import asyncio
import json
import re
import signal
from pathlib import Path

import pytest

from tests.cli.shell import finish, run, running_up, start
from tests.cli.test_call import client
from tests.support.lab import running_lab

pytestmark = pytest.mark.slow


async def test_a_sound_phone_passes_and_its_record_tells_nothing_private(lab):
    lab.phones["android-0"].clipboard = "hunter2"
    ran = await run("certify", "--record", "record.json", **client(lab))
    assert ran.status == 0, ran.out
    assert re.search(r"^appium_gesture tap +works$", ran.out, re.M)
    assert re.search(r"^appium_mobile_device_control shake +not supported here ", ran.out, re.M)
    assert re.search(r"^appium_app_lifecycle clear +not tried +An app's data", ran.out, re.M)
    assert (await lab.caller().device("android-0"))["state"] == "free"
    assert re.search(r"^source +\d+ +\d+ to \d+ +\d+ nodes$", ran.out, re.M)

    record = Path("record.json").read_text()
    steps = {each["step"]: each["exchanges"] for each in json.loads(record)["steps"]}
    sources = [each for each in steps["appium_snapshot"] if each["request"] == "GET /source"]
    assert 'text="xxxxxx xxxxxxxx"' in sources[0]["answer"]
    assert 'bounds="[0,0][1080,2400]"' in sources[0]["answer"]
    assert json.loads(record)["timings"][0]["command"] == "new session"
    private = ("android-0", "127.0.0.1", "ak_bot", "Battery", "wifi", "aHVudGVyMg", "12.34")
    assert [each for each in private if each in record] == []


async def test_the_simulated_phone_of_up_passes():
    async with running_up("--simulated") as up:
        ran = await run("certify", **up.client)
    assert ran.status == 0, ran.out
    assert ran.out.index("result") < 70  # The table fits a terminal.


async def test_ctrl_c_puts_back_what_the_step_changed_and_gives_the_phone_back(tmp_path):
    async with running_lab(tmp_path, extra={"android-0": "reset = []"}) as lab:
        phone = lab.phones["android-0"]
        process = await start("certify", "android-0", **client(lab))

        async def interrupt_once_turned(received):
            if phone.orientation == "LANDSCAPE":
                lab.appium.intercept = None
                process.send_signal(signal.SIGINT)
                await asyncio.sleep(0.2)

        lab.appium.intercept = interrupt_once_turned
        ran = await finish(process)
        assert (ran.status, phone.orientation, lab.appium.sessions) == (130, "PORTRAIT", {})
    assert re.search(r"^appium_orientation get, set +not tried ", ran.out, re.M)


async def test_a_session_that_is_lost_ends_the_run_with_status_1(lab):
    async def restart_appium(received):
        if received.path.endswith("/source"):
            lab.appium.sessions.clear()

    lab.appium.intercept = restart_appium
    ran = await run("certify", "--platform", "ios", **client(lab))
    assert ran.status == 1
    assert re.search(r"^appium_snapshot +fails +session_ended: ", ran.out, re.M)
    assert re.search(r"^appium_gesture tap +not tried +The run ended", ran.out, re.M)


@pytest.mark.parametrize(
    ("words", "name", "status", "said"),
    [
        (["--record", "nowhere/record.json"], "bot", 2, "not a file in a folder that exists"),
        (["pixel-99"], "bot", 1, "no_matching_device"),
        ([], "reader", 1, "appium:use"),
    ],
)
async def test_without_a_device_it_says_why(lab, words, name, status, said):
    ran = await run("certify", *words, **client(lab, name))
    assert (ran.status, ran.out, lab.commands()) == (status, "", [])
    assert said in ran.err
