"""The live view in Chromium."""

import pytest
from selenium.webdriver.common.keys import Keys

from appium_mcp.rules.link_grants import LINK_SECONDS
from tests.doors.web.accessibility import check_accessibility
from tests.doors.web.phones import centre_of, live_link
from tests.doors.web.watching import jpeg, mjpeg_server, part
from tests.support.lab import running_lab, token, until

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]

HOSTILE = "<img src=x onerror=alert(1)>"


async def test_a_person_signs_in_on_the_phone_through_a_link(browser, driving):
    lab, app = driving.lab, driving.phone.app
    link = await live_link(driving.caller, control=True)
    places = {
        name: await centre_of(lab, link, name) for name in ("username", "password", "sign-in")
    }
    await browser.visit(link)
    before = await browser.picture()
    for name, text in (("username", "first"), ("password", "open sesame")):
        await browser.on_picture(places[name])
        await browser.click("Text to type")
        await browser.press(text, Keys.ENTER)
    await browser.on_picture(places["sign-in"])
    await until(lambda: app.signed_in)
    assert (app.username, app.password) == ("first", "open sesame")
    await browser.picture(other_than=before)

    await browser.on_picture((0.5, 0.8), (0.5, 0.5))
    scrolled = await until(lambda: app.scrolled)
    await browser.press(Keys.PAGE_DOWN)
    await until(lambda: app.scrolled > scrolled)
    await browser.press(Keys.ARROW_DOWN, Keys.ENTER)
    await until(lambda: driving.phone.events[-1].kind == "tap")

    await driving.caller.delete(driving.session_id)
    await browser.sees("The live view has ended")
    await browser.reload()
    await browser.sees("This link has expired, or its session has ended", "ask whoever sent")
    await check_accessibility(browser)


@pytest.mark.promise(8)
async def test_a_guest_watches_and_inspects_but_touches_nothing(browser, lab):
    session_id = await lab.caller().create("ios", label=HOSTILE)
    phone, link = lab.appium.sessions[session_id].phone, await live_link(lab.caller())
    await browser.visit(link)
    before = await browser.picture()
    await browser.sees("View only", HOSTILE)
    assert "Control" not in await browser.text()
    phone.app.error = f"app {HOSTILE}"
    await browser.picture(other_than=before)

    await browser.on_picture(await centre_of(lab, link, "sign-in"))
    await browser.click("Inspect")
    await browser.sees("accessibility id", "sign-in")
    await browser.on_picture(await centre_of(lab, link, "error"), press=False)
    await browser.sees(f"app {HOSTILE}")
    assert not await browser.run("return document.querySelector('main img')")
    assert not phone.events


async def test_the_dashboard_shows_video_taps_and_outlives_its_link(browser, tmp_path):
    async with running_lab(tmp_path, idle_timeout_ms=3_600_000) as lab, mjpeg_server() as stream:
        lab.appium.mjpeg_port = stream.port
        session_id = await lab.caller().create()
        field = await centre_of(lab, await live_link(lab.caller()), "username")
        await browser.sign_in(f"{lab.origin}/#/sessions/{session_id}", token("first"))
        red = await browser.picture()
        await browser.click("Control")
        await browser.sees("Live, by video")
        await browser.on_picture(field)
        await until(lambda: lab.appium.sessions[session_id].phone.app.focus == "username")

        lab.clock.offset += LINK_SECONDS
        stream.repeated = part(jpeg("blue"))
        await browser.picture(other_than=red)
        await browser.click("Give back")
        await browser.click("End it")
        await browser.sees("You hold no device")
        await until(lambda: not stream.open)


async def test_the_wheel_and_the_keys_work_on_the_picture_either_way_up(browser, driving):
    lab, app = driving.lab, driving.phone.app
    link = await live_link(driving.caller, control=True)
    field = await centre_of(lab, link, "username")
    await browser.visit(link)
    await browser.sees("Live, by")
    await browser.on_picture(field)
    await browser.press("Ann Leex", Keys.BACKSPACE, Keys.ENTER)
    await until(lambda: app.username == "Ann Lee" and not app.keyboard)

    app.signed_in = True
    await browser.wheel_on_picture(120)
    await until(lambda: app.scrolled)
    await driving.caller.call("appium_orientation", action="set", orientation="LANDSCAPE")
    await browser.wait_for("const c = document.querySelector('canvas'); return c.width > c.height")
    app.scrolled = 300
    await browser.press(Keys.PAGE_UP)
    await until(lambda: app.scrolled < 300)
    scrolled = app.scrolled
    await browser.press(Keys.PAGE_DOWN)
    await until(lambda: app.scrolled > scrolled)


async def test_what_did_not_work_is_said_and_the_text_stays(browser, lab):
    await lab.caller().create("ios")
    await browser.visit(await live_link(lab.caller(), control=True))
    await browser.sees("Live, by")
    await browser.click("Text to type")
    await browser.press("482913\n")
    await browser.sees("No field has the focus")
    assert await browser.run("return document.activeElement.value") == "482913"
    await browser.click("Back")
    await browser.sees("This screen has no back button")
    assert [line for line in await browser.console() if "409" not in line] == []


async def test_a_link_that_the_browser_will_not_copy_is_shown(browser, lab):
    session_id = await lab.caller().create()
    await browser.sign_in(f"{lab.origin}/#/sessions/{session_id}", token("first"))
    await browser.run("delete Navigator.prototype.clipboard")  # As over plain HTTP.
    await browser.click("Copy a link to watch")
    await browser.sees("Copy it from here")
    link = await browser.run("return getSelection().toString()")
    await browser.visit(link)
    await browser.sees("View only")
