"""A Redis store is read and filled a page at a time, since a script holds up every replica.

The pages still show one moment. A key that a commit has touched since the snapshot began is left
out of them, and comes at the end as that commit found it. A store that is being filled has a format
that every release refuses.
"""

import json
import secrets
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any, Literal

from appium_mcp_store.interface import (
    BEING_RESTORED,
    FORMAT_VERSION,
    Row,
    Snapshot,
    StoreNotEmpty,
    StoreUnavailable,
    StoreUnusable,
    check_format,
)
from appium_mcp_store.migration import HEARTBEATS
from appium_mcp_store.redis import scripts
from appium_mcp_store.redis.link import Link

PAGE_ROWS = 500
PAGE_BYTES = 2**20
ABANDONED_AFTER_SECONDS = 300
"""Commits stop noting what they replace once nobody has read a page for this long."""

# The field '' of `replaced`, which is no key, names the snapshot's reader.
_BEGIN = f"""{scripts.ROWS_PRELUDE}
redis.call('UNLINK', replaced)
redis.call('HSET', replaced, '', ARGV[1])
redis.call('EXPIRE', replaced, {ABANDONED_AFTER_SECONDS})
"""

_AS_READER = f"""{scripts.ROWS_PRELUDE}
if redis.call('HGET', replaced, '') ~= ARGV[1] then
    return redis.error_reply('this backup was overtaken by another, or paused for too long')
end
redis.call('EXPIRE', replaced, {ABANDONED_AFTER_SECONDS})
"""

_UNTOUCHED_PAGE = f"""{_AS_READER}
local page, bytes = {{false}}, 0
local after = '(' .. ARGV[3]
for _, name in ipairs(redis.call('ZRANGEBYLEX', ns .. ARGV[2], after, '+', 'LIMIT', 0, ARGV[4])) do
    page[1] = name
    if redis.call('HEXISTS', replaced, name) == 0 then
        page[#page + 1] = row(name)
        bytes = bytes + #(page[#page][2] or '')
        if bytes > {PAGE_BYTES} then break end
    end
end
return cjson.encode(page)
"""

_REPLACED_PAGE = f"{_AS_READER}return redis.call('HSCAN', replaced, ARGV[2], 'COUNT', 100)"
_END = f"{_AS_READER}redis.call('UNLINK', replaced)"

_EMPTINESS = f"""{scripts.ROWS_PRELUDE}
local function may_fill()
    return tonumber(redis.call('GET', ns .. 'format')) == {BEING_RESTORED}
        or redis.call('ZCARD', ns .. 'index') == redis.call('ZCARD', ns .. 'expiry')
        and redis.call('EXISTS', archive_keys) == 0
end
"""

_MAY_FILL = f"{_EMPTINESS}return may_fill() and 1 or 0"

_BEGIN_FILLING = f"""{_EMPTINESS}
if not may_fill() then return 0 end
redis.call('MSET', ns .. 'format', {BEING_RESTORED}, ns .. 'filler', ARGV[1])
return 1
"""

_AS_FILLER = f"""{scripts.ROWS_PRELUDE}
if redis.call('GET', ns .. 'filler') ~= ARGV[1] then
    return redis.error_reply('this restore was overtaken by another')
end
"""

_ERASE_PAGE = f"""{_AS_FILLER}
redis.call('UNLINK', archive_keys, archive_values, ns .. 'expiry')
local popped = redis.call('ZPOPMIN', ns .. 'index', {PAGE_ROWS})
for at = 1, #popped, 2 do redis.call('UNLINK', ns .. 'value:' .. popped[at]) end
return #popped
"""

_FILL_PAGE = f"""{_AS_FILLER}
for _, each in ipairs(cjson.decode(ARGV[2])) do
    local name, value, expires = unpack(each)
    if in_archive(name) then
        archive(name, value)
    else
        redis.call('SET', ns .. 'value:' .. name, value)
        redis.call('ZADD', ns .. 'index', 0, name)
        if expires ~= cjson.null then
            redis.call('PEXPIREAT', ns .. 'value:' .. name, expires)
            redis.call('ZADD', ns .. 'expiry', expires, name)
        end
    end
end
"""

_END_FILLING = f"""{_AS_FILLER}
redis.call('DEL', ns .. 'filler')
redis.call('SET', ns .. 'format', ARGV[2])
"""


class RedisSnapshots:
    def __init__(self, url: str) -> None:
        self._url = url

    @asynccontextmanager
    async def take(self) -> AsyncIterator[Snapshot]:
        async with aclosing(Link(self._url)) as link:
            check_format(found := int(await link.run(scripts.FORMAT)), "Redis")
            _, _, *running = json.loads(await link.run(scripts.SCAN, HEARTBEATS))
            if running and found < FORMAT_VERSION:  # Its commits would note nothing.
                raise StoreUnusable(
                    "An earlier release is running on this Redis. Stop every server, and then "
                    "back it up."
                )
            await link.run(_BEGIN, reader := secrets.token_hex(8))
            try:
                yield Snapshot(found, _rows(link, reader))
            finally:
                with suppress(StoreUnavailable):  # It also ends by itself.
                    await link.run(_END, reader)

    async def require_empty(self) -> None:
        async with aclosing(Link(self._url)) as link:
            if not await link.run(_MAY_FILL):
                raise StoreNotEmpty("Redis")

    async def fill(self, store_format: int, rows: Iterable[Row]) -> None:
        async with aclosing(Link(self._url)) as link:
            if not await link.run(_BEGIN_FILLING, filler := secrets.token_hex(8)):
                raise StoreNotEmpty("Redis")
            try:
                await _erase(link, filler)  # What an interrupted restore left.
                for page in _pages(rows):
                    await link.run(_FILL_PAGE, filler, page)
            except BaseException:
                with suppress(StoreUnavailable):  # Then it stays marked, for the next restore.
                    await _erase(link, filler)
                    await link.run(_END_FILLING, filler, FORMAT_VERSION)
                raise
            await link.run(_END_FILLING, filler, store_format)


async def _rows(link: Link, reader: str) -> AsyncIterator[Row]:
    for index in ("index", "archive-keys"):
        last: str | Literal[False] = ""
        while last is not False:
            last, *page = json.loads(
                await link.run(_UNTOUCHED_PAGE, reader, index, last, PAGE_ROWS)
            )
            for row in _present(page):
                yield row
    cursor = None
    while cursor != "0":
        cursor, fields = await link.run(_REPLACED_PAGE, reader, cursor or "0")
        noted = zip(fields[::2], fields[1::2], strict=True)
        for row in _present(json.loads(text) for key, text in noted if key):
            yield row


def _present(rows: Iterable[list[Any]]) -> Iterator[Row]:
    for key, value, expires_ms in rows:
        if value is not False:
            yield Row(key, value, expires_ms / 1000 if expires_ms else None)


def _pages(rows: Iterable[Row]) -> Iterator[str]:
    page, size = [], 0
    for row in rows:
        # As text, because Lua would write so long a number with an exponent.
        expires_ms = None if row.expires_at is None else str(round(row.expires_at * 1000))
        page.append((row.key, row.value, expires_ms))
        size += len(row.value)
        if len(page) == PAGE_ROWS or size > PAGE_BYTES:
            yield json.dumps(page)
            page, size = [], 0
    yield json.dumps(page)


async def _erase(link: Link, filler: str) -> None:
    while await link.run(_ERASE_PAGE, filler):
        pass
