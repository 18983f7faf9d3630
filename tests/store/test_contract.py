"""What both stores must do. Two stores on the same data stand for two processes."""

import asyncio

import pytest

from appium_mcp_store import key_part, open_store
from tests.support.lab import until
from tests.support.redis_server import RedisServer


@pytest.fixture(
    params=[
        "sqlite",
        *(
            pytest.param(each, marks=pytest.mark.real)
            for each in ("redis", "valkey", "redis over TLS")
        ),
    ]
)
def store_url(request, tmp_path):
    if request.param == "sqlite":
        yield None
        return
    certificate = request.getfixturevalue("certificate") if "TLS" in request.param else None
    server = RedisServer(tmp_path / "redis", f"{request.param.split()[0]}-server", certificate)
    server.start()
    yield server.url
    server.kill()


@pytest.fixture
async def stores(tmp_path, store_url):
    opened = [await open_store(tmp_path / "home", store_url) for _ in range(2)]
    yield opened
    for each in opened:
        await each.close()


@pytest.fixture
def store(stores):
    return stores[0]


@pytest.mark.parametrize("value", ["", "plain", "Ünï 日本語 😀", 'a "b" \\ \0 \n', "x" * 100_000])
async def test_a_value_comes_back_as_it_was(store, value):
    key = f"a/{key_part(value[:50])}"
    assert await store.get(key) is None
    await store.commit({key: value})
    assert await store.get(key) == await store.get(key, cached=True) == value
    assert await store.commit({key: None}, expect={key: value})
    assert await store.get(key, cached=True) is None


async def test_a_commit_is_all_or_nothing(store):
    await store.commit({"a": "1", "b": "1"})
    assert not await store.commit({"a": "2", "c": "2"}, expect={"a": "1", "b": "0"})
    assert not await store.commit({"c": "2"}, expect={"b": None})
    assert [await store.get(key) for key in "abc"] == ["1", "1", None]
    assert await store.commit({"a": "2", "b": None}, expect={"a": "1", "c": None})
    assert [await store.get(key) for key in "abc"] == ["2", None, None]


async def test_of_many_racing_claims_one_wins(stores):
    claims = (stores[n % 2].commit({"it": str(n)}, expect={"it": None}) for n in range(40))
    won = await asyncio.gather(*claims)
    assert won.count(True) == 1
    assert await stores[1].get("it") == str(won.index(True))


async def test_a_scan_gives_one_folder_in_order(store):
    await store.commit(dict.fromkeys(["a/2", "a/1", "a/1/deep", "a", "a0", "ab/1", "a/é"], "v"))
    assert list(await store.scan("a/")) == ["a/1", "a/1/deep", "a/2", "a/é"]


async def test_the_archive_gives_the_last_keys_of_a_range_and_their_values(stores):
    here, there = stores
    values = {"archive/a/1": "", "archive/a/2": "x" * 50_000, "archive/a/3": "é", "archive/b": "b"}
    await here.commit(values)
    keys = await there.archive_keys("archive/a/1", "archive/b", 9)
    assert keys == ["archive/a/3", "archive/a/2", "archive/a/1"]
    assert await there.archive_keys("archive/a/", "archive/a/3", 1) == ["archive/a/2"]
    assert await there.archive_keys("archive/b", "archive/a", 9) == []
    assert await there.archive_values(["archive/none", *values]) == [None, *values.values()]
    assert await there.archive_values([]) == []

    await here.commit({"archive/a/1": None, "archive/a/2": "", "archive/a/3": None})
    assert await there.archive_keys("archive/a/", "archive/b", 9) == ["archive/a/2"]
    assert await there.archive_values(list(values)) == [None, "", None, "b"]


async def test_one_commit_covers_the_archive_and_the_rest(store):
    await store.commit({"archive/empty": "", "archive/full": "1"})
    both = {"archive/new": "2", "plain": "2"}
    for wrong in ({"archive/empty": None}, {"archive/full": ""}, {"archive/no": ""}, {"no": ""}):
        assert not await store.commit(both, expect=wrong)
    assert await store.archive_values(["archive/new"]) == [await store.get("plain")] == [None]
    right = {"archive/empty": "", "archive/full": "1", "archive/no": None}
    assert await store.commit(both, expect=right)
    assert await store.archive_values(["archive/new"]) == [await store.get("plain")] == ["2"]


async def test_the_archive_is_apart_from_scans_watches_and_expiry(stores):
    here, there = stores
    seen = []
    await here.watch("archive/", lambda *change: seen.append(change))
    await there.commit({"archive/a": "1", "brief": "1"}, ttl=0.01)

    async def gone():
        return await here.get("brief") is None

    await until(gone)
    await here.sweep()
    await here.commit({"archive/b": "2"})
    assert (seen, await here.scan("archive/")) == ([], {})
    assert await here.archive_values(["archive/a", "archive/b"]) == ["1", "2"]


async def test_what_has_expired_is_gone_for_every_operation(store):
    await store.commit({"a/brief": "1"}, ttl=0.2)
    await store.commit({"a/renewed": "1"}, ttl=0.2)
    await store.commit({"a/renewed": "2"})
    await store.get("a/brief", cached=True)
    await store.scan("a/", cached=True)

    async def gone():
        return await store.get("a/brief", cached=True) is None

    await until(gone)
    await asyncio.sleep(0.01)
    await store.sweep()
    assert await store.scan("a/", cached=True) == {"a/renewed": "2"}
    assert await store.commit({"a/brief": "again"}, expect={"a/brief": None})


async def test_a_write_elsewhere_ends_a_local_copy(stores):
    here, there = stores
    assert await here.get("a/1", cached=True) is None
    assert await here.scan("a/", cached=True) == {}
    await there.commit({"a/1": "new"})
    await asyncio.sleep(0)  # As any request that comes after the write does.
    async with here.lock("anything"):
        assert await here.get("a/1", cached=True) == "new"
        assert await here.scan("a/", cached=True) == {"a/1": "new"}


async def test_a_watcher_has_seen_everything_when_a_commit_returns(stores):
    here, there = stores
    await there.commit({"w/old": "1", "other": "1"})
    seen = []
    await here.watch("w/", lambda *change: seen.append(change))
    await there.commit({"w/theirs": "x" * 50_000})
    await here.commit({"w/old": None})
    assert seen == [("w/old", "1"), ("w/theirs", "x" * 50_000), ("w/old", None)]


async def test_a_lock_is_taken_in_order_and_survives_cancellation(store):
    order = []

    async def take(number):
        async with store.lock("session"):
            order.append(number)
            await asyncio.sleep(0)
            order.append(number)

    takers = [asyncio.create_task(take(number)) for number in range(5)]
    await asyncio.sleep(0)
    takers[2].cancel()
    await asyncio.wait(takers)
    assert order == [0, 0, 1, 1, 3, 3, 4, 4]


async def test_a_watcher_hears_of_a_key_that_came_and_went_elsewhere(stores):
    here, there = stores
    seen = []
    await here.watch("w/", lambda *change: seen.append(change))
    for value in ("brief", None):
        await there.commit({"w/signal": value})
    await here.sweep()
    assert seen == [("w/signal", "brief"), ("w/signal", None)]


@pytest.mark.promise(21)
async def test_a_lock_keeps_another_replica_out(stores):
    inside, most = 0, 0

    async def take(store):
        nonlocal inside, most
        async with store.lock("session"):
            inside += 1
            await asyncio.sleep(0.001)
            most = max(most, inside)
            inside -= 1

    await asyncio.gather(*(take(stores[n % 2]) for n in range(20)))
    assert most == 1


async def test_a_lock_is_held_until_it_is_released(store):
    async with store.lock("session") as lock:
        assert await lock.still_held()
    assert not await lock.still_held()
