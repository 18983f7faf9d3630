"""An upgrade loses nothing: format_1.sql is a store as the first release wrote it."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from appium_mcp_devices.simulated.session import SimulatedSession
from tests.device_tools.conftest import download
from tests.lab.steps import SESSIONS, create_error, states
from tests.support.lab import Clock, running_lab, simulated_appium

STORED = Path(__file__).with_name("format_1.sql")
TOLD = json.loads(STORED.with_suffix(".json").read_text())
"""What its callers had been told."""


@pytest.fixture
async def lab(tmp_path):
    artifacts, clock = tmp_path / "home" / "artifacts", Clock()
    artifacts.mkdir(parents=True)
    (artifacts / TOLD["artifactId"].removeprefix("artifact:")).write_text("kept")
    clock.offset = TOLD["writtenAt"] + 60 - time.time()
    async with simulated_appium() as appium:
        appium.sessions[TOLD["sessionId"]] = SimulatedSession(appium.phones["android-0"], {})
        sql = STORED.read_text().replace("127.0.0.1:4723", appium.url.removeprefix("http://"))
        with closing(sqlite3.connect(tmp_path / "home" / "store.sqlite3")) as database:
            database.executescript(sql)
        async with running_lab(tmp_path, appium=appium, clock=clock) as lab:
            await lab.pass_time()
            yield lab


async def test_keys_tokens_and_revocations_hold(lab):
    for caller in (lab.caller("saved"), lab.caller_with(TOLD["sessionToken"])):
        assert (await caller.call("auth_whoami")).data["subject"] == "ci-bot"
    assert (await lab.caller("revoked").refused("auth_whoami"))["code"] == "invalid_credential"


async def test_the_session_is_still_its_owners_and_is_reset_after_it(lab):
    caller, phone = lab.caller("saved"), lab.phones["android-0"]
    assert await states(caller) == {"android-0": "busy", "android-1": "drained", "ios-0": "free"}
    assert (await create_error(lab.caller("second")))["code"] == "device_busy"
    assert "label=nightly" in (await caller.call(SESSIONS, action="list")).text
    await caller.call("appium_snapshot", changes=True)
    ended = await caller.refused("appium_snapshot", sessionId=TOLD["endedSessionId"])
    assert ended["code"] == "session_ended"
    trace = await caller.call("appium_generate_tests", format="trace")
    assert trace.data["steps"][0]["tool"] == "appium_geolocation"
    phone.location = (1, 2, 0)
    await caller.delete(TOLD["sessionId"])
    assert phone.location is None


async def test_tasks_artifacts_links_and_usage_are_there(lab):
    caller = lab.caller("saved")
    task = (await caller.call("appium_task", action="get", taskId=TOLD["taskId"])).data
    assert (task["status"], task["result"]["sessionId"]) == ("success", TOLD["sessionId"])
    again = await caller.create(None, device="android-0", label="nightly", idempotencyKey="job")
    assert again == TOLD["sessionId"]
    assert TOLD["artifactId"] in (await caller.call("appium_artifacts", action="list")).text
    assert await download(caller, lab.origin + TOLD["downloadPath"]) == b"kept"
    (use,) = (await lab.caller("admin").call("appium_devices", action="usage")).data["callers"]
    assert (use["caller"], use["sessions"]) == ("key:ci-bot", 1)
