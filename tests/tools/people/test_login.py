"""`login` and `logout`, against oidc-provider."""

import asyncio
import json
import os
import re
import stat
from pathlib import Path

import pytest
from lxml import html
from yarl import URL

from appium_mcp.client import Lab
from tests.cli.shell import finish, run, start
from tests.support.lab import running_lab
from tests.tools.people.signing_in import WITH_PROVIDER, lab_with_sign_on, page_at, visitor

pytestmark = WITH_PROVIDER


@pytest.fixture
async def lab(tmp_path, provider):
    async with lab_with_sign_on(tmp_path / "server", provider) as lab:
        yield lab


@pytest.fixture
def saved():
    return Path(os.environ["APPIUM_MCP_HOME"]) / "logins.json"


async def login(lab, provider, in_browser, *flags, person="first"):
    process = await start("login", lab.origin, *flags)
    try:
        async with asyncio.timeout(30), visitor(provider, person) as http:
            await process.stderr.readuntil(b"\n\n  ")
            await in_browser(http, URL((await process.stderr.readline()).decode().strip()))
    except BaseException:
        process.kill()
        raise
    return await finish(process)


async def confirm_code(http, url):
    _, text = await page_at(http, url)
    while "The device is signed in" not in text:
        [form] = html.fromstring(text).forms
        async with http.post(url.join(URL(form.action)), data=dict(form.fields)) as page:
            text = await page.text()


async def test_a_redirect_signs_the_shell_in_until_logout(lab, provider, saved, tmp_path):
    async def after_a_stray_request(http, url):
        assert (await page_at(http, f"{url.query['redirect_uri']}?code=x&state=y"))[0] == 400
        assert "close this tab" in (await page_at(http, url))[1]

    done = await login(lab, provider, after_a_stray_request, "--no-browser")
    assert done.out == f"Signed in to {lab.origin} as First <b>Tester</b>.\n"
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600

    # Each would end the sign-in if it used a refresh token that another had spent.
    before = saved.read_text()
    saved.write_text(re.sub(r'"renew_at": [\d.]+', '"renew_at": 0', before))
    async with running_lab(tmp_path / "other") as other:
        *here, elsewhere = await asyncio.gather(
            *(run("call", "auth_whoami", "--json") for _ in range(3)),
            run("call", "auth_whoami", APPIUM_MCP_URL=other.url),
        )
    assert [each.json["id"] for each in here] == [f"oauth:{provider}#first"] * 3
    assert "missing_credential" in elsewhere.err
    kept = saved.read_text()
    assert json.loads(kept)[lab.origin]["refresh_token"] not in before

    assert (await run("logout")).out == f"Signed out of {lab.origin}.\n"
    assert json.loads(saved.read_text()) == {}
    saved.write_text(re.sub(r'"renew_at": [\d.]+', '"renew_at": 0', kept))
    assert "Your sign-in has ended" in (await run("call", "auth_whoami")).err


async def test_with_no_browser_a_device_code_serves_the_python_client(lab, provider):
    done = await login(lab, provider, confirm_code, person="second")
    assert "as second@example.com" in done.out

    def drive():
        with Lab().device(platform="android") as phone:
            phone.fill("Username", "second")
            assert "second" in phone.driver.page_source

    await asyncio.to_thread(drive)
    assert {each["caller"] for each in lab.audit} == {f"oauth:{provider}#second"}


@pytest.mark.parametrize(("person", "said"), [("nobody", "access_denied"), ("first", "is blocked")])
async def test_a_refusal_is_told_and_nothing_is_kept(lab, provider, saved, person, said):
    await lab.caller("admin").call("auth_callers", action="block", caller=f"oauth:{provider}#first")
    done = await login(lab, provider, page_at, "--no-browser", person=person)
    assert (done.status, said in done.err, saved.exists()) == (1, True, False)


async def test_a_lab_without_it_says_what_to_do(tmp_path):
    async with running_lab(tmp_path) as lab:
        done = await run("login", lab.origin)
    assert (done.status, "signIn.shellClientId" in done.err) == (1, True)
