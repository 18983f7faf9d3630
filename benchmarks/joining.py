"""A call through a joined host's link against a direct one, and a server with 200 hosts."""

import asyncio
import json
import os
import sys
import time

import aiohttp
import psutil
import uvloop

from benchmarks.calls import CALLERS, ROUNDS, Contender, one_round
from benchmarks.load import Caller, open_http
from benchmarks.rig import Rig, Service, key, phone_names, ratios, row
from tests.standins.apps import unreadable_apk
from tests.support.lab import REACTION_MS, inventory_for
from tests.support.programs import NO_ADB_SERVER, running

APP_MEGABYTES = 500
HOSTS = 200
IDLE_SECONDS = 60
"""Long enough for every chore to come round."""


def inventory(busy: Service, calm: Service, phones: list[str]) -> str:
    """The first phone is the timed one. It has an Appium that downloads no app."""
    return inventory_for(busy.origin, dict.fromkeys(phones[1:], "android")) + (
        f'[servers.calm]\nurl = "{calm.origin}"\nattach = true\n[devices.{phones[0]}]\n'
        f'server = "calm"\nplatform = "android"\nudid = "{phones[0]}"\n'
    )


def join(rig: Rig, server: Service, lent: str) -> Service:
    path = rig.folder / "host.toml"
    path.write_text(lent)
    command = [sys.executable, "-m", "appium_mcp", "join", server.origin, "--name=far"]
    variables = {"APPIUM_MCP_TOKEN": key(0), "APPIUM_MCP_HOME": str(rig.folder / "host")}
    variables |= NO_ADB_SERVER
    joining = running([*command, f"--inventory={path}"], env=os.environ | variables, cwd=rig.folder)
    return Service("", psutil.Process(rig.enter_context(joining).pid))


async def until_free(caller: Caller, count: int) -> None:
    async with asyncio.timeout(120):
        while True:
            listed = await caller.call("appium_devices", action="list", state="free", search="@")
            if len(json.loads(listed)["devices"]) >= count:
                return
            await asyncio.sleep(1)


async def latencies(caller: Caller, until: asyncio.Future) -> list[float]:
    found = []
    while not until.done():
        began = time.perf_counter()
        await caller.get_text()
        found.append(time.perf_counter() - began)
        await asyncio.sleep(0.005)
    return sorted(found)


async def upload_app(http: aiohttp.ClientSession, caller: Caller, mark: str) -> str:
    async def content():
        for _ in range(APP_MEGABYTES):
            yield f"com.example.big {mark} ".encode().ljust(2**20)
        yield unreadable_apk(b"")  # A zip file is read from its end.

    link = json.loads(
        await caller.call("appium_artifacts", action="upload", name="big.apk", sessionId=None)
    )
    async with http.put(link["uploadUrl"], data=content(), raise_for_status=True) as response:
        return (await response.json())["id"]


async def watch(http: aiohttp.ClientSession, caller: Caller) -> None:
    link = json.loads(await caller.call("appium_devices", action="live_view"))["url"]
    async with http.get(f"{link}/frames") as response:
        async for _ in response.content.iter_any():
            pass


def install(caller: Caller, app: str) -> asyncio.Task:
    return asyncio.create_task(caller.call("appium_app_lifecycle", action="install", path=app))


async def slowdown(http: aiohttp.ClientSession, callers: list[Caller], mark: str) -> float:
    timed, installer, *watched = callers[:4]
    app = await upload_app(http, installer, mark)
    quiet = await latencies(timed, asyncio.ensure_future(asyncio.sleep(4)))
    watchers = [asyncio.create_task(watch(http, each)) for each in watched]
    busy = await latencies(timed, installing := install(installer, app))
    await installing
    for each in watchers:
        each.cancel()
    await installer.call("appium_artifacts", action="delete", artifactId=app, sessionId=None)
    return busy[len(busy) * 99 // 100] / quiet[len(quiet) * 99 // 100]


async def one_link() -> None:
    with Rig() as rig:
        appiums, lent = [rig.phones(2 * CALLERS) for _ in range(2)], phone_names(CALLERS, CALLERS)
        appiums[0].process.nice(10)  # A real one has a processor of its own.
        server = rig.server_for(
            inventory(*appiums, phone_names(CALLERS)), APPIUM_MCP_REACTION_MS=str(REACTION_MS)
        )
        host = join(rig, server, inventory(*appiums, lent))
        async with open_http() as http:

            def caller(number: int) -> Caller:
                return Caller(http, server.url, {"authToken": key(number)})

            await until_free(caller(0), CALLERS)
            names = {"direct": phone_names(CALLERS), "joined": [f"{each}@far" for each in lent]}
            found = {
                way: Contender(
                    server,
                    [await caller(n).open_session(device=each) for n, each in enumerate(devices)],
                )
                for way, devices in names.items()
            }
            _warm_up, *rounds = [await one_round(found) for _ in range(ROUNDS + 1)]
            cost = {way: [each[way] for each in rounds] for way in found}
            print("Through a joined host's link")
            row(
                "server CPU per call, against direct (target: 1.5x)",
                ratios(cost["joined"], cost["direct"]),
            )

            for way in ("joined", "direct"):
                callers = found[way].callers
                slowdowns = [await slowdown(http, callers, f"{way} {n}") for n in range(3)]
                row(f"p99 beside a 500 MB app and two views, {way}", slowdowns, note="(target: 3x)")
            installer = found["joined"].callers[4]
            app, services = await upload_app(http, installer, "memory"), (server, host)
            before = peaks = [each.megabytes() for each in services]
            installing = install(installer, app)
            while not (await asyncio.wait([installing], timeout=0.05))[0]:
                peaks = list(map(max, peaks, (each.megabytes() for each in services)))
            await installing
            for name, peak, start in zip(("server", "host"), peaks, before, strict=True):
                row(f"memory that the app adds to the {name}", [peak - start], unit=" MB")


async def many_hosts() -> None:
    with Rig() as rig:
        server = rig.server(rig.phones(1), phone_names(1))

        async def idle_share() -> float:
            before = server.cpu_seconds()
            await asyncio.sleep(IDLE_SECONDS)
            return 100 * (server.cpu_seconds() - before) / IDLE_SECONDS

        alone, megabytes, files = await idle_share(), server.megabytes(), server.process.num_fds()
        # It listens once every phone has its warm session, which is no part of being idle.
        rig.module("benchmarks.references.hosts", server.origin, key(0), HOSTS, "{port}")
        async with open_http() as http:
            await until_free(Caller(http, server.url, {"authToken": key(0)}), 5 * HOSTS)
        print(f"An idle server with {HOSTS} joined hosts of five phones each")
        row("share of a core", [await idle_share()], unit="%", note=f"{alone:.1f}% with none")
        row("memory that they add", [server.megabytes() - megabytes], unit=" MB")
        row("open files that they add", [server.process.num_fds() - files], unit="")


def main() -> None:
    uvloop.run(one_link())
    uvloop.run(many_hosts())


if __name__ == "__main__":
    main()
