"""Listing, blocking and unblocking callers: what the `callers` command and its tool share."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from appium_mcp_auth.blocks import Blocks
from appium_mcp_auth.keys.store import KeyStore
from appium_mcp_base.identity import Identity
from appium_mcp_base.times import iso_time
from appium_mcp_store import Store, key_part
from appium_mcp_store.records import by_name

KEPT_SECONDS = 400 * 24 * 3600
MAX_REMEMBERED = 10_000

_FOLDER = "auth/names/"


@dataclass(frozen=True, slots=True)
class Blocked:
    known: bool
    """False where no key, sign-in or earlier block has that id, as after a typing mistake."""
    revoked_keys: list[str]


class CallerDirectory:
    def __init__(self, store: Store, keys: KeyStore, clock: Callable[[], float]) -> None:
        self.blocks, self.names = Blocks(store), Names(store)
        self._keys = keys
        self._clock = clock

    async def block(self, caller: str, by: str | None, reason: str | None) -> Blocked:
        """Repeating it finishes one that was cut short. Servers take back the devices."""
        known = caller in await self.names.all() or any(
            key.identity.id == caller for key in await self._keys.all()
        )
        # The block comes first: from then on the caller can save no key that the search misses.
        await self.blocks.begin(caller, self._clock(), by, reason)
        return Blocked(known, await self._keys.revoke_made_by(caller))

    async def listing(self, devices: dict[str, list[str]]) -> list[dict[str, Any]]:
        """The blocked first, and then by name. `devices` are those held, by caller."""
        names, blocks, now = await self.names.all(), await self.blocks.current(), self._clock()
        active = [key for key in await self._keys.all() if not key.has_ended(now)]
        keys = Counter(key.identity.id for key in active)
        made: dict[str, list[str]] = {}
        for key in active:
            for maker in key.makers:
                made.setdefault(maker, []).append(key.record.id)
        rows: list[dict[str, Any]] = []
        for caller in {*names, *blocks, *keys, *devices}:
            block = blocks.get(caller)
            row = {
                "caller": caller,
                "name": names.get(caller) or subject_of(caller),
                "blocked": block is not None,
                "keys": keys[caller],
                "madeKeys": made.get(caller, []),
                "devices": devices.get(caller, []),
                "blockedAt": block and iso_time(block.since or 0, "seconds"),
                "blockedBy": block and block.by,
                "blockedByName": block and block.by and names.get(block.by),
                "reason": block and block.reason,
            }
            rows.append({field: value for field, value in row.items() if value is not None})
        return sorted(
            rows, key=lambda row: (not row["blocked"], row["name"].casefold(), row["caller"])
        )


def subject_of(caller: str) -> str:
    return caller.partition("#" if caller.startswith("oauth:") else ":")[2]


class Names:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._written: set[tuple[str, str]] = set()

    async def find(self, caller: str) -> str | None:
        """None for a key's subject, which is its own name, and for a CI job."""
        if not caller.startswith("oauth:"):
            return None
        return await self._store.get(_place(caller), cached=True)

    async def all(self) -> Mapping[str, str]:
        return await by_name(self._store, _FOLDER)

    async def named(self, identity: Identity) -> Identity:
        """Keeps the name in a person's token. A token that has none gets the one that was kept."""
        if identity.kind != "user":
            return identity
        known = await self.find(identity.id)
        if known == identity.name:
            return identity
        if known and identity.name == identity.subject:
            return replace(identity, name=known)
        # Two tokens that name one person differently must not cause a write with every call.
        if known is None or (identity.id, identity.name) not in self._written:
            await self.keep(identity.id, identity.name)
        return identity

    async def keep(self, caller: str, name: str) -> None:
        await self._store.commit({_place(caller): name}, ttl=KEPT_SECONDS)
        if len(self._written) >= MAX_REMEMBERED:
            self._written.clear()
        self._written.add((caller, name))


@lru_cache(maxsize=4096)  # Every call asks, and an issuer's URL is slow to escape.
def _place(caller: str) -> str:
    return _FOLDER + key_part(caller)
