"""The trace viewer, in the report that `run` leaves on a disk."""

import asyncio
import wave
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from tests.doors.web.accessibility import check_accessibility
from tests.flows.conftest import SIGN_IN, run, write
from tests.support.faults import ends_with

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]

MARKUP = "</script><img src=x onerror=alert(1)>"
CHOSEN = "return document.querySelector('.trace-steps [aria-current] .title')?.innerText"
MARKED = """
const box = (each) => JSON.stringify(each.getBoundingClientRect());
const target = document.querySelector(".trace-stage .trace-target");
const parts = [...document.querySelectorAll(".trace-stage .part")];
return parts.filter((each) => box(each) === box(target)).map((each) => each.innerText);
"""


async def click_frame(browser, title):
    frame = await browser.wait_for(
        f"return document.querySelector('.filmstrip [title=\"{title}\"]')"
    )
    await asyncio.to_thread(frame.click)


async def open_report(browser, lab, flow, *flags):
    write("a.yaml", flow)
    await run(lab, "a.yaml", "--device=android-0", "--find-seconds=1", "--report=out", *flags)
    await browser.visit(Path("out/index.html").absolute().as_uri())
    return await browser.wait_for(CHOSEN)


@pytest.mark.parametrize(("width", "scheme"), [(1200, "light"), (390, "dark")])
async def test_it_opens_at_the_failure_and_each_step_has_its_screen_and_log(
    browser, lab, width, scheme
):
    async def log_each_tap(request):
        if ends_with("/click")(request):
            lab.phones["android-0"].write_log("W", "Shop", f"tapped {MARKUP}")

    lab.appium.intercept = log_each_tap
    await browser.set_window(width, 900, scheme)
    flow = SIGN_IN.replace("ci-bot", f"'{MARKUP}'", 1).replace("Welcome, ci-bot", "Sign off")
    assert await open_report(browser, lab, flow) == "assertVisible Sign off"
    await browser.sees("It was not visible", "Sign out")
    await browser.wait_for("return document.querySelector('.trace-stage canvas').height > 600")
    assert "tapped" not in await browser.text()
    await check_accessibility(browser)
    await browser.click("Tree")
    await browser.sees(f"Welcome, {MARKUP}")

    await click_frame(browser, "tapOn Sign in")
    await browser.sees("a.yaml:8", f"tapped {MARKUP}")
    assert await browser.run(MARKED) == ["Sign in"]
    await browser.press(Keys.ARROW_LEFT, Keys.ARROW_LEFT)
    await browser.wait_for(f"{CHOSEN} === 'tapOn Password'")
    await browser.wait_for("return document.activeElement.title === 'tapOn Password'")
    await check_accessibility(browser)
    assert await browser.run("return document.documentElement.scrollWidth") <= width


async def test_a_crash_is_shown_at_the_step_that_met_it(browser, lab):
    async def crash_at_a_tap(request):
        if ends_with("/click")(request):
            for line in ("FATAL EXCEPTION: main", "Process: com.example.demo, PID: 7", "Overflow"):
                lab.phones["android-0"].write_log("E", "AndroidRuntime", line)

    lab.appium.intercept = crash_at_a_tap
    assert await open_report(browser, lab, "- launchApp\n- tapOn: Sign in") == "tapOn Sign in"
    await browser.sees("CRASH of com.example.demo", "FATAL EXCEPTION: main")


async def test_the_video_and_the_steps_follow_each_other(browser, lab):
    await open_report(browser, lab, SIGN_IN + "- assertVisible: Never", "--video=on-failure")
    await browser.click("Video")
    await browser.sees("Download the video")  # What a simulated phone records cannot be played.

    with wave.open("out/android-0/a.mp4", "wb") as silence:  # A player seeks in it all the same.
        silence.setparams((1, 2, 8000, 0, "NONE", ""))
        silence.writeframes(bytes(2 * 8000 * 60))
    await browser.reload()
    await browser.click("Video")
    time = "return document.querySelector('video').currentTime"
    await browser.wait_for("return document.querySelector('video').readyState > 1")
    at_failure = await browser.wait_for(time)
    await click_frame(browser, "tapOn Sign in")
    at_tap = await browser.run(time)
    assert 0 < at_tap < at_failure - 1
    await click_frame(browser, "launchApp")
    await browser.run("document.querySelector('video').currentTime = arguments[0]", at_tap + 0.002)
    await browser.wait_for(f"{CHOSEN} === 'tapOn Sign in'")
