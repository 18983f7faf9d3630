"""A person approves and denies held calls in the dashboard."""

import pytest

from appium_mcp_devices.simulated.phone_state import NOTES_ID
from tests.doors.web.accessibility import check_accessibility
from tests.rules.guard_rails.conftest import APPS, RULES, UNINSTALL, decide, held, waiting
from tests.support.lab import running_lab, token

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser"), pytest.mark.promise(34)]


@pytest.fixture
async def lab(tmp_path):
    async with running_lab(tmp_path, auth=RULES) as lab:
        yield lab


async def test_a_person_sees_the_call_as_it_is_and_decides(browser, lab):
    caller = lab.caller()
    await caller.create(device="android-0", label="<b>nightly</b>")
    request_id = await held(caller, APPS, **UNINSTALL)
    await browser.sign_in(f"{lab.origin}/#/approvals", token("approver"))
    await browser.sees(f"{APPS}.uninstall", NOTES_ID, "<b>nightly</b>", "Cannot be undone")
    await check_accessibility(browser)
    await browser.click("Approve")
    await browser.sees("Approved by key:approver")
    await caller.call(APPS, **UNINSTALL, confirmationId=request_id)
    await browser.sees("Nothing is waiting")

    disguised = {"action": "clear", "name": "Notes\u202e"}
    await held(caller, APPS, **disguised)
    await browser.sees("Notes\\u{202e}")
    await browser.reload()
    await browser.wait_for("return document.querySelector('[href$=approvals] .count')")
    await browser.click("Deny")
    await browser.press("Keep the notes\n")
    await browser.sees("Denied by")
    refusal = await caller.refused(APPS, **disguised)
    assert refusal["code"] == "not_allowed" and "Keep the notes" in refusal["message"]


async def test_a_held_click_works_once_it_is_approved(browser, lab):
    await lab.services.artifacts.save("key:first", "shop.apk", b"app")
    await browser.sign_in(f"{lab.origin}/#/artifacts", token("first"))

    async def delete():
        await browser.wait_for("return !document.querySelector('[aria-busy=true]')")
        await browser.click("Delete shop.apk")
        await browser.click("Delete")

    await delete()
    await browser.sees("must approve")
    await decide(lab, (await waiting(lab))[0]["confirmationId"])
    await delete()
    await browser.stops_seeing("must approve")
    await browser.stops_seeing("shop.apk")
