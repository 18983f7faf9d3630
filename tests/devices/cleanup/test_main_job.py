"""`up`, keys from `keygen`, a sign-in through the gateway, and a clean phone for the next."""

import re
from pathlib import Path

import aiohttp
import pytest

from appium_mcp_devices.simulated.demo import APP_ID
from tests.cli.shell import run, running_up
from tests.devices.cleanup.steps import APPS, fill, tap
from tests.support.callers import Caller

pytestmark = [pytest.mark.slow, pytest.mark.promise(37)]


async def agent(http, up, name):
    made = await run("keygen", f"--id={name}", f"--subject={name}", "--kind=user", "--save")
    key = re.search(r"ak_[\w-]+", made.out)[0]
    return Caller(http, up.client["APPIUM_MCP_URL"], key, by_header=True)


async def test_a_second_caller_finds_a_clean_phone(real):
    flags = ["--simulated"]
    if real:
        Path("inventory.toml").write_text(real.inventory)
        flags = ["--inventory=inventory.toml"]
    async with running_up(*flags) as up, aiohttp.ClientSession() as http:
        ann, bob = await agent(http, up, "ann"), await agent(http, up, "bob")
        device = {"device": "android-0"} if real else {}
        asked = {"appPackage": APP_ID, "noReset": True}
        session_id = await ann.create(capabilities=asked, **device)
        await fill(ann, "Username", "ann")
        await fill(ann, "Password", "open sesame")
        await tap(ann, "Sign in")
        assert "Welcome, ann" in (await ann.call("appium_snapshot")).text
        await ann.delete(session_id)

        await bob.create(**device)
        await bob.call(APPS, action="activate", id=APP_ID)
        screen = (await bob.call("appium_snapshot")).text
        assert "Sign in" in screen
        assert "ann" not in screen
        assert not (real and real.phones["android-0"].app_data)
