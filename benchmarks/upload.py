"""How much a 500 MB upload raises the server's memory. The target is under 30 MB."""

import asyncio
import json
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

import aiohttp
import psutil

from tests.support.callers import Caller
from tests.support.lab import KEYS, inventory_for, simulated_appium, token
from tests.support.programs import free_port, running

MEGABYTE = 2**20
UPLOAD_MEGABYTES = 500
TARGET_MEGABYTES = 30


async def contents() -> AsyncIterator[bytes]:
    block = os.urandom(MEGABYTE)
    for _ in range(UPLOAD_MEGABYTES):
        yield block


async def upload(port: int, by_header: bool) -> None:
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        caller = Caller(http, f"http://127.0.0.1:{port}/mcp", token("bot"), by_header=by_header)
        link = await caller.call("appium_artifacts", action="upload", name="app.apk")
        headers = {"Content-Length": str(UPLOAD_MEGABYTES * MEGABYTE)}
        async with http.put(link.data["uploadUrl"], data=contents(), headers=headers) as response:
            assert (await response.json())["size"] == UPLOAD_MEGABYTES * MEGABYTE


async def rise_during_upload(server: psutil.Process, port: int, by_header: bool) -> float:
    """From the idle server, so what the first link has to import counts too."""

    def resident() -> int:
        return sum(each.memory_info().rss for each in (server, *server.children()))

    before = peak = resident()
    uploading = asyncio.create_task(upload(port, by_header))
    while not (await asyncio.wait([uploading], timeout=0.005))[0]:
        peak = max(peak, resident())
    await uploading
    return (peak - before) / MEGABYTE


async def measure(home: Path, *, gateway: bool) -> float:
    port = free_port()
    flags = ["--gateway", f"--upstream-port={free_port()}"] if gateway else ["serve"]
    command = [sys.executable, "-m", "appium_mcp", *flags, f"--port={port}"]
    environment = {
        "APPIUM_MCP_AUTH_API_KEYS": json.dumps(KEYS),
        "APPIUM_MCP_HOME": str(home),
        "APPIUM_MCP_INVENTORY": str(home / "inventory.toml"),
    }
    async with simulated_appium() as appium:
        (home / "inventory.toml").write_text(inventory_for(appium.url))
        with running(command, port=port, env=environment, cwd=home) as server:
            return await rise_during_upload(psutil.Process(server.pid), port, gateway)


def main() -> None:
    print(
        f"Memory rise during a {UPLOAD_MEGABYTES} MB upload (target: under {TARGET_MEGABYTES} MB)"
    )
    for name, gateway in (("direct", False), ("through the gateway", True)):
        with tempfile.TemporaryDirectory() as home:
            print(f"  {name:<20} {asyncio.run(measure(Path(home), gateway=gateway)):5.1f} MB")


if __name__ == "__main__":
    main()
