"""Drains, rules and credentials, where an operator or a host does things in an awkward order."""

import asyncio
import gc
import weakref
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import pytest

from appium_mcp.cli.join import lending
from appium_mcp.cli.quickstart.phones import chosen_phones
from appium_mcp.client.errors import CallFailed
from appium_mcp.settings import load_settings
from appium_mcp_devices.inventory.sources import FixedInventory, InventoryFile
from tests.cli.join.hosts import becomes, joined_host, states
from tests.cli.join.test_guards import PHONE, REPORT, answer_to
from tests.support.lab import token, until


async def test_enabling_a_host_frees_a_phone_that_was_unplugged_meanwhile(lab):
    admin = lab.caller("admin")
    async with joined_host(lab) as host:
        await admin.call("appium_hosts", action="drain", host="mac")
        both = host.inventory.read_text()
        host.inventory.write_text(both.replace('"iphone"', '"other"').replace(".iphone", ".other"))
        await becomes(admin, "other@mac", "drained")
        await admin.call("appium_hosts", action="enable", host="mac")
        host.inventory.write_text(both)
        await becomes(admin, "iphone@mac", "free", 8)


async def test_a_phones_own_drain_outlasts_its_hosts_and_ends_when_that_is_forgotten(lab):
    admin = lab.caller("admin")
    async with joined_host(lab):
        await admin.call("appium_devices", action="drain", device="pixel@mac", reason="Swollen")
        for reason in ("Moving desks", "Still moving"):
            await admin.call("appium_hosts", action="drain", host="mac", reason=reason)
        await admin.call("appium_hosts", action="enable", host="mac")
        assert await states(admin) == {"pixel@mac": "drained", "iphone@mac": "free"}
    await admin.call("appium_hosts", action="forget", host="mac")
    assert await lab.services.lab.devices.drains_on("mac.joined") == {}


@pytest.mark.promise(33)
@pytest.mark.parametrize("key", ["rival", "host"])
async def test_a_refused_report_drains_nothing(lab, key):
    async with joined_host(lab):
        await lab.caller("admin").call("appium_hosts", action="drain", host="mac")
        assert "refused" in await answer_to(lab, REPORT | {"name": "mac", "devices": [PHONE]}, key)
        assert len(await lab.services.lab.devices.drains_on("mac.joined")) == 2


async def test_a_host_that_restarts_leaves_no_connection_behind(lab):
    async with joined_host(lab):
        record = await lab.services.lab.ownership.find(
            await lab.caller().create(device="pixel@mac")
        )
        server = (await lab.services.lab.peek(record)).device.server
        connection = lab.services.lab.servers.connection
        first = weakref.ref(connection(replace(server, artifact_url="http://127.0.0.1:1")))
        assert connection(server).server == server
        gc.collect()
        assert first() is None


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ('hosts = ["mac-1, mac-2"]', "one joined host's name"),
        ('hosts = ["mac-1.local"]', "one joined host's name"),
        ('hosts = ["pixel@mac-1"]', "one joined host's name"),
        ('devices = ["pixel @ mac-1"]', "whole name"),
        ('devices = ["pixel@mac-1.joined"]', "whole name"),
        ("hosts = []", "names nothing"),
    ],
)
async def test_a_rule_that_could_not_mean_what_it_says_is_refused(tmp_path, line, told):
    (path := tmp_path / "rules.toml").write_text(f'[joined.a]\nallow = ["role:qa"]\n{line}')
    with pytest.raises(Exception, match=told):
        await InventoryFile(path, {}).current()


async def test_a_host_with_no_phone_is_told_of_a_wrong_credential_at_once(lab, monkeypatch):
    monkeypatch.setenv("APPIUM_MCP_TOKEN", token("absent"))
    monkeypatch.setenv("PATH", "")
    with pytest.raises(CallFailed, match="invalid_credential"):
        async with (
            asyncio.timeout(10),
            lending(lab.origin, "mac", load_settings(), simulated=False),
        ):
            pass


async def test_a_host_that_joined_with_no_phone_lends_the_first_one(lab, monkeypatch):
    attached, admin = SimpleNamespace(devices=()), lab.caller("admin")
    module = import_module(lending.__module__)
    monkeypatch.setenv("APPIUM_MCP_TOKEN", token("host"))
    monkeypatch.setattr(module, "DiscoveredInventory", lambda *_: FixedInventory(attached))
    monkeypatch.setattr(
        module, "chosen_phones", lambda *given, **_: chosen_phones(*given, simulated=True)
    )

    async def plug_in():
        await until(lambda: "mac" in lab.services.hosts.joined.by_name, 10)
        attached.devices = ("a phone",)

    async with asyncio.TaskGroup() as group:
        group.create_task(plug_in())
        async with lending(lab.origin, "mac", load_settings(), simulated=False):
            await becomes(admin, "simulated-ios@mac", "free")


async def test_a_forgotten_hosts_unchecked_phone_stays_until_an_admin_forces_it(lab):
    admin = lab.caller("admin")
    async with joined_host(lab):
        session_id = await admin.create(device="pixel@mac")
    await admin.call("appium_session_management", action="delete", sessionId=session_id)
    await admin.call("appium_hosts", action="forget", host="mac")
    await becomes(admin, "iphone@mac", None)
    assert list(await states(admin)) == ["pixel@mac"]
    await admin.call("appium_devices", action="enable", device="pixel@mac", force=True)
    await becomes(admin, "pixel@mac", None, 8)
