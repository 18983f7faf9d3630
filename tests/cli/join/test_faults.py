"""Each end of a link fails while one phone is being created, one used and one reset."""

import asyncio
import json
import signal
import sys
from contextlib import ExitStack

import aiohttp
import pytest

from tests.cli.join.hosts import AUTH, Wire, becomes
from tests.support import processes, programs
from tests.support.callers import Caller
from tests.support.faults import Gate, is_create, is_delete
from tests.support.lab import inventory_for, simulated_appium, token, until

pytestmark = pytest.mark.slow

PHONES = dict.fromkeys(("created", "used", "reset"), "android")
SESSIONS = "appium_session_management"
QUICK = """
from appium_mcp_base.http import host_link
from appium_mcp.cli import main
host_link.HEARTBEAT_SECONDS = 2
main()
"""


class Ends:
    def __init__(self, stack, folder, wire, appium):
        self._stack, self._folder, self._wire = stack, folder, wire
        (folder / "host.toml").write_text(inventory_for(appium.url, PHONES))
        (folder / "lab.toml").write_text('[joined.all]\nallow = ["key:bot"]')
        self.start_server()
        self.start_host()

    def start_server(self):
        flags = (f"--port={self._wire.port}", "--inventory=lab.toml")
        self.server = self._start("serve", *flags, port=self._wire.port)

    def start_host(self):
        self.host = self._start("join", self._wire.origin, "--name=mac", "--inventory=host.toml")

    def _start(self, *arguments, port=None):
        env = processes.environment(auth_api_keys=json.dumps(AUTH["api_keys"]), token=token("host"))
        command, log = (
            [sys.executable, "-c", QUICK, *arguments],
            self._folder / f"{arguments[0]}.log",
        )
        return self._stack.enter_context(programs.running(command, port=port, log=log, env=env))


async def outcome(call):
    try:
        return (await call).error
    except aiohttp.ClientError:
        return {"code": "no answer", "retryable": False}


@pytest.mark.parametrize(
    "fault",
    [
        "cut link",
        "stall link",
        "kill host",
        "stall host",
        "kill server",
        "stall server",
        "stop server",
    ],
)
async def test_nothing_leaks_nothing_is_repeated_and_the_session_outlives_it(tmp_path, fault):
    how, end = fault.split()
    async with (
        simulated_appium(PHONES) as appium,
        Wire(programs.free_port()) as wire,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as http,
    ):
        with ExitStack() as stack:
            ends = Ends(stack, tmp_path, wire, appium)
            bot = Caller(http, f"http://127.0.0.1:{wire.port}/sse", token("bot"))
            await becomes(bot, "used@mac", "free", 40)
            used, reset = [await bot.create(device=f"{name}@mac") for name in ("used", "reset")]
            gate = Gate(
                appium,
                lambda each: is_create(each) or is_delete(each) or each.path.endswith("/back"),
            )
            calls = [
                asyncio.create_task(outcome(bot.attempt(tool, **arguments)))
                for tool, arguments in (
                    ("appium_gesture", {"action": "back", "sessionId": used}),
                    (SESSIONS, {"action": "create", "device": "created@mac"}),
                    (SESSIONS, {"action": "delete", "sessionId": reset}),
                )
            ]
            await until(lambda: len(gate.held) == 3)

            process = getattr(ends, end, None)
            if fault == "cut link":
                wire.cut()
            elif fault == "stall link":
                wire.flowing.clear()
            else:
                process.send_signal(
                    {"kill": signal.SIGKILL, "stall": signal.SIGSTOP, "stop": signal.SIGTERM}[how]
                )
            if fault == "stall server":
                await until(lambda: "dialling again" in (tmp_path / "join.log").read_text())
                process.send_signal(signal.SIGCONT)
            if how == "stop":
                await asyncio.sleep(0.5)
                gate.open()
            back, created, _ = await asyncio.gather(*calls)
            if how == "stop":
                assert (back, created) == (None, None)
                await asyncio.to_thread(process.wait, 20)
            else:
                assert (back["retryable"], created is None) == (False, False), (back, created)

            gate.open()
            wire.flowing.set()
            if how in ("kill", "stop"):
                await asyncio.to_thread(process.wait, 20)  # Until then its port seems to be served.
                getattr(ends, f"start_{end}")()
            elif process:
                process.send_signal(signal.SIGCONT)
            await becomes(bot, "reset@mac", "free", 60)
            await becomes(bot, "created@mac", "busy" if how == "stop" else "free", 60)
            assert "Appium" not in (await bot.call("appium_get_window_size", sessionId=used)).text
            holders = sorted(each.phone.udid for each in appium.sessions.values())
            assert holders == ["created", "used"][how != "stop" :]
            assert sum(each.path.endswith("/back") for each in appium.requests) == 1
    for log in ("serve.log", "join.log"):
        assert "Traceback" not in (tmp_path / log).read_text()
