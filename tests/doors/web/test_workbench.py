"""A held phone's page, as a manual tester uses it. Each action is judged by the phone."""

import asyncio

import pytest
from selenium.webdriver.common.keys import Keys

from appium_mcp_devices.simulated.demo import APP_ID, demo_builds
from appium_mcp_devices.simulated.phone_state import NOTES_ID
from tests.doors.web.accessibility import check_accessibility
from tests.doors.web.phones import centre_of, live_link
from tests.support.lab import token, until

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]

DROP = """
const dataTransfer = new DataTransfer();
dataTransfer.items.add(new File([Uint8Array.from(arguments[1])], arguments[0]));
const event = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
document.querySelector("canvas").dispatchEvent(event);
"""
FIELD = "return document.querySelector(`input[name=${arguments[0]}]`)"
COLOUR_AT = """
const video = document.querySelector("video");
if (video?.error) return video.error.message;
if (!video || video.readyState < 2 || video.seeking) return null;
const time = arguments[0] * video.duration;
if (Math.abs(video.currentTime - time) > 0.01) return void (video.currentTime = time);
const pen = new OffscreenCanvas(100, 100).getContext("2d");
pen.drawImage(video, 0, 0, 100, 100);
const [, green, , opacity] = pen.getImageData(50, 60, 1, 1).data;
if (!opacity) return null;  // No frame has been drawn yet.
return green > 128 ? "light" : "dark";
"""


@pytest.fixture
async def phone(browser, lab, tmp_path):
    """Taken on the dashboard, with its page open."""
    phone = lab.phones["android-0"]
    phone.films = True
    downloads = {"behavior": "allow", "downloadPath": str(tmp_path / "saved")}
    await browser.devtools("Browser.setDownloadBehavior", **downloads)
    await browser.sign_in(lab.origin, token("first"))
    await browser.click("Take android-0")
    await browser.wait_for("return document.querySelector('.card-screen[width]')")
    await browser.click("Open android-0")
    await browser.sees("Live, by")
    return phone


@pytest.fixture
def saved(tmp_path):
    async def content(pattern):
        return (await until(lambda: next((tmp_path / "saved").glob(pattern), None))).read_bytes()

    return content


async def fill(browser, name, *keys):
    field = await browser.wait_for(FIELD, name)
    await asyncio.to_thread(field.send_keys, Keys.CONTROL, "a", Keys.NULL, *keys)


async def test_signing_in_by_keys_and_a_paste_is_saved_as_a_flow(browser, lab, phone, saved):
    link = await live_link(lab.caller())
    assert await browser.run("return document.querySelector('canvas').clientHeight") > 750
    await browser.click("Keep my taps")
    await browser.on_picture(await centre_of(lab, link, "username"))
    await browser.press("ann", Keys.TAB, "open ")
    await browser.devtools("Browser.grantPermissions", permissions=["clipboardSanitizedWrite"])
    await browser.run("return navigator.clipboard.writeText('sesame')")
    paste = {"key": "v", "modifiers": 2, "commands": ["paste"]}
    await browser.devtools("Input.dispatchKeyEvent", type="keyDown", **paste)
    await browser.press(Keys.ENTER)
    await until(lambda: phone.app.password == "open sesame" and not phone.app.keyboard)
    assert phone.app.username == "ann"
    await browser.sees("Typed 14 characters")
    await browser.press(Keys.ESCAPE, Keys.TAB)
    assert await browser.focused() == "Watch"
    await browser.on_picture(await centre_of(lab, link, "sign-in"))
    await until(lambda: phone.app.signed_in)

    await browser.click("Save as a flow")
    flow = (await saved("flow-android-0-*.yaml")).decode()
    assert "sesame" not in flow and "point" not in flow, flow
    other = lab.caller("second")
    app = lab.appium.sessions[await other.create(device="android-1")].phone
    await other.call(
        "appium_flow", flow=flow, env={"TYPED_TEXT": "bo", "APP_PASSWORD": "pass word"}
    )
    assert (app.app.signed_in, app.app.username, app.app.password) == (True, "bo", "pass word"), (
        flow
    )


async def test_apps_settings_files_and_the_log(browser, lab, phone, saved):
    build = demo_builds()["demo.apk"]
    await browser.run(DROP, "demo.apk", list(build))
    await browser.sees("demo.apk is installed")
    assert phone.builds.pop(APP_ID).content == build
    await browser.click("Apps")
    await browser.click("Install a build")
    await browser.click("Install")
    await until(lambda: APP_ID in phone.builds)
    await browser.control("Install a build")
    await fill(browser, "app", NOTES_ID, Keys.ENTER)
    await until(lambda: phone.foreground == NOTES_ID)
    await browser.click("Stop app")
    await until(lambda: NOTES_ID not in phone.running)
    phone.store_in(NOTES_ID, "a note")
    await browser.click("Clear data")
    await browser.click("Clear")
    await until(lambda: NOTES_ID not in phone.app_data)
    await fill(browser, "url", "demo://basket", Keys.ENTER)
    await until(lambda: any(each.detail == "demo://basket" for each in phone.events))
    await check_accessibility(browser)

    await browser.click("Phone")
    await fill(browser, "latitude", "51.5", Keys.TAB, "-0.12", Keys.ENTER)
    await until(lambda: phone.location and phone.location[:2] == (51.5, -0.12))
    await fill(browser, "content", "to the phone", Keys.ENTER)
    await until(lambda: phone.clipboard == "to the phone")
    await browser.sees("The clipboard is set")
    phone.clipboard = "from the phone"
    await browser.click("Read clipboard")
    await browser.wait_for(f"{FIELD}.value === 'from the phone'", "content")
    await browser.click("Zoom in")
    await until(lambda: ("pinch", "open") in [(each.kind, each.detail) for each in phone.events])

    await browser.run(DROP, "notes.txt", list(b"hello"))
    await until(lambda: phone.files.get("/sdcard/Download/notes.txt") == b"hello")
    await browser.click("Files")
    await fill(browser, "path", "/sdcard/Download/notes.txt", Keys.ENTER)
    assert await saved("notes.txt") == b"hello"

    await browser.click("Log")
    phone.write_log("I", "Shop", "basket is empty")
    phone.write_log("E", "Shop", "card was declined")
    await browser.sees("basket is empty", "card was declined")
    await fill(browser, "filter", "CARD")
    await browser.stops_seeing("basket is empty")
    await check_accessibility(browser)
    await browser.click("Save log")
    [line] = (await saved("log-android-0-*.txt")).splitlines()
    assert line.endswith(b"card was declined")


async def test_a_file_is_pushed_under_a_name_that_android_takes(browser, phone):
    await browser.run(DROP, "Zoe\u0308's photo (1).png", list(b"hello"))
    await browser.sees("is at /sdcard/Download/Zoë_s_photo__1_.png")
    assert phone.files["/sdcard/Download/Zoë_s_photo__1_.png"] == b"hello"


async def test_a_push_that_is_refused_leaves_no_artifact(browser, phone):
    await browser.click("Files")
    await fill(browser, "path", "/sdcard/../")
    await browser.run(DROP, "notes.txt", list(b"hello"))
    await browser.sees("must name a file")
    await browser.go_to("#/artifacts")
    await browser.sees("No artifacts")


async def test_a_recording_plays_and_a_screenshot_has_a_preview(browser, phone, saved):
    await browser.click("Record")
    await until(lambda: phone.recording)
    await browser.click("Phone")
    await browser.click("Dark mode")
    await until(lambda: phone.dark_mode)
    await browser.click("Stop recording")
    assert [await browser.wait_for(COLOUR_AT, share) for share in (1, 0)] == ["dark", "light"]

    await browser.click("Rotate")
    await until(lambda: phone.orientation == "LANDSCAPE")
    await browser.click("Screenshot")
    assert (await saved("screenshot-android-0-*.png")).startswith(b"\x89PNG")
    await browser.click("Download bundle")
    assert b"recording-android-0" in await saved("*.zip")
    await browser.click("Artifacts")
    await browser.wait_for("return document.querySelector('img.preview')?.naturalWidth")
