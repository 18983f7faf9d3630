"""An upgrade loses nothing. The format_1 files are stores as the first release wrote them."""

import itertools
from functools import partial

import pytest

from appium_mcp.artifacts.ledger import by_content, by_name
from appium_mcp_devices.inventory.entries import Inventory
from appium_mcp_devices.lab.migrations import PoolMigration
from appium_mcp_store import StoreUnavailable, key_part, open_store
from appium_mcp_store.migration import migrate
from tests.devices.lab.steps import SESSIONS, create_error, states, task_ending
from tests.support.lab import inventory_for
from tests.tools.device.conftest import download
from tests.whole.faults.failing_store import FailingStore
from tests.whole.faults.leftovers import leftovers
from tests.whole.install.old_stores import old_store, upgraded_lab


@pytest.fixture
async def old(tmp_path, store_url):
    async with old_store(1, tmp_path / "home", store_url) as loaded:
        yield loaded


@pytest.fixture
def upgraded(tmp_path, store_url, old):
    return partial(upgraded_lab, tmp_path, store_url, old)


@pytest.fixture
async def lab(upgraded):
    async with upgraded() as lab:
        yield lab


async def test_keys_tokens_and_revocations_hold(lab):
    for caller in (lab.caller("saved"), lab.caller_with(lab.told["sessionToken"])):
        assert (await caller.call("auth_whoami")).data["subject"] == "ci-bot"
    assert (await lab.caller("revoked").refused("auth_whoami"))["code"] == "invalid_credential"


async def test_the_session_is_still_its_owners_and_is_reset_after_it(lab):
    caller, phone = lab.caller("saved"), lab.phones["android-0"]
    assert await states(caller) == {"android-0": "busy", "android-1": "drained", "ios-0": "free"}
    assert (await create_error(lab.caller("second")))["code"] == "device_busy"
    assert "label=nightly" in (await caller.call(SESSIONS, action="list")).text
    await caller.call("appium_snapshot", changes=True)
    ended = await caller.refused("appium_snapshot", sessionId=lab.told["endedSessionId"])
    assert ended["code"] == "session_ended"
    trace = await caller.call("appium_generate_tests", format="trace")
    assert trace.data["steps"][0]["tool"] == "appium_geolocation"
    exported = (await caller.call("appium_generate_tests")).text
    assert "mobile(driver, 'setGeolocation', {'latitude': 1.0, 'longitude': 2.0})" in exported
    phone.location = (1, 2, 0)
    await caller.delete(lab.told["sessionId"])
    assert phone.location is None


async def test_tasks_artifacts_links_and_usage_are_there(lab):
    caller = lab.caller("saved")
    task = (await caller.call("appium_task", action="get", taskId=lab.told["taskId"])).data
    assert (task["status"], task["result"]["sessionId"]) == ("success", lab.told["sessionId"])
    again = await caller.create(None, device="android-0", label="nightly", idempotencyKey="job")
    assert again == lab.told["sessionId"]
    assert lab.told["artifactId"] in (await caller.call("appium_artifacts", action="list")).text
    assert await download(caller, lab.origin + lab.told["downloadPath"]) == b"kept"
    artifacts = lab.services.artifacts
    (kept,) = await artifacts.ledger.owned_by("key:ci-bot")
    for group in (by_name(kept.name), by_content(kept.sha256)):
        assert await artifacts.ledger.newest_in(kept.owner_id, group) == kept
    await artifacts.delete(kept.owner_id, kept.id)
    assert not await lab.services.store.scan("artifact-index/")
    (use,) = (await lab.caller("admin").call("appium_devices", action="usage")).data["callers"]
    assert (use["caller"], use["sessions"]) == ("key:ci-bot", 1)


async def assert_the_pool_is_whole(lab):
    caller = lab.caller("saved")
    assert await states(caller) == {"android-0": "busy", "android-1": "drained", "ios-0": "free"}
    await caller.delete(lab.told["sessionId"])
    assert (await states(caller))["android-0"] == "free"
    if queued := lab.told.get("queuedTaskId"):
        assert (await task_ending(lab.caller("bot"), queued))["result"]["error"]["retryable"]
    assert await leftovers(lab.services.store) == []


@pytest.mark.parametrize("at", range(4))
async def test_an_upgrade_that_was_interrupted(tmp_path, store_url, upgraded, at):
    store, commits = FailingStore(await open_store(tmp_path / "home", store_url)), itertools.count()
    store.fail(lambda _: next(commits) == at, applied=True)
    with pytest.raises(StoreUnavailable):
        await migrate(store, PoolMigration(store, Inventory(), "inventory").steps)
    await store.close()
    async with upgraded() as lab:
        await assert_the_pool_is_whole(lab)


async def test_an_upgrade_that_also_names_the_host(upgraded, old):
    named = inventory_for(old[0].url).replace("attach =", 'host = "mac-1"\nattach =')
    async with upgraded(inventory=named) as lab:
        await assert_the_pool_is_whole(lab)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("::1:4723:emulator-5554", "localhost/emulator-5554"),
        ("mac-1:4723/wd/hub:10.0.0.7:5555", "mac-1/10.0.0.7:5555"),
        ("hub.example.com:443/wd/hub:cloud#1", "hub.example.com/cloud%231"),
    ],
)
async def test_the_drain_of_a_device_that_is_not_listed_now(tmp_path, before, after):
    store = await open_store(tmp_path)
    await store.commit({f"pool/drain/{key_part(before)}": "new screen"})
    await migrate(store, PoolMigration(store, Inventory(), "inventory").steps)
    assert await store.scan("pool/drain/") == {f"pool/drain/{after}": "new screen"}
    await store.close()
