"""The policy, held against the Python client's own tables and suites as people write them."""

import re
from pathlib import Path

import appium
import pytest
from appium.options.common import AppiumOptions
from appium.webdriver import Remote

from appium_mcp.cli import clients
from appium_mcp.doors.webdriver.matching import match_route, match_script
from appium_mcp.doors.webdriver.policy import capabilities
from appium_mcp.doors.webdriver.policy.commands import CAPABILITIES, EXECUTE, QUIT
from appium_mcp_base.errors import ConfigError
from appium_mcp_devices.capabilities.allowed import ALLOWED, CHOOSING, DROPPED, OVERRIDDEN
from appium_mcp_devices.simulated.demo import APP_ID
from tests.doors.webdriver.client import Suite
from tests.support.lab import running_lab
from tests.tools.device.conftest import upload_app

CLIENT = Path(appium.__file__).parent


class Unconnected(Remote):
    def start_session(self, *_):
        pass


def found_in(pattern, *folders):
    files = [file for folder in folders for file in (CLIENT / folder).rglob("*.py")]
    return {name for file in files for name in re.findall(pattern, file.read_text())}


def passes(matched):
    if matched.decision:
        return not matched.decision.refused_because
    return matched.name in (*EXECUTE, *CAPABILITIES, QUIT)


def test_the_python_clients_commands_pass_unless_they_reach_the_host():
    table = Unconnected("http://127.0.0.1", options=AppiumOptions()).command_executor._commands
    matched = [
        match_route(method, re.sub(r"\$\w+", "1", path.partition("$sessionId")[2]).strip("/"))
        for method, path in table.values()
        # Selenium has one table, to which a test with Chromium adds that browser's commands.
        if "$sessionId" in path and not re.search("/(goog|chromium)/", path)
    ]
    scripts = found_in(r"'(mobile: ?\w+)'", "webdriver")
    assert len(scripts) > 30
    matched += map(match_script, scripts)
    not_in_appium = {"POST execute_async", "POST se/event"}
    files = {"POST se/file", "GET se/files", "POST se/files", "DELETE se/files"}
    stopped = {each.name for each in matched if not passes(each)}
    assert stopped == {"POST appium/execute_driver", *files, *not_in_appium}


def test_each_of_the_python_clients_options_is_decided():
    folders = ("android/common", "android/uiautomator2", "ios/xcuitest", "common")
    names = found_in(r"\n[A-Z_]+ = '(\w+)'", *(f"options/{folder}" for folder in folders))
    assert len(names) > 150
    decided = {*ALLOWED, *CHOOSING, *DROPPED, *OVERRIDDEN, *capabilities.FOR_SUITES}
    for_desktops = {"postrun", "prerun", "systemHost"}
    assert names - decided - capabilities.LEFT_OUT - capabilities.REFUSED == for_desktops


@pytest.mark.parametrize(
    ("platform", "written"),
    [
        ("Android", {"deviceName": "Pixel_8_API_35", "appWaitActivity": "com.shop.MainActivity"}),
        ("Android", {"browserName": "chrome", "wdio:enforceWebDriverClassic": True}),
        ("Android", {"goog:chromeOptions": {"w3c": True, "args": ["--no-first-run"]}}),
        ("iOS", {"additionalWebviewBundleIds": ["*"], "webviewConnectTimeout": 20_000}),
        ("iOS", {"deviceName": "iPhone 16 Pro", "maxTypingFrequency": 30}),
        ("iOS", {"browserName": "safari", "platformVersion": "17.2"}),
    ],
)
async def test_capabilities_as_suites_write_them_start_a_session(lab, platform, written):
    usual = {"appium:orientation": "PORTRAIT", "appium:newCommandTimeout": 240}
    await (suite := Suite.of(lab)).start(platform, usual | written)
    assert lab.appium.sessions[suite.session_id].phone.platform == platform.lower()


@pytest.mark.promise(31)
@pytest.mark.parametrize("options", [{"binary": "chrome"}, {"args": ["--log-file=a"]}, "w3c"])
async def test_chromes_other_options_are_refused(lab, options):
    answer = await Suite.of(lab).try_to_start("Android", {"goog:chromeOptions": options})
    assert "'chromeOptions' must be" in answer.message


async def test_the_simulated_phones_install_by_the_route(lab, platform):
    await (suite := Suite.of(lab)).start(platform)
    phone = lab.appium.sessions[suite.session_id].phone
    before, app = set(phone.installed), await upload_app(lab.caller(), platform)
    await suite.command("POST", "appium/device/install_app", {"appPath": app})
    [added] = set(phone.installed) - before
    await suite.command("POST", "appium/device/remove_app", {"appId": added})
    assert set(phone.installed) == before


@pytest.mark.real
@pytest.mark.xdist_group("appium")
async def test_the_simulated_phones_answer_routes_as_the_real_drivers_do(
    lab, real_appium, platform, tmp_path
):
    app = {"bundleId": APP_ID}
    commands = [
        ("POST", "app_installed", app),
        ("POST", "terminate_app", app),
        ("POST", "app_state", app),
        ("POST", "activate_app", app),
        ("POST", "app_state", app),
        ("GET", "is_keyboard_shown", None),
        ("POST", "lock", {}),
        ("POST", "is_locked", {}),
    ]
    answers = []
    async with running_lab(tmp_path / "real", inventory=real_appium.inventory) as real:
        for suite in map(Suite.of, (lab, real)):
            await suite.start(platform, device=f"{platform}-0")
            answers.append(
                [
                    await suite.command(how, f"appium/device/{to}", body)
                    for how, to, body in commands
                ]
            )
    assert answers[0] == answers[1]


@pytest.mark.parametrize("client", ["python", "webdriverio", "java", "robot"])
def test_a_printed_set_up_has_the_labs_address_and_no_key(client, capsys):
    clients.config(client, url="https://phones.example.com/sse", token="ak_ci_secret")
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("https", "phones.example.com", "/wd/hub"))
    assert "ak_ci_secret" not in printed
    with pytest.raises(ConfigError, match="must be like"):
        clients.config(client, url="phones.example.com")
