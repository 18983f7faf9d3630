"""What device clouds answer, and the proxies that lie before them."""

import asyncio
import os
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from appium_mcp.cli.appium_status import ask_status
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.webdriver import AppiumConnection, Timeouts, WebDriver
from appium_mcp_devices.webdriver.http_client import HttpClient
from appium_mcp_devices.webdriver.proxies import proxy_for
from tests.support.faults import answer_with, ends_with
from tests.support.lab import running_lab, simulated_appium

GONE = "Session not started or terminated"


@pytest.fixture(autouse=True)
def _no_proxy_of_this_machine(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (200, {"value": {"message": GONE}, "status": 13}, "session_ended"),
        (200, {"value": {"message": GONE}}, "session_ended"),
        (404, {"value": {"message": GONE}}, "session_ended"),
        (404, {"message": "Session 5f2a has been terminated"}, "session_ended"),
        (404, {"value": {"error": "invalid session id"}}, "session_ended"),
        (500, {"value": {"error": "unknown error", "message": GONE}}, "session_ended"),
        (404, "ERROR The test with session id 5f2a has already finished", "session_ended"),
        (200, {"value": None, "status": 6}, "session_ended"),
        (200, {"value": {"message": "The device is busy"}}, "device_error"),
        (404, {"value": {"message": "The device is busy"}}, "device_error"),
        (200, {"value": "The device is busy", "status": 13}, "device_error"),
        (500, {"value": {"error": "unknown error", "message": f"No '{GONE}'"}}, "device_error"),
    ],
)
async def test_an_error_in_a_clouds_own_form_is_a_failure(lab, status, body, code):
    caller = lab.caller()
    await caller.create()
    content = {"text": body} if isinstance(body, str) else {"data": body}
    answer_with(lab.appium, ends_with("/sync"), lambda: web.json_response(status=status, **content))
    error = await caller.refused("appium_mobile_device_control", action="open_notifications")
    assert (error["code"], "URL" in error["message"]) == (code, False)
    lab.appium.intercept = None
    still_held = not (await caller.attempt("appium_get_window_size")).error
    assert still_held == (code != "session_ended")


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        (rb"half \ud83d pair", "half \ufffd pair"),
        (rb"\ude00 \ud83d\ude00 \\ud83d", "\ufffd 😀 \\ud83d"),
        (b"cut \xf0\x9f", "cut \ufffd"),
    ],
)
async def test_half_a_character_becomes_a_replacement_character(driving, sent, read):
    body = b'{"value":"' + sent + b'"}'
    answer_with(driving.lab.appium, ends_with("/sync"), lambda: web.Response(body=body))
    assert (await driving.caller.call("appium_mobile_device_info", action="time")).text == read


@asynccontextmanager
async def mock_proxy(appium_url):
    """Sends plain requests to that Appium whatever host they name, and refuses tunnels."""
    seen = []

    async def handle(request):
        seen.append(f"{request.method} {request.host}")
        if request.method == "CONNECT":
            return web.Response(status=407)
        target, data = appium_url + request.url.path, await request.read() or None
        async with aiohttp.request(request.method, target, data=data) as reply:
            return web.json_response(body=await reply.read(), status=reply.status)

    runner = web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=0.05)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}", seen
    finally:
        await runner.cleanup()


async def test_a_cloud_is_reached_through_the_proxy(tmp_path, monkeypatch):
    inventory = '[servers.cloud]\nurl = "http://cloud.invalid"\nslots = 1\n'
    async with simulated_appium() as appium, mock_proxy(appium.url) as (proxy, seen):
        monkeypatch.setenv("HTTP_PROXY", proxy)
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        async with running_lab(tmp_path, inventory=inventory) as lab:
            assert await lab.caller().create() in appium.sessions
        assert "POST cloud.invalid" in seen

        status = await ask_status(AppiumServer("cloud", URL("https://cloud.invalid/wd/hub")))
        assert seen[-1].startswith("CONNECT cloud.invalid")
        assert "proxy refuses" in status.problem


async def test_loopback_never_goes_through_the_proxy(tmp_path, monkeypatch):
    async with simulated_appium() as appium, mock_proxy(appium.url) as (proxy, seen):
        monkeypatch.setenv("HTTP_PROXY", proxy)
        async with running_lab(tmp_path, appium=appium) as lab, HttpClient() as http:
            session_id = await lab.caller().create()
            connection = AppiumConnection(AppiumServer("lab", URL(appium.url)), http, Timeouts())
            await asyncio.to_thread(WebDriver(connection, session_id).blocking().get_window_size)
        assert seen == []


@pytest.mark.parametrize(
    ("url", "no_proxy", "is_used"),
    [
        ("https://hub.example.com", "", True),
        ("https://hub.example.com", "other.example.com", True),
        ("https://hub.example.com", "a.invalid, .example.com", False),
        ("https://hub.example.com", "hub.example.com:443", False),
        ("https://hub.example.com", "*", False),
        ("https://10.0.0.5", "", True),
        ("https://10.0.0.5", "10.0.0.0/8", False),
        ("https://localhost", "", False),
        ("https://127.0.0.2", "", False),
        ("https://[::1]", "", False),
        ("http://10.0.0.5:4723", "", False),
        ("http://mac-mini.local:4723", "", False),
    ],
)
def test_which_servers_lie_behind_the_proxy(monkeypatch, url, no_proxy, is_used):
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(URL(url)) == (URL("http://127.0.0.1:3128") if is_used else None)
