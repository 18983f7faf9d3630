import base64
import re

import pytest

from appium_mcp.tools.device.files import MAX_INLINE_BYTES, MAX_PUSH_BYTES
from appium_mcp.tools.device.keys import MAX_CLIPBOARD_CHARACTERS
from appium_mcp_devices.drivers.android.phone import EMULATOR_HOME
from tests.tools.device.conftest import REAL, answers, download, hold, upload

real_only = pytest.mark.parametrize("real", [pytest.param("real", marks=REAL)], indirect=True)


async def test_alerts(held):
    caller, phone = held.caller, held.phone
    assert (await caller.refused("appium_alert", action="accept"))["code"] == "element_not_found"
    phone.app.alert = True
    reply = await caller.call("appium_alert", action="get_text")
    assert reply.text == 'Alert text: "Delete draft?\nThis cannot be undone."'
    for action, label, pressed in (
        ("accept", None, "OK"),
        ("dismiss", None, "Cancel"),
        ("accept", "Cancel", "Cancel"),
        ("dismiss", "OK", "OK"),
    ):
        phone.app.alert = True
        await caller.call("appium_alert", action=action, buttonLabel=label)
        assert (phone.app.alert, phone.events[-1].target) == (False, pressed)


async def test_orientation_and_window_size(held):
    caller = held.caller
    short, long = (1080, 2400) if held.phone.platform == "android" else (390, 844)
    assert (await caller.call("appium_get_window_size")).text == f"Width: {short}, Height: {long}"
    reply = await caller.call("appium_orientation", action="set", orientation="landscape")
    assert (held.phone.orientation, "was seen" in reply.text) == ("LANDSCAPE", True)
    reply = await caller.call("appium_orientation", action="get")
    assert reply.text == "Successfully got orientation: LANDSCAPE"
    assert (await caller.call("appium_get_window_size")).text == f"Width: {long}, Height: {short}"


@pytest.mark.parametrize(
    ("ignored", "tool", "arguments"),
    [
        ({"orientation": "PORTRAIT"}, "appium_orientation", {"orientation": "LANDSCAPE"}),
        ({"setClipboard": None}, "appium_mobile_clipboard", {"content": "text"}),
    ],
)
async def test_an_effect_that_is_absent_is_no_success(lab, ignored, tool, arguments):
    held = await hold(lab, None, "android")
    answers(lab.appium, ignored)
    assert (await held.caller.refused(tool, action="set", **arguments))["code"] == "effect_absent"


async def test_keys_and_the_keyboard(held):
    caller, phone, android = held.caller, held.phone, held.phone.platform == "android"
    phone.app.keyboard = True
    assert (await caller.call("appium_mobile_keyboard", action="is_shown")).data == {
        "keyboardShown": True
    }
    await caller.call("appium_mobile_keyboard", action="hide", keys=["Go"])
    assert not phone.app.keyboard
    await caller.call("appium_mobile_press_key", key="VOLUME_UP")
    assert phone.events[-1].detail == (24 if android else "volumeup")
    reply = await caller.attempt("appium_mobile_press_key", keyCode=66, isLongPress=True)
    if android:
        assert (phone.events[-1].kind, phone.events[-1].detail) == ("long_key", 66)
    else:
        assert (reply.code, phone.page) == ("not_supported", "sign-in")
    await caller.call("appium_mobile_press_key", key="HOME")
    assert phone.page == "home"


async def test_device_control(held, real):
    async def attempt(action):
        return (await held.caller.attempt("appium_mobile_device_control", action=action)).code

    phone, android = held.phone, held.phone.platform == "android"
    assert (await attempt("lock"), phone.locked) == (None, True)
    assert (await attempt("unlock"), phone.locked) == (None, False)
    assert await attempt("shake") == ("not_supported" if android or real else None)
    assert await attempt("open_notifications") == (None if android else "not_supported")
    assert ("openNotifications" in [event.kind for event in phone.events]) is android


async def test_device_facts(held, real):
    async def ask(action, **arguments):
        return await held.caller.call("appium_mobile_device_info", action=action, **arguments)

    name = {"android": "Android", "ios": "iOS"}[held.phone.platform]
    assert (await ask("info")).data["model"] == "simulated"
    assert (await ask("battery")).data == {"platform": name, "level": "80%", "state": "charging"}
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:+]+", (await ask("time")).text)
    if real:
        assert re.fullmatch(r"\d{4}", (await ask("time", format="YYYY")).text)


async def test_driver_settings(held):
    settings = {"snapshotMaxDepth": 30}
    await held.caller.call("appium_driver_settings", action="update", settings=settings)
    reply = await held.caller.call("appium_driver_settings", action="get")
    assert reply.data["snapshotMaxDepth"] == 30


async def test_contexts(driving):
    async def attempt(action, **arguments):
        return await driving.caller.attempt("appium_context", action=action, **arguments)

    answers(driving.lab.appium, {"contexts": ["NATIVE_APP", {"id": "WEBVIEW_1"}]})
    assert (await attempt("list")).text == (
        'Available contexts: ["NATIVE_APP","WEBVIEW_1"]\nCurrent context: NATIVE_APP'
    )
    assert (await attempt("switch", context="NATIVE_APP")).text.startswith("Already on context")
    assert "WEBVIEW_1" in (await attempt("switch", context="WEBVIEW_a; id")).error["message"]
    await attempt("switch", context="WEBVIEW_1")
    assert [each.body for each in driving.lab.commands() if each.body] == [{"name": "WEBVIEW_1"}]


@real_only
async def test_androids_contexts_through_its_driver(any_lab, real):
    held = await hold(any_lab, real, "android")
    assert '["NATIVE_APP"]' in (await held.caller.call("appium_context", action="list")).text


@pytest.mark.promise(9)
async def test_the_clipboard_holds_any_script_and_is_empty_for_the_next_holder(held):
    caller, text = held.caller, "Grüße 👩‍👩‍👧 مرحبا\n'; $(id)"
    reply = await caller.call("appium_mobile_clipboard", action="set", content=text)
    assert (held.phone.clipboard, reply.text.endswith("was seen.")) == (text, True)
    assert "Grüße" not in reply.text
    reply = await caller.call("appium_mobile_clipboard", action="get")
    assert reply.text == f"Clipboard content: {text}"
    await caller.delete(held.session_id)
    await held.lab.settle()
    assert held.phone.clipboard == ""


@pytest.mark.promise(24)
async def test_the_clipboard_has_a_limit(driving):
    for length, code in ((MAX_CLIPBOARD_CHARACTERS, None), (10**6, "invalid_arguments")):
        reply = await driving.caller.attempt(
            "appium_mobile_clipboard", action="set", content="x" * length
        )
        assert reply.code == code
    driving.phone.clipboard = "x" * 10**7
    reply = await driving.caller.call("appium_mobile_clipboard", action="get")
    assert len(reply.text) < MAX_CLIPBOARD_CHARACTERS + 100


@pytest.mark.promise(9)
async def test_a_simulated_location_ends_with_its_holder(held):
    place = {"latitude": 48.5, "longitude": -2.25}
    await held.caller.call("appium_geolocation", action="set", **place)
    assert held.phone.location[:2] == (48.5, -2.25)
    reply = await held.caller.call("appium_geolocation", action="get")
    assert "latitude=48.5, longitude=-2.25" in reply.text
    await held.caller.delete(held.session_id)
    await held.lab.settle()
    assert held.phone.location is None


@real_only
@pytest.mark.promise(9)
async def test_an_emulator_whose_driver_has_no_reset_goes_back_to_where_it_started(any_lab, real):
    held = await hold(any_lab, real, "android", "emulator-5554")
    await held.caller.call("appium_geolocation", action="set", latitude=1, longitude=2)
    assert held.phone.location[:2] == (1, 2)
    await held.caller.delete(held.session_id)
    await any_lab.settle()
    assert held.phone.location[:2] == pytest.approx(
        (EMULATOR_HOME.latitude, EMULATOR_HOME.longitude), abs=1e-4
    )
    assert (await held.caller.device("emulator-5554"))["state"] == "free"


async def test_an_old_iphone_is_not_quarantined_for_a_location_that_it_cannot_have(lab):
    held = await hold(lab, None, "ios")
    refusal = Exception("Location simulation needs iOS 16.4")
    answers(lab.appium, {"setSimulatedLocation": refusal, "resetSimulatedLocation": refusal})
    await held.caller.refused("appium_geolocation", action="set", latitude=1, longitude=2)
    await held.caller.delete(held.session_id)
    await lab.settle()
    assert (await held.caller.device("ios-0"))["state"] == "free"


async def test_files_go_both_ways(held):
    async def transfer(action, path, **arguments):
        return await held.caller.call(
            "appium_mobile_file", action=action, remotePath=path, **arguments
        )

    small, large = bytes(range(256)), b"x" * (MAX_INLINE_BYTES + 1)
    path = "/sdcard/Download/日本.bin"
    reply = await transfer("push", path, payloadBase64=base64.encodebytes(small).decode())
    assert (reply.text.endswith(path), held.phone.files[path]) == (True, small)
    assert base64.b64decode((await transfer("pull", path)).data["contentBase64"]) == small
    path = "@com.example.demo/files/large.bin"
    await transfer("push", path, artifactId=await upload(held.caller, "large.bin", large))
    assert large in held.phone.files.values()
    assert await download(held.caller, (await transfer("pull", path)).data["downloadUrl"]) == large


@pytest.mark.promise(24)
async def test_a_push_has_a_limit(lab):
    held = await hold(lab, None, "android")
    answers(lab.appium, {"pushFile": None})
    for size, code in ((MAX_PUSH_BYTES, None), (MAX_PUSH_BYTES + 1, "too_large")):
        artifact = await lab.services.artifacts.save("key:first", "big", bytes(size))
        reply = await held.caller.attempt(
            "appium_mobile_file", action="push", remotePath="/sdcard/big", artifactId=artifact.id
        )
        assert reply.code == code


@real_only
async def test_recording_options_reach_the_recorder(held, real):
    async def attempt(action, **arguments):
        return await held.caller.attempt("appium_screen_recording", action=action, **arguments)

    assert (await attempt("stop")).code == "invalid_arguments"
    options = {"videoSize": "720x1280", "videoFilters": "scale=iw/2:-2,transpose=1", "timeLimit": 9}
    reply = await attempt("start", **options)
    if held.phone.platform == "android":
        assert "Not used on android: videoFilters" in reply.text
        assert any("screenrecord --size 720x1280 --time-limit 9" in c.line for c in real.adb_calls)
    else:
        expected = "-vf scale=iw/2:-2,transpose=1 -pix_fmt yuv420p -vcodec libx264"
        assert expected in " ".join(real.ffmpeg_calls[-1])
    assert "forceRestart" in (await attempt("start")).error["message"]
    assert (await attempt("start", forceRestart=True)).code is None


@pytest.mark.promise(6)
async def test_artifacts_are_their_owners_alone(lab):
    first, second = lab.caller("first"), lab.caller("second")
    artifact_id = await upload(first, "notes.txt", b"mine")
    for other in (second, lab.caller("admin")):
        assert (await other.call("appium_artifacts", action="list")).data["artifacts"] == []
        for action in ("get", "delete"):
            error = await other.refused("appium_artifacts", action=action, artifactId=artifact_id)
            assert error["code"] == "artifact_not_found"
    listed = (await first.call("appium_artifacts", action="list")).data
    assert ([each["name"] for each in listed["artifacts"]], listed["usedBytes"]) == (
        ["notes.txt"],
        4,
    )
    found = (await first.call("appium_artifacts", action="get", artifactId=artifact_id)).data
    assert await download(first, found["downloadUrl"]) == b"mine"
    await first.call("appium_artifacts", action="delete", artifactId=artifact_id)
    async with lab.http.get(found["downloadUrl"]) as response:
        assert response.status == 404


async def test_a_missing_file_invites_no_retry(lab):
    await lab.caller().create("android")
    pull = {"action": "pull", "remotePath": "/sdcard/Download/none.txt"}
    assert "Check the path" in (await lab.caller().refused("appium_mobile_file", **pull))["message"]
