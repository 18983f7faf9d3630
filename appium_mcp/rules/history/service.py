"""Keeping and searching the history: an entry as a session starts, its end, its steps, and at last
its removal.

The start and the end are part of the commits that start and end the session, so no crash can lose
either. The end also leaves a reminder, by which another replica files the steps if this one dies.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from urllib.parse import unquote

from appium_mcp.rules.history import keys
from appium_mcp.rules.history.entry import Entry, packed, unpacked
from appium_mcp.rules.history.keys import Archive, Window
from appium_mcp.rules.record import Step, Trace
from appium_mcp.rules.record.recorder import Traces
from appium_mcp.rules.record.trace import StepCounts
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.paging import Page
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import key_part
from appium_mcp_store.interface import Changes

MAX_NAMESAKES = 20
MAX_EXAMINED = 500
"""For one page of what no index lists: an outcome, or a part of a label."""

FILING_SECONDS = 5
"""How long a replica has for a session's steps, before another may take them up."""
REMOVED_AT_ONCE = 50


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
    outcome: str | None = None


@dataclass(frozen=True, slots=True)
class Found(Page[Entry]):
    searched_back_to: float | None = None
    """Set where the page is short because `MAX_EXAMINED` was reached."""
    by_whole_label: bool = False


@dataclass
class History(Archive):
    lab: Lab
    traces: Traces

    def __post_init__(self) -> None:
        self.lab.changes_at_start.append(started)
        self.lab.along_with_end.append(self._ended)
        self.traces.on_closed.append(self._file)

    async def search(self, query: Query, cursor: str | None, limit: int) -> Found:
        """Newest first. A page reads a bounded number of keys."""
        scopes = list(product(await self._callers(query), await self._devices(query.device)))
        folders, part_of_label = [keys.index(*each, query.label) for each in scopes], ""
        # Asked of the whole time, so that every page of one search takes the label the same way.
        span = Window(1, None, query.since, query.until)
        is_whole = bool(query.label and (await self.newest(folders, span)).rows)
        if query.label and not is_whole:
            folders = [keys.index(*each, None) for each in scopes]
            part_of_label = keys.folded(query.label.strip("*"))

        examined = MAX_EXAMINED if part_of_label or query.only_failed or query.outcome else limit
        ids = await self.newest(folders, replace(span, limit=examined, cursor=cursor))
        entries = await self._read(ids.rows)
        found = [
            entry
            for entry in entries
            if (not part_of_label or part_of_label in keys.folded(entry.session.label or ""))
            and (entry.failed or not query.only_failed)
            and query.outcome in (None, entry.outcome)
        ]
        if len(found) > limit:
            return Found(found[:limit], found[limit - 1].id, None, is_whole)
        is_short = ids.next_cursor and entries and len(found) < limit
        back_to = entries[-1].session.created_at if is_short else None
        return Found(found, ids.next_cursor, back_to, is_whole)

    async def of_session(self, caller: str, session_id: str) -> Entry | None:
        """A session that was attached twice has two entries."""
        ids = await self.newest([keys.by_session(caller, session_id)], Window(1))
        return next(iter(await self._read(ids.rows)), None)

    async def with_id(self, entry_id: str) -> Entry | None:
        return next(iter(await self._read([entry_id])), None)

    async def steps_of(self, entry: Entry) -> list[Step]:
        (filed,) = await self.store.archive_values([keys.STEPS + entry.id])
        if filed:
            return unpacked(filed).steps
        return (await self.traces.current(entry.session)).steps

    async def file_leftovers(self) -> None:
        """The steps of sessions whose replica died, or lost the store, as they ended."""
        for key, since in (await self.store.scan(keys.UNFILED)).items():
            if self.clock() - float(since) < FILING_SECONDS:
                continue
            entries = await self.read(Entry, keys.ENTRIES, [key.removeprefix(keys.UNFILED)])
            if not entries:
                await self.store.commit({key: None})
            elif not self._is_still_ending(entries[0].session) and await self.store.commit(
                {key: str(self.clock())}, expect={key: since}
            ):
                await self.traces.session_ended(entries[0].session, entries[0].ended or "")

    async def remove_old(self) -> None:
        store, cutoff = self.store, keys.time_part(self.oldest_kept())
        while old := await store.archive_keys(keys.ENTRIES, keys.ENTRIES + cutoff, REMOVED_AT_ONCE):
            entries = await self.read(Entry, "", old)
            names = list({key for entry in entries for key in entry.name_keys()})
            last_used = zip(names, await store.archive_values(names), strict=True)
            unused = {key: last for key, last in last_used if last and last < cutoff}
            going = [*old, *unused]
            for entry in entries:
                going += (*entry.index_keys(), keys.STEPS + entry.id)
            for folder in {keys.screens_of(entry.session.owner) for entry in entries}:
                going += await store.archive_keys(folder, folder + cutoff, 10_000)
            await store.commit(dict.fromkeys(going), expect=unused)
            await asyncio.sleep(0)  # SQLite answers without letting callers in.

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

    def _ended(self, lease: Lease, session: SessionRecord, reason: str) -> Changes:
        now = self.clock()
        entry = Entry(session=session, host=lease.host, udid=lease.udid, ended_at=now, ended=reason)
        # A session that an earlier release started has no entry yet, and no name.
        first = started(lease, session) if session.owner_name is None else {}
        return {**first, **entry.stored(), keys.UNFILED + entry.id: str(now)}

    async def _file(self, session: SessionRecord, trace: Trace, counts: StepCounts) -> None:
        """It runs again for steps that another replica hands in late."""
        entry_id = keys.entry_id(session)
        key = keys.ENTRIES + entry_id
        while True:
            (stored,) = await self.store.archive_values([key])
            entry = Entry.model_validate_json(stored) if stored else None
            changes: dict[str, str | None] = {keys.UNFILED + entry_id: None}
            if entry and (entry.counts is None or entry.counts.steps < counts.steps):
                changes |= entry.model_copy(update={"counts": counts}).stored()
                if trace.steps:
                    changes[keys.STEPS + entry_id] = packed(trace)
            if await self.store.commit(changes, expect={key: stored}):
                return

    async def _read(self, ids: Sequence[str]) -> list[Entry]:
        """Those that are kept, each with its counts as they are now."""
        oldest = self.oldest_kept()
        stored = await self.read(Entry, keys.ENTRIES, ids)
        entries = [each for each in stored if each.session.created_at >= oldest]
        unfiled = [at for at, entry in enumerate(entries) if entry.counts is None]
        counted = await asyncio.gather(*(self.traces.counts(entries[at].session) for at in unfiled))
        for at, counts in zip(unfiled, counted, strict=True):
            entries[at] = entries[at].model_copy(update={"counts": counts})
        return entries

    def _is_still_ending(self, session: SessionRecord) -> bool:
        """Its own replica files the steps once the last command has finished."""
        leases = self.lab.devices.leases
        return any((each.ticket, each.state) == (session.lease_id, "ending") for each in leases)


def started(lease: Lease, session: SessionRecord) -> Changes:
    entry = Entry(session=session, host=lease.host, udid=lease.udid)
    return entry.stored() | entry.index_keys() | entry.name_keys()
