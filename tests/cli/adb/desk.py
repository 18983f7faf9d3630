"""A phone on a host's real adb server, and a developer with a real adb of their own."""

import asyncio
import socket
import subprocess
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from appium_mcp_base.waiting import within
from tests.cli.join.hosts import HOST_KEYS
from tests.cli.shell import finish, start
from tests.support.lab import KEYS, token
from tests.support.programs import free_port, program, running

DEVELOPERS = [
    {"id": name, "secret": f"{name}-secret-of-ample-length", "subject": name}
    | {"kind": "user", "scopes": ["appium:use", "appium:adb"]}
    for name in ("developer", "colleague")
]
AUTH = {"api_keys": [*KEYS, *HOST_KEYS, *DEVELOPERS]}
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]
"""Before a command. adb's server looks for emulators and neighbours, so it gets only loopback."""


@dataclass
class Adb:
    port: int
    environment: dict

    async def start(self, *words):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [program("adb"), "-P", str(self.port), *map(str, words)]
        return await asyncio.create_subprocess_exec(*command, env=self.environment, **pipes)

    async def attempt(self, *words):
        return await finish(await self.start(*words))

    async def __call__(self, *words):
        ran = await self.attempt(*words)
        assert ran.status == 0, ran
        return ran.out.strip()

    async def connect(self, serial):
        assert await self("connect", serial) == f"connected to {serial}"
        await self("-s", serial, "wait-for-device")


@contextmanager
def adb_server(home):
    assert [name for _, name in socket.if_nameindex() if name != "lo" and _is_up(name)] == []
    Path(home).mkdir(exist_ok=True)
    port, environment = free_port(), {"HOME": str(Path(home).absolute()), "TMPDIR": str(Path.cwd())}
    command = [program("adb"), "-P", port, "server", "nodaemon"]
    with running(command, port=port, env=environment):
        yield Adb(port, environment)


def _is_up(interface):
    return subprocess.check_output([program("ip"), "-o", "link", "show", "up", "dev", interface])


@dataclass
class Tunnel:
    process: asyncio.subprocess.Process
    serial: str

    async def stop(self):
        self.process.terminate()
        return await finish(self.process)


@asynccontextmanager
async def tunnel_to(url, *arguments, key="developer"):
    """`appium-mcp-auth adb`, once it has said what to connect to."""
    process = await start("adb", *arguments, APPIUM_MCP_URL=url, APPIUM_MCP_TOKEN=token(key))
    try:
        said = (await within(process.stdout.readline(), 60)).decode()
        assert said.startswith("adb connect 127.0.0.1:"), await finish(process)
        yield Tunnel(process, said.split()[2])
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()


def pixel_at(serial, host):
    """A serial on loopback is an emulator's, for all that the lab can tell."""
    return lambda url: (
        f'servers.lab.url = "{url}"\n[devices.pixel]\nserver = "lab"\nplatform = "android"\n'
        f'udid = "{serial}"\nallow_adb = true\ncapabilities.adbPort = {host.port}\n'
    )
