import pytest

from appium_mcp_devices.health import Health
from tests.doors.web.accessibility import check_accessibility
from tests.doors.web.test_team_pages import FILL
from tests.support.lab import token

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]


async def test_a_person_reserves_phones_and_gives_them_up(browser, lab):
    async def reserved():
        listed = await lab.caller().call("appium_devices", action="reservations")
        return [each["devices"] for each in listed.data["reservations"]]

    await lab.caller("second").call("appium_devices", action="reserve", device="ios-0", until="1h")
    await browser.sign_in(f"{lab.origin}/#/calendar", token("first"))
    await browser.sees("Somebody else")
    await browser.click("Reserve")
    for count, then in (("3", "has 2 that suit"), ("2", "Release <b>4")):
        await browser.control("Book")
        await browser.run(FILL, {"count": count, "reason": "Release <b>4"})
        await browser.click("Book")
        await browser.sees(then)
        await check_accessibility(browser)
    assert await reserved() == [["ios-0"], ["android-0", "android-1"]]
    await browser.click("Give up android-0 and android-1")
    await browser.click("Give it up")
    await browser.stops_seeing("Release <b>4")
    assert await reserved() == [["ios-0"]]


async def test_a_card_shows_health_and_a_reservation(browser, lab):
    (device,) = lab.services.lab.devices.named("android-0")
    health = Health(battery=3, celsius=31, free_megabytes=2048, connection="usb")
    await lab.services.lab.readings.note({device.key: health})
    await lab.caller().call("appium_devices", action="reserve", device="ios-0", until="1h")
    await browser.sign_in(lab.origin, token("first"))
    await browser.sees(
        "3% battery · 31 °C · 2 GB free · USB", "It returns at 15%", "Reserved for you"
    )
    await browser.click("Take ios-0")
    await browser.control("Give back ios-0")
