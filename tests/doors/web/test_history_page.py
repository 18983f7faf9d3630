"""Finding a run in the dashboard's history, and reading what went wrong."""

import asyncio
import csv
from datetime import UTC, datetime, timedelta

import pytest

from tests.doors.web.accessibility import check_accessibility
from tests.rules.history.reading import MISSING, past_session
from tests.support.lab import token, until

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]

ROWS = "return [...document.querySelectorAll('tbody tr')].map((row) => row.innerText)"
LABELS = """
const labels = [...document.querySelectorAll("tbody a")].map((link) => link.innerText);
return !document.querySelector(".loading") && labels.join() === arguments[0].join();
"""
FILL = """
for (const field of document.querySelectorAll("main input")) {
  if (field.type === "checkbox") field.checked = field.name in arguments[0];
  else field.value = arguments[0][field.name] ?? "";
}
"""
MARKUP = "<img src=x onerror=alert(1)>"


async def search(browser, finds, **filters):
    await browser.run(FILL, filters)
    await browser.click("Search")
    await browser.wait_for(LABELS, finds)


async def failed_run(caller, label):
    session_id = await caller.create(device="android-0", label=label)
    field = {"strategy": "accessibility id", "selector": "username"}
    await caller.call("appium_set_value", **field, text="private words")
    await caller.call("appium_screenshot", fullSize=True)
    await caller.refused("appium_batch", steps=[{"tool": "appium_gesture", "arguments": MISSING}])
    await caller.delete(session_id)
    return session_id


@pytest.mark.parametrize(("width", "scheme"), [(1200, "light"), (390, "dark")])
async def test_a_failed_run_is_found_by_its_label_with_the_screen_at_its_failure(
    browser, lab, width, scheme
):
    caller = lab.caller()
    session_id = await failed_run(caller, "nightly 41")
    await past_session(caller, MARKUP)
    await browser.set_window(width, 900, scheme)
    await browser.sign_in(lab.origin, token("first"))
    await browser.click("History")
    await browser.wait_for(LABELS, [MARKUP, "nightly 41"])
    await check_accessibility(browser)
    await search(browser, ["nightly 41"], label="NIGHTLY")
    await browser.sees("Failed", "4 steps, 1 failed", session_id[:8])

    await browser.click("nightly 41")
    await browser.picture()
    await browser.sees("1 failed", "element_not_found", "button Sign in", session_id)
    await browser.sees("“private words”", "Download screenshot")
    await check_accessibility(browser)
    assert await browser.run("return document.documentElement.scrollWidth") <= width

    await browser.run("history.back()")
    await browser.wait_for(LABELS, ["nightly 41"])
    assert await browser.run("return document.forms[0].elements.label.value") == "NIGHTLY"


@pytest.mark.promise(5, 6)
async def test_an_admin_searches_everybody_and_sees_only_tools(browser, lab, tmp_path):
    first, second = lab.caller("first"), lab.caller("second")
    await failed_run(first, "=failed")
    refused = await second.create(device="android-1", label="refused")
    await second.refused("appium_gesture", action="tapp")
    await second.delete(refused)
    await second.create("ios", label="released")
    await lab.caller("admin").call("appium_devices", action="release", device="ios-0")
    await browser.sign_in(lab.origin, token("admin"))
    await browser.click("History")
    await browser.wait_for(LABELS, ["released", "refused", "=failed"])
    released, refused, _ = await browser.run(ROWS)
    assert "Cut short\nEnded because an admin released" in released
    assert "Failed\n1 step, 1 refused" in refused

    tomorrow = f"{datetime.now().astimezone() + timedelta(days=1):%Y-%m-%dT%H:%M}"
    await search(browser, ["released", "refused"], caller="second")
    await search(browser, ["refused"], device="android-1", until=tomorrow)
    await search(browser, [], since=tomorrow)
    await search(browser, ["refused", "=failed"], failed=True)

    await browser.devtools("Page.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    await browser.click("Export CSV")
    await browser.sees("Exported 2 sessions.")
    await until((tmp_path / "history.csv").exists, 10)
    table = csv.DictReader((tmp_path / "history.csv").read_text("utf-8-sig").splitlines())
    assert [row["label"] for row in table] == ["refused", "'=failed"]

    await browser.click("=failed")
    await browser.sees("Set value", "element_not_found", "its owner's alone")
    html = await browser.run("return document.body.innerHTML")
    assert [each for each in ("private", "nowhere", "the screen", "Download") if each in html] == []


async def test_pages_turn_and_a_session_is_found_by_its_id(browser, lab):
    caller, labels = lab.caller(), [f"run {number}" for number in range(26)]
    for label in labels[:-1]:
        await past_session(caller, label)
    session_id = await past_session(caller, labels[-1], fails=True)
    today = datetime.now(UTC).date()
    await browser.sign_in(f"{lab.origin}/#/history?until={today}", token("first"))
    await browser.wait_for(LABELS, labels[:0:-1])
    await browser.click("Older")
    await browser.click(labels[0])
    await asyncio.to_thread(
        (await browser.wait_for("return document.querySelector('.back')")).click
    )
    await browser.wait_for(LABELS, labels[:1])
    assert f"until={today}" in await browser.run("return location.hash")
    await browser.click("Newer")
    await browser.wait_for(LABELS, labels[:0:-1])

    await search(browser, [], label=session_id)
    await browser.click("Open the session with this id")
    await browser.sees("run 25", "Failed", "Hide the screen")
