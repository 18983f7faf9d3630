"""A lab of 10,000 devices against one of 100: calls, idling, edits of the inventory, and memory."""

import asyncio
import json
import os
import statistics
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import uvloop

from benchmarks.load import Caller, open_http
from benchmarks.references.idle_hosts import address
from benchmarks.rig import Rig, Service, key, phone_names, ratios, row
from tests.support.lab import inventory_for, until

SMALL, LARGE, HOSTS = 100, 10_000, 1000
EDITED, WAITERS = 2000, 1000
ROUNDS, IDLE_SECONDS, SETTLE_SECONDS = 7, 20, 12
SESSIONS = "appium_session_management"


async def cpu_of(server: Service, work: Callable[[], Awaitable[object]], times: int) -> float:
    before = server.cpu_seconds()
    for _ in range(times):
        await work()
    return (server.cpu_seconds() - before) / times


async def create_and_delete(caller: Caller) -> None:
    created = await caller.call(SESSIONS, action="create", platform="android")
    await caller.call(SESSIONS, action="delete", sessionId=created.splitlines()[0].split()[-1])


async def get_device(caller: Caller) -> None:
    await caller.call("appium_devices", action="get", device="phone-99")


async def list_a_page(caller: Caller) -> None:
    await caller.call("appium_devices", action="list", limit=50)


async def calls() -> None:
    print("Server CPU with 10,000 devices / with 100 (target: 1.3x)")
    with Rig() as rig:
        appium = rig.phones(LARGE)
        for store in ("SQLite", "Redis"):
            with Rig() as inner:
                servers = [
                    inner.server(appium, phone_names(size), **store_of(inner, store))
                    for size in (SMALL, LARGE)
                ]
                await compare(f"create and delete, {store}", servers, create_and_delete, 100)
                await compare(f"get one device, {store}", servers, get_device, 1500)
                await compare(f"list 50 devices, {store}", servers, list_a_page, 200)


def store_of(rig: Rig, store: str) -> dict[str, str]:
    return {"APPIUM_MCP_STORE": rig.redis().url} if store == "Redis" else {}


async def compare(name: str, servers: list[Service], work, times: int) -> None:
    costs: list[list[float]] = [[] for _ in servers]
    async with open_http() as http:
        for _ in range(ROUNDS + 1):
            for server, found in zip(servers, costs, strict=True):
                caller = Caller(http, server.url, {"authToken": key(0)})
                found.append(await cpu_of(server, lambda caller=caller: work(caller), times))
    small, large = (each[1:] for each in costs)  # The first round warms up.
    row(name, ratios(large, small), note=f"{statistics.median(large) * 1000:.2f} ms")


def many_hosts(port: str) -> str:
    """Every host has the same ten emulators. `attach` spares them warm sessions."""
    return "".join(
        f'[servers.h{host}]\nurl = "http://{address(host)}:{port}"\nattach = true\n'
        + "".join(
            f'[devices.h{host}-{n}]\nserver = "h{host}"\nplatform = "android"\n'
            f'udid = "emulator-{5554 + 2 * n}"\ntags = ["phone", "rack-{host // 20}"]\n'
            f'capabilities = {{ platformVersion = "{12 + n % 4}" }}\n'
            for n in range(LARGE // HOSTS)
        )
        for host in range(HOSTS)
    )


async def idle(baseline: str | None) -> None:
    print("Idle with 10,000 devices on 1,000 hosts, on Redis")
    with Rig() as rig:
        hosts = rig.module("benchmarks.references.idle_hosts", "{port}", HOSTS)
        inventory = many_hosts(hosts.origin.rpartition(":")[2])

        def replicas(count: int, **variables: str) -> list[Service]:
            variables |= store_of(rig, "Redis")
            return [
                rig.server(hosts, [], more_inventory=inventory, **variables) for _ in range(count)
            ]

        labs = {"one": replicas(1, home="alone"), "two": replicas(2)}
        if baseline:
            folders = ("", "auth", "devices", "gateway", "store")
            path = os.pathsep.join(f"{Path(baseline).resolve()}/{each}" for each in folders)
            labs["baseline"] = replicas(2, PYTHONPATH=path)
        await asyncio.sleep(SETTLE_SECONDS)
        shares = await idle_shares(labs)
        row("two replicas together, of a core", shares["two"], "%")
        row("two replicas / one alone", ratios(shares["two"], shares["one"]))
        if baseline:
            note = f"target: 0.33x; the baseline took {statistics.median(shares['baseline']):.0f}%"
            row(
                "two replicas / the baseline's two",
                ratios(shares["two"], shares["baseline"]),
                note=note,
            )
        (alone,) = labs["one"]
        row("resident memory of a replica", [alone.megabytes()], " MB", "target: 150 MB")
        for number in range(3):
            await edit_inventory(rig, alone, "alone", number)
        row("the same after three edits of the inventory", [alone.megabytes()], " MB")


async def idle_shares(labs: dict[str, list[Service]]) -> dict[str, list[float]]:
    """In per cent of a core, over three spells in which all the labs run side by side."""
    shares: dict[str, list[float]] = {name: [] for name in labs}
    for _ in range(3):
        before = {name: sum(each.cpu_seconds() for each in lab) for name, lab in labs.items()}
        began = time.monotonic()
        await asyncio.sleep(IDLE_SECONDS)
        for name, lab in labs.items():
            used = sum(each.cpu_seconds() for each in lab) - before[name]
            shares[name].append(100 * used / (time.monotonic() - began))
    return shares


async def edit_inventory(rig: Rig, server: Service, home: str, number: int) -> float:
    """Adds a device. The server's CPU from the edit until a second after that device is listed."""
    path, name = rig.folder / home / "inventory.toml", f"added-{number}"
    entry = inventory_for("", {name: "ios"}).partition("attach = true\n")[2]
    path.with_suffix(".new").write_text(path.read_text() + entry)
    async with open_http() as http:
        caller = Caller(http, server.url, {"authToken": key(0)})

        async def is_listed() -> bool:
            await asyncio.sleep(0.2)
            listed = await caller.call("appium_devices", action="list", device=name)
            return bool(json.loads(listed)["devices"])

        before = server.cpu_seconds()
        path.with_suffix(".new").replace(path)
        await until(is_listed, 120)
        await asyncio.sleep(1)
        return server.cpu_seconds() - before


async def edits() -> None:
    print("Server CPU of an inventory edit with 2,000 devices, half of them held (target: 2x)")
    with Rig() as rig:
        appium, servers = rig.phones(2 * EDITED), {}
        async with open_http() as http:
            for home, first in (("quiet", 0), ("awaited", EDITED)):
                names = phone_names(EDITED, first)
                server = servers[home] = rig.server(appium, names, home=home)
                caller = Caller(http, server.url, {"authToken": key(1)})
                for name in names[:WAITERS]:
                    await caller.call(SESSIONS, action="create", device=name)
            for name in names[:WAITERS]:
                queueing = {"device": name, "waitSeconds": 3600, "async": True}
                await caller.call(SESSIONS, action="create", **queueing)
            costs = {home: [] for home in servers}
            for number in range(ROUNDS):
                for home, server in servers.items():
                    costs[home].append(await edit_inventory(rig, server, home, number))
            listed = json.loads(await caller.call("appium_devices", action="list", limit=1))
    dropped = WAITERS - listed["queue"]["length"]
    note = f"{statistics.median(costs['awaited']):.2f} s; {dropped} waiters dropped"
    row("1,000 waiters for named ones / none", ratios(costs["awaited"], costs["quiet"]), note=note)


def main(baseline: str | None = None) -> None:
    uvloop.run(calls())
    uvloop.run(edits())
    uvloop.run(idle(baseline))


if __name__ == "__main__":
    main()
