"""A server on loopback in the test's own process, with simulated phones or any other Appium."""

import asyncio
import json
import time
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

import aiohttp

from appium_mcp.server.lifecycle import chores
from appium_mcp.server.server import Server
from appium_mcp.server.sockets import listen, serving
from appium_mcp.settings import Settings
from appium_mcp_auth import AppiumAuthPlugin, AuthConfig
from tests.standins.simulated import StandInAppium, StandInPhone
from tests.support.callers import Caller
from tests.support.programs import NO_ADB_SERVER

KEYS = [
    {"id": name, "secret": f"{name}-secret-of-ample-length", "subject": name, **rest}
    for name, rest in {
        "first": {"kind": "user", "scopes": ["appium:use"]},
        "second": {"kind": "user", "scopes": ["appium:use"]},
        "bot": {"kind": "service", "scopes": ["appium:use"]},
        "tester": {"kind": "user", "scopes": ["appium:use"], "roles": ["qa"]},
        "reader": {"kind": "user", "scopes": ["appium:read"]},
        "admin": {"kind": "user", "scopes": [], "roles": ["admin"]},
    }.items()
]
REACTION_MS = 40
"""Simulated apps react at once, so tests need not give them the usual two seconds."""
PHONES = {"android-0": "android", "android-1": "android", "ios-0": "ios"}


def token(name):
    return f"ak_{name}_{name}-secret-of-ample-length"


def inventory_for(url, phones=PHONES, extra=None):
    """`extra` has further TOML lines by device name; a device's name is its udid."""
    return f'[servers.lab]\nurl = "{url}"\nattach = true\n' + "".join(
        f'[devices.{udid}]\nserver = "lab"\nplatform = "{platform}"\nudid = "{udid}"\n'
        f"{(extra or {}).get(udid, '')}\n"
        for udid, platform in phones.items()
    )


class Clock:
    """The real time, plus what a test adds."""

    def __init__(self):
        self.offset = 0

    def __call__(self):
        return time.time() + self.offset


@dataclass
class RunningLab:
    server: Server
    http: aiohttp.ClientSession
    clock: Clock
    appium: StandInAppium | None
    audit_lines: list = field(default_factory=list)

    @property
    def origin(self):
        return f"http://127.0.0.1:{self.server.settings.port}"

    @property
    def url(self):
        return self.origin + self.server.settings.endpoint

    @property
    def services(self):
        return self.server.services

    @property
    def phones(self):
        return self.appium.phones

    @property
    def audit(self):
        return [json.loads(line) for line in self.audit_lines]

    def caller(self, name="first"):
        """One of KEYS."""
        return self.caller_with(token(name))

    def caller_with(self, credential):
        return Caller(self.http, self.url, credential)

    def commands(self):
        """What reached the simulated Appium, less the probes that upkeep sends."""
        probes = ("/status", "/timeouts")
        return [each for each in self.appium.requests if not each.path.endswith(probes)]

    async def settle(self):
        """Wait for background work, such as a reset."""
        await self.services.lab.replica.settle()

    async def pass_time(self, seconds=0):
        """Move the clock, run every chore once, and wait for what that starts."""
        await self.tick(seconds)
        await self.settle()

    async def tick(self, seconds=0):
        """The same without the wait, which a queued create would make endless."""
        self.clock.offset += seconds
        for _, chore in chores(self.services):
            await chore()


@asynccontextmanager
async def simulated_appium(phones=PHONES):
    """With its `url`."""
    appium = StandInAppium(StandInPhone(platform, udid) for udid, platform in phones.items())
    appium.url = await appium.start()
    try:
        yield appium
    finally:
        await appium.stop()


@asynccontextmanager
async def running_lab(
    folder,
    *,
    inventory=None,
    appium=None,
    extra=None,
    auth=None,
    plugins=(),
    clock=None,
    keep_alive=10,
    source=None,
    environment=None,
    **settings,
):
    """`inventory` is TOML, or False for none; without it, PHONES are simulated and listed.

    `auth` has fields of AuthConfig, and `settings` fields of Settings.
    """
    async with AsyncExitStack() as stack:
        if appium is None and not inventory:
            appium = await stack.enter_async_context(simulated_appium())
        folder.mkdir(exist_ok=True)
        if inventory is False:
            settings.setdefault("appium_url", appium.url)
        else:
            phones = appium and {udid: phone.platform for udid, phone in appium.phones.items()}
            path = settings["inventory"] = folder / "inventory.toml"
            path.write_text(inventory or inventory_for(appium.url, phones, extra))
        listener = stack.enter_context(listen("127.0.0.1", settings.pop("port", 0)))
        settings = Settings(
            **{"home": folder / "home", "reaction_ms": REACTION_MS, **settings},
            port=listener.getsockname()[1],
        )
        lines, clock = [], clock or Clock()
        config = AuthConfig(**{"api_keys": KEYS, **(auth or {})})
        guard = AppiumAuthPlugin(config, audit_sink=lines.append)
        server = Server(
            [guard, *plugins],
            settings,
            NO_ADB_SERVER | (environment or {}),
            inventory=source,
            clock=clock,
            keep_alive=keep_alive,
        )
        await stack.enter_async_context(serving(server.app, listener))
        connector = aiohttp.TCPConnector(limit=0)
        http = await stack.enter_async_context(aiohttp.ClientSession(connector=connector))
        yield RunningLab(server, http, clock, appium, lines)


async def until(condition, seconds=20):
    """Wait for something that no event announces. `condition` may be asynchronous."""
    async with asyncio.timeout(seconds):
        while True:
            met = condition()
            if met := await met if asyncio.iscoroutine(met) else met:
                return met
            await asyncio.sleep(0.005)
