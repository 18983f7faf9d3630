"""What a suite may send, held against the real drivers' own tables."""

import json
import re
import subprocess

import pytest

from appium_mcp.doors.webdriver.policy import capabilities
from appium_mcp.doors.webdriver.policy.commands import (
    CAPABILITIES,
    EXECUTE,
    MOBILE_COMMANDS,
    QUIT,
    ROUTES,
)
from appium_mcp_devices.capabilities.allowed import ALLOWED, CHOOSING, DROPPED, OVERRIDDEN
from tests.doors.webdriver.client import Suite
from tests.support import programs
from tests.support.lab import inventory_for, running_lab, simulated_appium

TABLES = """
const { AndroidUiautomator2Driver: android } = await import('appium-uiautomator2-driver');
const { XCUITestDriver: ios } = await import('appium-xcuitest-driver');
const { METHOD_MAP } = await import('@appium/base-driver');
const ofDrivers = (table) => [android, ios].flatMap((driver) => Object.keys(table(driver)));
console.log(JSON.stringify({
  routes: [METHOD_MAP, android.newMethodMap, ios.newMethodMap].flatMap(Object.entries)
    .flatMap(([path, methods]) => Object.keys(methods).map((method) => `${method} ${path}`)),
  scripts: ofDrivers((driver) => driver.executeMethodMap),
  capabilities: ofDrivers((driver) => new driver({}).desiredCapConstraints),
}));
"""


@pytest.mark.real
def test_everything_that_the_drivers_have_is_decided():
    programs.node_package("appium")
    command = [programs.node(), "--input-type=module", "--eval", TABLES]
    tables = json.loads(subprocess.check_output(command, cwd=programs.NODE_PARTS))
    routes = {
        re.sub(r":\w+", "*", re.sub("/session/:sessionId/?", "", route)).strip()
        for route in tables["routes"]
        if ":sessionId" in route
    }
    assert len(routes) > 100
    assert routes - {*ROUTES, *EXECUTE, *CAPABILITIES, QUIT} == set()
    assert {name.removeprefix("mobile: ") for name in tables["scripts"]} == set(MOBILE_COMMANDS)
    decided = {*ALLOWED, *CHOOSING, *DROPPED, *OVERRIDDEN, *capabilities.FOR_SUITES}
    decided |= capabilities.LEFT_OUT | capabilities.REFUSED
    assert set(tables["capabilities"]) - decided == set()


async def test_each_decision_names_a_tool_that_exists(lab):
    for decision in (*ROUTES.values(), *MOBILE_COMMANDS.values()):
        tool, _, action = decision.like.partition(".")
        assert tool == "webdriver" or lab.server.methods.dispatcher.permission(tool, action or None)


@pytest.mark.promise(31)
@pytest.mark.parametrize(
    ("script", "arguments"),
    [
        *((spelling, {"command": "id"}) for spelling in ("mobile: shell", "\ufeff mobile :shell ")),
        (" " * 5000 + "mobile:\nshell", {"command": "id"}),
        (["mobile: shell"], {"command": "id"}),
        ("mobile: SHELL", {}),
        ("emulator: exec", {}),
        ("mobile: installApp", {"appPath": "/etc/app.apk"}),
        ("mobile: installApp", {"appPath": "http://127.0.0.1:9/app.apk"}),
        ("mobile: pushFile", {"remotePath": "/sdcard/a;id", "payload": "YQ=="}),
        ("mobile: startActivity", {"intent": "com.example.demo/.Main;id"}),
        ("mobile: deepLink", {"url": "file:///etc/hosts"}),
        ("mobile: terminateApp", {"appId": "io.appium.uiautomator2.server"}),
        ("mobile: stopMediaProjectionRecording", {"remotePath": "http://127.0.0.1:9/"}),
        ("mobile: sendSms", {"phoneNumber": "1", "message": "a\nkill"}),
        ("mobile: clickGesture", {"elementId": "../../other"}),
        ("mobile: getAppStrings", {"language": "../../Other.app/en"}),
    ],
)
async def test_what_would_reach_a_host_is_refused_unsent(lab, suite, script, arguments):
    answer = await suite.script(script, **arguments)
    assert answer.status in (400, 403, 404)
    assert answer.message
    assert lab.commands() == []


@pytest.mark.promise(31)
@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        ("appium/app/strings", {"language": "/Applications/Other.app/en"}, "language"),
        ("appium/stop_recording_screen", {"options": {"remotePath": "ftp://a/"}}, "remotePath"),
        ("se/log", {"type": "server"}, "Appium's own log"),
        ("se/log", {"type": ["server"]}, "must be a string"),
    ],
)
async def test_a_route_is_checked_as_its_driver_reads_it(lab, suite, route, body, named):
    assert named in (await suite.attempt("POST", route, body)).message
    assert lab.commands() == []


@pytest.mark.promise(31)
async def test_no_spelling_sets_an_environment_where_installing_is_not_allowed(tmp_path):
    app, environment = {"bundleId": "com.example.demo"}, {"environment": {"STAGE": "test"}}
    async with (
        simulated_appium() as appium,
        running_lab(tmp_path, appium=appium, extra={"ios-0": "allow_install = false"}) as lab,
    ):
        suite = Suite.of(lab)
        await suite.start("iOS", device="ios-0")
        appium.requests.clear()
        for answer in (
            await suite.script("mobile: launchApp", **app, **environment),
            await suite.attempt(
                "POST", "appium/device/activate_app", {**app, "options": environment}
            ),
        ):
            assert "allow_install" in answer.message
        assert lab.commands() == []


async def test_a_misspelt_result_is_told_the_right_spelling(suite):
    assert "`lab: result`" in (await suite.script("lab: results", status="passed")).message


@pytest.mark.promise(31)
async def test_the_operator_allows_more_by_role(tmp_path):
    allowance = """[webdriver.qa]
        allow = ["role:qa"]
        commands = [" Mobile:shell"]
        capabilities = ["appium:otherApps"]"""
    other_apps = {"appium:otherApps": "/srv/helper.apk"}
    async with (
        simulated_appium() as appium,
        running_lab(tmp_path, inventory=inventory_for(appium.url) + allowance) as lab,
    ):
        plain, tester = Suite.of(lab), Suite.of(lab, "tester")
        refusal = (await plain.try_to_start("Android", other_apps)).message
        assert re.search(r"'otherApps' is refused: .*\[webdriver\.NAME\]", refusal)
        await plain.start()
        await tester.start("Android", other_apps)
        assert appium.sessions[tester.session_id].capabilities["otherApps"] == "/srv/helper.apk"
        appium.requests.clear()
        assert "[webdriver.NAME]" in (await plain.script("mobile: shell", command="id")).message
        await tester.script("mobile: shell", command="id")
        sent = [each.path for each in appium.requests if "execute" in each.path]
        assert sent == [f"/session/{tester.session_id}/execute/sync"]


async def test_capabilities_for_the_authors_own_machine_are_left_out_and_named(lab):
    written = {
        "appium:deviceName": "Pixel_7_API_34",
        "appium:options": {"avd": "Pixel_7", "systemPort": 8201, "newCommandTimeout": 240},
        "webSocketUrl": True,
        "wdio:maxInstances": 1,
    }
    suite = Suite.of(lab)
    answered = await suite.start("android", written)
    assert {"avd", "webSocketUrl", "wdio:maxInstances"} <= set(answered["lab:leftOut"])
    assert "webSocketUrl" not in answered
    assert "127.0.0.1" not in json.dumps([answered, await suite.command("GET")])
    assert "avd" not in lab.appium.sessions[suite.session_id].capabilities


@pytest.mark.parametrize("app", ["./apps/shop.apk", "/builds/Shop.app", r"C:\apps\shop.apk"])
async def test_a_local_app_gets_the_upload_command(lab, app):
    answer = await Suite.of(lab).try_to_start("Android", {"appium:app": app})
    assert "appium-mcp-auth upload" in answer.message
