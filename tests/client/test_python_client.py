"""The typed client and the pytest plugin, as a team's own code uses them."""

import asyncio
import re
import subprocess
import sys
from pathlib import Path

import pytest

from appium_mcp.client import CallFailed, Lab
from appium_mcp.client.errors import UsageError
from tests.gateway.front import running_front
from tests.rules.history.reading import rows
from tests.standins.apps import app_file
from tests.support import processes
from tests.support.lab import running_lab, token
from tests.support.programs import ROOT


async def test_a_phone_and_the_official_driver_share_a_session(tmp_path, platform):
    app = tmp_path / ("shop.apk" if platform == "android" else "shop.ipa")
    app.write_bytes(app_file(platform)[1])

    def job(url, phones):
        lab = Lab(url, token("bot"))
        with lab.device(platform=platform, app=str(app)) as phone:
            assert "com.example.shop" in phones[phone.device].installed
            phone.launch("com.example.demo")
            phone.fill("Username", "stale")
            phone.driver.find_element("accessibility id", "username").send_keys("r")
            phone.fill("Username", "a from element b.")
            assert phone.text(("accessibility id", "username")) == "a from element b."
            assert phone.driver.capabilities["platformName"].lower() == platform
            with pytest.raises(CallFailed, match=r"^timeout: "):
                phone.wait("Welcome", seconds=0)
            phone.driver.quit()
        with pytest.raises(ZeroDivisionError), lab.device(phone.device, app=app):
            raise ZeroDivisionError
        with pytest.raises(UsageError, match="not a file"), lab.device(app="absent.apk"):
            pass
        assert Lab(url, token("bot")).upload(app) == lab.upload(app)
        names = [
            each["name"] for each in lab.call("appium_artifacts", action="list").data["artifacts"]
        ]
        assert names.count(app.name) == 1

    async with running_front(tmp_path) as front:
        await asyncio.to_thread(job, front.url, front.lab.phones)
        assert not front.lab.appium.sessions


async def test_the_servers_own_driver_gives_a_blocking_client(driving):
    record = await driving.lab.services.lab.ownership.find(driving.session_id)
    remote = (await driving.lab.services.lab.peek(record)).driver.blocking()
    await asyncio.to_thread(
        lambda: remote.find_element("accessibility id", "username").send_keys("a")
    )
    assert driving.phone.app.username == "a"


async def test_a_call_that_was_refused_for_its_rate_is_sent_again(tmp_path):
    async with running_lab(tmp_path, auth={"rate_limit": "1/1000"}) as lab:
        client = Lab(lab.url, token("bot"))
        for _ in range(2):
            listed = await asyncio.to_thread(client.call, "appium_devices", action="list")
            assert listed.data["devices"]
        assert "rate_limited" in [line.get("code") for line in lab.audit]


@pytest.mark.slow
async def test_the_manuals_test_passes_and_a_failure_has_its_picture_and_trace(lab):
    page = (ROOT / "docs/appium-suites.md").read_text()
    passing = re.findall(r"```python\n(def .*?)```", page, re.S)[0]
    failing = "def test_title(appium_driver):\n    assert 'Basket' in appium_driver.page_source\n"
    Path("test_shop.py").write_text(f"{passing}\n{failing}")
    ran = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, "-m", "pytest", "--lab-platform=iOS", "--junitxml=junit.xml"],
        env=processes.environment(url=lab.url, token=token("bot")),
        capture_output=True,
        text=True,
    )
    assert "1 failed, 1 passed" in ran.stdout, ran.stdout + ran.stderr
    assert Path(re.search(r"picture: (.*)", ran.stdout)[1]).read_bytes().startswith(b"\x89PNG")
    session_id = re.search(rf"trace: {lab.origin}/#/sessions/(.*)", ran.stdout)[1]
    assert session_id in Path("junit.xml").read_text()
    trace = await lab.caller("bot").call(
        "appium_generate_tests", format="trace", sessionId=session_id
    )
    assert trace.data["steps"][-1]["result"] == "failed"
    assert not lab.appium.sessions


@pytest.mark.slow
@pytest.mark.promise(40)
@pytest.mark.parametrize(
    ("body", "said", "outcome"),
    [("pass", "1 passed, 1 error", "failed"), ("raise KeyboardInterrupt", "Interrupt", None)],
)
async def test_a_failed_teardown_reaches_the_history_and_the_phone_goes_back(
    lab, body, said, outcome
):
    fixture = "@pytest.fixture\ndef basket(phone):\n    yield\n"
    fixture += "    assert not 'emptied'\n" if outcome else ""
    Path("test_shop.py").write_text(f"import pytest\n{fixture}def test_buy(basket):\n    {body}\n")
    ran = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, "-m", "pytest"],
        env=processes.environment(url=lab.url, token=token("bot")),
        capture_output=True,
        text=True,
    )
    assert said in ran.stdout, ran.stdout + ran.stderr
    assert [row["outcome"] for row in await rows(lab.caller("bot"))] == [outcome or "completed"]
    assert not lab.appium.sessions


@pytest.mark.slow
def test_the_client_imports_no_server_code():
    script = """
import sys
import appium_mcp.client.pytest_plugin, appium_mcp.client.official, appium_mcp.client.uploads
from appium_mcp.client import Lab
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    ours = {name for name in loaded if name.startswith(("appium_mcp", "aiohttp"))}
    assert {
        each for each in ours if not each.startswith(("appium_mcp.client", "appium_mcp_base"))
    } == {"appium_mcp"}


@pytest.mark.slow
async def test_a_phone_is_taken_under_an_event_loop_and_given_back_at_exit(lab):
    script = """
import asyncio, atexit, contextlib
from appium_mcp.client import Lab

async def take():
    stack.enter_context(Lab().device(platform="android"))

atexit.register((stack := contextlib.ExitStack()).close)
asyncio.run(take())
"""
    url = lab.url.replace("127.0.0.1", "localhost")  # A name has to be resolved.
    ran = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, "-c", script],
        env=processes.environment(url=url, token=token("bot")),
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, ran.stderr) == (0, "")
    assert [row["outcome"] for row in await rows(lab.caller("bot"))] == ["completed"]
