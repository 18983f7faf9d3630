"""One session's steps, the screens at its failures, and what an admin sees of them."""

import asyncio
import base64
import io
import json

import pytest
from PIL import Image

from appium_mcp.rules.history import entry, screens
from appium_mcp_devices.simulated.phone_state import NOTES_ID
from tests.doors.web.phones import centre_of, live_link
from tests.doors.web.watching import send, tap_at
from tests.doors.webdriver.client import Suite
from tests.rules.history.reading import MISSING, archived, details, past_session, rows
from tests.rules.secrets.test_typing import store
from tests.support.faults import Gate
from tests.support.lab import KEYS, running_lab, until
from tests.tools.screen.flows import sign_in_steps

on_android = pytest.mark.parametrize("platform", ["android"])


async def screen_at_last_step(caller, session_id):
    step = (await details(caller, sessionId=session_id))["steps"][-1]
    return await caller.call("appium_history", sessionId=session_id, screen=step["screen"])


async def screens_in(caller, session_id):
    return ["screen" in step for step in (await details(caller, sessionId=session_id))["steps"]]


async def test_the_screen_is_as_the_failure_met_it(driving):
    caller, session_id = driving.caller, driving.session_id
    await caller.refused("appium_gesture", **MISSING)
    await caller.call("appium_batch", steps=sign_in_steps())
    await caller.delete(session_id)
    failed = (await details(caller, sessionId=session_id))["steps"][0]
    kept = await caller.call("appium_history", sessionId=session_id, screen=failed["screen"])
    assert "button Sign in" in json.loads(kept.text)["snapshot"]
    assert kept.data is None  # With it, Claude Code and Codex would drop the picture.
    assert "Welcome" not in kept.text
    picture = Image.open(io.BytesIO(base64.b64decode(kept.image["data"])))
    assert (picture.format, picture.height > picture.width > 300) == ("JPEG", True)


@on_android
async def test_a_failure_is_answered_before_its_screen_is_taken_and_the_next_call_after(
    driving, monkeypatch
):
    monkeypatch.setattr(screens, "CAPTURE_SECONDS", 600)
    lab, caller = driving.lab, driving.caller
    gate = Gate(lab.appium, lambda request: request.path.endswith("/screenshot"))
    await caller.refused("appium_gesture", **MISSING)
    await gate.reached.wait()
    sent = len(lab.commands())
    next_call = asyncio.create_task(caller.call("appium_batch", steps=sign_in_steps()))
    await until(lambda: lab.services.lab.activity.calls_in_flight(driving.session_id) == 2)
    await caller.call("appium_devices", action="list")
    assert len(lab.commands()) == sent
    gate.open()
    await next_call
    assert (await screens_in(caller, driving.session_id))[0]


@on_android
async def test_a_step_that_succeeds_or_is_refused_costs_no_screen(driving):
    await driving.caller.call("appium_gesture", action="tap", x=1, y=1)
    await driving.caller.refused("appium_gesture", action="tap")
    assert not [each for each in driving.lab.commands() if each.path.endswith("/screenshot")]


async def test_refused_steps_are_listed_and_counted_from_either_door(tmp_path):
    reading = KEYS[0] | {"id": "limited", "scopes": ["appium:read"]}
    async with running_lab(tmp_path, auth={"api_keys": [*KEYS, reading]}) as lab:
        caller, limited = lab.caller(), lab.caller_with(f"ak_limited_{reading['secret']}")
        suite = Suite.of(lab)
        await suite.start()
        await caller.refused("appium_set_value", text="private words", colour="red")
        await caller.refused("appium_gesture", action="tapp")
        await limited.refused("appium_gesture", action="back")
        await caller.refused("appium_app_lifecycle", action="install", path="/etc/app.apk")
        assert (await suite.script("mobile: shell", command="ls")).error
        suite.headers = {"Authorization": f"Bearer {limited.token}"}
        assert (await suite.attempt("POST", "back")).error
        for stranger in ("second", "reader", "admin"):
            await lab.caller(stranger).refused(
                "appium_gesture", action="back", colour="red", sessionId=suite.session_id
            )
        await caller.delete(suite.session_id)
        past = await details(caller, sessionId=suite.session_id)
    assert [(step["refused"], step["error"]["code"]) for step in past["steps"]] == [
        (True, code)
        for code in ["invalid_arguments"] * 2
        + ["insufficient_scope", "not_allowed", "not_allowed", "insufficient_scope"]
    ]
    assert (past["session"]["outcome"], past["session"]["refused"]) == ("failed", 6)
    assert "private" not in json.dumps(past)


@on_android
@pytest.mark.parametrize("step", [MISSING, {"action": "tap", "colour": "red"}])
async def test_a_batch_that_fails_counts_once(driving, step):
    steps = [{"tool": "appium_snapshot"}, {"tool": "appium_gesture", "arguments": step}]
    await driving.caller.refused("appium_batch", steps=steps)
    assert (await rows(driving.caller))[0]["failures"] == 1
    assert (await screens_in(driving.caller, driving.session_id)) == [False, False, step is MISSING]


@on_android
async def test_what_a_flow_tolerates_is_no_failure(driving):
    flow = "- extendedWaitUntil: {visible: Nowhere, timeout: 1, optional: true}"
    await driving.caller.call("appium_flow", flow=flow)
    past = await details(driving.caller, sessionId=driving.session_id)
    assert [step.get("inner") for step in past["steps"] if "error" in step] == [True]
    assert (past["session"]["failed"], past["session"]["failures"]) == (False, 0)


@pytest.mark.promise(5, 6)
@on_android
async def test_an_admin_sees_which_tools_were_used_and_nothing_else(driving):
    lab, caller, admin = driving.lab, driving.caller, driving.lab.caller("admin")
    field = {"strategy": "accessibility id", "selector": "username"}
    await caller.call("appium_set_value", **field, text="private words")
    await caller.call("appium_screenshot", fullSize=True)
    await caller.refused("appium_gesture", **MISSING)
    own = await details(caller, sessionId=driving.session_id)
    assert own["steps"][0]["typed"]["text"] == "private words"
    entry = {"id": own["session"]["id"]}

    seen = await details(admin, **entry)
    assert seen.keys() == {"session", "steps"}
    assert [step.pop("at") for step in seen["steps"]] == [step["at"] for step in own["steps"]]
    assert seen["steps"] == [
        {"tool": "appium_set_value"},
        {"tool": "appium_screenshot", "read": True},
        {"tool": "appium_gesture", "action": "tap", "error": {"code": "element_not_found"}},
    ]
    screen = {"screen": own["steps"][-1]["screen"]}
    assert (await admin.refused("appium_history", **entry, **screen))["code"] == "not_allowed"
    other = lab.caller("second")
    unknown = await other.refused("appium_history", id="0" * len(entry["id"]))
    assert await other.refused("appium_history", **entry) == unknown
    assert await other.refused("appium_history", **entry, **screen) == unknown


async def test_a_caller_who_may_not_see_the_screen_gets_none_from_the_history(tmp_path):
    async with running_lab(tmp_path, auth={"tool_scopes": {"appium_screenshot": "see"}}) as lab:
        caller = lab.caller()
        session = {"sessionId": await past_session(caller, fails=True)}
        (step,) = (await details(caller, **session))["steps"]
        error = await caller.refused("appium_history", **session, screen=step["screen"])
    assert error["code"] == "insufficient_scope"


@on_android
async def test_what_the_steps_made_is_linked_until_it_is_gone(driving):
    caller, session = driving.caller, {"sessionId": driving.session_id}
    await caller.call("appium_screenshot", fullSize=True)
    await caller.delete(driving.session_id)
    past = await details(caller, **session)
    picture, trace = past["files"]
    assert past["steps"][0]["artifacts"] == [picture["artifactId"]]
    async with driving.lab.http.get(picture["downloadUrl"]) as response:
        assert (await response.read()).startswith(b"\x89PNG")
    await caller.call("appium_artifacts", action="delete", artifactId=picture["artifactId"])
    left = (await details(caller, **session))["files"]
    assert [each["name"] for each in left] == [trace["name"]]


async def test_only_the_newest_screens_are_kept_and_they_take_no_artifact_space(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(screens, "MAX_SCREENS_OF_A_SESSION", 2)
    async with running_lab(tmp_path, history_screens=3) as lab:
        caller, other = lab.caller(), lab.caller("second")
        others = await past_session(other, fails=True)
        older, newer = await caller.create(), await caller.create()
        for session_id in [older] * 3 + [newer] * 2:
            await caller.refused("appium_gesture", **MISSING, sessionId=session_id)
            await lab.settle()
        assert await screens_in(caller, older) == [False, False, True]
        assert await screens_in(caller, newer) == [True, True]
        assert await screens_in(other, others) == [True]
        assert sum("/screen/" in key for key in await archived(lab)) == 4
        assert (await caller.call("appium_artifacts", action="list")).data["artifacts"] == []


async def test_screens_can_be_switched_off(tmp_path):
    async with running_lab(tmp_path, history_screens=0) as lab:
        session_id = await past_session(lab.caller(), fails=True)
        assert await screens_in(lab.caller(), session_id) == [False]


@on_android
async def test_a_picture_that_does_not_come_costs_neither_the_error_nor_the_snapshot(
    driving, monkeypatch
):
    monkeypatch.setattr(screens, "CAPTURE_SECONDS", 1)
    gate = Gate(driving.lab.appium, lambda request: request.path.endswith("/screenshot"))
    error = await driving.caller.refused("appium_gesture", **MISSING)
    kept = await screen_at_last_step(driving.caller, driving.session_id)
    gate.open()
    assert (error["code"], kept.image) == ("element_not_found", None)
    assert "Sign in" in json.loads(kept.text)["snapshot"]


@pytest.mark.promise(32)
@pytest.mark.parametrize("field", ["username", "password"])
async def test_a_named_secret_is_in_no_snapshot_and_no_picture(driving, field):
    caller = driving.caller
    await store("--any-field", name="PIN", text="s3cret-words")
    await caller.call("appium_set_value", strategy="accessibility id", selector=field, secret="PIN")
    await caller.refused("appium_gesture", **MISSING)
    kept = await screen_at_last_step(caller, driving.session_id)
    assert "•••" in json.loads(kept.text)["snapshot"]
    assert "s3cret" not in kept.text
    assert (kept.image is None) == (field == "username")


@on_android
async def test_steps_are_paged_from_the_end_and_the_oldest_give_way(driving, monkeypatch):
    monkeypatch.setattr(entry, "MAX_FILED_CHARACTERS", 500)
    caller, session = driving.caller, {"sessionId": driving.session_id}
    for x in range(40):
        await caller.call("appium_gesture", action="tap", x=x, y=1)
    await caller.delete(driving.session_id)
    last = await details(caller, **session, limit=2)
    earlier = await details(caller, **session, cursor=last["nextCursor"])
    kept = [step["typed"]["strokes"][0][0] for step in earlier["steps"] + last["steps"]]
    assert last["stepsNotKept"] > 0
    assert kept == list(range(last["stepsNotKept"], 40))
    assert "nextCursor" not in earlier


@pytest.mark.promise(14)
@on_android
async def test_what_a_person_typed_in_the_live_view_is_in_no_snapshot_and_no_picture(driving):
    lab, caller = driving.lab, driving.caller
    link = await live_link(caller, control=True)
    await send(lab.http, link, **tap_at(await centre_of(lab, link, "username")))
    await send(lab.http, link, kind="text", text="482913")
    await caller.refused("appium_gesture", **MISSING)
    kept = await screen_at_last_step(caller, driving.session_id)
    assert (kept.image, "username = ••••••" in json.loads(kept.text)["snapshot"]) == (None, True)

    driving.phone.app.username = ""
    await caller.refused("appium_gesture", **MISSING)
    assert (await screen_at_last_step(caller, driving.session_id)).image


@pytest.mark.promise(35)
async def test_no_screen_is_kept_of_an_app_outside_the_fence(tmp_path):
    async with running_lab(tmp_path, auth={"apps": {"key:first": ["com.example.demo"]}}) as lab:
        await (suite := Suite.of(lab)).start(device="android-0")
        await suite.script("lab: result", status="failed")
        await lab.settle()
        lab.phones["android-0"].activate(NOTES_ID)
        await suite.script("lab: result", status="failed")
        assert await screens_in(lab.caller(), suite.session_id) == [True, False]
