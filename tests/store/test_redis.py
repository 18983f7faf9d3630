import asyncio
import signal
from contextlib import suppress

import pytest
from redis.asyncio import Redis

from appium_mcp_store import StoreUnavailable, open_store
from appium_mcp_store.redis import locks
from tests.cli.join.hosts import Wire
from tests.support.lab import until
from tests.support.redis_server import RedisServer

pytestmark = pytest.mark.real


@pytest.fixture
async def stores(tmp_path, redis_server):
    opened = [await open_store(tmp_path, redis_server.url) for _ in range(2)]
    yield opened
    for each in opened:
        await each.close()


async def test_a_watcher_catches_up_after_redis_restarts(stores, redis_server):
    here, there = stores
    seen = {}
    await here.watch("w/", seen.__setitem__)
    await there.commit({"w/before": "1"})
    redis_server.kill()
    with pytest.raises(StoreUnavailable):
        await here.get("w/before")
    redis_server.start()

    async def written():
        with suppress(StoreUnavailable):
            return await there.commit({"w/before": None, "w/after": "2"})

    await until(written)
    await until(lambda: seen.get("w/after"))
    assert seen["w/before"] is None


@pytest.mark.promise(25)
async def test_no_local_copy_answers_for_a_frozen_redis(stores, redis_server):
    store = stores[0]
    await store.commit({"key": "valid"})
    assert await store.get("key", cached=True) == "valid"
    redis_server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(StoreUnavailable, match="no answer in time"):
        await store.sweep()
    with pytest.raises(StoreUnavailable):
        await store.get("key", cached=True)


async def test_a_lock_that_ran_out_is_lost_only_if_another_replica_came(stores, monkeypatch):
    monkeypatch.setattr(locks, "LOCK_SECONDS", 0.2)
    here, there = stores
    async with here.lock("session") as lock:
        await asyncio.sleep(0.25)
        assert await lock.still_held()
        async with there.lock("session"):
            pass
        assert not await lock.still_held()


@pytest.mark.promise(25)
async def test_writes_go_to_the_new_primary_after_a_demotion_that_closes_nothing(
    tmp_path, redis_server
):
    promoted = RedisServer(tmp_path / "promoted")
    promoted.start()
    try:
        async with Wire(redis_server.port) as name:
            store, seen = await open_store(tmp_path, name.origin.replace("http", "redis")), {}
            await store.watch("w/", seen.__setitem__)
            await asyncio.gather(*(store.commit({f"w/{n}": "before"}) for n in range(8)))
            name.port = promoted.port
            async with Redis.from_url(redis_server.url) as demoted:
                await demoted.replicaof("127.0.0.1", promoted.port)

            with pytest.raises(StoreUnavailable, match="read only"):
                await store.commit({"w/refused": "1"})

            async def written():
                with suppress(StoreUnavailable):
                    return await store.commit({"w/after": "2"})

            await until(written)
            assert (seen["w/after"], await store.get("w/refused")) == ("2", None)
            await store.close()
    finally:
        promoted.kill()
