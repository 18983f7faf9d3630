"""Single sign-on, keys and blocking in Chromium, against oidc-provider."""

import json

import pytest

from tests.doors.web.accessibility import check_accessibility
from tests.doors.webdriver.client import Suite
from tests.gateway.front import sign_in as drive_the_app
from tests.support.lab import token
from tests.tools.people.signing_in import lab_with_sign_on, running_provider

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("browser")]

NAME = "First <b>Tester</b>"
SIGN_IN = "Sign in with Example ID"


@pytest.fixture(scope="module")
def provider():
    with running_provider() as url:
        yield url


@pytest.fixture
async def lab(tmp_path, provider):
    async with lab_with_sign_on(tmp_path, provider) as lab:
        yield lab


async def sign_in_as(browser, lab, provider, person, page=""):
    await browser.visit("about:blank")
    await browser.devtools("Network.clearBrowserCookies")
    await browser.devtools("Network.setCookie", name="person", value=person, url=provider)
    await browser.visit(f"{lab.origin}/{page}")
    await browser.click(SIGN_IN)


async def check_at_rest(browser):
    await browser.wait_for("return !document.querySelector('[aria-busy=true]')")
    await check_accessibility(browser)


async def shown_key(browser):
    return await browser.wait_for("return document.querySelector('.secret code')?.innerText")


@pytest.mark.promise(36)
async def test_from_sign_in_to_a_key_to_a_phone_and_then_out(browser, lab, provider):
    await sign_in_as(browser, lab, provider, "first", "#/keys")
    await browser.sees(NAME, "You have no key")
    await browser.click("New personal key")
    await browser.wait_for("return document.activeElement.name === 'name'")
    await check_at_rest(browser)
    await browser.press("Laptop\n")
    key = await shown_key(browser)
    await check_at_rest(browser)
    pasted = json.loads(await browser.run("return document.querySelector('pre').innerText"))
    server = pasted["mcpServers"]["appium"]
    assert server == {"url": lab.url, "headers": {"Authorization": f"Bearer {key}"}}
    assert key not in await browser.run("return JSON.stringify([localStorage, sessionStorage])")

    ide, suite = lab.caller_with(key), Suite(lab.http, lab.origin, server["headers"])

    async def call(tool, arguments):
        return (await ide.attempt(tool, **arguments)).result

    await drive_the_app(lab, call)
    await suite.start(device="android-1")
    lent = await browser.run("return fetch('/sign-in/token', {method: 'POST'}).then(r => r.json())")
    cookies = (await browser.devtools("Network.getAllCookies"))["value"]["cookies"]

    await sign_in_as(browser, lab, provider, "boss")
    await browser.sees("Lab Admin", f"{NAME}, for")
    await browser.click("Callers")
    await browser.click(f"Block {NAME}")
    await browser.sees("Its sessions on android-1 end")
    await browser.click("Block")
    await browser.sees("Took back 1 device, and revoked 1 key", "by Lab Admin")
    await check_at_rest(browser)

    await lab.settle()
    assert not lab.appium.sessions
    assert (await ide.refused("appium_devices", action="list"))["code"] == "invalid_credential"
    assert (await suite.try_to_start()).status == 401
    assert (await lab.caller_with(lent["token"]).refused("auth_whoami"))["code"] == "caller_blocked"
    suite.headers = {"Authorization": f"Bearer {lent['token']}"}
    assert "is blocked" in (await suite.try_to_start()).message
    await browser.devtools("Network.setCookies", cookies=cookies)
    await browser.reload()
    await browser.sees(f"{NAME} is blocked from this lab", SIGN_IN)
    await browser.click(SIGN_IN)
    await browser.sees("That sign-in did not work", f"{NAME} is blocked")
    assert ["status of 403" in line for line in await browser.console()] == [True]


async def test_a_sign_in_outlasts_its_token_and_a_reload_but_not_sign_out(browser, lab, provider):
    await sign_in_as(browser, lab, provider, "first")
    await browser.sees(NAME)
    lab.clock.offset += 3400
    await browser.reload()
    await browser.sees(NAME)
    await browser.click("Sign out")
    await browser.control(SIGN_IN)
    await browser.reload()
    await browser.control(SIGN_IN)
    await check_at_rest(browser)
    assert await lab.services.store.scan("sign-ins/") == {}


async def test_the_providers_refusal_is_shown_as_text(browser, lab, provider):
    await sign_in_as(browser, lab, provider, "nobody")
    await browser.sees("access_denied: You are not in <i>the group</i>")
    await check_at_rest(browser)
    await browser.click("Back to the lab")
    await browser.control(SIGN_IN)
    assert ["status of 400" in line for line in await browser.console()] == [True]


async def test_an_admin_makes_rotates_and_revokes_a_key(browser, lab):
    await browser.set_window(scheme="dark")
    await browser.visit(f"{lab.origin}/#/keys")
    await browser.wait_for("const field = window.credential; field?.focus(); return field")
    await browser.enter(token("admin"))
    await browser.click("New key")
    await browser.wait_for("return document.activeElement.name === 'keyId'")
    await browser.press("nightly\tci-bot\n")
    old = await shown_key(browser)
    await check_at_rest(browser)
    await browser.click("Done")
    await lab.caller_with(old).create(device="android-0")

    await browser.click("Rotate nightly")
    await browser.click("Rotate")
    new = lab.caller_with(await shown_key(browser))
    await lab.caller_with(old).refused("auth_whoami")
    assert (await new.call("auth_whoami")).data["id"] == "key:ci-bot"

    await browser.click("Revoke nightly")
    await browser.click("Revoke")
    await browser.sees("Took back android-0")
    assert "revoked" in (await new.refused("auth_whoami"))["message"]


async def test_an_admin_who_rotates_their_own_key_is_shown_it_and_stays_signed_in(browser, lab):
    fields = {"keyId": "own", "subject": "boss", "roles": ["admin"]}
    old = (await lab.caller("admin").call("auth_keys", action="create", **fields)).data["token"]
    await browser.visit(f"{lab.origin}/#/keys")
    await browser.wait_for("const field = window.credential; field?.focus(); return field")
    await browser.enter(old)
    await browser.click("Rotate own")
    await browser.sees("This is the key that you are signed in with.")
    await browser.click("Rotate")
    new = await shown_key(browser)
    await lab.caller_with(old).refused("auth_whoami")
    assert (await lab.caller_with(new).call("auth_whoami")).data["id"] == "key:boss"
    await browser.click("Revoke bot")
    await browser.click("Revoke")
    await browser.sees("bot is revoked.", new)
