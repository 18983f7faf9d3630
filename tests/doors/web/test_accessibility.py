"""Every page passes axe-core. The dashboard's are found from its bar, so a new one is covered."""

import pytest

from tests.doors.web.accessibility import check_accessibility
from tests.doors.web.phones import live_link
from tests.support.lab import token

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]

TABS = "return [...document.querySelectorAll('header nav a')].map((link) => link.hash)"
LOADED = "return document.querySelector('h1') && !document.querySelector('.loading')"
LOOKS = [(1200, "light"), (390, "dark")]


@pytest.mark.parametrize(("width", "scheme"), LOOKS)
async def test_every_page_of_the_dashboard(browser, lab, width, scheme):
    admin = lab.caller("admin")
    await admin.delete(await admin.create(device="android-1"))
    session_id = await admin.create(device="android-0", label="nightly")
    await admin.call("appium_snapshot")
    await lab.caller("first").create("ios")
    await lab.services.artifacts.save("key:admin", "shop.apk", b"app")
    await browser.set_window(width, 900, scheme)
    await browser.visit(lab.origin)
    await browser.sees("Sign in")
    await check_accessibility(browser)

    await browser.sign_in(lab.origin, token("admin"))
    await browser.click("Release ios-0")
    await check_accessibility(browser)
    tabs = await browser.run(TABS)
    assert len(tabs) >= 6
    for page in [*tabs, f"#/sessions/{session_id}"]:
        await browser.go_to(page)
        await browser.wait_for(LOADED)
        await check_accessibility(browser)
        assert await browser.run("return document.documentElement.scrollWidth") <= width, page


@pytest.mark.parametrize(("width", "scheme"), LOOKS)
async def test_a_live_link(browser, lab, width, scheme):
    await lab.caller().create()
    await browser.set_window(width, 900, scheme)
    await browser.visit(await live_link(lab.caller(), control=True))
    await browser.picture()
    await check_accessibility(browser)
    await browser.click("Inspect")
    await browser.on_picture((0.5, 0.3))
    await browser.wait_for(LOADED)
    await check_accessibility(browser)


@pytest.mark.parametrize("path", ["live/cut-short", "download/cut-short/video.mp4"])
async def test_a_dead_link_is_a_page_for_a_guest(browser, lab, path):
    await browser.set_window(390, 800)
    await browser.visit(f"{lab.origin}/links/{path}")
    await browser.sees("expired", "whoever sent")
    assert await browser.run("return innerWidth") == 390
    await check_accessibility(browser)
