"""Locks among the processes that share a SQLite file.

Each is a hard link to a file of its holder's, which costs a call far less than a new file would.
A holder touches that file as it sweeps. One that has been left alone belongs to a process that is
dead or paused, so its lock is taken over, and it finds that out before it sends anything more.

A server that was alone at its last sweep leaves a link in place until the next, for the session's
next call. A process that comes meanwhile waits that second, as it would for any holder.
"""

import asyncio
import hashlib
import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from appium_mcp_store.interface import HeldLock, StoreUnavailable
from appium_mcp_store.local_locks import LocalLocks

LOCK_SECONDS = 5
FRESH_SECONDS = LOCK_SECONDS / 5
POLL_SECONDS = 0.01

# ruff: noqa: PTH108, PTH116 (a Path would cost more than the call)


class FileLocks:
    def __init__(self, database: Path, catch_up: Callable[[], None]) -> None:
        self.catch_up = catch_up
        self.is_alone = False
        self._left_in_place: set[str] = set()
        self.holds = 0
        self._prefix = f"{database}-lock-"
        self._local = LocalLocks()
        self._recent = lru_cache(maxsize=4096)(self._lock_and_path)
        self._own_file = f"{self._prefix}holder-{secrets.token_hex(8)}"
        self._inode = 0
        self._touched_at = 0.0

    def hold(self, name: str) -> "_Hold":
        return _Hold(self, *self._recent(name))

    def _lock_and_path(self, name: str) -> tuple[asyncio.Lock, str]:
        digest = hashlib.blake2s(name.encode(), digest_size=12).hexdigest()
        return self._local[name], self._prefix + digest

    def renew(self) -> None:
        """A process that holds none leaves no file behind."""
        self._unlink_idle()
        with suppress(OSError):
            if self.holds:
                self._touch()
            elif self._inode:
                self._inode = self._touched_at = 0
                os.unlink(self._own_file)

    def take(self, path: str) -> bool:
        try:
            if abs(time.time() - self._touched_at) > FRESH_SECONDS:
                self._unlink_idle()
                self._touch()
            if path in self._left_in_place:
                self._left_in_place.remove(path)
            else:
                os.link(self._own_file, path)
            return True
        except FileExistsError:
            with suppress(OSError):  # It has just been released.
                if abs(time.time() - os.stat(path).st_mtime) > LOCK_SECONDS:
                    os.unlink(path)
            return self.is_mine(path)  # It is, if it could not be removed the last time.
        except OSError as error:
            problem = f"SQLite: {path} cannot be made as a hard link: {error.strerror}"
            raise StoreUnavailable(problem) from error

    def release(self, path: str, taken_at: float) -> None:
        """A short hold cannot have been taken over."""
        if abs(time.time() - taken_at) < FRESH_SECONDS and self.is_alone:
            self._left_in_place.add(path)
        else:
            self._unlink(path)

    def is_mine(self, path: str) -> bool:
        try:
            return os.stat(path).st_ino == self._inode
        except OSError:
            return False

    def _unlink_idle(self) -> None:
        while self._left_in_place:
            self._unlink(self._left_in_place.pop())

    def _unlink(self, path: str) -> None:
        if self.is_mine(path):
            with suppress(OSError):  # It will be taken over.
                os.unlink(path)

    def _touch(self) -> None:
        now = time.time()
        Path(self._own_file).touch(mode=0o600)
        self._inode, self._touched_at = os.stat(self._own_file).st_ino, now


class _Hold:
    def __init__(self, locks: FileLocks, local: asyncio.Lock, path: str) -> None:
        self._locks, self._local, self._path = locks, local, path
        self._taken_at, self._is_over = 0.0, False

    async def __aenter__(self) -> HeldLock:
        await self._local.acquire()
        self._taken_at = time.time()
        try:
            while not self._locks.take(self._path):  # noqa: ASYNC110 (no event spans processes)
                await asyncio.sleep(POLL_SECONDS)
        except BaseException:
            self._local.release()
            raise
        self._locks.holds += 1
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_over = True
        self._locks.holds -= 1
        self._local.release()
        self._locks.release(self._path, self._taken_at)

    async def still_held(self) -> bool:
        self._locks.catch_up()
        return not self._is_over and self._locks.is_mine(self._path)
