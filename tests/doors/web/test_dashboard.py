"""The dashboard in Chromium."""

import pytest
from selenium.webdriver.common.keys import Keys

from tests.auth.issuer import running_issuer
from tests.doors.web.phones import labelled_lab
from tests.gateway.front import running_front
from tests.support.faults import answer_with, is_create, w3c_error
from tests.support.lab import running_lab, token, until

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]

EVERYTHING_KEPT = """
return location.href + document.cookie + JSON.stringify(localStorage) + document.body.innerHTML
"""


def calls(lab, tool, action=None):
    return [line for line in lab.audit if (line["tool"], line.get("action")) == (tool, action)]


@pytest.mark.promise(14)
async def test_a_key_is_exchanged_kept_nowhere_and_revoked_at_sign_out(browser, lab):
    await browser.visit(lab.origin)
    await browser.enter("ak_first_wrong")
    await browser.sees("The API key is not valid")
    await browser.enter(f"  Authorization: Bearer {token('first')} ")
    await browser.sees("android-0", "Sign out")

    [kept] = await browser.run("return Object.values(sessionStorage)")
    assert kept.startswith("st_")
    elsewhere = await browser.run(EVERYTHING_KEPT)
    assert kept not in elsewhere
    assert "ample-length" not in elsewhere
    assert {line["credential"] for line in calls(lab, "appium_devices", "list")} == {
        "session_token"
    }

    await browser.reload()
    await browser.click("Sign out")
    await browser.sees("Sign in")
    assert await browser.run("return sessionStorage.length") == 0
    await until(lambda: calls(lab, "auth_logout"))
    assert (await lab.caller_with(kept).refused("auth_whoami"))["code"] == "invalid_credential"


async def test_an_oauth_token_signs_in_and_is_not_stored(browser, tmp_path):
    async with (
        running_issuer() as issuer,
        running_lab(tmp_path, auth={"oauth": [issuer.entry()], "argument": "apiKey2"}) as lab,
    ):
        await browser.sign_in(lab.origin, issuer.token(sub="someone"))
        await browser.sees("someone", "android-0")
        assert await browser.run("return sessionStorage.length") == 0


async def test_through_a_gateway_with_other_names_until_the_token_expires(browser, tmp_path):
    async with running_front(tmp_path, gateway_header="x-lab-token", argument="labToken") as front:
        await browser.sign_in(front.origin, token("first"))
        await browser.click("Take ios-0")
        await browser.click("Open ios-0")
        await browser.picture()
        front.lab.clock.offset += 3601
        await browser.hide_tab(False)
        await browser.sees("Your sign-in has expired")
        assert "ios-0" not in await browser.text()


async def test_one_key_press_takes_a_device_and_one_gives_it_back(browser, lab):
    await browser.sign_in(lab.origin, token("first"))
    await browser.control("Take android-0")
    while await browser.focused() != "Take android-0":
        await browser.press(Keys.TAB)
    await browser.press(Keys.ENTER)
    await browser.control("Give back android-0")
    assert (await lab.caller("first").device("android-0"))["mine"]

    await lab.caller("second").create("ios")
    await browser.control("Queue ios-0")
    assert await browser.focused() == "Give back android-0"
    await browser.press(Keys.ENTER)
    await browser.control("Take android-0")
    assert len(lab.appium.sessions) == 1

    await browser.click("Queue ios-0")
    await browser.sees("1. You")
    await browser.click("Leave queue ios-0")
    await browser.sees("Nobody is waiting")

    answer_with(lab.appium, is_create, lambda: w3c_error("session not created", "It is locked"))
    await browser.click("Take android-1")
    await browser.sees("It is locked")


@pytest.mark.promise(1, 5, 6)
async def test_a_user_sees_nothing_of_another_and_an_admin_only_who_holds_what(browser, lab):
    first = lab.caller("first")
    ended = await first.create(device="android-1")
    await first.call("appium_snapshot")
    await first.delete(ended)
    live = await first.create(device="android-0", label="private-label")
    await first.call("appium_gesture", action="tap", strategy="text", selector="Sign in")
    await lab.services.artifacts.save("key:first", "private.apk", b"app")

    await browser.sign_in(lab.origin, token("first"))
    await browser.sees("private-label")
    await browser.click("Artifacts")
    await browser.sees("private.apk")
    await browser.click("History")
    await browser.click("No label")
    await browser.sees("Snapshot", "its holder gave it back")

    for other in ("second", "admin"):
        await browser.click("Sign out")
        await browser.enter(token(other))
        await browser.sees("Sign out")
        for page, shown in {
            f"sessions/{live}": "not one of yours",
            "sessions": "You hold no device",
            "history": "No sessions yet" if other == "second" else "private-label",
            "artifacts": "No artifacts",
        }.items():
            await browser.run("location.hash = arguments[0]", f"#/{page}")
            await browser.sees(shown)
        await browser.click("Devices")
        await browser.sees("android-0")
        html = await browser.run("return document.body.innerHTML")
        for fact in (">first<", "private-label", "Release android-0", "Usage"):
            assert (fact in html) == (other == "admin"), (other, fact)
        assert live not in html


async def test_an_admin_releases_drains_enables_and_sees_usage(browser, lab):
    first = lab.caller("first")
    await first.create(device="android-0")
    await lab.pass_time(300)
    await browser.sign_in(lab.origin, token("admin"))
    await browser.click("Release android-0")
    await browser.press(Keys.ESCAPE)
    await browser.click("Drain android-0")
    await browser.press("System update\n")
    await browser.sees("Draining")
    assert not calls(lab, "appium_devices", "release")

    await browser.click("Release android-0")
    await browser.press("It hung\n")
    await browser.sees("Drained", "System update")
    assert "It hung" in (await first.refused("appium_snapshot"))["message"]
    await browser.click("Enable android-0")
    await browser.control("Take android-0")
    await browser.click("Usage")
    await browser.sees("first", "5 min")


async def test_an_admin_is_not_offered_a_device_that_is_kept_for_others(browser, tmp_path):
    async with running_lab(tmp_path, extra={"ios-0": 'allow = ["role:qa"]'}) as lab:
        await browser.sign_in(lab.origin, token("admin"))
        await browser.sees("Kept for others")
        await browser.control("Drain ios-0")
        assert not await browser.run(
            """return document.querySelector('[aria-label="Take ios-0"]')"""
        )


async def test_artifacts_download_and_delete(browser, lab, tmp_path):
    page = b"<script>document.title = 'ran'</script>"
    await lab.services.artifacts.save("key:first", "page.html", page)
    await browser.devtools("Page.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    await browser.sign_in(f"{lab.origin}/#/artifacts", token("first"))
    await browser.click("Download page.html")
    await until((tmp_path / "page.html").exists)
    assert (tmp_path / "page.html").read_bytes() == page
    await browser.click("Delete page.html")
    await browser.click("Delete")
    await browser.sees("No artifacts")


async def test_a_reader_is_offered_nothing_that_would_be_refused(browser, lab):
    await browser.sign_in(lab.origin, token("reader"))
    await browser.sees("android-0")
    assert await browser.run("return document.querySelectorAll('main button').length") == 0


@pytest.mark.promise(19)
async def test_polling_keeps_no_session_alive_and_stops_in_a_hidden_tab(browser, lab):
    session_id = await lab.caller("first").create()
    await lab.caller("first").call("appium_snapshot")
    await lab.pass_time(500)
    await browser.sign_in(f"{lab.origin}/#/sessions/{session_id}", token("first"))
    await browser.picture()
    await browser.sees("Snapshot")

    await browser.hide_tab(True)
    await browser.run("window.sent = 0; const real = fetch; fetch = (...a) => (sent++, real(...a))")
    await lab.pass_time(101)
    # Longer than the timeline waits between polls. Only time can show that nothing happens.
    await browser.run("return new Promise((resolve) => setTimeout(resolve, 3300))")
    assert await browser.run("return sent") == 0
    await browser.hide_tab(False)
    await browser.sees("Cut short", "Ended because it expired after 10 min without use")


@pytest.mark.promise(8)
async def test_what_others_wrote_stays_text_even_in_a_narrow_window(browser, tmp_path):
    def hostile(name):
        return f"<img src=x onerror=alert('{name}')><b>{name}{'W' * 60}"

    async with labelled_lab(tmp_path, {hostile("device"): "android"}, [hostile("tag")]) as lab:
        admin = lab.caller("admin")
        await admin.create(label=hostile("label"))
        target = {"strategy": "text", "selector": hostile("selector"), "timeoutMs": 0}
        await admin.refused("appium_gesture", action="tap", **target)
        await admin.call(
            "appium_devices", action="drain", device=hostile("device"), reason=hostile("reason")
        )

        async def shows_as_text(*names):
            await browser.sees("Simulated", *(hostile(name)[:50] for name in names))
            assert not await browser.run("return document.querySelector('main img, main b')")
            assert await browser.run("return document.documentElement.scrollWidth") <= 390

        await browser.set_window(390, 900)
        await browser.sign_in(lab.origin, token("admin"))
        await shows_as_text("device", "tag", "label", "reason")
        await browser.click(f"Open {hostile('device')}")
        await browser.picture()
        await shows_as_text("device", "label", "selector")


@pytest.mark.promise(8)
async def test_the_browser_itself_refuses_markup_and_says_so(browser, lab):
    await browser.visit(lab.origin)
    attempt = "try { document.body.innerHTML = '<b>x</b>' } catch (error) { return error.name }"
    assert await browser.run(attempt) == "TypeError"
    assert "TrustedHTML" in str(await browser.console())


async def test_an_outage_is_said_and_what_was_known_stays(browser, tmp_path):
    async with running_lab(tmp_path) as lab:
        await browser.sign_in(lab.origin, token("first"))
        await browser.sees("android-0")
    await browser.hide_tab(False)
    await browser.sees("The server does not answer", "android-0")
    await browser.click("Artifacts")
    await browser.sees("Cannot show your artifacts")
    async with running_lab(tmp_path, port=lab.server.settings.port):
        await browser.click("Try again")
        await browser.sees("No artifacts")
