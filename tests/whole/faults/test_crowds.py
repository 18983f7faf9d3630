"""More callers than the server has file descriptors for."""

import asyncio
import sys
from contextlib import asynccontextmanager

import aiohttp
import psutil
import pytest

from tests.devices.lab.steps import SESSIONS
from tests.support import programs
from tests.support.callers import Caller
from tests.support.lab import inventory_for, simulated_appium, token, until
from tests.support.processes import COMMAND, environment

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit"),
    pytest.mark.promise(24, 30),
]
FILES, CROWD, MAY_WAIT = 256, 300, 10


@asynccontextmanager
async def limited_server(folder, ulimit, *arguments):
    async with simulated_appium() as appium:
        (folder / "inventory.toml").write_text(inventory_for(appium.url))
        port, variables = programs.free_port(), environment(inventory=folder / "inventory.toml")
        command = ["sh", "-c", f'ulimit {ulimit} && exec "$@"', "sh", *COMMAND, *arguments]
        command, log = [*command, "--port", port], folder / "server.log"
        with programs.running(command, port=port, log=log, env=variables) as process:
            process.port, process.log = port, log
            yield process


@asynccontextmanager
async def caller_of(server, name):
    """With connections of its own."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        yield Caller(http, f"http://127.0.0.1:{server.port}/sse", token(name))


async def assert_another_caller_is_served(server):
    async with asyncio.timeout(20), caller_of(server, "second") as second:
        async with second.http.get(f"http://127.0.0.1:{server.port}/health") as response:
            assert response.status == 200
        await second.delete(await second.create("android", waitSeconds=60))


async def test_the_soft_limit_is_raised(tmp_path):
    async with limited_server(tmp_path, f"-S -n {FILES}") as server:
        soft, hard = psutil.Process(server.pid).rlimit(psutil.RLIMIT_NOFILE)
        assert soft == min(hard, 2**16)


@pytest.mark.parametrize(
    "mode", [(), ("serve", "--gateway", "--allow-argument-auth", "--upstream-port=0")], ids=len
)
async def test_blocking_creates_are_refused_before_the_files_run_out(tmp_path, mode):
    starting = limited_server(tmp_path, f"-n {FILES}", *mode)
    async with starting as server, caller_of(server, "bot") as bot:
        await bot.create("ios")
        asked = {"action": "create", "platform": "ios", "waitSeconds": 600}
        creates = [asyncio.create_task(bot.attempt(SESSIONS, **asked)) for _ in range(CROWD)]
        await until(lambda: sum(not each.done() for each in creates) <= MAY_WAIT)
        errors = [each.result().error for each in creates if each.done()]
        assert {(e["code"], "async=true" in e["message"]) for e in errors} == {
            ("device_busy", True)
        }
        await assert_another_caller_is_served(server)
        assert sum(not each.done() for each in creates) == MAY_WAIT
        for each in creates:
            each.cancel()
        # Behind its own gateway, the server must close none of the gateway's connections.
        assert server.log.read_text().count("too many connections") == 1


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"POST /sse HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        b"Content-Length: 9\r\n\r\n{",
    ],
    ids=["silent", "unfinished"],
)
async def test_connections_that_are_only_held_open_make_room(tmp_path, sent):
    async with limited_server(tmp_path, f"-n {FILES}") as server:
        writers = []
        for _ in range(CROWD):
            _, writer = await asyncio.open_connection("127.0.0.1", server.port)
            writer.write(sent)
            writers.append(writer)
        await assert_another_caller_is_served(server)
        for writer in writers:
            writer.close()
