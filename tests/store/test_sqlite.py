"""Several processes on one file. A connection of the test's own stands for a paused writer."""

import asyncio
import os
import sqlite3
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from appium_mcp_store import open_store
from appium_mcp_store.sqlite import changes, database, locks
from tests.support.lab import until


@contextmanager
def in_a_write(home):
    with closing(sqlite3.connect(home / "store.sqlite3", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@pytest.fixture
async def stores(tmp_path):
    opened = [await open_store(tmp_path) for _ in range(2)]
    yield opened
    for each in opened:
        await each.close()


async def test_writes_wait_for_the_lock_in_order_while_the_loop_runs(stores, tmp_path):
    store, seen = stores[0], []
    await store.watch("w/", lambda _, value: seen.append(value))
    with in_a_write(tmp_path):
        writes = [asyncio.create_task(store.commit({"w/it": each})) for each in "abc"]
        await asyncio.sleep(0.02)
        assert await store.get("w/it") is None
    await store.commit({"w/it": "d"})
    assert await asyncio.gather(*writes) == [True] * 3
    assert seen == list("abcd")


@pytest.mark.promise(25)
async def test_a_paused_writer_makes_the_server_unavailable_and_not_dead(driving, monkeypatch):
    lab, caller = driving.lab, driving.caller
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.1)

    async def status(route):
        async with lab.http.get(lab.origin + route) as response:
            return response.status

    async def not_ready():
        return await status("/ready") == 503

    with in_a_write(lab.server.settings.home):
        await until(not_ready)
        assert await status("/health") == 200
        error = await caller.refused("appium_gesture", action="tap", x=1, y=1)
        assert (error["code"], error["retryable"], lab.commands()) == ("unavailable", True, [])
    assert await status("/ready") == 200
    await caller.call("appium_gesture", action="tap", x=1, y=1)


async def test_a_process_that_was_silent_for_too_long_reloads(stores, tmp_path, monkeypatch):
    silent, other = stores
    seen = {}
    monkeypatch.setattr(changes, "REGISTRATION_SECONDS", 0.01)
    await silent.watch("w/", seen.__setitem__)
    await other.commit({"w/logged": "1"})
    await asyncio.sleep(0.02)
    await other.watch("w/", lambda *_: None)
    await other.commit({"w/not-logged": "2"})
    with closing(sqlite3.connect(tmp_path / "store.sqlite3")) as file:
        assert file.execute("SELECT * FROM changes").fetchall() == []
    await silent.sweep()
    assert seen == {"w/logged": "1", "w/not-logged": "2"}


@pytest.mark.promise(29)
async def test_a_lock_is_taken_over_only_from_a_process_that_has_stopped_sweeping(stores, tmp_path):
    here, there = stores

    def let_it_age():
        (file,) = set(tmp_path.glob("*-lock-*")) - set(tmp_path.glob("*-lock-holder-*"))
        os.utime(file, (0, 0))

    async def take_over(lock):
        async with there.lock("session") as theirs:
            return await lock.still_held(), await theirs.still_held()

    async with here.lock("session") as lock:
        let_it_age()
        await here.sweep()
        waiting = asyncio.create_task(take_over(lock))
        await asyncio.sleep(3 * locks.POLL_SECONDS)
        assert not waiting.done()
        let_it_age()
        assert await waiting == (False, True)
    await here.sweep()
    await there.sweep()
    assert not list(tmp_path.glob("*-lock-*"))


async def hold_briefly(store):
    async with store.lock("session") as lock:
        return await lock.still_held()


@pytest.fixture
async def alone(stores):
    """A server that has left a lock's link in place."""
    await stores[0].sweep()
    assert await hold_briefly(stores[0])
    return stores[0]


async def test_a_server_that_was_alone_lets_a_newcomer_in_at_its_next_sweep(alone, stores):
    waiting = asyncio.create_task(hold_briefly(stores[1]))
    await asyncio.sleep(3 * locks.POLL_SECONDS)
    assert (await hold_briefly(alone), waiting.done()) == (True, False)
    await alone.sweep()
    assert await waiting


async def test_beside_another_server_no_link_is_left_in_place(stores, tmp_path):
    for each in stores:
        await each.watch("w/", lambda *_: None)
    for each in stores:
        await each.sweep()
        assert await hold_briefly(each)
        assert set(tmp_path.glob("*-lock-*")) == set(tmp_path.glob("*-lock-holder-*"))


@pytest.mark.promise(29)
async def test_a_link_left_in_place_counts_for_nothing_after_a_pause(
    alone, stores, tmp_path, monkeypatch
):
    for file in tmp_path.glob("*-lock-*"):
        os.utime(file, (0, 0))
    async with stores[1].lock("session") as theirs:
        monkeypatch.setattr(locks, "time", SimpleNamespace(time=lambda: time.time() + 1.1))
        await stores[1].sweep()
        waiting = asyncio.create_task(hold_briefly(alone))
        await asyncio.sleep(0)
        assert (waiting.done(), await theirs.still_held()) == (False, True)
    assert await waiting
