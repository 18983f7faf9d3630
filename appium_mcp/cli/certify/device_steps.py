"""The steps that concern apps, the device itself, its files, and what the server knows of it."""

import base64
import re

from appium_mcp.cli.certify.phone import (
    APPS,
    Phone,
    StepEnded,
    ToolFailed,
    Verdict,
    operation,
    require,
    step,
    unchecked,
)
from appium_mcp_base.errors import ErrorCode

CLIPBOARD, CONTROL = "appium_mobile_clipboard", "appium_mobile_device_control"
INFO, LOCATION = "appium_mobile_device_info", "appium_geolocation"
ORIENTATION, RECORDING = "appium_orientation", "appium_screen_recording"
DRIVER_SETTINGS, SESSIONS = "appium_driver_settings", "appium_session_management"
_IN_FRONT, _NOT_RUNNING = 4, 1


@step(APPS, "activate", "query_state")
def activate(phone: Phone) -> None:
    phone.do(APPS, "activate", id=phone.settings_id)
    phone.expect(lambda: phone.app_state() == _IN_FRONT, "Settings is not in front")


@step(APPS, "terminate")
def terminate(phone: Phone) -> None:
    phone.text(APPS, "activate", id=phone.settings_id)
    phone.do(APPS, "terminate", id=phone.settings_id)
    # Android starts parts of Settings again by itself, but never in front.
    highest = _IN_FRONT - 1 if phone.is_android else _NOT_RUNNING
    phone.expect(lambda: phone.app_state() <= highest, "Settings is still running")


@step(APPS, "background")
def background(phone: Phone) -> None:
    phone.open_settings()
    phone.do(APPS, "background", seconds=-1)
    phone.expect(lambda: phone.app_state() != _IN_FRONT, "Settings is still in front")


@step("appium_mobile_press_key")
def press_key(phone: Phone) -> None:
    phone.open_settings()
    phone.do("appium_mobile_press_key", key="HOME")
    phone.expect(lambda: phone.app_state() != _IN_FRONT, "Settings is still in front")


@step(APPS, "is_installed", "list")
def installed(phone: Phone) -> None:
    listed = phone.facts(APPS, "list")["app_ids"]
    expected = dict.fromkeys((phone.settings_id, *listed[:1]), True)
    for app_id, is_there in (expected | {"invalid.certify.absent": False}).items():
        reply = phone.result(APPS, "is_installed", id=app_id)
        wanted = f"{app_id} to be installed" if is_there else "a made-up app to be absent"
        require(reply.facts["is_installed"] == is_there, wanted, reply.text)


@step(ORIENTATION, "get", "set")
def orientation(phone: Phone) -> None:
    def is_wide() -> bool:
        width, height = phone.window_size()
        return width > height

    phone.open_settings()
    was_wide = is_wide()
    first, other = ("LANDSCAPE", "PORTRAIT") if was_wide else ("PORTRAIT", "LANDSCAPE")
    reply = phone.result(ORIENTATION, "get")
    require(reply.facts["text"] == first, f"{first}, as the window's size says", reply.text)
    phone.afterwards(ORIENTATION, "set", orientation=first)
    try:
        phone.do(ORIENTATION, "set", orientation=other)
    except ToolFailed as failed:
        if phone.is_android or failed.code not in {ErrorCode.DEVICE_ERROR, ErrorCode.EFFECT_ABSENT}:
            raise
        why = f"On most iPhones Settings cannot turn. It answered {failed}"
        raise StepEnded(Verdict.UNSUPPORTED, why) from None
    phone.expect(lambda: is_wide() != was_wide, "the window has the same shape")


@step(CLIPBOARD, "get", "set")
def clipboard(phone: Phone) -> None:
    before = phone.facts(CLIPBOARD, "get")
    held = before["text"]
    if before["is_cut"]:
        raise StepEnded(Verdict.NOT_TRIED, "The clipboard holds more than could be put back.")
    phone.afterwards(CLIPBOARD, "set", content=held)
    text = f"certify {len(held)} é"  # Never what it holds already.
    phone.do(CLIPBOARD, "set", content=text)
    phone.expect(lambda: phone.facts(CLIPBOARD, "get")["text"] == text, "it reads something else")


@step(LOCATION, "get", "set", "reset")
def location(phone: Phone) -> None:
    def has_moved() -> bool:
        return abs(phone.facts(LOCATION, "get").get("latitude", 0) - 12.3456) < 0.005

    phone.afterwards(LOCATION, "reset")
    phone.do(LOCATION, "set", latitude=12.3456, longitude=65.4321)
    phone.expect(has_moved, "it reads another position")
    phone.do(LOCATION, "reset")
    phone.undoings.pop()
    if not phone.becomes(lambda: not has_moved()):
        if phone.is_android:
            raise unchecked("set works. After reset, Android has no newer position to give yet.")
        phone.expect(lambda: not has_moved(), "it still reads the simulated position")


@step(DRIVER_SETTINGS, "get", "update")
def driver_settings(phone: Phone) -> None:
    name = "mjpegServerFramerate"
    first = phone.data(DRIVER_SETTINGS, "get").get(name, 10)
    other = 8 if first == 9 else 9
    phone.afterwards(DRIVER_SETTINGS, "update", settings={name: first})
    phone.do(DRIVER_SETTINGS, "update", settings={name: other})
    phone.expect(lambda: phone.data(DRIVER_SETTINGS, "get").get(name) == other, "it is unchanged")


@step(INFO, "info", "battery", "time")
def facts(phone: Phone) -> None:
    info, battery = phone.data(INFO, "info"), phone.data(INFO, "battery")
    require(info.get("model"), "the device's model", list(info))
    require(re.fullmatch(r"\d+%|unknown", battery.get("level", "")), "a level", battery)
    time = phone.text(INFO, "time")
    require(re.match(r"\d{4}-\d\d-\d\dT", time), "a date and a time", time)


@step("appium_context", "list")
def contexts(phone: Phone) -> None:
    reply = phone.result("appium_context", "list")
    require(reply.facts["context"] == "NATIVE_APP", "the native context", reply.text)


@step("appium_alert", "get_text")
def alert_text(phone: Phone) -> None:
    phone.open_settings()
    phone.refuses("element_not_found", "appium_alert", "get_text")
    raise unchecked("Settings opens no alert to read.")


@step("appium_mobile_permissions", "get")
def permissions(phone: Phone) -> None:
    which = {} if phone.is_android else {"service": "camera"}
    reply = phone.text("appium_mobile_permissions", "get", id=phone.settings_id, **which)
    expected = r"android\.permission\." if phone.is_android else r"yes|no|unset|limited"
    require(re.search(expected, reply), "the permissions of Settings", reply)


@step(CONTROL, "open_notifications")
def notifications(phone: Phone) -> None:
    phone.open_settings()
    if phone.is_android:
        phone.afterwards("appium_mobile_press_key", key="BACK")
    phone.do(CONTROL, "open_notifications")
    raise unchecked("The notifications are private, so they were not read.")


@step(CONTROL, "shake")
def shake(phone: Phone) -> None:
    phone.do(CONTROL, "shake")
    raise unchecked("Nothing in Settings shows that it happened.")


@step("appium_logs")
def logs(phone: Phone) -> None:
    phone.open_settings()
    if not phone.facts("appium_logs", level="debug", maxLines=1)["new_lines"]:
        raise unchecked("The device logged nothing.")


@step(RECORDING, "start", "stop")
def recording(phone: Phone) -> None:
    def stop() -> int:
        """The video is of no use to anyone, so only its size is kept."""
        reply = phone.result(RECORDING, "stop")
        phone.last_change = reply.text
        if saved := reply.data.get("artifactId"):
            phone.text("appium_artifacts", "delete", artifactId=saved)
        return int(reply.data.get("bytes", 0))

    phone.do(RECORDING, "start", timeLimit=60)
    phone.undoings.append(stop)
    phone.open_settings()  # A screen that never changes gives no frames.
    phone.undoings.pop()
    require(stop(), "a video", phone.last_change)


@step("appium_mobile_file", "pull")
def pull_file(phone: Phone) -> None:
    if not phone.is_android:
        raise StepEnded(Verdict.NOT_TRIED, "No file is known to be on every iPhone.")
    reply = phone.data("appium_mobile_file", "pull", remotePath="/system/etc/hosts")
    content = reply.get("contentBase64", "")
    require(b"localhost" in base64.b64decode(content), "the hosts file", reply)


@step("appium_devices", "list", "get")
def devices(phone: Phone) -> None:
    held = phone.data("appium_devices", "get", device=phone.device)
    require(held.get("sessionId") == phone.session_id, "this session as the holder", held)
    listed = phone.data("appium_devices", "list", platform=phone.platform)
    require(listed.get("devices"), "the lab's devices", listed)


@step(SESSIONS, "list")
def sessions(phone: Phone) -> None:
    reply = phone.text(SESSIONS, "list")
    require(str(phone.session_id) in reply, "this session", reply)


@step("appium_generate_tests")
def generate_tests(phone: Phone) -> None:
    reply = phone.text("appium_generate_tests", format="pytest")
    require(phone.settings_id in reply, "a test that opens Settings", reply)


@step("appium_history")
def history(phone: Phone) -> None:
    past = phone.data("appium_history", sessionId=phone.session_id)
    require(past.get("steps"), "this session's steps", past)


# These come first, since every other step opens Settings.
APP_STEPS = activate, terminate
STEPS = (
    *(press_key, background, installed, orientation, clipboard, location, driver_settings, facts),
    *(contexts, alert_text, permissions, notifications, shake, logs, recording, pull_file),
    *(devices, sessions, generate_tests, history),
)

_NOT_TRIED = {
    "It needs an app of yours.": (f"{APPS} install", f"{APPS} uninstall"),
    "An app's data cannot be put back.": (f"{APPS} clear",),
    "No link opens the same page on every phone.": (f"{APPS} deep_link",),
    "Settings opens no alert that is safe to answer.": ("appium_alert",),
    "Settings has no web view.": ("appium_context switch",),
    "A permission cannot always be put back.": ("appium_mobile_permissions",),
    "A phone with a passcode would stay locked.": (f"{CONTROL} lock", f"{CONTROL} unlock"),
    "A keychain cannot be put back.": (f"{CONTROL} clear_keychain",),
    "Changing a mode would disturb the other steps.": (CONTROL, INFO),
    "It only calls the other tools.": ("appium_flow",),
    "No tool could remove the file again.": ("appium_mobile_file push",),
    "It is for running the lab, or for a person to watch.": ("appium_devices",),
    "It would send the screen to a vision model.": ("appium_ai",),
    "It is for running the lab.": (
        "appium_hosts",
        "prepare_ios_simulator",
        "appium_prepare_ios_real_device",
    ),
    "It needs a session started elsewhere.": (f"{SESSIONS} attach", f"{SESSIONS} detach"),
    "It needs a second caller.": (f"{SESSIONS} hand_over", f"{SESSIONS} take_over"),
    "It does not reach the device.": (
        *(f"{SESSIONS} select", "select_device", "appium_task", "appium_artifacts"),
        *("appium_approvals", "appium_documentation_query", "appium_skills"),
        *("auth_personal_keys", "auth_keys", "auth_callers", "auth_teams", "appium_runs"),
        *("auth_login", "auth_whoami", "auth_logout"),
    ),
}
"""A tool's name stands for those of its actions that have no step and are not named."""


def why_not_tried(tool: str, action: str | None) -> str | None:
    reasons = {name: reason for reason, names in _NOT_TRIED.items() for name in names}
    return reasons.get(operation(tool, action)) or reasons.get(tool)
