"""The Lua that makes each operation atomic and one round trip.

Beside each value there are two sorted sets: `index` for scans by prefix, and `expiry`, by which
expired keys leave the index. Every commit gets the next revision and is published with it.

The archive has a sorted set of its keys, and a hash of those of its values that are not empty.

While a snapshot is being read, each commit first notes in a hash what it is about to replace.
"""

from appium_mcp_store.interface import ARCHIVE, FORMAT_VERSION

NAMESPACE = "appium-mcp:"
MAX_PUBLISHED_BYTES = 16 * 1024
"""A longer value is announced as `true`; watched values are far shorter."""
LAPSED_LOCK_MS = 3_600_000
"""A lock that has run out still names its holder this long, who may go on if nobody else came."""

PRELUDE = f"""
local ns = '{NAMESPACE}'
local function revision() return tonumber(redis.call('GET', ns .. 'revision') or 0) end
local function now()
    local time = redis.call('TIME')
    return time[1] * 1000 + math.floor(time[2] / 1000)
end
"""

ARCHIVE_PRELUDE = f"""
local archive_keys, archive_values = ns .. 'archive-keys', ns .. 'archive-values'
local function in_archive(name) return string.sub(name, 1, {len(ARCHIVE)}) == '{ARCHIVE}' end
local function archived(name)
    return redis.call('HGET', archive_values, name)
        or (redis.call('ZSCORE', archive_keys, name) and '')
end
local function archive(name, value)
    if value == cjson.null then redis.call('ZREM', archive_keys, name)
    else redis.call('ZADD', archive_keys, 0, name) end
    if value == cjson.null or value == '' then redis.call('HDEL', archive_values, name)
    else redis.call('HSET', archive_values, name, value) end
end
"""

FORMAT = f"""{PRELUDE}
redis.call('SET', ns .. 'format', {FORMAT_VERSION}, 'NX')
return tonumber(redis.call('GET', ns .. 'format'))
"""

STAMP_FORMAT = f"""{PRELUDE}
redis.call('SET', ns .. 'format', {FORMAT_VERSION})
"""

GET = f"""{PRELUDE}
local key = ns .. 'value:' .. ARGV[1]
return {{revision(), redis.call('PTTL', key), redis.call('GET', key)}}
"""

SCAN = f"""{PRELUDE}
local found = {{revision(), -1}}
local last = string.sub(ARGV[1], 1, -2) .. '0'
for _, name in ipairs(redis.call('ZRANGEBYLEX', ns .. 'index', '[' .. ARGV[1], '(' .. last)) do
    local value = redis.call('GET', ns .. 'value:' .. name)
    if value then
        local life = redis.call('PTTL', ns .. 'value:' .. name)
        if life >= 0 and (found[2] < 0 or life < found[2]) then found[2] = life end
        found[#found + 1] = name
        found[#found + 1] = value
    end
end
return cjson.encode(found)
"""

ARCHIVE_KEYS = f"""{PRELUDE}{ARCHIVE_PRELUDE}
local below, lowest = '(' .. ARGV[2], '[' .. ARGV[1]
return cjson.encode(redis.call('ZREVRANGEBYLEX', archive_keys, below, lowest, 'LIMIT', 0, ARGV[3]))
"""

ARCHIVE_VALUES = f"""{PRELUDE}{ARCHIVE_PRELUDE}
local found = {{}}
for at, name in ipairs(cjson.decode(ARGV[1])) do found[at] = archived(name) or cjson.null end
return cjson.encode(found)
"""

ROWS_PRELUDE = f"""{PRELUDE}{ARCHIVE_PRELUDE}
local replaced = ns .. 'snapshot'
local function row(name)
    if in_archive(name) then return {{name, archived(name), false}} end
    local key = ns .. 'value:' .. name
    local life = redis.call('PTTL', key)
    return {{name, redis.call('GET', key), life >= 0 and now() + life}}
end
"""
"""A row is a key, its value and when it expires, with `false` for either that it lacks."""

COMMIT = f"""{ROWS_PRELUDE}
local channel, life = ARGV[1], tonumber(ARGV[4])
local changes = cjson.decode(ARGV[2])
for name, wanted in pairs(cjson.decode(ARGV[3])) do
    local value = in_archive(name) and archived(name) or redis.call('GET', ns .. 'value:' .. name)
    if (value or cjson.null) ~= wanted then return {{revision(), 0}} end
end
if redis.call('EXISTS', replaced) == 1 then
    for name in pairs(changes) do redis.call('HSETNX', replaced, name, cjson.encode(row(name))) end
end
for name, value in pairs(changes) do
    if in_archive(name) then
        archive(name, value)
        changes[name] = nil
    end
end
local next_revision = redis.call('INCR', ns .. 'revision')
for name, value in pairs(changes) do
    local key = ns .. 'value:' .. name
    redis.call('ZREM', ns .. 'expiry', name)
    if value == cjson.null then
        redis.call('DEL', key)
        redis.call('ZREM', ns .. 'index', name)
    else
        redis.call('SET', key, value)
        redis.call('ZADD', ns .. 'index', 0, name)
        if life > 0 then
            redis.call('PEXPIRE', key, life)
            redis.call('ZADD', ns .. 'expiry', now() + life, name)
        end
        if #value > {MAX_PUBLISHED_BYTES} then changes[name] = true end
    end
end
redis.call('PUBLISH', channel, cjson.encode({{next_revision, changes}}))
return {{next_revision, 1}}
"""

SWEEP = f"""{PRELUDE}
local expired = redis.call('ZRANGEBYSCORE', ns .. 'expiry', 0, now() - 1, 'LIMIT', 0, 5000)
for _, name in ipairs(expired) do
    redis.call('ZREM', ns .. 'expiry', name)
    redis.call('ZREM', ns .. 'index', name)
end
return revision()
"""

LOCK = f"""{PRELUDE}
local key = ns .. 'lock:' .. ARGV[1]
if redis.call('PTTL', key) > {LAPSED_LOCK_MS} then return {{revision(), 0}} end
redis.call('SET', key, ARGV[2], 'PX', ARGV[3] + {LAPSED_LOCK_MS})
return {{revision(), 1}}
"""

RENEW_LOCKS = f"""{PRELUDE}
local lost = {{revision()}}
for name, holder in pairs(cjson.decode(ARGV[1])) do
    local key = ns .. 'lock:' .. name
    if redis.call('GET', key) == holder then
        redis.call('PEXPIRE', key, ARGV[2] + {LAPSED_LOCK_MS})
    else
        lost[#lost + 1] = name
    end
end
return lost
"""

UNLOCK = f"""{PRELUDE}
local key = ns .. 'lock:' .. ARGV[1]
if redis.call('GET', key) == ARGV[2] then redis.call('DEL', key) end
"""
