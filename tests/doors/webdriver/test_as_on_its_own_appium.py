"""A suite gets from the lab what it gets from its own Appium, or is told the difference."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from appium_mcp_devices.capabilities.requested import flatten
from appium_mcp_devices.simulated.demo import APP_ID
from tests.doors.webdriver.client import Suite
from tests.support.faults import answer_with, ends_with
from tests.support.lab import inventory_for, running_lab, simulated_appium

WRITTEN = {
    "android": {
        "platformName": "Android",
        "appium:automationName": "UiAutomator2",
        "appium:appPackage": APP_ID,
        "appium:appActivity": ".MainActivity",
    },
    "ios": {"platformName": "iOS", "appium:automationName": "XCUITest", "appium:bundleId": APP_ID},
}
FOR_SHARING = {
    "android": {"clearDeviceLogsOnStart", "ignoreHiddenApiPolicyError", "systemPort"},
    "ios": {"wdaLaunchTimeout", "wdaLocalPort"},
}
ON_BOTH = {"mjpegServerPort", "newCommandTimeout"}
LINKS = [
    "https://shop.example/#!/login",
    "https://shop.example/basket;jsessionid=A1?next=(a)&b='c'&d=$e*",
    r"demo://open/{a,b}|`c`<d>\&e",
]


def real(test):
    return pytest.mark.real(pytest.mark.xdist_group("appium")(test))


def details(phone, kind):
    return [each.detail for each in phone.events if each.kind == kind]


@dataclass
class Exchange:
    method: str
    path: str
    sent: object
    got: object


@asynccontextmanager
async def listening_in(url):
    """Appium's address for both sides, and all that passes there."""
    exchanges = []

    async def relay(request):
        body = await request.read()
        sent = {"data": body, "headers": {"Content-Type": "application/json"}}
        async with aiohttp.request(request.method, url + request.raw_path, **sent) as reply:
            got = await reply.json()
        path = "/".join(request.path.split("/")[3:]) or request.path
        exchanges.append(Exchange(request.method, path, json.loads(body or "null"), got["value"]))
        return web.json_response(got, status=reply.status)

    async with RawTestServer(relay) as server:
        yield str(server.make_url("")).rstrip("/"), exchanges


async def one_test(suite, capabilities):
    """Returns the capabilities that it was answered, and every later answer."""
    created = await suite.send("POST", "session", {"capabilities": {"alwaysMatch": capabilities}})
    assert not created.error, created.message
    suite.session_id = created.value["sessionId"]
    answers = [await suite.attempt("GET", "appium/settings")]
    await suite.sign_in()
    answers += [
        await suite.attempt("GET", f"{await suite.find('greeting')}/text"),
        await suite.attempt("POST", "element", {"using": "accessibility id", "value": "absent"}),
        await suite.attempt("POST", "appium/settings", {"settings": {"snapshotMaxDepth": 60}}),
        await suite.script("mobile: queryAppState", appId=APP_ID, bundleId=APP_ID),
        await suite.attempt("GET", "window/rect"),
        await suite.attempt("GET", "source"),
        await suite.attempt("GET", "timeouts"),
    ]
    answers[-1].value.pop("command", None)  # newCommandTimeout, which is among those named.
    await suite.command("DELETE")
    got = [(each.status, each.error or each.value) for each in answers]
    return created.value["capabilities"], got


def asked_of(exchanges):
    create = [each for each in exchanges if (each.method, each.path) == ("POST", "/session")][-1]
    return flatten(create.sent["capabilities"]["alwaysMatch"])


def changes_in(exchanges):
    """Without the element ids, which differ from one run to the next."""
    wanted = ("/value", "/click", "appium/settings", "element")
    posts = [each for each in exchanges if each.method == "POST" and each.path.endswith(wanted)]
    return [(each.path.rpartition("/")[2], each.sent) for each in posts]


@real
async def test_every_difference_is_for_sharing_and_is_named(real_appium, platform, tmp_path):
    phone = real_appium.phones[f"{platform}-0"]
    of_the_host = flatten(real_appium.capabilities(phone.udid))
    written = WRITTEN[platform] | {"appium:udid": phone.udid, "appium:build": "41"}
    async with listening_in(real_appium.url) as (url, exchanges), aiohttp.ClientSession() as http:
        own = written | real_appium.capabilities(phone.udid)
        straight, straight_answers = await one_test(Suite(http, url, {}), own)
        straight_exchanges, felt = list(exchanges), details(phone, "type")
        await asyncio.to_thread(real_appium.reset)
        exchanges.clear()
        inventory = real_appium.inventory.replace(real_appium.url, url)
        async with running_lab(tmp_path, inventory=inventory) as lab:
            through, answers = await one_test(Suite.of(lab), written)

    assert answers == straight_answers
    assert changes_in(exchanges) == changes_in(straight_exchanges) != []
    assert details(phone, "type") == felt != []

    asked, meant = asked_of(exchanges), asked_of(straight_exchanges)
    differing = {name for name in asked | meant if asked.get(name) != meant.get(name)}
    assert through["lab:leftOut"] == ["build"]
    assert differing - {"build"} == set(through["lab:overridden"]) - of_the_host.keys()
    assert differing - {"build"} == FOR_SHARING[platform] | ON_BOTH

    withheld = {name for name in straight if through.get(name) != straight[name]} - {"desired"}
    assert withheld <= {*of_the_host, "systemPort"}
    assert "127.0.0.1" not in json.dumps(through)
    assert not [name for name in (*through, *through.get("desired", ())) if name.endswith("Port")]
    if platform == "android":
        assert {"deviceModel", "deviceApiLevel", "pixelRatio", "viewportRect"} <= through.keys()
        assert through["desired"]["appPackage"] == APP_ID


async def test_only_the_tools_get_the_tools_defaults(lab):
    await (suite := Suite.of(lab)).start()
    agents = lab.appium.sessions[await lab.caller("second").create("android")].capabilities
    suites = lab.appium.sessions[suite.session_id].capabilities
    assert "autoGrantPermissions" in agents.keys() - suites.keys()
    assert not [name for name in suites if name.startswith("settings")]


async def test_unknown_names_are_left_out_and_listed_and_image_settings_pass(lab):
    settings = {"imageMatchThreshold": 0.6, "fixImageTemplateScale": True}
    written = {"appium:project_id": 7, "appium:settings": {"serverPort": 1, **settings}}
    answered = await (suite := Suite.of(lab)).start("Android", written)
    assert answered["lab:leftOut"] == ["project_id", "settings[serverPort]"]
    assert "project_id" not in lab.appium.sessions[suite.session_id].capabilities
    more = {"imageElementTapStrategy": "w3cActions"}
    await suite.command("POST", "appium/settings", {"settings": more})
    assert (await suite.command("GET", "appium/settings")).items() >= (settings | more).items()


async def test_a_suites_chrome_options_do_not_erase_a_persons_browser(tmp_path):
    written = {"browserName": "Chrome", "goog:chromeOptions": {"w3c": True}}
    async with running_lab(tmp_path, inventory=False) as lab:
        answered = await (suite := Suite.of(lab)).start("Android", written)
        options = lab.appium.sessions[suite.session_id].capabilities["chromeOptions"]
    assert options == {"w3c": True, "androidKeepAppDataDir": True}
    assert {"chromeOptions", "noReset"} <= set(answered["lab:overridden"])


async def test_another_driver_is_the_operators_to_allow(tmp_path):
    allowance = '[webdriver.qa]\nallow = ["role:qa"]\ncapabilities = ["appium:automationName"]'
    espresso = {"appium:automationName": "Espresso"}
    async with (
        simulated_appium() as appium,
        running_lab(tmp_path, inventory=inventory_for(appium.url) + allowance) as lab,
    ):
        refusal = (await Suite.of(lab).try_to_start("Android", espresso)).message
        assert "can allow Espresso" in refusal and "[webdriver.NAME]" in refusal
        await (tester := Suite.of(lab, "tester")).start("Android", espresso)
        assert appium.sessions[tester.session_id].capabilities["automationName"] == "Espresso"


@pytest.mark.promise(31)
@pytest.mark.parametrize("spelt", [dict, json.dumps])
async def test_an_apps_environment_passes_only_where_apps_may_be_installed(tmp_path, spelt):
    launch = {"env": {"STAGE": "a b; $c"}}
    written = {"appium:bundleId": APP_ID, "appium:processArguments": spelt(launch)}
    async with simulated_appium() as appium:
        async with running_lab(tmp_path / "a", appium=appium) as lab:
            await (suite := Suite.of(lab)).start("iOS", written)
            assert appium.sessions[suite.session_id].capabilities["processArguments"] == launch
        closed = {"ios-0": "allow_install = false"}
        async with running_lab(tmp_path / "b", appium=appium, extra=closed) as lab:
            assert "allow_install" in (await Suite.of(lab).try_to_start("iOS", written)).message


@pytest.mark.parametrize("line", ["--es a", "--es a 'b", "-n other/.Main", "--es a b c", "-d a\nb"])
async def test_intent_arguments_that_are_no_extras_are_refused(lab, line):
    answer = await Suite.of(lab).try_to_start("Android", {"appium:optionalIntentArguments": line})
    assert "'optionalIntentArguments' must be extras" in answer.message


@real
@pytest.mark.promise(31)
async def test_intents_and_links_pass_the_real_android_driver_as_text(real_appium, tmp_path):
    phone, text = real_appium.phones["android-0"], "it's -e a--es  $(b); `c` & d"
    line = f'--es note "{text}" --ei step -1 --es url https://a.example/?b=1&c=2'
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        written = WRITTEN["android"] | {"appium:optionalIntentArguments": line}
        await (suite := Suite.of(lab)).start("Android", written, device=phone.udid)
        extras = [["s", "bare", text], ["s", "quoted", '"two words"'], ["i", "step", 2]]
        await suite.script("mobile: startActivity", component=f"{APP_ID}/.Main", extras=extras)
        for link in LINKS:
            await suite.command("POST", "url", {"url": link})
            await suite.script("mobile: deepLink", url=link, package=APP_ID)
            await lab.caller().call("appium_app_lifecycle", action="deep_link", url=link)
        for quoted in (r"demo://a\;b\(c\)", "'demo://a;b(c)'"):
            await suite.script("mobile: deepLink", url=quoted, package=APP_ID)
    assert details(phone, "launch_arguments") == [
        ["--es", "note", text, "--ei", "step", "-1", "--es", "url", "https://a.example/?b=1&c=2"],
        ["--es", "bare", text, "--es", "quoted", "two words", "--ei", "step", "2"],
    ]
    assert details(phone, "deep_link") == [
        *(link for link in LINKS for _ in range(3)),
        *["demo://a;b(c)"] * 2,
    ]


@real
async def test_a_suite_reaches_an_iphones_pasteboard_as_appium_says_to(real_appium, tmp_path):
    agent = "com.facebook.WebDriverAgentRunner.xctrunner"
    async with running_lab(tmp_path, inventory=real_appium.inventory) as lab:
        await (suite := Suite.of(lab)).start("iOS", device="ios-0")
        await suite.script("mobile: activateApp", bundleId=agent)
        await suite.script("mobile: setClipboard", content="YQ==", contentType="plaintext")
        assert real_appium.phones["ios-0"].clipboard == "a"
        assert (await suite.script("mobile: terminateApp", bundleId=agent)).status == 403


async def test_an_address_reaches_an_android_web_view_unquoted(lab, suite):
    in_a_page = {"value": "WEBVIEW_com.example.demo"}
    answer_with(lab.appium, ends_with("/context"), lambda: web.json_response(in_a_page))
    await suite.attempt("POST", "url", {"url": LINKS[1]})
    assert {"url": LINKS[1]} in [each.body for each in lab.commands()]


async def test_a_skipped_test_leaves_the_verdict_of_those_before(lab, suite):
    for status in ("running", "passed", "running", "skipped"):
        assert (await suite.script("lab: result", status=status)).status == 200
    await suite.command("DELETE")
    await lab.settle()
    [row] = (await lab.caller().call("appium_history")).data["sessions"]
    assert row["outcome"] == "passed"
