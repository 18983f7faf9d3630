"""The steps that concern apps, the device itself and its files."""

import base64
import re

from appium_mcp.cli.certify.phone import (
    APPS,
    Phone,
    StepEnded,
    ToolFailed,
    Verdict,
    app_state,
    open_settings,
    require,
    settings_id,
    step,
    unchecked,
)
from appium_mcp.cli.certify.screen_steps import window_size
from appium_mcp_base.errors import ErrorCode

CLIPBOARD, CONTROL = "appium_mobile_clipboard", "appium_mobile_device_control"
INFO, LOCATION = "appium_mobile_device_info", "appium_geolocation"
ORIENTATION, RECORDING = "appium_orientation", "appium_screen_recording"
DRIVER_SETTINGS = "appium_driver_settings"
_IN_FRONT, _NOT_RUNNING = 4, 1


@step(APPS, "activate", "query_state")
def activate(phone: Phone) -> None:
    phone.do(APPS, "activate", id=settings_id(phone))
    phone.expect(lambda: app_state(phone) == _IN_FRONT, "Settings is not in front")


@step(APPS, "terminate")
def terminate(phone: Phone) -> None:
    phone.text(APPS, "activate", id=settings_id(phone))
    phone.do(APPS, "terminate", id=settings_id(phone))
    # Android starts parts of Settings again by itself, but never in front.
    highest = _IN_FRONT - 1 if phone.is_android else _NOT_RUNNING
    phone.expect(lambda: app_state(phone) <= highest, "Settings is still running")


@step(APPS, "background")
def background(phone: Phone) -> None:
    open_settings(phone)
    phone.do(APPS, "background", seconds=-1)
    phone.expect(lambda: app_state(phone) != _IN_FRONT, "Settings is still in front")


@step("appium_mobile_press_key")
def press_key(phone: Phone) -> None:
    open_settings(phone)
    phone.do("appium_mobile_press_key", key="HOME")
    phone.expect(lambda: app_state(phone) != _IN_FRONT, "Settings is still in front")


@step(APPS, "is_installed", "list")
def installed(phone: Phone) -> None:
    listed = phone.facts(APPS, "list")["app_ids"]
    expected = dict.fromkeys((settings_id(phone), *listed[:1]), True)
    for app_id, is_there in (expected | {"invalid.certify.absent": False}).items():
        reply = phone.result(APPS, "is_installed", id=app_id)
        wanted = f"{app_id} to be installed" if is_there else "a made-up app to be absent"
        require(reply.facts["is_installed"] == is_there, wanted, reply.text)


@step(ORIENTATION, "get", "set")
def orientation(phone: Phone) -> None:
    def is_wide() -> bool:
        width, height = window_size(phone)
        return width > height

    open_settings(phone)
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
    open_settings(phone)
    phone.refuses("element_not_found", "appium_alert", "get_text")
    raise unchecked("Settings opens no alert to read.")


@step("appium_mobile_permissions", "get")
def permissions(phone: Phone) -> None:
    which = {} if phone.is_android else {"service": "camera"}
    reply = phone.text("appium_mobile_permissions", "get", id=settings_id(phone), **which)
    expected = r"android\.permission\." if phone.is_android else r"yes|no|unset|limited"
    require(re.search(expected, reply), "the permissions of Settings", reply)


@step(CONTROL, "open_notifications")
def notifications(phone: Phone) -> None:
    open_settings(phone)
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
    open_settings(phone)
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
    open_settings(phone)  # A screen that never changes gives no frames.
    phone.undoings.pop()
    require(stop(), "a video", phone.last_change)


@step("appium_mobile_file", "pull")
def pull_file(phone: Phone) -> None:
    if not phone.is_android:
        raise StepEnded(Verdict.NOT_TRIED, "No file is known to be on every iPhone.")
    reply = phone.data("appium_mobile_file", "pull", remotePath="/system/etc/hosts")
    content = reply.get("contentBase64", "")
    require(b"localhost" in base64.b64decode(content), "the hosts file", reply)


# These come first, since every other step opens Settings.
APP_STEPS = activate, terminate
STEPS = (
    *(press_key, background, installed, orientation, clipboard, location, driver_settings, facts),
    *(contexts, alert_text, permissions, notifications, shake, logs, recording, pull_file),
)
