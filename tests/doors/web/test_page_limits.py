"""The limits that the pages keep themselves, in Chromium."""

import pytest

from tests.doors.web.phones import live_link
from tests.support.faults import Gate, ends_with
from tests.support.lab import token, until

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser"), pytest.mark.promise(24)]

MAX_INPUTS_WAITING = 50
MAX_LISTED = 1000


async def test_inputs_that_wait_for_a_slow_device(browser, lab):
    await lab.caller().create()
    await browser.visit(await live_link(lab.caller(), control=True))
    await browser.picture()
    gate = Gate(lab.appium, ends_with("/back"))
    clicking = "for (let n = 0; n < arguments[1]; n++) arguments[0].click()"
    await browser.run(clicking, await browser.control("Back"), 10 * MAX_INPUTS_WAITING)
    await browser.sees("The device is not keeping up")
    gate.open()
    await until(lambda: len(gate.held) >= MAX_INPUTS_WAITING)

    # Inputs go in order, so whatever was kept has been sent before this one.
    await browser.click("Home")
    await until(lambda: any(line["tool"] == "appium_mobile_press_key" for line in lab.audit))
    assert len(gate.held) == MAX_INPUTS_WAITING


async def test_artifacts_on_the_dashboard(browser, lab):
    total = MAX_LISTED + 200
    for number in range(total):
        await lab.services.artifacts.save("key:first", f"{number}.log", b"x")
    await browser.sign_in(f"{lab.origin}/#/artifacts", token("first"))
    await browser.sees(f"These are the newest of {total}", f"{total - 1}.log")
    assert await browser.run("return document.querySelectorAll('tbody tr').length") == MAX_LISTED
