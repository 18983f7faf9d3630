"""No device tool says that it saw what did not happen."""

import base64
import json

import pytest
from aiohttp import web

from appium_mcp_devices.simulated.demo import APP_ID
from appium_mcp_devices.simulated.phone_state import NOTES_ID
from tests.devices.cleanup.test_reset import real_only
from tests.devices.lab.steps import states
from tests.support.faults import w3c_error
from tests.support.lab import running_lab
from tests.tools.device.conftest import answers, hold, upload_app

pytestmark = pytest.mark.promise(27)

APPS, CLIPBOARD = "appium_app_lifecycle", "appium_mobile_clipboard"
CONTROL, PLACE = "appium_mobile_device_control", "appium_geolocation"
PERMISSIONS, RECORDING = "appium_mobile_permissions", "appium_screen_recording"
SEEN, UNCHECKED = "The effect was seen.", "The effect could not be checked."
THERE = {"action": "set", "latitude": 48.5, "longitude": 2.25}
PUSH = {"action": "push", "remotePath": "/sdcard/a", "payloadBase64": "aGVsbG8="}
SIGNED = "com.example.Runner"


@pytest.mark.parametrize(
    ("platform", "replies", "tool", "arguments", "reads"),
    [
        ("android", {"setGeolocation": None}, PLACE, THERE, "reads 0, 0"),
        ("ios", {"setSimulatedLocation": None}, PLACE, THERE, "no position"),
        (
            "ios",
            {"getSimulatedLocation": {"latitude": 1, "longitude": 2}},
            PLACE,
            {"action": "reset"},
            "1, 2",
        ),
        ("android", {"isLocked": True}, CONTROL, {"action": "unlock"}, "still locked"),
        (
            "android",
            {"getUiMode": "auto"},
            CONTROL,
            {"action": "set_dark_mode", "on": False},
            "is as it was",
        ),
        ("ios", {"lock": None}, CONTROL, {"action": "lock"}, "not locked"),
        ("ios", {"terminateApp": True}, APPS, {"action": "terminate", "id": APP_ID}, "foreground"),
        ("ios", {"activateApp": None}, APPS, {"action": "activate", "id": NOTES_ID}, "not running"),
        ("android", {"backgroundApp": None}, APPS, {"action": "background", "seconds": -1}, APP_ID),
        ("android", {"pullFile": "aGU="}, "appium_mobile_file", PUSH, "reads as 2 bytes"),
        ("android", {"setClipboard": None}, CLIPBOARD, {"action": "set", "content": "a"}, "empty"),
        (
            "ios",
            {"setPermission": None},
            PERMISSIONS,
            {"action": "update", "id": APP_ID, "access": {"camera": "yes"}},
            "camera is unset",
        ),
        (
            "android",
            {},
            PERMISSIONS,
            {
                "action": "update",
                "id": APP_ID,
                "permissions": ["android.permission.CAMRA"],
                "permissionChangeAction": "revoke",
            },
            "CAMRA",
        ),
    ],
)
async def test_an_effect_that_differs_is_an_error_that_gives_the_reading(
    lab, platform, replies, tool, arguments, reads
):
    held = await hold(lab, None, platform)
    answers(lab.appium, replies)
    error = await held.caller.refused(tool, **arguments)
    assert error["code"] == "effect_absent"
    assert reads in error["message"]


async def test_what_happened_is_seen_and_the_rest_is_called_unchecked(held):
    for tool, arguments, verdict in (
        (PLACE, THERE, SEEN),
        (CONTROL, {"action": "lock"}, SEEN),
        (CONTROL, {"action": "unlock"}, SEEN),
        (APPS, {"action": "background", "seconds": 0}, SEEN),
        (APPS, {"action": "deep_link", "url": "demo://home", "id": APP_ID}, UNCHECKED),
        (APPS, {"action": "terminate", "id": APP_ID}, SEEN),
        (APPS, {"action": "uninstall", "id": NOTES_ID}, SEEN),
    ):
        assert (await held.caller.call(tool, **arguments)).text.splitlines()[1:] == [verdict]


async def test_a_position_that_the_device_rounds_is_the_one_asked_for(lab):
    held = await hold(lab, None, "android")
    answers(lab.appium, {"getGeolocation": {"latitude": 48.499998, "longitude": 2.25}})
    assert (await held.caller.call(PLACE, **THERE)).text.endswith(SEEN)
    answers(lab.appium, {"getGeolocation": Exception("Location services are off")})
    assert (await held.caller.call(PLACE, **THERE)).text.endswith(UNCHECKED)


async def test_an_android_app_that_still_runs_in_the_background_was_not_seen_to_end(lab):
    held = await hold(lab, None, "android")
    answers(lab.appium, {"terminateApp": True, "queryAppState": 3})
    assert (await held.caller.call(APPS, action="terminate", id=APP_ID)).text.endswith(UNCHECKED)


async def test_an_app_that_was_there_before_does_not_prove_an_install(driving):
    app = await upload_app(driving.caller, driving.phone.platform)
    error = await driving.caller.refused(APPS, action="install", path=app, id=NOTES_ID)
    assert f"installed com.example.shop, and not {NOTES_ID}" in error["message"]
    answers(driving.lab.appium, {"installApp": None})
    app = await upload_app(driving.caller, driving.phone.platform, NOTES_ID)
    reply = await driving.caller.call(APPS, action="install", path=app, id=NOTES_ID)
    assert reply.text.endswith(UNCHECKED)


@real_only
async def test_an_iphones_clipboard_works_with_the_agent_that_the_operator_signed(
    tmp_path, real_appium
):
    defaults = tmp_path / "capabilities.json"
    defaults.write_text(json.dumps({"ios": {"appium:updatedWDABundleId": SIGNED}}))
    inventory = real_appium.inventory
    async with running_lab(tmp_path, inventory=inventory, capabilities_config=defaults) as lab:
        held = await hold(lab, real_appium, "ios")
        await held.caller.call(CLIPBOARD, action="set", content="hello")
        assert held.phone.clipboard == "hello"
    activated = [c.body["bundleId"] for c in real_appium.agent_calls if "/activate" in c.path]
    assert activated == [f"{SIGNED}.xctrunner", APP_ID]


class Pasteboard:
    """As on an iPhone, it works only once the agent is in front. The app under test is gone."""

    def __init__(self, appium, text, *, agent_starts):
        self.text, self._agent_starts, self._in_front = text, agent_starts, False
        appium.intercept = self._intercept

    async def _intercept(self, received):
        body, value = received.body or {}, None
        match body.get("script", "").removeprefix("mobile: "):
            case "activeAppInfo":
                return w3c_error("invalid element state", "The application is not running")
            case "activateApp":
                self._in_front = self._agent_starts
                if not self._agent_starts:
                    return w3c_error(message="The application is not installed")
            case "setClipboard":
                if self._in_front:
                    self.text = base64.b64decode(body["args"][0]["content"]).decode()
            case "getClipboard":
                value = base64.b64encode(self.text.encode()).decode() if self._in_front else ""
            case _:
                return None
        return web.json_response({"value": value})


@pytest.mark.promise(9)
async def test_an_iphones_clipboard_is_cleared_after_the_app_in_front_has_gone(lab):
    held = await hold(lab, None, "ios")
    pasteboard = Pasteboard(lab.appium, "the holder's", agent_starts=True)
    await held.caller.delete(held.session_id)
    assert (pasteboard.text, (await states(held.caller))["ios-0"]) == ("", "free")


async def test_reading_a_clipboard_out_of_reach_writes_nothing_to_it(lab):
    held = await hold(lab, None, "ios")
    Pasteboard(lab.appium, "", agent_starts=False)
    lab.appium.requests.clear()
    await held.caller.refused(CLIPBOARD, action="get")
    sent = [(each.body or {}).get("script") for each in lab.commands()]
    assert ("mobile: getClipboard" in sent, "mobile: setClipboard" in sent) == (True, False)


@pytest.mark.promise(9)
async def test_a_clipboard_out_of_reach_is_not_called_empty_or_handed_on(lab):
    held = await hold(lab, None, "ios")
    Pasteboard(lab.appium, "the holder's", agent_starts=False)
    for arguments in ({"action": "get"}, *({"action": "set", "content": c} for c in ("new", ""))):
        error = await held.caller.refused(CLIPBOARD, **arguments)
        assert "updatedWDABundleId" in error["message"]
    await held.caller.delete(held.session_id)
    assert (await states(held.caller))["ios-0"] == "quarantined"


async def test_a_mac_without_ffmpeg_is_named_as_the_cause(lab):
    held = await hold(lab, None, "ios")
    # The words of appium-xcuitest-driver's lib/commands/recordscreen.ts.
    missing = Exception("'ffmpeg' binary is not found in PATH. Install it using 'brew install'.")
    answers(lab.appium, {"start_recording_screen": missing})
    error = await held.caller.refused(RECORDING, action="start")
    assert (error["code"], "Appium host" in error["message"]) == ("not_supported", True)


async def test_a_recording_that_gave_no_video_is_not_called_unstarted(driving):
    await driving.caller.call(RECORDING, action="start")
    answers(driving.lab.appium, {"stop_recording_screen": ""})
    assert (await driving.caller.refused(RECORDING, action="stop"))["code"] == "effect_absent"


async def test_who_seeks_a_crash_on_an_iphone_is_told_why_its_report_may_be_missing(driving):
    for arguments in ({"filter": "Crash"}, {"level": "error"}):
        reply = await driving.caller.call("appium_logs", **arguments)
        assert ("tunnel" in reply.text) == (driving.phone.platform == "ios")


@pytest.mark.parametrize(
    "said",
    [
        "'GET /source' cannot be proxied to UiAutomator2 server because the instrumentation "
        "process is not running (probably crashed).",
        "Could not proxy command to the remote server. Original error: connect ECONNREFUSED",
    ],
)
async def test_a_dead_agent_is_not_worth_another_try(driving, said):
    answers(driving.lab.appium, {"window/rect": Exception(said)})
    error = await driving.caller.refused("appium_get_window_size")
    assert error["message"].endswith("Delete the session and create one.")
