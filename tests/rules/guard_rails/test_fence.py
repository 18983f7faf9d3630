"""The app fence, judged by what the phone saw."""

import asyncio

import pytest

from appium_mcp_auth import load_config
from appium_mcp_auth.config_checks import find_warnings
from appium_mcp_base.errors import ConfigError
from appium_mcp_devices.drivers.sent_commands import SentCommand
from appium_mcp_devices.simulated.phone_state import NOTES_ID
from tests.doors.web.phones import live_link
from tests.doors.web.watching import mjpeg_server, send, tap_at, watching
from tests.doors.webdriver.client import Suite
from tests.support.lab import running_lab, until
from tests.tools.catalogue.calls import OPERATIONS, label, smallest_call
from tests.tools.screen.flows import answering

pytestmark = pytest.mark.promise(35)

DEMO, CONTROLS = "com.example.demo", "com.example.controls"
APPS, SESSIONS = "appium_app_lifecycle", "appium_session_management"
FENCES = {"key:first": [DEMO], "role:qa": [DEMO], "key:tester": ["com.example.cont*"]}


@pytest.fixture
async def lab(tmp_path):
    async with running_lab(tmp_path, auth={"apps": FENCES}) as lab:
        yield lab


def open_notes(phone):
    phone.activate(NOTES_ID)
    phone.events.clear()


@pytest.mark.parametrize("action", ["activate", "terminate", "clear", "uninstall", "deep_link"])
async def test_another_app_cannot_be_named(driving, action):
    link = {"url": "notes://all"} if action == "deep_link" else {}
    driving.phone.events.clear()
    error = await driving.caller.refused(APPS, action=action, id=NOTES_ID, **link)
    assert (error["code"], NOTES_ID in error["message"]) == ("not_allowed", True)
    assert f"only in {DEMO}" in error["message"]
    assert not driving.phone.events


async def test_its_own_app_works_and_others_are_not_fenced(driving):
    caller, lab = driving.caller, driving.lab
    await caller.call(APPS, action="terminate", id=DEMO)
    await caller.call(APPS, action="activate", id=DEMO)
    typed = await caller.call("appium_set_value", strategy="text", selector="username", text="ci")
    assert (driving.phone.app.username, "fence" in typed.text) == ("ci", False)
    await lab.caller("second").create(device="android-1")
    await lab.caller("second").call(APPS, action="activate", id=NOTES_ID)
    assert lab.phones["android-1"].foreground == NOTES_ID


async def test_a_caller_gets_the_apps_of_every_rule_that_names_it(lab):
    tester = lab.caller("tester")
    await tester.create()
    for app_id in (CONTROLS, DEMO):
        await tester.call(APPS, action="activate", id=app_id)
    assert (await tester.refused(APPS, action="activate", id=NOTES_ID))["code"] == "not_allowed"


async def test_no_tool_reads_or_touches_another_app_in_front(driving):
    phone, refused = driving.phone, set()
    lasting = {"delete", "detach", "power", "lock"}
    for tool, action in OPERATIONS:
        if not tool.operations[action].on_session or action in lasting:
            continue
        open_notes(phone)
        reply = await driving.caller.attempt(tool.name, **smallest_call(tool, action))
        touches = {"tap", "double_tap", "long_press", "drag", "type", "back", "key", "alert"}
        assert touches.isdisjoint(event.kind for event in phone.events), label(tool, action)
        assert not reply.image, label(tool, action)
        if reply.error and reply.error.get("appInFront") == NOTES_ID:
            refused.add(tool.name)
    readers = {"appium_snapshot", "appium_screenshot", "appium_get_page_source", "appium_wait"}
    assert refused >= {*readers, "appium_gesture", "generate_locators"}
    typing = {"strategy": "text", "selector": "Note", "text": "mine"}
    assert (await driving.caller.refused("appium_set_value", **typing))["appInFront"] == NOTES_ID


@pytest.mark.parametrize("observe", [False, True])
async def test_the_action_that_leaves_says_so_and_how_to_return(driving, observe):
    caller = driving.caller
    left = await caller.call("appium_mobile_press_key", key="HOME", observe=observe)
    assert f"outside your app fence. Return with {APPS} activate, id {DEMO}" in left.text
    assert "Notes" not in left.text
    tap = {"action": "tap", "strategy": "text", "selector": "Notes"}
    assert (await caller.refused("appium_gesture", **tap))["code"] == "not_allowed"
    assert driving.phone.foreground is None
    await caller.call(APPS, action="activate", id=DEMO)
    assert "Sign in" in (await caller.call("appium_snapshot")).text


async def test_a_tap_that_waits_does_not_land_in_an_app_that_comes_meanwhile(driving):
    tap = {"action": "tap", "strategy": "text", "selector": NOTES_ID, "timeoutMs": 5000}
    tapping = asyncio.create_task(driving.caller.refused("appium_gesture", **tap))
    await until(lambda: sum(c.path.endswith("/source") for c in driving.lab.commands()) > 1)
    open_notes(driving.phone)
    assert (await tapping)["appInFront"] == NOTES_ID
    assert not driving.phone.events


async def test_a_system_dialog_can_be_answered_only_over_its_own_app(lab, platform):
    caller, phone = lab.caller("tester"), lab.phones[f"{platform}-0"]
    await caller.create(platform, device=phone.udid)
    await caller.call(APPS, action="activate", id=CONTROLS)
    phone.controls.prompt = True
    assert "Allow" in (await caller.call("appium_snapshot")).text
    await caller.call("appium_alert", action="accept")
    assert phone.controls.camera == "allowed"

    open_notes(phone)
    await caller.refused("appium_snapshot")
    phone.activate(CONTROLS)
    phone.controls.prompt = True
    assert (await caller.refused("appium_alert", action="accept"))["code"] == "not_allowed"
    assert phone.controls.prompt


async def test_a_link_goes_to_its_own_app(driving):
    open_notes(driving.phone)
    await driving.caller.call(APPS, action="deep_link", url="https://example.com/")
    (sent,) = [each.body for each in driving.lab.commands() if "deepLink" in str(each.body)]
    assert DEMO in sent["args"][0].values()


async def test_a_parameter_that_the_driver_ignores_does_not_aim_a_link(lab, platform):
    await (suite := Suite.of(lab)).start(platform, device=f"{platform}-0")
    await suite.script("mobile: deepLink", url="notes://all", appId=DEMO)
    (sent,) = [each.body for each in lab.commands() if "deepLink" in str(each.body)]
    assert sent["args"][0]["package" if platform == "android" else "bundleId"] == DEMO


async def test_batches_and_flows_stop_at_the_fence(driving):
    steps = [{"tool": APPS, "arguments": {"action": "activate", "id": NOTES_ID}}]
    assert (await driving.caller.refused("appium_batch", steps=steps))["code"] == "not_allowed"
    flow = f"appId: {DEMO}\n---\n- launchApp: {NOTES_ID}"
    assert (await driving.caller.refused("appium_flow", flow=flow))["code"] == "not_allowed"
    assert NOTES_ID not in driving.phone.running


@pytest.mark.parametrize(
    "capabilities",
    [
        {"appium:appPackage": NOTES_ID},
        {"appium:options": {"bundleId": NOTES_ID}},
        {"browserName": "Chrome"},
        {"appium:includeSafariInWebviews": True},
        {"appium:appPackage": DEMO, "appium:intentAction": "android.settings.SETTINGS"},
    ],
)
async def test_a_create_cannot_start_another_app_at_either_door(lab, capabilities):
    create = {"action": "create", "platform": "android", "capabilities": capabilities}
    assert (await lab.caller().refused(SESSIONS, **create))["code"] == "not_allowed"
    assert (await Suite.of(lab).try_to_start("Android", capabilities)).status == 403
    assert lab.commands() == []


async def test_a_suite_is_fenced_too(lab):
    suite, phone = Suite.of(lab), lab.phones["android-0"]
    await suite.start(device="android-0")
    await suite.sign_in()
    phone.events.clear()
    for answer in [
        await suite.script("mobile:activateApp", appId=NOTES_ID),
        await suite.script("mobile: startActivity", component=f"{NOTES_ID}/.Main"),
        await suite.script("mobile: startActivity", action="android.settings.SETTINGS"),
        await suite.script("mobile: startActivity", action="android.settings.SETTINGS", appId=DEMO),
        await suite.script("mobile: startActivity", component=f"{DEMO}/.A -n {NOTES_ID}/.A"),
        await suite.script("mobile: broadcast", package=DEMO, extras=[["s", "a", f"b {NOTES_ID}"]]),
        await suite.script("mobile: pullFolder", remotePath="/sdcard/Android/data/"),
        await suite.script("mobile: pullFolder", remotePath="/sdcard"),
        await suite.script("mobile: pullFile", remotePath=f"@{NOTES_ID}/files/notes.db"),
        await suite.script("mobile: getNotifications"),
        await suite.attempt("POST", "appium/device/activate_app", {"appId": NOTES_ID}),
        await suite.attempt("POST", "appium/device/open_notifications"),
        await suite.attempt("POST", "context", {"name": f"WEBVIEW_{NOTES_ID}"}),
        await suite.attempt("POST", "url", {"url": "https://example.com/"}),
    ]:
        assert (answer.status, "lets you act only in" in answer.message) == (403, True), answer
    open_notes(phone)
    for method, command in [("GET", "source"), ("GET", "screenshot"), ("POST", "back")]:
        assert f"{NOTES_ID} is in front" in (await suite.attempt(method, command)).message
    assert not phone.events
    await suite.script("mobile: activateApp", appId=DEMO)
    assert DEMO in await suite.command("GET", "source")


async def test_a_live_link_has_its_makers_fence(driving):
    lab = driving.lab
    link = (await driving.caller.call("appium_devices", action="live_view", control=True)).data[
        "url"
    ]
    open_notes(driving.phone)
    assert await send(lab.http, link, **tap_at((0.5, 0.5))) == (403, "not_allowed")
    async with lab.http.get(f"{link}/elements") as response:
        assert response.status == 403
    async with watching(lab.http, link) as watcher:
        assert (await watcher.next("problem"))["problem"]["appInFront"] == NOTES_ID
        assert watcher.frames_passed == 0
        driving.phone.activate(DEMO)
        await watcher.frame()


async def test_the_video_is_not_shown_since_it_does_not_say_whose_screen_it_is(lab):
    async with mjpeg_server() as stream:
        lab.appium.mjpeg_port = stream.port
        await lab.caller().create()
        async with watching(lab.http, await live_link(lab.caller())) as watcher:
            assert (await watcher.frame())["source"] == "screenshots"


async def test_androids_notification_shade_is_not_read(lab):
    await lab.caller().create()
    shade = '<node resource-id="com.android.systemui:id/notification_stack_scroller"/>'
    answering(lab, "/source", f"<hierarchy>{shade}</hierarchy>")
    assert "shade is open" in (await lab.caller().refused("appium_get_page_source"))["message"]


async def test_the_reset_is_not_fenced(driving):
    open_notes(driving.phone)
    await driving.caller.delete(driving.session_id)
    assert (await driving.caller.device(driving.phone.udid))["state"] == "free"


@pytest.mark.parametrize(
    "path",
    ["@a.b/files/x", "@a.b:documents/x", "/data/data/a.b/x", "/sdcard//android/./DATA/a.b/x"],
)
def test_a_file_names_the_app_whose_folder_it_is_in(path):
    assert SentCommand("pullFile", {"remotePath": path}).apps == ["a.b"]


@pytest.mark.parametrize(
    ("apps", "said"),
    [
        ('{"agent": ["a.b"]}', "must be key:"),
        ('{"role:a": ["a/b"]}', "expected an app id"),
        ('{"role:*": ["a.b"]}', "one caller or role"),
        ('{"role:a, role:b": ["a.b"]}', "one caller or role"),
        ('{"role:a": ["a.b"], "role:a": ["c.d"]}', "role:a is there twice"),
    ],
)
def test_a_rule_that_could_fence_nobody_stops_start_up(apps, said):
    with pytest.raises(ConfigError, match=said):
        load_config({"APPIUM_MCP_AUTH_APPS": apps})


@pytest.mark.parametrize("name", ["APPS", "CONFIRM", "AUTH_ALLOWED_APPS", "AUTH_CONFIRMATION"])
def test_a_guard_rail_under_a_wrong_name_stops_start_up(name):
    with pytest.raises(ConfigError, match=r"Did you mean APPIUM_MCP_AUTH_(APPS|CONFIRM)\?"):
        load_config({f"APPIUM_MCP_{name}": "x"})


def test_a_rule_that_names_no_key_is_warned_of():
    config = load_config({"APPIUM_MCP_AUTH_APPS": '{"key:agnet": "a.b"}'})
    assert "no key is key:agnet" in "".join(find_warnings(config, [], 0))


@pytest.mark.real
@pytest.mark.xdist_group("appium")
async def test_on_the_real_drivers(tmp_path, real_appium, platform):
    async with running_lab(tmp_path, inventory=real_appium.inventory, auth={"apps": FENCES}) as lab:
        caller, phone = lab.caller(), real_appium.phones[f"{platform}-0"]
        session_id = await caller.create(platform, device=f"{platform}-0")
        await caller.call(APPS, action="activate", id=DEMO)
        assert "Sign in" in (await caller.call("appium_snapshot")).text
        assert "fence" in (await caller.call("appium_mobile_press_key", key="HOME")).text
        open_notes(phone)
        assert (await caller.refused("appium_screenshot"))["appInFront"] == NOTES_ID
        await caller.call(APPS, action="activate", id=DEMO)
        assert (await caller.call("appium_screenshot")).image
        await caller.delete(session_id)
