"""A WebDriver suite's session in the dashboard."""

import pytest

from tests.doors.webdriver.client import Suite
from tests.support.lab import token

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]


async def test_it_shows_with_its_label_screen_steps_and_result(browser, lab):
    suite = Suite.of(lab)
    await suite.start(device="android-0", label="nightly checkout")
    await suite.sign_in()
    await suite.script("lab: result", status="failed", reason="The basket is missing")

    await browser.sign_in(lab.origin, token("first"))
    await browser.sees("nightly checkout")
    await browser.click("Open android-0")
    await browser.picture()
    await browser.sees("nightly checkout", "Test failed", "The basket is missing", "Tap")
    await browser.sees("hidden text into accessibility id password")
    assert "sesame" not in await browser.text()

    await suite.command("DELETE")
    await lab.settle()
    await browser.click("History")
    await browser.sees("Outcome", "nightly checkout", "Failed")
