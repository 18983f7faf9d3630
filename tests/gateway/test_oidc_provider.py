"""npm's oidc-provider as the issuer."""

import asyncio

import aiohttp
import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

from appium_mcp_auth.oauth.validator import INTROSPECTION_CACHE_SECONDS
from tests.gateway.front import running_front, sign_in, through
from tests.tools.people.signing_in import running_provider

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("oidc-provider")]


@pytest.fixture(scope="module")
def issuer():
    with running_provider() as url:
        yield url


@pytest.fixture
async def front(tmp_path, issuer):
    introspection = {
        "url": f"{issuer}/token/introspection",
        "clientId": "lab",
        "clientSecret": "lab secret:1",
    }
    oauth = [{"issuer": issuer, "introspection": introspection}]
    async with running_front(tmp_path, oauth=oauth) as front:
        yield front


async def ask_as(client, front, url, **form):
    form |= {"client_id": client, "client_secret": f"{client} secret:1"}
    async with front.lab.http.post(url, data=form) as response:
        assert response.status == 200, await response.text()
        return await response.json(content_type=None)


async def token_of(client, front, issuer, resource=None):
    form = {"grant_type": "client_credentials", "scope": "appium:use"}
    answer = await ask_as(client, front, f"{issuer}/token", resource=resource or front.url, **form)
    return answer["access_token"]


@pytest.mark.parametrize("client", ["signed-bot", "opaque-bot"])
async def test_client_credentials_drive_a_phone_across_a_token_refresh(front, issuer, client):
    caller = front.caller_with(await token_of(client, front, issuer))
    identity = (await caller.call("auth_whoami")).data
    assert (identity["id"], identity["kind"]) == (f"oauth:{issuer}#{client}", "service")
    session_id = await caller.create()
    refreshed = front.caller_with(await token_of(client, front, issuer))
    await refreshed.delete(session_id)
    foreign = await token_of(client, front, issuer, "https://other.example.com")
    assert (await front.post(foreign)).status == 401


async def test_revoking_an_opaque_token_ends_it(front, issuer):
    token = await token_of("opaque-bot", front, issuer)
    assert (await front.post(token)).status == 200
    await ask_as("opaque-bot", front, f"{issuer}/token/revocation", token=token)
    front.lab.clock.offset += INTROSPECTION_CACHE_SECONDS
    assert (await front.post(token)).status == 401


async def test_a_client_with_no_credential_follows_the_401_signs_in_and_drives(front, issuer):
    visited = []

    async def browse(url):
        jar = aiohttp.CookieJar(unsafe=True)
        async with aiohttp.ClientSession(cookie_jar=jar) as browser, browser.get(url) as page:
            visited.extend(each.url for each in page.history)

    async with asyncio.TaskGroup() as browsers:

        async def open_url(url):
            browsers.create_task(browse(url))

        async with (
            httpx2.AsyncClient(auth=BrowserAuth("test", open_url=open_url)) as http,
            Client(streamable_http_client(front.url, http_client=http)) as client,
        ):
            await sign_in(front.lab, through(client))
    [asked] = (url.query for url in visited if url.path == "/auth")
    assert (asked["code_challenge_method"], asked["resource"]) == ("S256", front.url)
    assert {line["caller"] for line in front.lab.audit} == {f"oauth:{issuer}#first"}
