"""Snapshots of either store, and filling an empty one."""

import time

import pytest

from appium_mcp_store import StoreUnavailable, StoreUnusable, open_store, snapshots_of
from appium_mcp_store.interface import FORMAT_VERSION, Row, StoreNotEmpty
from appium_mcp_store.redis import snapshots as on_redis

MANY = {f"{folder}/{n:04}": f"é {n}" for folder in ("a", "archive") for n in range(1200)}
ROWS = [Row(key, value) for key, value in MANY.items()]


@pytest.fixture
def snapshots(tmp_path, store_url):
    return snapshots_of(tmp_path, store_url)


@pytest.fixture
async def store(tmp_path, store_url):
    opened = await open_store(tmp_path, store_url)
    yield opened
    await opened.close()


async def contents(snapshots):
    async with snapshots.take() as snapshot:
        return {row.key: row.value async for row in snapshot.rows}


async def test_commits_that_land_while_it_is_read_are_not_in_it(store, snapshots):
    before = {**MANY, "archive/empty": "", "z/empty": ""}
    await store.commit(before)
    async with snapshots.take() as snapshot:
        rows = [await anext(snapshot.rows)]
        for folder in ("a", "archive"):
            changed = {f"{folder}/0000": "later", f"{folder}/1100": "later", f"{folder}/1101": None}
            assert await store.commit({**changed, f"{folder}/new": "later"})
            assert await store.commit({f"{folder}/1100": "later still", "archive/empty": None})
        rows += [row async for row in snapshot.rows]
    assert {(row.key, row.value) for row in rows} == set(before.items())
    assert (await contents(snapshots))["a/1100"] == "later still"


async def test_a_key_expires_when_it_would_have(tmp_path, store_url, snapshots):
    now = time.time()
    await snapshots.fill(2, [Row("a/soon", "", now + 500), Row("a/past", "", now - 1), *ROWS[-1:]])
    store = await open_store(tmp_path, store_url)
    assert (await store.stored_format(), list(await store.scan("a/"))) == (2, ["a/soon"])
    await store.close()
    async with snapshots.take() as snapshot:
        expiries = {row.key: row.expires_at async for row in snapshot.rows}
    assert expiries["a/soon"] == pytest.approx(now + 500, abs=0.1)
    assert expiries[ROWS[-1].key] is None


@pytest.mark.parametrize("key", ["auth/keys/ci", "archive/entry/1"])
async def test_a_store_with_anything_that_lasts_is_not_filled(store, snapshots, key):
    await store.commit({key: "kept"})
    for attempt in (snapshots.require_empty(), snapshots.fill(FORMAT_VERSION, ROWS)):
        with pytest.raises(StoreNotEmpty):
            await attempt
    assert await contents(snapshots) == {key: "kept"}


def failing_rows():
    yield from ROWS
    raise OSError("The disk went away")


@pytest.mark.promise(41)
async def test_a_fill_that_fails_leaves_the_store_empty(snapshots):
    with pytest.raises(OSError, match="went away"):
        await snapshots.fill(FORMAT_VERSION, failing_rows())
    assert await contents(snapshots) == {}
    await snapshots.fill(FORMAT_VERSION, ROWS)
    assert await contents(snapshots) == MANY


@pytest.mark.real
@pytest.mark.promise(41)
async def test_a_fill_that_redis_did_not_see_the_end_of_is_refused_until_it_is_done_again(
    tmp_path, redis_server
):
    def rows_until_a_kill():
        yield from ROWS
        redis_server.kill()

    snapshots = snapshots_of(tmp_path, redis_server.url)
    with pytest.raises(StoreUnavailable):
        await snapshots.fill(FORMAT_VERSION, rows_until_a_kill())
    redis_server.start()
    with pytest.raises(StoreUnusable, match="restore that has not finished"):
        await open_store(tmp_path, redis_server.url)
    await snapshots.fill(FORMAT_VERSION, [Row("b/only", "this")])
    assert await contents(snapshots) == {"b/only": "this"}


@pytest.mark.real
async def test_a_snapshot_of_redis_that_another_overtook_fails(tmp_path, redis_server, monkeypatch):
    monkeypatch.setattr(on_redis, "PAGE_ROWS", 1)
    snapshots = snapshots_of(tmp_path, redis_server.url)
    await snapshots.fill(FORMAT_VERSION, ROWS[:3])
    async with snapshots.take() as first:
        await anext(first.rows)
        assert len(await contents(snapshots)) == 3
        with pytest.raises(StoreUnavailable, match="overtaken"):
            await anext(first.rows)
