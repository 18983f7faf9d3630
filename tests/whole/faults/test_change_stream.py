"""A replica's copy of the pool stays true, whatever happens to Redis's stream of changes."""

import pytest
import redis

from appium_mcp_store import open_store
from tests.support.lab import until

pytestmark = pytest.mark.real


@pytest.fixture
async def store(tmp_path, redis_server):
    store = await open_store(tmp_path, redis_server.url)
    yield store
    await store.close()


async def test_redis_is_emptied_and_counts_past_its_old_revision(store, redis_server):
    seen = {}
    await store.watch("w/", seen.__setitem__)
    await store.commit({"w/before": "1"})
    with redis.from_url(redis_server.url) as client:
        client.flushall()
    for name in ("w/one", "w/two"):
        await store.commit({name: "2"})
    await until(lambda: seen == {"w/before": None, "w/one": "2", "w/two": "2"})


async def test_a_record_that_cannot_be_read_does_not_stop_the_others(store):
    seen = {}
    await store.commit({"w/a": "from a later release", "w/b": "1"})
    await store.watch("w/", lambda key, value: seen.update({key: int(value)}))
    await store.commit({"w/c": "2"})
    assert seen == {"w/b": 1, "w/c": 2}
