"""A local copy of one folder, which turns reloads into the changes that a watcher missed."""

from collections.abc import Mapping

from appium_mcp_store.interface import Changes, Watcher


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
