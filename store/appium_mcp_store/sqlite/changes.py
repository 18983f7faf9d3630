"""How processes that share a SQLite file hear of each other's commits, in order.

A process registers the folders that it watches. A commit is logged only if another process watches
one of its keys, so a process that has the file to itself pays nothing.
"""

import json
import secrets
import time
from collections.abc import Callable, Mapping

from appium_mcp_store.copies import Mirror
from appium_mcp_store.interface import Changes
from appium_mcp_store.sqlite.database import Database

REGISTRATION_SECONDS = 60
"""The log is kept this long for a process that has fallen silent. After that, it reloads."""


class ChangeLog:
    def __init__(self, database: Database, scan: Callable[[str], Mapping[str, str]]) -> None:
        self._database = database
        self._scan = scan
        self._id = secrets.token_hex(8)
        self._mirrors: list[Mirror] = []
        self._watched_elsewhere: tuple[str, ...] = ()
        self._seen = 0
        self._renew_at = 0.0

    @property
    def is_watched_elsewhere(self) -> bool:
        """As of the last look. Every server watches."""
        return bool(self._watched_elsewhere)

    def catch_up(self) -> None:
        """After another process has written."""
        run = self._database.run
        logged = run("SELECT * FROM changes WHERE revision > ? ORDER BY revision", self._seen)
        # Read second: if this process is still registered, nothing was missing from the log.
        watchers = dict(run("SELECT id, folders FROM watchers"))
        registered = watchers.pop(self._id, None) is not None
        self._watched_elsewhere = tuple(
            {folder for folders in watchers.values() for folder in json.loads(folders)}
        )
        if logged:
            self._seen = logged[-1][0]
        if registered:
            for _, body in logged:
                self.show(json.loads(body))
        else:
            self._renew_at = 0
            for mirror in self._mirrors:
                mirror.replace(self._scan(mirror.folder))

    def append(self, changes: Changes) -> int | None:
        """In the commit's transaction. The revision, if it was logged."""
        folders = self._watched_elsewhere
        if not folders:
            return None
        watched = {key: value for key, value in changes.items() if key.startswith(folders)}
        if not watched:
            return None
        self._database.run("INSERT INTO changes (body) VALUES (?)", json.dumps(watched))
        return int(self._database.run("SELECT last_insert_rowid()")[0][0])

    def show(self, changes: Changes, revision: int | None = None) -> None:
        """Tell this process's watchers of a commit."""
        self._seen = revision or self._seen
        for mirror in self._mirrors:
            mirror.apply(changes)

    def add(self, mirror: Mirror) -> None:
        """In a transaction, which leaves no gap between its contents and the log."""
        self._mirrors.append(mirror)
        self._register()
        mirror.replace(self._scan(mirror.folder))

    def tidy(self) -> None:
        """In a transaction: stay registered, and drop what every watcher has seen."""
        if self._mirrors and time.monotonic() >= self._renew_at:
            self._register()

    def leave(self) -> None:
        if self._mirrors:
            self._database.run("DELETE FROM watchers WHERE id = ?", self._id)

    def _register(self) -> None:
        run, now = self._database.run, time.time()
        folders = json.dumps([mirror.folder for mirror in self._mirrors])
        until = now + REGISTRATION_SECONDS
        run("REPLACE INTO watchers VALUES (?, ?, ?, ?)", self._id, folders, self._seen, until)
        run("DELETE FROM watchers WHERE until < ?", now)
        run("DELETE FROM changes WHERE revision <= (SELECT min(seen) FROM watchers)")
        self._renew_at = time.monotonic() + REGISTRATION_SECONDS / 6
        self.catch_up()  # A watcher that has just been dropped needs no more of the log.
