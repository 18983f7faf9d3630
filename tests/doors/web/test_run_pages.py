"""From CI's link to the failing step, the held phone and the last good build."""

import re
from pathlib import Path

import pytest
from lxml import etree

from appium_mcp_devices.simulated.demo import APP_ID
from tests.doors.web.accessibility import check_accessibility
from tests.doors.web.test_report import CHOSEN, MARKED, click_frame
from tests.flows.conftest import HEADER, SIGN_IN, run, write
from tests.rules.runs.test_suites import joined, mark
from tests.rules.teams.conftest import BANK, SHOP, set_team
from tests.standins.apps import apk_with_manifest
from tests.standins.simulated import VIDEO
from tests.support.faults import ends_with
from tests.support.lab import token

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]

ODD_NAME = "<img src=x> 100% / a?b&c#d"
LOADED = "return document.querySelector('h1') && !document.querySelector('.loading')"


@pytest.fixture(autouse=True)
async def shop(lab):
    await set_team(lab, "shop", SHOP)
    await set_team(lab, "bank", BANK)


def break_sign_in(lab, device, when):
    phone = lab.phones[device]

    async def refuse(_):
        if phone.app.signed_in and when(phone):
            phone.app.signed_in, phone.app.error = False, "Something went wrong"
            phone.write_log("E", "Shop", "POST /session answered 500")

    lab.appium.intercept = refuse


async def ci_run(lab, version, *flags):
    """The link that it prints."""
    Path("shop.apk").write_bytes(apk_with_manifest(APP_ID, b"versionCode=%d" % version)[1])
    ran = await run(
        lab, "flows", "--app=shop.apk", "--device=android-0", "--find-seconds=1", *flags
    )
    await lab.settle()
    return re.search(r"http://\S+/#/runs/[\w-]+", ran.out + ran.err)[0]


@pytest.mark.promise(42)
@pytest.mark.promise(43)
async def test_an_engineer_follows_the_link_takes_the_phone_and_installs_the_last_good_build(
    browser, lab
):
    write("flows/sign-in.yaml", SIGN_IN)
    break_sign_in(lab, "android-0", lambda phone: phone.build_of(APP_ID).version == 3)
    await ci_run(lab, 2, "--label=main")
    link, phone = (
        await ci_run(lab, 3, "--label=PR 41", "--hold-on-failure=600"),
        lab.phones["android-0"],
    )

    await browser.sign_in(link, token("second"))
    await browser.sees("No such run")
    refused = await browser.text()
    await browser.visit(link[:-1] + ("1" if link.endswith("0") else "0"))
    await browser.sees("No such run")
    assert await browser.text() == refused
    for page, nothing in [
        ("runs", "No runs yet"),
        ("tests", "No tests yet"),
        ("tests/sign-in", "No results"),
        ("builds", "No builds"),
        ("devices", "In use"),
    ]:
        await browser.go_to(f"#/{page}")
        await browser.sees(nothing)
        assert not re.search("Take over|PR 41|Install", await browser.text())
    await browser.click("Sign out")

    await browser.sign_in(link, token("first"))
    assert await browser.wait_for(CHOSEN) == "assertVisible Welcome, ci-bot"
    await browser.wait_for("return document.querySelector('.trace-stage canvas').height > 600")
    await browser.sees("PR 41", "It was not visible", '+ text "Something went wrong"')
    await click_frame(browser, "tapOn Sign in")
    await browser.sees("sign-in.yaml:8")
    assert await browser.run(MARKED) == ["Sign in"]

    await browser.click("Take over android-0")
    await browser.sees("android-0 is yours now")
    assert "Something went wrong" in (await lab.caller().call("appium_snapshot")).text
    await browser.click("Install the last good build")
    await browser.click("Uninstall and install")
    await browser.sees("is installed on android-0")
    assert phone.builds[APP_ID].version == 2
    await browser.click("Open the phone")
    await browser.picture()


@pytest.mark.parametrize(("width", "scheme"), [(1200, "light"), (390, "dark")])
async def test_a_flaky_test_is_found_with_its_history_and_both_its_attempts(
    browser, lab, width, scheme
):
    async def lose_the_first_tap(request):
        if ends_with("/click")(request):
            lab.phones["android-0"].ignored ^= {"tap"} if next(taps, False) else set()

    taps = iter([True, True])
    lab.appium.intercept = lose_the_first_tap
    write(
        "flows/a.yaml",
        "- tapOn: Sign in\n- assertVisible: Enter a .*",
        f"name: '{ODD_NAME}'\n{HEADER}",
    )
    write("flows/steady.yaml", "- launchApp")
    await ci_run(
        lab, 1, "--retries=1", "--label=nightly", "--video=on-failure", "--junit=junit.xml"
    )

    await browser.set_window(width, 900, scheme)
    await browser.sign_in(f"{lab.origin}/#/tests", token("tester"))

    async def look(*texts):
        await browser.sees(*texts)
        await browser.wait_for(LOADED)
        await check_accessibility(browser)
        assert await browser.run("return document.documentElement.scrollWidth") <= width

    await look("steady", ODD_NAME)
    await browser.click("Flaky")
    await browser.stops_seeing("steady")
    await browser.click(ODD_NAME)
    await look("Its latest failure", "android-0", APP_ID)
    await browser.go_to("#/runs?outcome=flaky")
    await look("1 flaky, 1 passed")
    await browser.click("nightly")
    await look("It was not visible", "Download the video")
    video = await browser.run("return document.querySelector('.trace a[download]').href")
    assert await (await lab.http.get(video)).read() == VIDEO
    await browser.click("Try 2 passed")
    await browser.wait_for(f"{CHOSEN} === 'tapOn Sign in'")
    assert not await browser.run("return document.querySelector('.trace .failed')")
    await browser.run("scrollTo(0, document.body.scrollHeight)")
    await browser.click("steady")
    await browser.wait_for(f"{CHOSEN} === 'launchApp'")
    await browser.visit(etree.parse("junit.xml").xpath("string(//*[@name='trace']/@value)"))
    await browser.wait_for(f"{CHOSEN} === 'assertVisible Enter a .*'")


async def test_a_suites_failed_test_has_its_picture(browser, lab):
    suite, link = await joined(lab)
    await mark(suite, "pays", "failed", reason="The basket was empty")
    await lab.settle()
    await browser.sign_in(link, token("first"))
    await browser.wait_for("return document.querySelector('.trace-stage canvas')?.height > 600")
    await browser.sees("Running", "The basket was empty")
    await check_accessibility(browser)
