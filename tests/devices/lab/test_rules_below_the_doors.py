"""A batch's step, a task and a link meet the same rules as a call of their own."""

import asyncio
import sys

import pytest

from tests.artifacts.conftest import maker
from tests.support.lab import running_lab, until
from tests.tools.screen.flows import step


async def test_a_batch_goes_on_with_the_restarted_device(tmp_path):
    hook = f'hooks = {{ restart = ["{sys.executable}", "-c", ""] }}'
    async with running_lab(tmp_path, extra={"android-0": hook}) as lab:
        caller = lab.caller()
        await caller.create(device="android-0")
        steps = [step("devices", action="power", state="restart"), step("snapshot")]
        reply = await caller.call("appium_batch", steps=steps, observe=True)
        assert "Sign in" in reply.text
        assert "could not be read" not in reply.text


@pytest.mark.promise(19)
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("appium_batch", {"steps": [step("snapshot")]}), ("appium_snapshot", {})],
)
async def test_a_session_that_appium_lost_is_ended(tmp_path, tool, arguments):
    async with running_lab(tmp_path, auth={"max_sessions": 1}) as lab:
        caller = lab.caller()
        await caller.create()
        lab.appium.sessions.clear()
        assert (await caller.refused(tool, **arguments))["code"] == "session_ended"
        await caller.create()


async def test_a_task_is_audited_again_when_it_ends(lab):
    create = {"action": "create", "async": True}
    for device in ("android-0", "android-0"):
        await lab.caller().call("appium_session_management", **create, device=device)
        await lab.settle()
    made, refused = (line for line in lab.audit if "taskEnded" in line.get("notes", {}))
    assert (made["device"], made["sessionId"]) == ("android-0", *lab.appium.sessions)
    assert refused["code"] == "device_busy"


async def test_a_live_tap_is_never_sent_after_its_time(lab, monkeypatch):
    monkeypatch.setattr("appium_mcp.doors.web.live.routes.MAX_TURN_SECONDS", 0.3)
    caller, held = lab.caller(), {"/source": asyncio.Event(), "/back": asyncio.Event()}
    session_id = await caller.create()
    link = (await caller.call("appium_devices", action="live_view", control=True)).data["url"]

    async def hold(received):
        for ending, release in held.items():
            if received.path.endswith(ending):
                await release.wait()

    def in_flight():
        return lab.services.lab.activity.calls_in_flight(session_id)

    lab.appium.intercept = hold
    calls = [asyncio.create_task(caller.call("appium_snapshot"))]
    await until(lambda: in_flight() == 1)
    calls.append(asyncio.create_task(caller.call("appium_gesture", action="back")))
    await until(lambda: in_flight() == 2)
    tap = {"kind": "tap", "frame": [360, 800], "start": [5, 5]}
    tapping = asyncio.ensure_future(lab.http.post(f"{link}/input", json=tap))
    await until(lambda: in_flight() == 3)
    held["/source"].set()
    assert (await (await tapping).json())["error"]["code"] == "device_busy"
    held["/back"].set()
    await asyncio.gather(*calls)
    assert not [each for each in lab.commands() if each.path.endswith("/actions")]


async def test_a_post_to_an_upload_link_is_told_to_put(lab):
    link = await lab.services.artifacts.upload_link(maker("key:first"), "app.apk", "key:first")
    async with lab.http.post(link.url, data=b"app") as response:
        assert (response.status, response.headers["Allow"]) == (405, "PUT")
        assert "PUT" in (await response.json())["error"]["message"]
