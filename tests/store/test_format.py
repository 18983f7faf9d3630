import sqlite3
import stat
from contextlib import closing

import pytest
import redis

from appium_mcp_store import StoreUnusable, make_store, open_store


async def test_a_newer_format_is_refused(tmp_path, store_url):
    await (await open_store(tmp_path, store_url)).close()
    if store_url:
        with redis.from_url(store_url) as client:
            assert client.set("appium-mcp:format", 4, get=True) == b"3"
    else:
        with closing(sqlite3.connect(tmp_path / "store.sqlite3")) as database:
            assert database.execute("PRAGMA user_version").fetchone() == (3,)
            database.execute("PRAGMA user_version = 4")
    with pytest.raises(StoreUnusable, match=r"format 4.*Upgrade"):
        await open_store(tmp_path, store_url)


async def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "store.sqlite3").write_text("notes " * 100)
    with pytest.raises(StoreUnusable, match=r"store\.sqlite3 cannot be opened"):
        await open_store(tmp_path)
    assert (tmp_path / "store.sqlite3").read_text() == "notes " * 100


async def test_only_its_user_can_read_the_state(tmp_path):
    await (await open_store(tmp_path / "new")).close()
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o700
    assert stat.S_IMODE((tmp_path / "new" / "store.sqlite3").stat().st_mode) == 0o600


@pytest.mark.parametrize("rest", [":port", "/0?unheard_of=1", "/0?socket_timeout=soon"])
def test_a_redis_url_that_cannot_work_is_refused_before_it_is_tried(tmp_path, rest):
    with pytest.raises(StoreUnusable, match="not a usable Redis URL"):
        make_store(tmp_path, f"redis://127.0.0.1{rest}")
