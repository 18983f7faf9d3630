"""How an exported test begins: with the lab's credential, and with its app started afresh."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.standins.controls import CONTROLS_ID
from tests.tools.screen.flows import by_text
from tests.tools.screen.test_real_drivers import run_exported

TOKEN = "a-lab-key"


@asynccontextmanager
async def asking_for_a_token(url):
    """A server in front of Appium that refuses any request without the token."""
    refused = []

    async def relay(request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            refused.append(request.path)
            raise web.HTTPUnauthorized
        sent = {"data": await request.read(), "headers": {"Content-Type": "application/json"}}
        async with aiohttp.request(request.method, url + request.raw_path, **sent) as reply:
            return web.json_response(body=await reply.read(), status=reply.status)

    async with RawTestServer(relay) as server:
        yield SimpleNamespace(url=str(server.make_url("")), capabilities=lambda udid: {})
    assert refused == []


@pytest.mark.parametrize("kind", ["pytest", pytest.param("webdriverio", marks=pytest.mark.real)])
async def test_it_sends_the_token_and_starts_the_app_afresh(
    lab, tmp_path_factory, monkeypatch, kind
):
    caller, phone = lab.caller(), lab.phones["ios-0"]
    session_id = await caller.create("ios", capabilities={"bundleId": CONTROLS_ID})
    await caller.call("appium_gesture", action="tap", **by_text("Choices"))
    code = (await caller.call("appium_generate_tests", format=kind)).text
    await caller.delete(session_id)
    await lab.settle()

    phone.activate(CONTROLS_ID)
    phone.controls.open("Messages")  # Where another holder left it.
    monkeypatch.setenv("APPIUM_MCP_TOKEN", TOKEN)
    async with asking_for_a_token(lab.appium.url) as front:
        await run_exported(kind, code, tmp_path_factory, front, phone, "")
    assert phone.controls.page == "Choices"
    scripts = [(each.body or {}).get("script") for each in lab.appium.requests]
    assert list(filter(None, scripts))[-2:] == ["mobile: terminateApp", "mobile: activateApp"]
