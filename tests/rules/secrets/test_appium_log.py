"""What real Appium writes to its log, at its default level, of the passwords that pass through."""

import secrets
import string
from contextlib import AsyncExitStack

import pytest

from appium_mcp.cli.join import linked
from appium_mcp.cli.join.link import LabAddress
from appium_mcp_devices.inventory.sources import InventoryFile
from tests.cli.join.hosts import AUTH, becomes
from tests.doors.web.phones import live_link
from tests.doors.web.watching import send
from tests.doors.webdriver.client import Suite
from tests.rules.secrets.test_typing import into, store
from tests.support.lab import running_lab, token

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("appium"), pytest.mark.promise(14, 32)]
FIELD = {"strategy": "accessibility id", "selector": "password"}


@pytest.mark.parametrize(("platform", "joined"), [("android", False), ("ios", True)])
async def test_no_door_puts_a_password_into_appiums_log(real_appium, tmp_path, platform, joined):
    mark, device = f"pw{secrets.token_hex(4)}", f"{platform}-0" + "@mac" * joined
    earlier = real_appium.log.stat().st_size
    await store(text=f"{mark}-named")
    async with AsyncExitStack() as stack:
        inventory = '[joined.all]\nallow = ["key:first"]' if joined else real_appium.inventory
        lab = await stack.enter_async_context(running_lab(tmp_path, auth=AUTH, inventory=inventory))
        if joined:
            (path := tmp_path / "host.toml").write_text(real_appium.inventory)
            address = LabAddress(lab.origin, token("host"), None)
            await stack.enter_async_context(
                linked(address, "mac", InventoryFile(path, {}), tmp_path / "host", {})
            )
            await becomes(lab.caller(), device, "free")
        caller, suite, phone = lab.caller(), Suite.of(lab), real_appium.phones[f"{platform}-0"]
        suite.session_id = await caller.create(platform, device=device)

        await caller.call("appium_set_value", **into("password"))
        assert phone.app.password == f"{mark}-named"
        await caller.call("appium_set_value", **FIELD, text=f"{mark}-tool", clear=True)
        assert phone.app.password == f"{mark}-tool"
        keys = mark + string.punctuation + " AZ"
        await caller.call("appium_set_value", **FIELD, text=keys, clear=True, w3cActions=True)
        assert phone.app.password == keys
        field = await suite.find("password")
        await suite.command("POST", f"{field}/clear")
        await suite.command("POST", f"{field}/value", {"text": f"{mark}-suite"})
        assert phone.app.password == f"{mark}-suite"
        await suite.command("POST", f"{field}/clear")
        await suite.command("POST", f"{field}/click")
        link = await live_link(caller, control=True)
        assert await send(lab.http, link, kind="text", text=f"{mark}-guest") == (200, None)
        assert phone.app.password == f"{mark}-guest"
        await caller.delete(suite.session_id)
        await lab.settle()

    log = real_appium.log.read_bytes()[earlier:].decode()
    assert "**SECURE**" in log
    assert [line for line in log.splitlines() if mark in line or "keyDown" in line] == []
