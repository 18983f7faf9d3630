"""Locks among the processes that share a SQLite file. Each is a file, there while it is held.

A holder touches its files as it sweeps. One that has been left alone belongs to a process that is
dead or paused, so it is taken over, and its holder finds that out before it sends anything more.
"""

import asyncio
import hashlib
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from appium_mcp_store.interface import HeldLock, StoreUnavailable
from appium_mcp_store.local_locks import LocalLocks

LOCK_SECONDS = 5
POLL_SECONDS = 0.01


class _Hold:
    def __init__(self, path: str, catch_up: Callable[[], None]) -> None:
        """Raises FileExistsError while another process has it."""
        self._path = path
        self._catch_up = catch_up
        self._file: int | None = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)

    async def still_held(self) -> bool:
        self._catch_up()
        return self._is_mine()

    def renew(self) -> None:
        if self._is_mine():
            with suppress(OSError):
                os.utime(self._path)

    def release(self) -> None:
        if self._file is not None:
            was_mine = self._is_mine()
            os.close(self._file)
            self._file = None
            if was_mine:
                with suppress(OSError):  # It will be taken over.
                    os.remove(self._path)  # noqa: PTH107 (a Path would cost more than the call)

    def _is_mine(self) -> bool:
        return self._file is not None and os.fstat(self._file).st_nlink > 0


class FileLocks:
    def __init__(self, database: Path, catch_up: Callable[[], None]) -> None:
        self._prefix = f"{database}-lock-"
        self._catch_up = catch_up
        self._local = LocalLocks()
        self._held: set[_Hold] = set()

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[HeldLock]:
        path = self._prefix + hashlib.blake2s(name.encode(), digest_size=12).hexdigest()
        async with self._local[name]:
            while (hold := self._take(path)) is None:  # noqa: ASYNC110 (no event spans processes)
                await asyncio.sleep(POLL_SECONDS)
            self._held.add(hold)
            try:
                yield hold
            finally:
                self._held.discard(hold)
                hold.release()

    def renew(self) -> None:
        for hold in self._held:
            hold.renew()

    def _take(self, path: str) -> _Hold | None:
        try:
            return _Hold(path, self._catch_up)
        except FileExistsError:
            theirs = Path(path)
            with suppress(OSError):  # It has just been released.
                if abs(time.time() - theirs.stat().st_mtime) > LOCK_SECONDS:
                    theirs.unlink()
            return None
        except OSError as error:
            raise StoreUnavailable(f"SQLite: {path} cannot be made: {error.strerror}") from error
