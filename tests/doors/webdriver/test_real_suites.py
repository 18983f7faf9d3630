"""Suites in their own runners, through Appium's real drivers, judged on the phones' side."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby
from types import SimpleNamespace

import pytest
from appium import webdriver
from appium.options.ios import XCUITestOptions
from appium.webdriver.client_config import AppiumClientConfig

from appium_mcp_devices.simulated.demo import APP_ID
from tests.doors.webdriver.runners import SETUP_FILES, run_suite
from tests.gateway.front import running_front
from tests.standins.controls import CONTROLS_ID
from tests.support.lab import running_lab, token
from tests.tools.screen.flows import by_text, events
from tests.tools.screen.test_real_drivers import run_exported

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("appium")]

CAPABILITIES = {
    "android-0": {
        "platformName": "Android",
        "appium:automationName": "UiAutomator2",
        "appium:appPackage": APP_ID,
        "appium:appActivity": ".MainActivity",
    },
    "ios-0": {
        "platformName": "iOS",
        "appium:automationName": "XCUITest",
        "appium:bundleId": APP_ID,
    },
}


def failed(results):
    return {name for name, passed in results.items() if not passed}


def is_verdict(step):
    return step["result"] in ("passed", "failed")


def meant_to_fail(results):
    return {name for name in results if "meant to fail" in name.lower().replace("_", " ")}


@pytest.mark.parametrize("client", SETUP_FILES)
async def test_a_suite_does_the_same_through_the_lab(real_appium, tmp_path, client):
    phones = [
        {**each, "appium:udid": udid, **real_appium.capabilities(udid)}
        for udid, each in CAPABILITIES.items()
    ]

    async def run(name, url, credential):
        results = await run_suite(tmp_path / name, client, url, credential, phones)
        kinds = ("type", "tap", "alert", "drag")
        return results, [events(real_appium.phones[udid], *kinds) for udid in CAPABILITIES]

    results, felt = await run("straight", real_appium.url, "unused")
    assert set() < failed(results) == meant_to_fail(results) < set(results)
    assert all(("tap", "sign-in") in each for each in felt)

    await asyncio.to_thread(real_appium.reset)
    async with running_lab(tmp_path / "lab", inventory=real_appium.inventory) as lab:
        assert await run("through", f"{lab.origin}/wd/hub", token("bot")) == (results, felt)
        await lab.settle()
        assert "webdriver" in lab.audit[-1]["notes"]
    assert await asyncio.to_thread(real_appium.sessions) == []


@pytest.mark.parametrize("client", SETUP_FILES)
async def test_a_suite_runs_on_the_simulated_phones_through_the_gateway(tmp_path, client):
    async with running_front(tmp_path / "lab") as front:
        url, phones = f"{front.origin}/wd/hub", list(CAPABILITIES.values())
        results = await run_suite(tmp_path / "suite", client, url, token("bot"), phones)
        await front.lab.settle()
        history = partial(front.lab.caller("bot").call, "appium_history")
        rows = (await history()).data["sessions"]
        sessions = [(await history(sessionId=row["sessionId"])).data for row in rows]
    assert set() < failed(results) == meant_to_fail(results) < set(results)

    told = [step for session in sessions for step in session["steps"] if "result" in step]
    verdicts = [(each["test"], each["result"] == "passed") for each in told if is_verdict(each)]
    assert sorted(passed for _, passed in verdicts) == sorted(results.values())
    assert failed(dict(verdicts)) == meant_to_fail(dict(verdicts))
    assert {row["outcome"] for row in rows} <= {"passed", "failed"}


async def test_eight_suites_and_two_agents_share_two_phones(real_appium, tmp_path):
    """Each types its name three times, so a phone with two holders would have them mixed."""

    def suite(url, name):
        config = AppiumClientConfig(url, username=name, password=token("bot"))
        options = XCUITestOptions().set_capability("bundleId", APP_ID)
        with webdriver.Remote(url, options=options, client_config=config) as driver:
            for _ in range(3):
                driver.find_element("accessibility id", "username").send_keys(name)

    async def agent(lab, name):
        caller = lab.caller(name)
        session_id = await caller.create("ios", waitSeconds=120, capabilities={"bundleId": APP_ID})
        field = await caller.find("username")
        for _ in range(3):
            await caller.call("appium_set_value", elementUUID=field, text=name)
        await caller.delete(session_id)

    suites, agents = [f"suite-{number}" for number in range(8)], ["first", "second"]
    sharing = real_appium.inventory.replace("\nudid", f'\nkeep_data = ["{APP_ID}"]\nudid')
    async with running_lab(tmp_path, inventory=sharing) as lab:
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(len(suites)) as threads:
            await asyncio.gather(
                *(loop.run_in_executor(threads, suite, lab.origin, name) for name in suites),
                *(agent(lab, name) for name in agents),
            )
    turns = []
    for udid in ("ios-0", "ios-1"):
        typed = [each.detail for each in real_appium.phones[udid].events if each.kind == "type"]
        assert typed
        turns += [(name, len(list(times))) for name, times in groupby(typed)]
    assert sorted(turns) == [(name, 3) for name in sorted(suites + agents)]


async def test_exported_tests_run_through_the_lab_and_start_their_app_afresh(
    real_appium, platform, tmp_path, tmp_path_factory, monkeypatch
):
    phone = real_appium.phones[f"{platform}-0"]
    app = {"appPackage" if platform == "android" else "bundleId": CONTROLS_ID, "noReset": True}
    monkeypatch.setenv("APPIUM_MCP_TOKEN", token("bot"))
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        caller, kinds = lab.caller(), ("pytest", "webdriverio")
        session_id = await caller.create(platform, device=phone.udid, capabilities=app)
        await caller.call("appium_gesture", action="tap", **by_text("Choices"))
        codes = [(await caller.call("appium_generate_tests", format=kind)).text for kind in kinds]
        await caller.delete(session_id)
        door = SimpleNamespace(url=f"{lab.origin}/wd/hub", capabilities=lambda udid: {})
        for kind, code in zip(kinds, codes, strict=True):
            await lab.settle()
            phone.activate(CONTROLS_ID)
            phone.controls.open("Messages")  # From here, "Choices" cannot be tapped.
            phone.events.clear()
            await run_exported(kind, code, tmp_path_factory, door, phone, "")
            assert len(events(phone, "tap")) == 1
