"""A 200 MB `adb push` through the tunnel, against one straight to the host's adb server.

The target is half the direct speed or better, in flat memory. The phone is a stand-in on loopback,
which is faster than any USB cable, so this is the tunnel's worst case.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import psutil

from tests.cli.adb.desk import AUTH, ISOLATED, Adb, adb_server, pixel_at, tunnel_to
from tests.standins.adbd import StandInAdbd
from tests.support.lab import simulated_appium
from tests.support.programs import free_port, running

MEGABYTE, PUSH_MEGABYTES, ROUNDS = 2**20, 200, 5


async def push(adb: Adb, adbd: StandInAdbd, watched: list[psutil.Process]) -> tuple[float, float]:
    """Its seconds, and how many megabytes the watched processes grew by."""

    def resident() -> int:
        return sum(each.memory_info().rss for each in watched)

    began, before = time.perf_counter(), resident()
    peak, pushing = before, asyncio.create_task(adb("push", "big.bin", "/sdcard/big.bin"))
    while not (await asyncio.wait([pushing], timeout=0.02))[0]:
        peak = max(peak, resident())
    await pushing
    assert len(adbd.phone.files.pop("/sdcard/big.bin")) == PUSH_MEGABYTES * MEGABYTE
    return time.perf_counter() - began, (peak - before) / MEGABYTE


async def measure() -> None:
    Path("big.bin").write_bytes(os.urandom(MEGABYTE) * PUSH_MEGABYTES)
    os.environ["APPIUM_MCP_HOME"] = str(Path.cwd())
    adbd, port = StandInAdbd(None), free_port()
    environment = {
        "APPIUM_MCP_AUTH_API_KEYS": json.dumps(AUTH["api_keys"]),
        "APPIUM_MCP_HOME": str(Path.cwd()),
        "APPIUM_MCP_INVENTORY": "inventory.toml",
    }
    command = [sys.executable, "-m", "appium_mcp", "serve", f"--port={port}"]
    async with adbd.serving() as serial, simulated_appium({serial: "android"}) as appium:
        adbd.phone = appium.phones[serial]
        with adb_server("host") as host, adb_server("laptop") as laptop:
            await host.connect(serial)
            Path("inventory.toml").write_text(pixel_at(serial, host)(appium.url))
            with running(command, port=port, env=environment) as server:
                async with tunnel_to(f"http://127.0.0.1:{port}/mcp") as tunnel:
                    await laptop.connect(tunnel.serial)
                    watched = [psutil.Process(each.pid) for each in (server, tunnel.process)]
                    rounds = [
                        (await push(host, adbd, []), await push(laptop, adbd, watched))
                        for _ in range(ROUNDS)
                    ]
    direct, through = (statistics.median(each[way][0] for each in rounds) for way in (0, 1))
    print(f"A {PUSH_MEGABYTES} MB adb push through the tunnel (target: 0.5x the direct speed)")
    print(f"  speed        {direct / through:5.2f}x   {through:.2f} s against {direct:.2f} s")
    print(
        f"  memory rise  {max(each[1][1] for each in rounds):5.1f} MB in the server and the command"
    )


def main() -> None:
    subprocess.run([*ISOLATED, sys.executable, "-m", __name__], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        asyncio.run(measure())
