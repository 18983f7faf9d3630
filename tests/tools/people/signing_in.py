"""A lab with single sign-on at oidc-provider, and a browser made of a cookie jar."""

from contextlib import asynccontextmanager, contextmanager

import aiohttp
import pytest
from yarl import URL

from tests.support.lab import running_lab
from tests.support.programs import NODE_PARTS, free_port, node, node_package, running

WITH_PROVIDER = [pytest.mark.real, pytest.mark.xdist_group("single-sign-on")]
AUDIENCE = "https://phones.example.com/sse"


@contextmanager
def running_provider():
    """The URL of npm's oidc-provider."""
    node_package("oidc-provider")
    port = free_port()
    with running([node(), NODE_PARTS / "issuer.js", port], port=port):
        yield f"http://127.0.0.1:{port}"


def entry_for(provider, **changes):
    clients = {"clientId": "dashboard", "clientSecret": "dashboard secret:1"}
    # oidc-provider gives a refresh token only where consent is asked for.
    clients["parameters"] = {"prompt": "consent"}
    sign_in = {**clients, "shellClientId": "shell", "name": "Example ID", **changes}
    return {"issuer": provider, "audience": AUDIENCE, "signIn": sign_in}


def lab_with_sign_on(folder, provider, *, sign_in=None, **more):
    auth = {"oauth": entry_for(provider, **sign_in or {}), "personal_key_days": 90}
    return running_lab(folder, auth=auth, **more)


@asynccontextmanager
async def visitor(provider, person="first"):
    jar = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
    jar.update_cookies({"person": person}, URL(provider))
    async with aiohttp.ClientSession(cookie_jar=jar) as http:
        yield http


async def answer_for(http, origin):
    """The URL to which the provider sends the browser back, not yet visited."""
    url = URL(f"{origin}/sign-in/start")
    while url.path != "/sign-in/callback":
        async with http.get(url, allow_redirects=False) as step:
            assert "Location" in step.headers, await step.text()
            url = url.join(URL(step.headers["Location"]))
    return url


async def page_at(http, url):
    async with http.get(url) as page:
        return page.status, await page.text()


async def lent_token(http, origin):
    async with http.post(f"{origin}/sign-in/token") as answer:
        return (await answer.json()).get("token")


async def signed_in(http, origin):
    """The access token that the dashboard would be lent."""
    status, text = await page_at(http, await answer_for(http, origin))
    assert status == 200, text
    return await lent_token(http, origin)
