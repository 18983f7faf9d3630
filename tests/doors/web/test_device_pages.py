"""The pages of a large lab: more devices than fit on one, and hosts that have joined."""

import pytest

from tests.cli.join.hosts import AUTH, becomes, joined_host, states
from tests.devices.cleanup.steps import sign_in_by_the_icon
from tests.doors.web.accessibility import check_accessibility
from tests.doors.web.phones import labelled_lab
from tests.support.lab import running_lab, token
from tests.tools.device.conftest import hold

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]

PHONES = {f"phone-{n:03}": "ios" if n % 50 == 49 else "android" for n in range(100)}
CARDS = "return document.querySelectorAll('.device').length"


async def test_pages_and_filters_come_from_the_server(browser, tmp_path):
    async with labelled_lab(tmp_path, PHONES) as lab:
        await lab.caller("first").create(None, device="phone-098")
        await browser.sign_in(lab.origin, token("first"))
        await browser.sees("1 to 48")
        await browser.set_window(390, 900)
        await browser.click("Artifacts")  # Nothing lies over the tabs.
        await browser.click("Devices")
        await browser.set_window()
        await browser.sees("1 to 48 of 100", "phone-047", "99")
        assert await browser.run(CARDS) == 48
        assert await browser.run("return document.querySelector('.count').innerText") == "1"
        await browser.click("Next")
        await browser.sees("49 to 96 of 100", "phone-048")
        await browser.wait_for("return scrollY === 0")

        await browser.click("Filter devices")
        await browser.press("e-09")
        await browser.wait_for(f"{CARDS} === 10")
        await browser.press("\t", "iOS")
        await browser.wait_for(f"{CARDS} === 1")
        await browser.sees("phone-099")
        await browser.press("\t", "In use")
        await browser.sees("No device matches")

        await browser.set_window(390, 900)
        assert await browser.run("return document.documentElement.scrollWidth") <= 390


async def test_a_host_is_drained_after_a_question(browser, tmp_path):
    async with running_lab(tmp_path, auth=AUTH) as lab, joined_host(lab):
        await browser.sign_in(f"{lab.origin}/#/hosts", token("admin"))
        await browser.sees("Connected", "2 devices")
        await check_accessibility(browser)
        await browser.click("Drain")
        await browser.sees("Drain mac?")
        assert (await states(lab.caller("admin")))["pixel@mac"] == "free"
        await browser.click("Drain")
        await becomes(lab.caller("admin"), "pixel@mac", "drained")
        await browser.click("Enable")
        await becomes(lab.caller("admin"), "pixel@mac", "free")


async def test_a_stopped_hosts_phone_is_out_of_reach_and_the_host_is_forgotten(browser, tmp_path):
    async with running_lab(tmp_path, auth=AUTH) as lab:
        async with joined_host(lab):
            await lab.caller().create(device="pixel@mac")
        await browser.sign_in(lab.origin, token("admin"))
        await browser.sees("Out of reach")
        await lab.caller("admin").call("appium_devices", action="release", device="pixel@mac")
        await browser.go_to("#/hosts")
        await browser.click("Forget mac")
        await browser.click("Forget")
        await browser.sees("No host has joined")


async def test_an_admin_sees_what_keeps_a_phone_and_erases_it(browser, lab):
    first = await hold(lab, None, "android")
    await sign_in_by_the_icon(first.caller)
    await first.caller.delete(first.session_id)
    await browser.sign_in(lab.origin, token("admin"))
    await browser.sees("Kept", "first", "Data in com.example.demo")
    await browser.click("Clean android-0")
    await browser.click("Erase")
    await browser.control("Take android-0")
    assert not first.phone.app_data
