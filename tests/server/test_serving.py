"""The server as a process: flags, TLS and shutdown."""

import asyncio
import signal
import socket
import ssl

import aiohttp
import pytest

from tests.devices.lab.steps import SESSIONS
from tests.support import processes
from tests.support.callers import Caller
from tests.support.faults import Gate, ends_with
from tests.support.lab import running_lab, simulated_appium, token, until


@pytest.mark.slow
@pytest.mark.parametrize("gateway", [False, True])
async def test_tls(certificate, gateway):
    flags = ["--httpStream", "--endpoint=/phones", "--tls-cert", certificate[0]]
    flags += ["--tls-key", certificate[1], *(["--gateway", "--upstream-port=0"] * gateway)]
    trusting = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=certificate[0]))
    with processes.server_process(*flags) as server:
        async with aiohttp.ClientSession(connector=trusting) as http:
            origin = f"https://127.0.0.1:{server.port}"
            caller = Caller(http, f"{origin}/phones", token("bot"), by_header=gateway)
            link = await caller.call("appium_artifacts", action="upload", name="a.apk")
            async with http.put(link.data["uploadUrl"], data=b"app") as response:
                assert (response.status, str(response.url.origin())) == (201, origin)


@pytest.mark.slow
@pytest.mark.promise(20)
@pytest.mark.parametrize("flags", [(), ("--gateway", "--upstream-port=0", "--allow-argument-auth")])
async def test_a_stop_finishes_calls_in_flight_and_keeps_sessions(flags):
    async with simulated_appium() as appium, aiohttp.ClientSession() as http:
        with processes.server_process(*flags, appium_url=appium.url) as server:
            first, second = (Caller(http, server.url, token(each)) for each in ("first", "second"))
            await first.create("ios")
            gate = Gate(appium, ends_with("/rect"))
            command = asyncio.create_task(first.call("appium_get_window_size"))
            waiter = asyncio.create_task(
                second.refused(SESSIONS, action="create", platform="ios", waitSeconds=60)
            )
            await gate.reached.wait()
            await until(lambda: second.progress)
            server.send_signal(signal.SIGTERM)
            error = await waiter
            assert (error["code"], error["retryable"]) == ("unavailable", True)
            gate.open()
            assert (await command).text.startswith("Width")
            assert await asyncio.to_thread(server.wait, 30) == 0
        with processes.server_process(*flags, port=server.port, appium_url=appium.url):
            await first.call("appium_get_window_size")


@pytest.mark.slow
def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = processes.run("serve", f"--port={taken.getsockname()[1]}")
    assert ran.returncode == 2
    assert "already in use. Choose another with --port" in ran.stderr


@pytest.mark.promise(17)
async def test_only_an_allowed_origin_gets_cors_headers(tmp_path):
    async with running_lab(tmp_path, allow_origin="https://ide.example") as lab:
        for origin, status in [("https://ide.example", 204), ("https://other.example", 403)]:
            async with lab.http.options(lab.url, headers={"Origin": origin}) as response:
                shared = response.headers.get("Access-Control-Allow-Origin")
                assert (response.status, shared) == (status, origin if status == 204 else None)
