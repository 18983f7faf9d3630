"""The mechanism, with a step of the test's own. Real releases' stores are in whole/install."""

import asyncio
import itertools
import sqlite3
from contextlib import closing

import pytest
import redis

from appium_mcp_store import StoreUnavailable, StoreUnusable, migration, open_store
from appium_mcp_store.migration import MigrationStep, migrate
from tests.whole.faults.failing_store import FailingStore

OLD = {f"count/{n}": str(n) for n in range(4)}
NEW = {f"count/{n}": f"[{n}]" for n in range(4)}


async def to_list(key, value):
    await asyncio.sleep(0)
    return {} if value.startswith("[") else {key: f"[{value}]"}


STEPS = [MigrationStep("lists", "count/", to_list)]


@pytest.fixture
async def stores(tmp_path, store_url):
    opened = [await open_store(tmp_path, store_url) for _ in range(2)]
    await opened[0].commit(OLD)
    if store_url:
        with redis.from_url(store_url) as client:
            client.set("appium-mcp:format", 1)
    else:
        with closing(sqlite3.connect(tmp_path / "store.sqlite3")) as database:
            database.execute("PRAGMA user_version = 1")
    yield opened
    for each in opened:
        await each.close()


async def test_two_replicas_at_once_convert_each_record_once_and_keep_its_life(stores):
    await stores[0].commit({"count/1": "1"}, ttl=500)
    await asyncio.gather(*(migrate(store, STEPS) for store in stores))
    assert await stores[1].scan("count/") == NEW
    assert await stores[1].stored_format() == 3
    assert 400 < await stores[1].seconds_left("count/1") <= 500
    assert await stores[1].seconds_left("count/2") is None


@pytest.mark.parametrize("applied", [True, False])
@pytest.mark.parametrize("at", [0, 2, len(OLD)])
async def test_an_interrupted_migration_is_finished_by_the_next_start(stores, at, applied):
    interrupted, commits = FailingStore(stores[0]), itertools.count()
    interrupted.fail(lambda _: next(commits) == at, applied=applied)
    with pytest.raises(StoreUnavailable):
        await migrate(interrupted, STEPS)
    assert await stores[1].stored_format() == 3, "an earlier release must not open half of it"
    await migrate(stores[1], STEPS)
    assert await stores[1].scan("count/") == NEW


async def test_a_slow_replica_leaves_alone_what_a_quick_one_has_written_since(stores):
    async def overtaken(key, value):
        await migrate(stores[1], STEPS)
        await stores[1].commit(OLD)
        return await to_list(key, value)

    await migrate(stores[0], [MigrationStep("lists", "count/", overtaken)])
    assert await stores[0].scan("count/") == OLD


async def test_nothing_is_touched_while_an_earlier_release_runs(stores, monkeypatch):
    monkeypatch.setattr(migration, "HEARTBEATS_END_SECONDS", 0.1)
    await stores[1].commit({"replica/earlier": ""}, ttl=60)
    with pytest.raises(StoreUnusable, match=r"earlier release is still running.*Stop every"):
        await migrate(stores[0], STEPS)
    assert (await stores[0].stored_format(), await stores[0].scan("count/")) == (1, OLD)

    monkeypatch.undo()
    await stores[1].commit({"replica/earlier": ""}, ttl=0.1)  # It was killed.
    await migrate(stores[0], STEPS)
    assert await stores[0].scan("count/") == NEW
