"""What every store offers: text values under slash-separated keys."""

import re
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import quote

FORMAT_VERSION = 3
BEING_RESTORED = 1_000_000
"""In place of the format of a store that is partly filled, so that every release refuses it."""
ARCHIVE = "archive/"
"""The folder for millions of lasting keys, which is kept apart so that it slows no other.

`commit` writes it, and only `archive_keys` and `archive_values` read it. Nothing in it expires, is
watched or is copied. A key with an empty value takes the least room.
"""
_PLAIN = re.compile(r"[A-Za-z0-9_.~:@-]*")

Changes = Mapping[str, str | None]
"""Values by key, where None stands for a key that is absent."""

Watcher = Callable[[str, str | None], None]


class StoreUnavailable(Exception):
    """The store did not answer. Nothing may be allowed in its place."""


class StoreUnusable(Exception):
    """The store cannot be opened as it is configured; trying again will not help."""


class StoreNotEmpty(Exception):
    """It holds a lab, which a restore must not be mixed with."""


@dataclass(frozen=True, slots=True)
class Row:
    key: str
    value: str
    expires_at: float | None = None


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A whole store at one moment, the archive included."""

    format: int
    rows: AsyncIterator[Row]
    """In no order. A row may come twice."""


class HeldLock(Protocol):
    async def still_held(self) -> bool:
        """False once it is released, or another replica took it while this one was paused.

        It costs no round trip while the lock is being renewed in time.
        """


class Store(Protocol):
    """Every method raises StoreUnavailable when the store does not answer."""

    async def connect(self) -> None:
        """Before anything else. Raises StoreUnusable."""

    async def stored_format(self) -> int: ...

    async def stamp_format(self) -> None:
        """Record this release's format, which earlier releases refuse. For `migrate`."""

    async def get(self, key: str, *, cached: bool = False) -> str | None:
        """With `cached`, a local copy may answer; any write to the key drops that copy."""

    async def scan(self, folder: str, *, cached: bool = False) -> Mapping[str, str]:
        """Everything under a prefix that ends in a slash, in key order."""

    async def seconds_left(self, key: str) -> float | None:
        """None for a key that is absent or never expires."""

    async def archive_keys(self, lowest: str, below: str, limit: int) -> list[str]:
        """The last `limit` of the archive's keys with `lowest <= key < below`, the last first."""

    async def archive_values(self, keys: Sequence[str]) -> list[str | None]:
        """The archive's value for each of the keys."""

    async def commit(
        self, changes: Changes, *, expect: Changes | None = None, ttl: float | None = None
    ) -> bool:
        """Apply all of `changes` if every key in `expect` has that value, else none of them.

        What is written expires after `ttl` seconds.
        """

    async def watch(self, folder: str, watcher: Watcher) -> None:
        """Report what is under `folder` now, and then each change in order; expiry is no change.

        When `commit` returns, watchers have seen it and everything before it.
        """

    def lock(self, name: str) -> AbstractAsyncContextManager[HeldLock]:
        """One holder at a time among replicas; within a process, in order of arrival."""

    async def sweep(self) -> None:
        """Drop what has expired. Called about once a second, which also proves the store is up."""

    async def close(self) -> None: ...


class Snapshots(Protocol):
    """Copying a whole store out while servers use it, and into an empty one of either kind."""

    def take(self) -> AbstractAsyncContextManager[Snapshot]:
        """It holds up no commit, however long it is read for."""

    async def require_empty(self) -> None:
        """Raises StoreNotEmpty if the store has anything that lasts."""

    async def fill(self, store_format: int, rows: Iterable[Row]) -> None:
        """No server ever opens a part of the rows. Raises StoreNotEmpty."""


def key_part(text: str) -> str:
    """Someone else's text as one segment of a key."""
    if _PLAIN.fullmatch(text):
        return text
    return quote(text, safe=":@", errors="surrogatepass")


def check_format(found: int, where: str) -> None:
    if found == BEING_RESTORED:
        raise StoreUnusable(
            f"{where} holds a restore that has not finished. If it was interrupted, run "
            "`appium-mcp-auth restore` again."
        )
    if found > FORMAT_VERSION:
        raise StoreUnusable(
            f"{where} has store format {found}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade appium-mcp-auth, or point it at another store."
        )
