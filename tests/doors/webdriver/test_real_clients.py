"""What the Python and WebdriverIO clients make of a queue, a refusal and a lost answer."""

import asyncio
import json
import re
import runpy

import pytest
from aiohttp import web
from appium.options.common import AppiumOptions
from appium.webdriver import Remote
from appium.webdriver.client_config import AppiumClientConfig
from selenium.common.exceptions import SessionNotCreatedException, WebDriverException

from tests.doors.webdriver.client import Suite
from tests.doors.webdriver.runners import output_of, prepare
from tests.gateway.front import running_front
from tests.support.faults import answer_with, ends_with
from tests.support.lab import token, until
from tests.support.programs import node_for_webdriverio

pytestmark = pytest.mark.real

IOS = {"platformName": "iOS", "appium:automationName": "XCUITest"}
BRIEFLY = {**IOS, "lab:options": {"waitSeconds": 0.3}}
LOCAL_APP = {**IOS, "appium:app": "./build/Shop.app"}
WEBDRIVERIO = """
import { remote } from "webdriverio";
import { lab } from "./lab.mjs";
const start = (capabilities, more) => remote({ ...lab, logLevel: "silent", capabilities, ...more });
const failure = (work) => work.then(() => "No failure", (error) => error.message);
const say = (...texts) => console.log(JSON.stringify(texts));
"""


@pytest.fixture
async def front(tmp_path):
    async with running_front(tmp_path, keep_alive=0.05) as front:
        yield front


@pytest.fixture
async def holder(front):
    """It has the only iPhone."""
    holder = Suite.of(front.lab, "second")
    await holder.start("iOS")
    return holder


@pytest.fixture
def connect(front, tmp_path, monkeypatch):
    prepare(tmp_path / "suite", "python", f"{front.origin}/wd/hub")
    monkeypatch.setenv("APPIUM_MCP_TOKEN", token("bot"))
    printed = runpy.run_path(tmp_path / "suite/lab.py")["connect"]
    return lambda capabilities: asyncio.to_thread(printed, capabilities)


@pytest.fixture
def webdriverio(front, tmp_path):
    node = node_for_webdriverio()
    prepare(folder := tmp_path / "suite", "webdriverio", f"{front.origin}/wd/hub")

    async def run(script):
        command = [node, "--input-type=module", "--eval", WEBDRIVERIO + script]
        output = await output_of(command, folder, APPIUM_MCP_TOKEN=token("bot"))
        assert output.startswith("["), output
        return json.loads(output)

    return run


async def hand_over_after(seconds, front, holder):
    await until(lambda: front.lab.services.lab.queue.waiters)
    await asyncio.sleep(seconds)
    await holder.command("DELETE")


async def test_python_waits_in_the_queue_beyond_its_read_timeout(front, holder, connect):
    with pytest.raises(SessionNotCreatedException) as late:
        await connect(BRIEFLY)
    assert re.match("No suitable device is free.*`lab:options`", late.value.msg)

    config = AppiumClientConfig(front.origin, timeout=1, username="any", password=token("bot"))
    options = AppiumOptions().load_capabilities(IOS)
    creating = asyncio.to_thread(Remote, front.origin, options=options, client_config=config)
    driver, _ = await asyncio.gather(creating, hand_over_after(1.5, front, holder))
    assert list(front.lab.appium.sessions) == [driver.session_id]


async def test_python_raises_refusals_with_their_message(connect, monkeypatch):
    with pytest.raises(SessionNotCreatedException, match="appium-mcp-auth upload"):
        await connect(LOCAL_APP)
    driver = await connect(IOS)
    with pytest.raises(WebDriverException, match=r"`mobile: simctl` is refused.*webdriver\.NAME"):
        await asyncio.to_thread(driver.execute_script, "mobile: simctl", {"command": "list"})
    for credential, words in {"ak_bot_wrong": "key is not valid", "": "needs a credential"}.items():
        monkeypatch.setenv("APPIUM_MCP_TOKEN", credential)
        with pytest.raises(SessionNotCreatedException, match=words):
            await connect(IOS)


async def test_webdriverio_waits_as_long_as_its_limit_on_a_whole_request(
    front, holder, webdriverio
):
    late, gave_up = await webdriverio(f"""say(
        await failure(start({json.dumps(BRIEFLY)})),
        await failure(start({json.dumps(IOS)}, {{ connectionRetryTimeout: 500 }})))""")
    assert "No suitable device is free" in late
    assert "timeout" in gave_up.lower() or "timed out" in gave_up.lower()
    await until(lambda: not front.lab.services.lab.queue.waiters)

    creating = webdriverio(f"say((await start({json.dumps(IOS)})).sessionId)")
    created, _ = await asyncio.gather(creating, hand_over_after(0.7, front, holder))
    assert list(front.lab.appium.sessions) == created


async def test_webdriverio_raises_refusals_and_repeats_no_command(front, webdriverio):
    """With the three retries that it has by default."""
    answer_with(front.lab.appium, ends_with("/back"), lambda: web.Response(status=502))
    local, wrong_key, key_once, refused, lost = await webdriverio(f"""
        const ios = {json.dumps(IOS)};
        const driver = await start(ios, {{ connectionRetryCount: 3 }});
        const login = {{ headers: {{}}, user: "any", key: process.env.APPIUM_MCP_TOKEN }};
        const android = {{ platformName: "Android" }};
        say(
          await failure(start({json.dumps(LOCAL_APP)})),
          await failure(start(ios, {{ headers: {{ Authorization: "Bearer ak_bot_wrong" }} }})),
          await failure(start(android, login).then((other) => other.getPageSource())),
          await failure(driver.execute("mobile: simctl", {{ command: "list" }})),
          await failure(driver.back()))""")
    assert "appium-mcp-auth upload" in local
    assert "key is not valid" in wrong_key
    assert "`appium-mcp-auth config` prints" in key_once
    assert "`mobile: simctl` is refused" in refused
    assert "may have run" in lost
    assert sum(each.path.endswith("/back") for each in front.lab.commands()) == 1
