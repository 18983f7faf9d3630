"""An upgrade loses nothing. The format_2 files are stores as the second release wrote them."""

import itertools
import time
from pathlib import Path

import pytest

from appium_mcp.cli.backups import restore_lab, save_lab
from appium_mcp.settings import Settings
from appium_mcp_devices.lab.migrations import KNOWN_PHONES_MIGRATION
from appium_mcp_store import StoreUnavailable, StoreUnusable, open_store
from appium_mcp_store.interface import FORMAT_VERSION
from appium_mcp_store.migration import migrate
from tests.devices.inventory.discovery.attached import Attached
from tests.devices.lab.steps import create_error, states
from tests.tools.device.conftest import download
from tests.whole.faults.failing_store import FailingStore
from tests.whole.faults.leftovers import leftovers
from tests.whole.install.old_stores import old_store, upgraded_lab

PASSWORD = {"strategy": "text", "selector": "Password"}


@pytest.fixture
async def old(tmp_path, store_url):
    async with old_store(2, tmp_path / "home", store_url) as loaded:
        yield loaded


@pytest.fixture
async def lab(tmp_path, store_url, old):
    async with upgraded_lab(tmp_path, store_url, old) as lab:
        lab.holder = lab.caller_with(lab.told["savedKey"])
        yield lab


async def test_keys_tokens_revocations_and_blocks_hold(lab):
    assert await lab.services.store.stored_format() == FORMAT_VERSION
    for caller in (lab.holder, lab.caller_with(lab.told["sessionToken"])):
        assert (await caller.call("auth_whoami")).data["subject"] == "ci-bot"
    revoked = await lab.caller_with(lab.told["revokedKey"]).refused("auth_whoami")
    assert revoked["code"] == "invalid_credential"
    blocked = await lab.caller_with(lab.told["blockedKey"]).refused("auth_whoami")
    assert "blocked" in blocked["message"]


async def test_secrets_keep_their_values_and_their_callers(lab):
    await lab.holder.call("appium_set_value", **PASSWORD, secret="SHOP")
    assert lab.phones["android-0"].app.password == "correct horse"
    await lab.caller("admin").call("appium_devices", action="enable", device="android-1")
    await (other := lab.caller("second")).create(device="android-1")
    refused = await other.refused("appium_set_value", **PASSWORD, secret="SHOP")
    assert refused["code"] == "not_allowed"
    await other.call("appium_set_value", **PASSWORD, secret="OPEN")
    assert lab.phones["android-1"].app.password == "battery staple"


async def test_the_session_is_still_its_owners_and_is_reset_after_it(lab):
    phone, found = lab.phones["android-0"], await states(lab.holder)
    assert (found["android-0"], found["android-1"], found["ios-0"]) == ("busy", "drained", "free")
    assert (await lab.holder.device("android-1"))["reason"] == "new screen"
    await create_error(lab.caller("second"), device="android-0")
    again = await lab.holder.create(None, device="android-0", label="nightly", idempotencyKey="job")
    assert again == lab.told["sessionId"]
    steps = (await lab.holder.call("appium_generate_tests", format="trace")).data["steps"]
    assert [each["tool"] for each in steps[:2]] == ["appium_geolocation", "appium_set_value"]
    phone.location = (1, 2, 0)
    await lab.holder.delete(lab.told["sessionId"])
    assert phone.location is None
    assert await leftovers(lab.services.store) == []


async def test_history_artifacts_links_usage_and_hosts_are_there(lab):
    sessions = (await lab.holder.call("appium_history")).data["sessions"]
    assert [(each["label"], each["outcome"], each["steps"]) for each in sessions] == [
        ("nightly", "running", 2),
        ("smoke", "completed", 1),
    ]
    assert lab.told["artifactId"] in (await lab.holder.call("appium_artifacts", action="list")).text
    assert await download(lab.holder, lab.origin + lab.told["downloadPath"]) == b"kept"
    (use,) = (await lab.caller("admin").call("appium_devices", action="usage")).data["callers"]
    assert (use["caller"], use["sessions"]) == ("key:ci-bot", 1)
    assert (await states(lab.holder))["pixel-0002@mac"] == "unavailable"


@pytest.mark.parametrize("interrupted_at", [None, 0, 3])
async def test_phones_that_it_knew_stay_accepted(tmp_path, store_url, old, interrupted_at):
    if interrupted_at is not None:
        store = FailingStore(await open_store(tmp_path / "home", store_url))
        commits = itertools.count()
        store.fail(lambda _: next(commits) == interrupted_at, applied=True)
        with pytest.raises(StoreUnavailable):
            await migrate(store, KNOWN_PHONES_MIGRATION)
        await store.close()
    attached = Attached(old[0], "desk0001", "own0009")
    async with upgraded_lab(tmp_path, store_url, old, inventory=False, source=attached) as lab:
        attached.are("desk0001", "desk0002", "rack0002", "own0009")
        await lab.pass_time()
        found = await states(lab.caller())
    assert {name: state for name, state in found.items() if name.startswith("pixel-")} == {
        "pixel-0001": "free",
        "pixel-desk0002": "free",
        "pixel-rack0002": "free",
        "pixel-0009": "drained",
        "pixel-0001@mac": "unavailable",
        "pixel-0002@mac": "unavailable",
    }


async def test_a_backup_from_before_the_upgrade_keeps_its_format(
    tmp_path, store_url, old, monkeypatch
):
    file, told = Path("lab.backup"), old[1]
    settings = Settings(home=tmp_path / "home", store=store_url)
    with monkeypatch.context() as back_then:
        back_then.setattr(time, "time", lambda: told["writtenAt"])
        saved = await save_lab(settings, file, with_artifacts=True)
    assert (saved.store_format, saved.secrets, saved.artifacts) == (2, 2, 2)
    await restore_lab(Settings(home=tmp_path / "new/home"), file)
    for home, url in ((tmp_path / "home", store_url), (tmp_path / "new/home", None)):
        store = await open_store(home, url)
        assert await store.stored_format() == 2
        await store.close()
    async with upgraded_lab(tmp_path / "new", None, old) as lab:
        await lab.caller_with(told["savedKey"]).call("appium_set_value", **PASSWORD, secret="SHOP")


@pytest.mark.real
async def test_a_redis_that_the_earlier_release_is_writing_to_is_not_backed_up(
    tmp_path, redis_server
):
    async with old_store(2, tmp_path / "home", redis_server.url):
        store = await open_store(tmp_path / "home", redis_server.url)
        await store.commit({"replica/earlier": "inventory"}, ttl=60)
        await store.close()
        settings = Settings(home=tmp_path / "home", store=redis_server.url)
        with pytest.raises(StoreUnusable, match="earlier release is running"):
            await save_lab(settings, Path("lab.backup"), with_artifacts=True)
