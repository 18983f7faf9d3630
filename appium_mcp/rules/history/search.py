"""Searching the history, newest first. A page reads a bounded number of keys."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import product
from urllib.parse import unquote

from appium_mcp.rules.history import keys
from appium_mcp.rules.history.entry import Entry
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_store import Store, key_part

MAX_NAMESAKES = 20
MAX_EXAMINED = 500
"""For one page of what no index lists: failures, or a part of a label."""


@dataclass(frozen=True, slots=True)
class Query:
    only_of: str | None = None
    """The caller to whose sessions the search is confined, whatever else it asks."""
    caller: str | None = None
    device: str | None = None
    label: str | None = None
    since: float = 0
    until: float | None = None
    only_failed: bool = False


@dataclass(frozen=True, slots=True)
class Page:
    entries: list[Entry]
    next_cursor: str | None
    searched_back_to: float | None = None
    """Set where the page is short because `MAX_EXAMINED` was reached."""
    by_whole_label: bool = False


@dataclass
class Search:
    store: Store
    read: Callable[[Sequence[str]], Awaitable[list[Entry]]]

    async def page(self, query: Query, cursor: str | None, limit: int) -> Page:
        lowest = keys.time_part(query.since)
        until = keys.AFTER_ALL if query.until is None else keys.time_part(query.until)
        scopes = list(product(await self._callers(query), await self._devices(query.device)))
        folders, part_of_label = [keys.index(*each, query.label) for each in scopes], ""
        # Asked of the whole time, so that every page of one search takes the label the same way.
        is_whole = bool(query.label and await self._ids(folders, lowest, until, 1))
        if query.label and not is_whole:
            folders = [keys.index(*each, None) for each in scopes]
            part_of_label = keys.folded(query.label.strip("*"))

        examined = MAX_EXAMINED if part_of_label or query.only_failed else limit
        ids = await self._ids(folders, lowest, min(until, cursor or until), examined + 1)
        entries = await self.read(ids[:examined])
        found = [
            entry
            for entry in entries
            if (not part_of_label or part_of_label in keys.folded(entry.session.label or ""))
            and (entry.failed or not query.only_failed)
        ]
        if len(found) > limit:
            return Page(found[:limit], found[limit - 1].id, None, is_whole)
        if len(ids) <= examined:
            return Page(found, None, None, is_whole)
        back_to = entries[-1].session.created_at if entries and len(found) < limit else None
        return Page(found, ids[examined - 1], back_to, is_whole)

    async def latest_of_session(self, caller: str, session_id: str) -> Entry | None:
        """A session that was attached twice has two entries."""
        ids = await self._ids([keys.by_session(caller, session_id)], "", keys.AFTER_ALL, 1)
        return next(iter(await self.read(ids)), None)

    async def _ids(self, folders: list[str], lowest: str, below: str, limit: int) -> list[str]:
        found = {
            key[-keys.ID_LENGTH :]
            for folder in folders
            for key in await self.store.archive_keys(folder + lowest, folder + below, limit)
        }
        return sorted(found, reverse=True)[:limit]

    async def _callers(self, query: Query) -> Sequence[str | None]:
        own, wanted = query.only_of, query.caller
        if not wanted or wanted == own:
            return [own]
        if own:
            (known,) = await self.store.archive_values(
                [keys.named("caller", wanted) + key_part(own)]
            )
            return [own] if known else []
        if wanted.startswith(("key:", "oauth:")):  # Nobody can take another's id as their name.
            return [wanted]
        return await self._named("caller", wanted)

    async def _devices(self, wanted: str | None) -> Sequence[str | None]:
        return [wanted, *await self._named("device", wanted)] if wanted else [None]

    async def _named(self, kind: keys.NameKind, name: str) -> list[str]:
        folder = keys.named(kind, name)
        found = await self.store.archive_keys(folder, folder[:-1] + "0", MAX_NAMESAKES + 1)
        if len(found) > MAX_NAMESAKES:
            raise CallError(
                ErrorCode.INVALID_ARGUMENTS,
                f"More than {MAX_NAMESAKES} {kind}s have gone by that name. Give the whole name, "
                "or what a session's row calls it.",
            )
        return [unquote(key.removeprefix(folder)) for key in found]
