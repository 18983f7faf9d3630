"""Local copies of what calls read most, so that an ordinary call need not ask for it."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from appium_mcp_store.interface import Changes, Watcher

MAX_COPIES = 50_000
MAX_COPY_LENGTH = 16 * 1024

MISSING: Any = object()
_NO_COPY = MISSING, math.inf


class Copies:
    """Keyed by a key or a folder. Their store drops them as soon as they may be out of date."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._copies: dict[str, tuple[Any, float]] = {}

    def get(self, key: str) -> Any:
        value, expires = self._copies.get(key, _NO_COPY)
        return value if expires == math.inf or expires > self._clock() else MISSING

    def put(self, key: str, value: Any, life_ms: float) -> None:
        """A negative life is endless."""
        if value is not None and len(value) > MAX_COPY_LENGTH:
            return
        if len(self._copies) >= MAX_COPIES:
            self.clear()
        self._copies[key] = value, self._clock() + life_ms / 1000 if life_ms >= 0 else math.inf

    def drop(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._copies.pop(key, None)
            for at, character in enumerate(key):
                if character == "/":
                    self._copies.pop(key[: at + 1], None)

    def clear(self) -> None:
        self._copies.clear()


class Mirror:
    def __init__(self, folder: str, watcher: Watcher) -> None:
        self.folder = folder
        self._watcher = watcher
        self._values: dict[str, str] = {}

    def apply(self, changes: Changes) -> None:
        for key, value in changes.items():
            if not key.startswith(self.folder) or self._values.get(key) == value:
                continue
            if value is None:
                del self._values[key]
            else:
                self._values[key] = value
            self._watcher(key, value)

    def replace(self, values: Mapping[str, str]) -> None:
        self.apply({**dict.fromkeys(self._values), **values})
