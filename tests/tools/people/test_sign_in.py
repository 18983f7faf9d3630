"""The dashboard's single sign-on, against oidc-provider."""

import asyncio

import pytest
from yarl import URL

from appium_mcp.rules.sign_in import ATTEMPT_SECONDS, SIGN_IN_SECONDS
from appium_mcp.server.sockets import listen, serving
from appium_mcp_base.http.edge import Edge
from appium_mcp_gateway import GatewayConfig, create_gateway
from tests.support.programs import free_port
from tests.tools.people.signing_in import (
    WITH_PROVIDER,
    answer_for,
    lab_with_sign_on,
    lent_token,
    page_at,
    signed_in,
    visitor,
)

pytestmark = WITH_PROVIDER


@pytest.fixture
async def lab(tmp_path, provider):
    async with lab_with_sign_on(tmp_path, provider) as lab:
        yield lab


@pytest.fixture
async def http(provider):
    async with visitor(provider) as http:
        yield http


@pytest.mark.parametrize(
    ("person", "name"),
    [("first", "First <b>Tester</b>"), ("second", "second@example.com"), ("third", "third")],
)
async def test_a_person_is_shown_by_name_and_known_by_subject(lab, provider, person, name):
    async with visitor(provider, person) as http:
        caller = lab.caller_with(await signed_in(http, lab.origin))
    who = (await caller.call("auth_whoami")).data
    assert (who["id"], who["name"]) == (f"oauth:{provider}#{person}", name)
    await caller.create(device="android-0")
    held = await lab.caller("admin").device("android-0")
    assert (held["holder"], held["holderName"]) == (who["id"], name)
    assert name not in str(await lab.caller("reader").device("android-0"))
    assert [each["caller"] for each in lab.audit if each["tool"] == "sign_in"] == [who["id"]]


async def test_the_request_has_a_challenge_and_the_cookie_is_kept_from_scripts(lab, http):
    async with http.get(f"{lab.origin}/sign-in/start", allow_redirects=False) as started:
        asked, [cookie] = URL(started.headers["Location"]).query, started.cookies.values()
    assert (asked["code_challenge_method"], asked["response_type"]) == ("S256", "code")
    assert asked["scope"] == "openid profile email offline_access appium:use"
    assert (cookie["httponly"], cookie["samesite"]) == (True, "Lax")


async def test_an_answer_serves_once_even_with_its_cookie(lab, http):
    answer = await answer_for(http, lab.origin)
    cookies = http.cookie_jar.filter_cookies(answer)
    assert (await page_at(http, answer))[0] == 200
    http.cookie_jar.clear()
    http.cookie_jar.update_cookies(cookies, answer)
    status, text = await page_at(http, answer)
    assert (status, "has been used already" in text) == (400, True)
    assert await lent_token(http, lab.origin) is None


async def test_an_answer_serves_only_the_browser_that_asked(lab, provider, http):
    answer = await answer_for(http, lab.origin)
    async with visitor(provider, "second") as other:
        await answer_for(other, lab.origin)
        assert "started in another browser" in (await page_at(other, answer))[1]
        assert await lent_token(other, lab.origin) is None
    assert (await page_at(http, answer))[0] == 200


@pytest.mark.parametrize(
    ("change", "late", "cause"),
    [
        ({"code": "made-up"}, 0, "answered invalid_grant"),
        ({"code": ""}, 0, "has no code"),
        ({"iss": "https://other.example.com"}, 0, "not from the identity provider that was asked"),
        ({"state": "é" * 50}, 0, "has been used already"),
        ({}, ATTEMPT_SECONDS, "has expired"),
    ],
)
async def test_a_bad_answer_gets_a_page_with_the_cause(lab, http, change, late, cause):
    answer = await answer_for(http, lab.origin)
    lab.clock.offset += late
    status, text = await page_at(http, answer.update_query(change))
    assert status == 400
    assert cause in text
    assert await lent_token(http, lab.origin) is None
    assert [(each["tool"], each["decision"]) for each in lab.audit] == [("sign_in", "deny")]


async def test_a_provider_that_is_down_or_a_wrong_secret_is_named(tmp_path, provider, http):
    async with lab_with_sign_on(tmp_path / "down", f"http://127.0.0.1:{free_port()}") as lab:
        status, text = await page_at(http, f"{lab.origin}/sign-in/start")
        assert (status, "identity provider cannot be used" in text) == (503, True)
    async with lab_with_sign_on(tmp_path, provider, sign_in={"clientSecret": "stale"}) as lab:
        assert "invalid_client" in (await page_at(http, await answer_for(http, lab.origin)))[1]


async def test_tabs_share_one_renewal_until_the_sign_in_is_too_old(lab, http):
    first = await signed_in(http, lab.origin)
    lab.clock.offset += 3400
    [renewed] = set(await asyncio.gather(*(lent_token(http, lab.origin) for _ in range(4))))
    assert renewed != first
    await lab.caller_with(renewed).call("auth_whoami")
    assert renewed not in str(await lab.services.store.scan(""))
    lab.clock.offset += SIGN_IN_SECONDS
    assert await lent_token(http, lab.origin) is None


async def test_the_cookie_serves_no_other_site_no_tool_and_nobody_after_sign_out(lab, http):
    await signed_in(http, lab.origin)
    cookies = http.cookie_jar.filter_cookies(URL(lab.origin))
    for headers in ({"Sec-Fetch-Site": "same-site"}, {"Origin": "https://other.example.com"}):
        async with http.post(f"{lab.origin}/sign-in/token", headers=headers) as answer:
            assert answer.status in (400, 403)
    with_cookie = lab.caller_with(None)
    with_cookie.http = http
    assert (await with_cookie.refused("auth_whoami"))["code"] == "missing_credential"
    (await http.post(f"{lab.origin}/sign-in/end")).release()
    http.cookie_jar.update_cookies(cookies, URL(lab.origin))
    assert await lent_token(http, lab.origin) is None


async def test_a_sign_in_passes_the_gateway_and_ends_on_another_replica(tmp_path, provider, http):
    with listen("127.0.0.1", 0) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with (
            lab_with_sign_on(tmp_path, provider, public_url=origin) as one,
            lab_with_sign_on(tmp_path, provider, public_url=origin, appium=one.appium) as other,
        ):
            config = GatewayConfig(
                upstream=other.origin,
                auth=other.server.auth.config,
                public_url=lambda: origin,
                edge=Edge("127.0.0.1", None),
            )
            async with serving(create_gateway(config), listener):
                assert (await page_at(http, await answer_for(http, one.origin)))[0] == 200
                await one.caller_with(await lent_token(http, origin)).call("auth_whoami")
