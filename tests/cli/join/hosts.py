"""A joined host in the test's own process, and a wire between it and the lab that can fail."""

import asyncio
import contextlib
from dataclasses import dataclass
from pathlib import Path

from appium_mcp.cli.join import linked
from appium_mcp.cli.join.link import LabAddress
from appium_mcp_devices.inventory.sources import InventoryFile
from tests.support.lab import KEYS, inventory_for, simulated_appium, token, until
from tests.support.programs import NO_ADB_SERVER

HOST_KEYS = [
    {
        "id": name,
        "secret": f"{name}-secret-of-ample-length",
        "subject": name,
        "scopes": ["appium:host"],
    }
    for name in ("host", "rival")
]
AUTH = {"api_keys": [*KEYS, *HOST_KEYS]}
PHONES = {"pixel": "android", "iphone": "ios"}


@dataclass
class Host:
    appium: object
    inventory: Path
    ended: asyncio.Future


async def states(caller):
    listed = (await caller.call("appium_devices", action="list")).data["devices"]
    return {each["name"]: each["state"] for each in listed if "@" in each["name"]}


async def becomes(caller, device, state, seconds=20):
    async def is_so():
        await asyncio.sleep(0.05)
        return (await states(caller)).get(device) == state

    await until(is_so, seconds)


@contextlib.asynccontextmanager
async def joined_host(
    lab,
    origin=None,
    *,
    name="mac",
    key="host",
    extra=None,
    wait=True,
    phones=PHONES,
    environment=None,
    inventory=None,
):
    """`inventory` makes one from the URL of the host's Appium."""
    async with simulated_appium(phones) as appium:
        (folder := Path(f"{name}-{key}").absolute()).mkdir(exist_ok=True)
        text = inventory(appium.url) if inventory else inventory_for(appium.url, phones, extra)
        (path := folder / "inventory.toml").write_text(text)
        address = LabAddress(origin or lab.origin, token(key), None)
        async with linked(
            address, name, InventoryFile(path, {}), folder, environment or NO_ADB_SERVER
        ) as ended:
            if wait:
                await becomes(lab.caller("admin"), f"pixel@{name}", "free")
            yield Host(appium, path, ended)


class Wire:
    """Passes TCP on to a port of this machine."""

    def __init__(self, port):
        self.port, self.flowing, self._ends = port, asyncio.Event(), set()
        self.flowing.set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._connect, "127.0.0.1", 0)
        self.origin = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()
        self.flowing.set()

    def cut(self):
        for end in self._ends:
            end.transport.abort()

    async def port_for(self, reader):
        return self.port

    async def _connect(self, reader, writer):
        self._ends.add(writer)
        with contextlib.suppress(OSError, EOFError):
            far_reader, far_writer = await asyncio.open_connection(
                "127.0.0.1", await self.port_for(reader)
            )
            self._ends.add(far_writer)
            await asyncio.gather(self._pass(reader, far_writer), self._pass(far_reader, writer))
        writer.close()

    async def _pass(self, reader, writer):
        with contextlib.closing(writer):
            while data := await reader.read(2**16):
                await self.flowing.wait()
                writer.write(data)
                await writer.drain()
            await self.flowing.wait()
