"""From a command to its verdict on modelled phones: ours, maestro-runner's, and the floor.

Each contender gets a phone of its own. They all sleep far more than they work, so they run side by
side, and begin a few seconds apart.
"""

import asyncio
import json
import os
import sys
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from appium_mcp.client import Lab
from benchmarks.phone_time.bookshop import BOOKSHOP
from benchmarks.phone_time.floor import Floor
from benchmarks.phone_time.model import PRICES, ModelledAppium
from benchmarks.rig import Rig, Service, key, row

HERE = Path(__file__).parent
PEER = HERE / "node_modules" / ".bin" / "maestro-runner"
FLOWS = sorted((HERE / "flows").glob("*.yaml"))
JOBS = {"one flow": FLOWS[:1], f"{len(FLOWS)} flows": FLOWS}
SCALES = (1, 0.5, 2)
_APART_SECONDS = 2
_IN_NAMESPACE = "APPIUM_MCP_BENCH_NAMESPACE"
_DRIVERS = {"android": "UiAutomator2", "ios": "XCUITest"}


@dataclass(frozen=True)
class Timed:
    seconds: float
    pressed: list[str]
    charges: Counter
    """The phone's seconds, by command."""


class Race:
    def __init__(self, rig, platform, scale):
        self._rig, self._platform, self._scale = rig, platform, scale
        self.turn = asyncio.Lock()
        """Whoever starts a process has it for a moment, so that no two compete for a core."""

    async def ours(self, files):
        appium, server = await self._lab()
        variables = {"APPIUM_MCP_URL": server.url, "APPIUM_MCP_TOKEN": key(0)}
        return await self._timed(
            appium, [sys.executable, "-m", "appium_mcp", "run", *files], variables
        )

    async def peers(self, files):
        appium = ModelledAppium(self._platform, self._scale)
        url = await appium.start()
        capabilities = self._rig.folder / f"{self._platform}.json"
        asked = {"platformName": self._platform, "appium:automationName": _DRIVERS[self._platform]}
        capabilities.write_text(json.dumps(asked | {"appium:udid": "phone"}))
        command = [PEER, "--platform", self._platform, "--driver", "appium", "--appium-url", url]
        output = self._rig.folder / f"peer-{appium.mjpeg_port}"
        command += ["--caps", capabilities, "test", "--output", output, *files]
        return await self._timed(appium, command, {"DO_NOT_TRACK": "1"})

    async def floor(self, files, *, is_true=False):
        appium = ModelledAppium(self._platform, self._scale)
        return Timed(
            await Floor(appium, is_true=is_true).seconds(files), appium.phone.pressed, Counter()
        )

    async def agent(self, checkout=None, *, names_app=False):
        """Seconds for a create, a snapshot and a sign-in. An app that is not named is open."""
        appium, server = await self._lab(checkout)
        named = {"appPackage" if self._platform == "android" else "bundleId": BOOKSHOP}
        if not names_app:
            appium.phone.activate(BOOKSHOP)

        def sign_in():
            lab, began = Lab(server.url, key(0)), time.monotonic()
            with lab.device(
                platform=self._platform, capabilities=named if names_app else {}
            ) as phone:
                phone.call("appium_snapshot")
                for hint, text in (("Email", "ada@example.com"), ("Password", "correct horse")):
                    phone.call("appium_set_value", strategy="text", selector=hint, text=text)
                phone.call("appium_gesture", action="tap", strategy="text", selector="Sign in")
                phone.call("appium_wait", strategy="text", selector="Hello, ada@example.com")
                return time.monotonic() - began

        seconds = await asyncio.to_thread(sign_in)
        assert appium.phone.pressed[-1] == "Sign in"
        return seconds

    async def create(self, *, warm):
        _, server = await self._lab(warm=warm)

        def create():
            lab, began = Lab(server.url, key(0)), time.monotonic()
            with lab.device(platform=self._platform):
                return time.monotonic() - began

        return await asyncio.to_thread(create)

    async def _lab(self, checkout=None, *, warm=True):
        """With default settings, and left alone for as long as a session takes to start."""
        appium = ModelledAppium(self._platform, self._scale)
        inventory = f'[servers.lab]\nurl = "{await appium.start()}"\n[devices.phone]\n'
        inventory += f'server = "lab"\nplatform = "{self._platform}"\nudid = "phone"\n'
        async with self.turn:
            server: Service = await asyncio.to_thread(
                self._rig.server_for, inventory + ("" if warm else "warm = false\n"), checkout
            )
        await asyncio.sleep(PRICES[self._platform].by_command["session"] / 1000 * self._scale + 5)
        return appium, server

    async def _timed(self, appium, command, variables):
        async with self.turn:
            began = time.monotonic()
            process = await asyncio.create_subprocess_exec(
                *command,
                env=os.environ | variables,
                cwd=self._rig.folder,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
            )
            running = asyncio.create_task(_ended(process))
            await asyncio.sleep(_APART_SECONDS)
        ended, charges = await running, Counter()
        for at, name, seconds in appium.charges:
            charges[name] += seconds * (began <= at <= ended)
        return Timed(ended - began, appium.phone.pressed, charges)


async def _ended(process):
    said, _ = await process.communicate()
    if process.returncode:
        sys.exit(f"A flow did not pass, so its time means nothing:\n{said.decode()}")
    return time.monotonic()


async def _flows(race, title):
    contenders = (race.ours, race.peers, race.floor, partial(race.floor, is_true=True))
    times = await asyncio.gather(*(each(files) for files in JOBS.values() for each in contenders))
    for number, job in enumerate(JOBS):
        ours, peers, floor, true_floor = times[4 * number : 4 * number + 4]
        if ours.pressed != floor.pressed:
            sys.exit(f"We pressed {ours.pressed}, and the flows ask for {floor.pressed}.")
        wrong = "" if peers.pressed == floor.pressed else ", with other taps than the flows'"
        seconds = f"{ours.seconds:.1f} s against {peers.seconds:.1f} s{wrong}"
        row(f"{title}, {job}: as fast as the peer", [peers.seconds / ours.seconds], note=seconds)
        started = peers.seconds - peers.charges["session"]
        row("  had its session cost nothing", [started / ours.seconds], note=f"{started:.1f} s")
        for name, least in (("the floor", floor), ("the floor of a true verdict", true_floor)):
            row(f"  {name}", [peers.seconds / least.seconds], note=f"{least.seconds:.1f} s")


async def _agents(race, title, baseline):
    warm, cold = await asyncio.gather(race.create(warm=True), race.create(warm=False))
    row(f"{title}: a warm create against a cold one", [warm / cold], note=f"{warm:.2f} s")
    for names_app in (False, True) if baseline else ():
        agents = (race.agent(checkout, names_app=names_app) for checkout in (None, baseline))
        now, before = await asyncio.gather(*agents)
        what = f"{title}: an agent's sign-in{', with a launch' * names_app}, against the baseline"
        row(what, [before / now], note=f"{now:.1f} s against {before:.1f} s")


async def _compare(baseline):
    for scale in SCALES:
        print(f"Modelled phones, with each delay times {scale:g}")
        for platform in PRICES:
            with Rig() as rig:
                race = Race(rig, platform, scale)
                await _flows(race, platform)
                await _agents(race, platform, baseline)


def main(baseline=None):
    if os.environ.get(_IN_NAMESPACE):
        return asyncio.run(_compare(baseline))
    # maestro-runner looks for updates, so all of it runs where there is only loopback.
    again = [sys.executable, "-m", "benchmarks", "phone_time"]
    again += ["--baseline", baseline] if baseline else []
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "-"]
    # An installed copy has its bytecode, so `run` must not be made to compile its own each time.
    variables = os.environ | {_IN_NAMESPACE: "1", "PYTHONDONTWRITEBYTECODE": ""}
    status = os.spawnvpe(os.P_WAIT, "unshare", isolated + again, variables)
    return status and sys.exit(status)
