"""Server CPU per WebDriver command from 32 suites, and the memory that a screenshot adds."""

import asyncio
from dataclasses import dataclass, replace

import aiohttp
import orjson
import uvloop

from appium_mcp_devices.simulated.demo import APP_ID
from benchmarks.calls import CALLERS, ROUNDS, Contender, one_round
from benchmarks.load import open_http
from benchmarks.references.phones import HUGE_SCREENSHOT_BYTES
from benchmarks.rig import Rig, Service, key, phone_names, ratios, row

SCREENSHOTS = 5


@dataclass
class Suite:
    http: aiohttp.ClientSession
    origin: str
    headers: dict[str, str]
    session: str = ""
    element: str = ""

    async def send(self, method: str, path: str, body: object = None):
        url = f"{self.origin}/session{self.session}{path}"
        async with self.http.request(method, url, json=body, headers=self.headers) as response:
            assert response.status == 200, await response.text()
            return orjson.loads(await response.read())["value"]

    async def start(self, udid: str) -> "Suite":
        asked = {"platformName": "Android", "appium:udid": udid, "appium:appPackage": APP_ID}
        created = await self.send("POST", "", {"capabilities": {"alwaysMatch": asked}})
        self.session = f"/{created['sessionId']}"
        found = await self.send("POST", "/element", {"using": "accessibility id", "value": "title"})
        self.element = next(iter(found.values()))
        return self

    async def get_text(self) -> None:
        assert await self.send("GET", f"/element/{self.element}/text") == "Demo"


def suite_of(http: aiohttp.ClientSession, service: Service, number: int) -> Suite:
    return Suite(http, service.origin, {"Authorization": f"Bearer {key(number)}"})


async def cpu_per_command() -> None:
    with Rig() as rig:
        appium, names = rig.phones(CALLERS), phone_names(CALLERS)
        server = rig.server(appium, names)
        others = {
            "bare relay": rig.module("benchmarks.references.relay", "{port}", appium.origin),
            "gateway's hop": rig.module(
                "appium_mcp", "gateway", f"--upstream={server.origin}", "--port={port}"
            ),
        }
        async with open_http() as http:
            suites = [await suite_of(http, server, n).start(udid) for n, udid in enumerate(names)]
            found = {
                name: Contender(service, [replace(each, origin=service.origin) for each in suites])
                for name, service in {"key": server, **others}.items()
            }
            _warm_up, *rounds = [await one_round(found) for _ in range(ROUNDS + 1)]
    cost = {name: [each[name] for each in rounds] for name in found}
    print(f"CPU per WebDriver command, {CALLERS} suites, against the bare relay (target: 2x)")
    for name, values in cost.items():
        row(name, ratios(values, cost["bare relay"]), note=f"{sorted(values)[ROUNDS // 2]:.0f} µs")


async def rise_during_screenshots(suite: Suite, service: Service) -> float:
    """In megabytes, from before the first one."""

    async def take() -> None:
        for _ in range(SCREENSHOTS):
            assert len(await suite.send("GET", "/screenshot")) == HUGE_SCREENSHOT_BYTES

    before = peak = service.megabytes()
    taking = asyncio.create_task(take())
    while not (await asyncio.wait([taking], timeout=0.001))[0]:
        peak = max(peak, service.megabytes())
    await taking
    return max(peak, service.megabytes()) - before


async def memory_of_a_screenshot() -> None:
    print(f"Memory that a {HUGE_SCREENSHOT_BYTES >> 20} MB screenshot adds (target: its own size)")
    with Rig() as rig:
        server = rig.server(rig.phones(0), ["huge"])
        gateway = rig.module(
            "appium_mcp", "gateway", f"--upstream={server.origin}", "--port={port}"
        )
        async with open_http() as http:
            suite = await suite_of(http, server, 0).start("huge")
            for name, service in {"the server": server, "the gateway": gateway}.items():
                suite.origin = service.origin
                await suite.get_text()
                row(name, [await rise_during_screenshots(suite, service)], unit=" MB")


def main() -> None:
    uvloop.run(cpu_per_command())
    uvloop.run(memory_of_a_screenshot())


if __name__ == "__main__":
    main()
