"""Server CPU per authenticated, audited appium_get_text from 32 callers."""

import asyncio
import json
import statistics
from dataclasses import dataclass, replace

import psutil
import redis
import uvloop
from yarl import URL

from benchmarks.load import Caller, hammer, open_http
from benchmarks.rig import Rig, Service, key, phone_names, ratios, row
from tests.auth.issuer import running_issuer

CALLERS = 32
CROWD = 1000
ROUNDS = 7
TURNS = 10
"""In a round the contenders take short turns, so that a busy moment falls on all alike."""


@dataclass
class Contender:
    service: Service
    callers: list[Caller]
    calls_a_turn: int = 320

    async def microseconds_a_call(self) -> float:
        before = self.service.cpu_seconds()
        await hammer(self.callers, self.calls_a_turn)
        return (self.service.cpu_seconds() - before) / self.calls_a_turn * 1e6


def aimed_at(service: Service, callers: list[Caller], *, header: bool = False) -> list[Caller]:
    """The same sessions, with the credential in a header or not at all."""
    return [
        replace(
            each,
            url=service.url,
            every_call={"sessionId": each.every_call["sessionId"]},
            headers={"Authorization": f"Bearer {each.every_call['authToken']}"} if header else {},
        )
        for each in callers
    ]


async def contenders(rig: Rig, http, issuer, against: str | None) -> dict[str, Contender]:
    appium = rig.phones(CROWD + 4 * CALLERS)

    async def sessions(service: Service, credentials) -> list[Caller]:
        callers = [Caller(http, service.url, {"authToken": each}) for each in credentials]
        return [await each.open_session() for each in callers]

    oauth = json.dumps(issuer.entry())
    server = rig.server(appium, phone_names(2 * CALLERS), APPIUM_MCP_AUTH_OAUTH=oauth)
    gateway = rig.module("appium_mcp", "gateway", f"--upstream={server.origin}", "--port={port}")
    relay = rig.module("benchmarks.references.relay", "{port}", appium.origin)
    obvious = rig.module("benchmarks.references.obvious", "{port}", appium.origin)
    crowded = rig.server(appium, phone_names(CROWD, first=4 * CALLERS), keys=CROWD)

    by_key = await sessions(server, map(key, range(CALLERS)))
    by_jwt = await sessions(server, (issuer.token(sub=f"s{n}") for n in range(CALLERS)))
    by_token = []
    for each in by_key:
        login = await Caller(http, server.url).call(
            "auth_login", apiKey=each.every_call["authToken"]
        )
        token = {"authToken": json.loads(login)["sessionToken"]}
        by_token.append(replace(each, every_call=each.every_call | token))

    found = {"bare relay": Contender(relay, aimed_at(relay, by_key))}
    for name, callers in (("key", by_key), ("session token", by_token), ("JWT", by_jwt)):
        found[name] = Contender(server, callers)
        found[f"gateway's hop, {name}"] = Contender(
            gateway, aimed_at(gateway, callers, header=True)
        )
    crowd = await sessions(crowded, map(key, range(CROWD)))
    found["key, 1,000 sessions and keys"] = Contender(crowded, crowd[:: CROWD // CALLERS][:CALLERS])
    found["obvious build"] = Contender(obvious, aimed_at(obvious, by_key), calls_a_turn=64)
    if against:
        found[against] = await other_server(against, http, appium)
    return found


async def other_server(url: str, http, appium: Service) -> Contender:
    """It must run on this host, and take appium-mcp's `remoteServerUrl`."""
    listeners = [each for each in psutil.net_connections() if each.status == psutil.CONN_LISTEN]
    pid = next((each.pid for each in listeners if each.laddr.port == URL(url).port), None)
    if pid is None:
        raise SystemExit(f"No process that this user can see listens for {url}.")
    callers = [Caller(http, url) for _ in range(CALLERS)]
    for caller, udid in zip(callers, phone_names(CALLERS, first=2 * CALLERS), strict=True):
        await caller.initialize()
        capabilities = json.dumps({"appium:udid": udid})
        await caller.open_session(remoteServerUrl=appium.origin, capabilities=capabilities)
    return Contender(Service(url, psutil.Process(pid)), callers, calls_a_turn=192)


async def one_round(found: dict[str, Contender]) -> dict[str, float]:
    turns = [
        {name: await each.microseconds_a_call() for name, each in found.items()}
        for _ in range(TURNS)
    ]
    return {name: statistics.fmean(turn[name] for turn in turns) for name in found}


async def cpu_per_call(against: str | None) -> None:
    with Rig() as rig:
        async with open_http() as http, running_issuer() as issuer:
            found = await contenders(rig, http, issuer, against)
            _warm_up, *rounds = [await one_round(found) for _ in range(ROUNDS + 1)]
    cost = {name: [each[name] for each in rounds] for name in found}
    print(f"CPU per call, {CALLERS} callers, against the bare relay (target: 2x)")
    for name, values in cost.items():
        row(name, ratios(values, cost["bare relay"]), note=f"{sorted(values)[ROUNDS // 2]:.0f} µs")
    for name, reference, target in (
        ("key", "obvious build", "0.33x"),
        ("JWT", "key", "1.1x"),
        ("key, 1,000 sessions and keys", "key", "1.2x"),
    ):
        row(f"{name} / {reference}", ratios(cost[name], cost[reference]), note=f"target: {target}")


async def redis_round_trips(calls: int = 6400) -> None:
    with Rig() as rig:
        appium, store = rig.phones(CALLERS), rig.redis()
        shared = {"home": "shared", "APPIUM_MCP_STORE": store.url}
        replicas = [rig.server(appium, phone_names(CALLERS), **shared) for _ in range(2)]
        async with open_http() as http:
            callers = [
                await Caller(http, replicas[0].url, {"authToken": key(n)}).open_session()
                for n in range(CALLERS)
            ]

            async def alternate(caller: Caller) -> None:
                for number in range(calls // CALLERS):
                    caller.url = replicas[number % 2].url
                    await caller.get_text()

            with redis.from_url(store.url) as client:
                client.config_resetstat()
                await asyncio.gather(*map(alternate, callers))
                # Everything that the store sends is one script, and one round trip.
                stats = client.info("commandstats")
    trips = sum(each["calls"] for name, each in stats.items() if name.startswith("cmdstat_eval"))
    print("Two replicas on Redis, each call on the other (target: 2)")
    row("round trips per call, upkeep's included", [trips / calls], unit="")


def main(against: str | None = None) -> None:
    uvloop.run(cpu_per_call(against))
    uvloop.run(redis_round_trips())


if __name__ == "__main__":
    main()
