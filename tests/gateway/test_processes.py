"""The gateway as the command line starts it."""

import json
import subprocess
import sys

import aiohttp
import pytest

from tests.support.callers import Caller
from tests.support.programs import free_port, running

pytestmark = pytest.mark.slow

COMMAND = (sys.executable, "-m", "appium_mcp")


@pytest.fixture
async def caller():
    """With a saved key, and the port that it will call."""
    keygen = [*COMMAND, "keygen", "--id=ci", "--subject=ci-bot", "--save", "--json"]
    token, port = json.loads(subprocess.check_output(keygen))["token"], free_port()
    async with aiohttp.ClientSession() as http:
        caller = Caller(http, f"http://127.0.0.1:{port}/sse", token, by_header=True)
        caller.port = port
        yield caller


async def test_one_process_runs_the_gateway_and_the_server(caller):
    command = [*COMMAND, "--gateway", "--port", caller.port, "--upstream-port", free_port()]
    with running(command, port=caller.port):
        assert (await caller.call("auth_whoami")).data["subject"] == "ci-bot"
        caller.by_header = False
        refused = await caller.request("tools/list")
        assert refused["error"]["data"]["code"] == "missing_credential"


async def test_a_gateway_alone_rides_out_its_servers_restart(caller):
    port = free_port()
    gateway = [*COMMAND, "gateway", "--upstream", f"http://127.0.0.1:{port}", "--port", caller.port]
    with running(gateway, port=caller.port):
        for _ in range(2):
            with running([*COMMAND, "serve", "--port", port], port=port):
                assert (await caller.call("auth_whoami")).data["subject"] == "ci-bot"
            assert (await caller.request("tools/list"))["error"]["data"]["retryable"]
