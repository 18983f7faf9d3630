"""A suite's session is one of the lab's: queued, traced, shared with its owner's agent, reset."""

import asyncio
import json

import aiohttp
import pytest
from aiohttp import web

from tests.doors.webdriver.client import Suite
from tests.support.faults import Gate, answer_with, ends_with, is_create
from tests.support.lab import running_lab, until
from tests.tools.device.conftest import upload_app

SESSIONS = "appium_session_management"


async def trace_of(lab, suite):
    record = await lab.services.lab.ownership.find(suite.session_id)
    return await lab.services.traces.current(record)


async def test_the_first_alternative_that_a_device_suits_is_taken(lab):
    first = [{"appium:udid": "absent", "platformName": "Android"}, {"platformName": "iOS"}]
    asked = {"alwaysMatch": {"lab:options": {"label": "nightly"}}, "firstMatch": first}
    answer = await Suite.of(lab).send("POST", "session", {"capabilities": asked})
    assert answer.value["capabilities"]["lab:device"] == "ios-0"
    assert "nightly" in (await lab.caller().call(SESSIONS, action="list")).text


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"desiredCapabilities": {}}, "too old"),
        ({"capabilities": []}, "capabilities"),
        ({"capabilities": {"alwaysMatch": {"a": 1}, "firstMatch": [{"a": 1}]}}, "in both"),
        ({"capabilities": {"alwaysMatch": {"lab:options": {"wait": 1}}}}, "lab:options.wait"),
        ({"capabilities": {}}, "platformName"),
    ],
)
async def test_a_malformed_create_names_its_cause(lab, body, cause):
    answer = await Suite.of(lab).send("POST", "session", body)
    assert (answer.status, answer.error) == (400, "invalid argument")
    assert cause in answer.message


async def test_a_queued_create_outlasts_a_read_timeout(tmp_path):
    async with (
        running_lab(tmp_path, keep_alive=0.02) as lab,
        aiohttp.ClientSession() as http,
    ):
        holder = Suite.of(lab, "second")
        await holder.start("iOS")
        body = {"capabilities": {"alwaysMatch": {"platformName": "iOS"}}}
        url, headers = f"{lab.origin}/session", Suite.of(lab).headers
        async with http.post(url, json=body, headers=headers) as response:
            assert await response.content.readexactly(3) == b"   "
            await holder.command("DELETE")
            assert json.loads(await response.read())["value"]["sessionId"] in lab.appium.sessions
        late = await holder.try_to_start("iOS", waitSeconds=0.2)
        assert late.error == "session not created"


@pytest.mark.parametrize("while_it_is", ["queued", "starting"])
async def test_a_client_that_has_left_holds_no_device(lab, while_it_is):
    holder = Suite.of(lab, "second")
    await holder.start("iOS")
    gate = Gate(lab.appium, is_create)
    creating = asyncio.create_task(Suite.of(lab).start("iOS"))
    await until(lambda: lab.services.lab.queue.waiters)
    if while_it_is == "starting":
        await holder.command("DELETE")
        await gate.reached.wait()
    creating.cancel()
    await until(lambda: lab.audit[-1].get("code") == "cancelled")
    gate.open()
    if while_it_is == "queued":
        await holder.command("DELETE")
    await holder.start("iOS", waitSeconds=10)
    assert list(lab.appium.sessions) == [holder.session_id]


async def test_an_agent_looks_into_the_test_that_failed(lab, suite):
    await suite.sign_in()
    missing = await suite.attempt("POST", "element", {"using": "id", "value": "absent"})
    assert (missing.status, missing.error) == (404, "no such element")
    assert (await suite.script("lab: result", status="failed", reason="No basket")).status == 200

    assert "first" in (await lab.caller().call("appium_snapshot", sessionId=suite.session_id)).text
    trace = await trace_of(lab, suite)
    titles = [step.title for step in trace.steps]
    assert titles[:2] == ["POST element", "POST element/*/value"]
    assert [step.error.message for step in trace.steps if step.error] == ["No basket"]
    assert "sesame" not in trace.to_json() + json.dumps(lab.audit)


async def test_commands_count_as_activity(tmp_path):
    async with running_lab(tmp_path, idle_timeout_ms=100_000) as lab:
        suite = Suite.of(lab)
        await suite.start()
        for _ in range(3):
            await lab.pass_time(60)
            await suite.command("GET", "source")
        await lab.pass_time(200)
        assert (await suite.attempt("GET", "source")).error == "invalid session id"


async def test_the_reset_undoes_what_a_suite_did(lab, suite):
    phone = lab.phones["android-0"]
    before = set(phone.installed)
    app = await upload_app(lab.caller(), "android")
    assert (await suite.script("mobile: installApp", appPath=app)).status == 200
    await suite.command("POST", "orientation", {"orientation": "LANDSCAPE"})
    assert set(phone.installed) > before
    await suite.command("DELETE")
    await lab.settle()
    assert (set(phone.installed), phone.orientation) == (before, "PORTRAIT")


async def test_a_command_whose_answer_is_lost_is_not_offered_for_a_retry(lab, suite):
    answer_with(
        lab.appium, ends_with("/back"), lambda: web.Response(status=502, text="Bad gateway")
    )
    answer = await suite.attempt("POST", "back")
    assert answer.error == "timeout"
    assert [each.path.rpartition("/")[2] for each in lab.commands()] == ["back"]


@pytest.mark.parametrize(("platform", "naming"), [("Android", "appPackage"), ("iOS", "bundleId")])
async def test_a_forced_launch_restarts_the_app_on_a_simulated_phone(lab, platform, naming):
    """As under `up`, which leaves the app in front for the next test."""
    phone = lab.phones[f"{platform.lower()}-0"]
    phone.front.write("username", "the last test's")
    suite = Suite.of(lab)
    asked = {naming: "com.example.demo", "noReset": True, "forceAppLaunch": True}
    await suite.start(platform, {"appium:options": asked}, device=phone.udid)
    assert "the last test" not in await suite.command("GET", "source")
