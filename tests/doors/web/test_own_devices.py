"""What the dashboard tells a person about their own sessions and places, and that it acts once."""

import asyncio

import pytest

from tests.doors.web.accessibility import check_accessibility
from tests.support.lab import running_lab, simulated_appium, token, until

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]

NOTICES = "return document.querySelector('.notices').innerText"


async def test_a_session_that_ends_leaves_its_reason_until_dismissed(browser, lab):
    agent = lab.caller("first")
    finished = await agent.create("ios")
    await agent.create(device="android-0")
    await browser.sign_in(f"{lab.origin}/#/sessions", token("first"))
    await browser.sees("android-0", "ios-0")
    await agent.delete(finished)
    await lab.caller("admin").call(
        "appium_devices", action="release", device="android-0", reason="<b>It hung</b>"
    )
    await browser.reload()
    await browser.sees("Your session on android-0 has ended", "<b>It hung</b>")
    await browser.reload()
    await browser.click("Devices")
    await browser.control("Take android-0")
    assert (await browser.run(NOTICES)).count("has ended") == 1
    await browser.click("Dismiss the notice")
    assert not await browser.run(NOTICES)


async def test_a_warning_comes_before_a_session_idles_out(browser, lab):
    await lab.caller().create(device="android-0")
    await browser.sign_in(lab.origin, token("first"))
    await browser.control("Open android-0")
    assert not await browser.run(NOTICES)
    await lab.pass_time(500)
    await browser.go_to("#/sessions")
    await browser.sees("Your session on android-0 ends within 2 min unless it is used")
    await check_accessibility(browser)
    await browser.click("Keep android-0")
    await browser.stops_seeing("unless it is used")
    await lab.pass_time(400)
    assert lab.appium.sessions
    await lab.pass_time(201)
    await browser.sees("Your session on android-0 has ended: it expired after 10 min without use")


async def test_a_double_click_acts_once_and_anothers_session_is_ended_on_request(browser, lab):
    await lab.caller("second").create("ios")
    await browser.sign_in(lab.origin, token("first"))
    await browser.click_twice("Queue ios-0")
    await browser.control("Leave queue ios-0")
    assert len(lab.services.lab.queue.waiters) == 1
    await browser.click("Leave queue ios-0")

    await browser.click("Take android-0")
    await browser.control("Open android-0")
    await lab.caller("first").create(device="android-1", label="nightly")
    await browser.go_to("#/sessions")
    await browser.sees("nightly")
    await browser.click_twice("Give back android-0")  # The next card moves under the pointer.
    assert not await browser.run("return document.querySelector('dialog')")
    assert len(lab.appium.sessions) == 2

    await browser.click("Give back android-1")
    await browser.sees("Another client started it (“nightly”)")
    await browser.click("Cancel")
    await browser.click("Give back android-1")
    assert len(lab.appium.sessions) == 2
    await browser.click("End it")
    await browser.sees("You hold no device")
    assert not await browser.run(NOTICES)


async def test_a_place_survives_a_reload_and_its_loss_is_said(browser, tmp_path):
    async with simulated_appium() as appium:
        async with running_lab(tmp_path, appium=appium) as lab:
            await lab.caller("second").create("ios")
            await browser.sign_in(lab.origin, token("first"))
            await browser.click("Queue ios-0")
            await browser.sees("1. You")
            await browser.reload()
            await browser.sees("1. You", "You are number 1 in the queue")
        async with running_lab(tmp_path, appium=appium, port=lab.server.settings.port):
            await browser.reload()
            await browser.sees("You are no longer in the queue for ios-0", "Nobody is waiting")


async def test_no_device_goes_to_someone_who_has_signed_out(browser, lab):
    other = lab.caller("second")
    held = [await other.create(device="android-0"), await other.create("ios")]
    await browser.sign_in(lab.origin, token("first"))
    for name in ("android-0", "ios-0"):
        await browser.click(f"Queue {name}")
        await browser.control(f"Leave queue {name}")
    await browser.hide_tab(True)  # So that it does not learn of the device that comes now.
    await other.delete(held[0])
    await until(lambda: lab.services.lab.ownership.count("key:first"))
    await browser.click("Sign out")
    await until(lambda: any(line["tool"] == "auth_logout" for line in lab.audit))
    assert not lab.services.lab.queue.waiters
    assert list(lab.appium.sessions) == held[1:]


async def test_an_admin_removes_someone_from_the_queue(browser, lab):
    await lab.caller("second").create("ios")
    create = {"action": "create", "platform": "ios", "waitSeconds": 60}
    waiting = asyncio.create_task(lab.caller().refused("appium_session_management", **create))
    await until(lambda: lab.services.lab.queue.waiters)
    await browser.sign_in(lab.origin, token("admin"))
    await browser.click("Remove first")
    await browser.press("Not today\n")
    assert "Not today" in (await waiting)["message"]
    await browser.sees("Nobody is waiting")
