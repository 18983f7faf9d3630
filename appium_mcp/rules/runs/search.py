"""Reading runs and tests. Every way to one begins at a shelf that the reader has at this moment."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from appium_mcp.rules.history.keys import AFTER_ALL, time_part
from appium_mcp.rules.history.service import DAY_SECONDS
from appium_mcp.rules.runs import rows
from appium_mcp.rules.runs.rows import Case, Row, Run, Test, Verdict
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.owner import Owner
from appium_mcp_store import Store

_Row = TypeVar("_Row", bound=Row)
_CASE_ID_LENGTH = rows.RUN_ID_LENGTH + 2 * rows.DIGEST_LENGTH
MAX_LANES = 500


@dataclass(frozen=True, slots=True)
class Window:
    limit: int
    cursor: str | None = None
    since: float = 0
    until: float | None = None


@dataclass(frozen=True, slots=True)
class Page(Generic[_Row]):
    rows: list[_Row]
    next_cursor: str | None


@dataclass
class RunSearch:
    store: Store
    days: float
    clock: Callable[[], float]

    async def run(self, reader: Owner, run_id: str) -> Run:
        """Another team's run and an unknown one get the same answer, even for an admin."""
        run = await self.stored_run(run_id) if re.fullmatch(rows.RUN_ID, run_id) else None
        if run and run.shelf in reader.shelves and run.started_at >= self.oldest_kept():
            return run
        raise CallError(
            ErrorCode.NOT_FOUND,
            f"You and your teams have no run with that id. Runs are kept for {self.days:g} days.",
            for_agents="List them with appium_history view=runs.",
        )

    async def runs(
        self, shelves: Iterable[str], outcome: str | None, label: str | None, window: Window
    ) -> Page[Run]:
        folders = [rows.runs_of(shelf, outcome, label) for shelf in shelves]
        ids, cursor = await self._newest(folders, window)
        return Page(await self.stored_runs(ids), cursor)

    async def tests(
        self, shelves: Iterable[str], outcome: str | None, window: Window
    ) -> Page[Test]:
        """By their last runs."""
        ids, cursor = await self._newest([rows.tests_of(s, outcome) for s in shelves], window)
        keys = [rows.TESTS + each[rows.RUN_ID_LENGTH :] for each in ids]
        return Page(await self._read(Test, keys), cursor)

    async def results(self, shelves: Iterable[str], test: str, window: Window) -> Page[Case]:
        ids, cursor = await self._newest([rows.results_of(s, test) for s in shelves], window)
        return Page(await self.cases(ids), cursor)

    async def cases_of(self, run: Run, verdict: Verdict | None, window: Window) -> Page[Case]:
        folder, lowest = rows.order_of(run.id), rows.order_of(run.id, verdict)
        # In a run that has ended, those left pending follow these, and were not run either.
        with_pending = verdict == "not run" and run.state != "running"
        below = min(lowest + AFTER_ALL, folder + (window.cursor or AFTER_ALL))
        lowest = rows.order_of(run.id, "pending") if with_pending else lowest
        keys = await self.store.archive_keys(lowest, below, window.limit + 1)
        ids, cursor = _paged([key.removeprefix(folder) for key in keys], window.limit)
        return Page(await self.cases([each[-_CASE_ID_LENGTH:] for each in ids]), cursor)

    async def lanes_of(self, run_id: str, test: str) -> list[Case]:
        """The worst first."""
        folder = rows.CASES + run_id + rows.digest(test)
        keys = await self.store.archive_keys(folder, folder + AFTER_ALL, MAX_LANES)
        cases = await self._read(Case, keys)
        return sorted(cases, key=lambda each: (rows.VERDICTS.index(each.verdict), each.number))

    async def last_before(self, folder: str, run_id: str) -> Case | None:
        lowest = folder + time_part(self.oldest_kept())
        keys = await self.store.archive_keys(lowest, folder + run_id, 1)
        return next(iter(await self.cases([key.removeprefix(folder) for key in keys])), None)

    async def first_after(self, folder: str, run_id: str) -> Case | None:
        """In a folder that is listed backwards."""
        keys = await self.store.archive_keys(folder, folder + rows.backwards(run_id), 1)
        ids = [rows.backwards(key.removeprefix(folder)) for key in keys]
        return next(iter(await self.cases(ids)), None)

    async def stored_run(self, run_id: str) -> Run | None:
        return next(iter(await self.stored_runs([run_id])), None)

    async def stored_runs(self, ids: Iterable[str]) -> list[Run]:
        return await self._read(Run, [rows.RUNS + each for each in ids])

    async def cases(self, ids: Iterable[str]) -> list[Case]:
        return await self._read(Case, [rows.CASES + each for each in ids])

    async def tests_named(self, shelf: str, names: Iterable[str]) -> list[Test]:
        return await self._read(Test, [rows.key_of_test(shelf, name) for name in names])

    def oldest_kept(self) -> float:
        return self.clock() - self.days * DAY_SECONDS

    async def _newest(self, folders: list[str], window: Window) -> tuple[list[str], str | None]:
        lowest = time_part(max(window.since, self.oldest_kept()))
        until = AFTER_ALL if window.until is None else time_part(window.until)
        below, most = min(until, window.cursor or until), window.limit + 1
        found = [
            key.removeprefix(folder)
            for folder in folders
            for key in await self.store.archive_keys(folder + lowest, folder + below, most)
        ]
        return _paged(sorted(found, reverse=True), window.limit)

    async def _read(self, kind: type[_Row], keys: Sequence[str]) -> list[_Row]:
        texts = await self.store.archive_values(keys) if keys else ()
        return [kind.model_validate_json(text) for text in texts if text]


def _paged(found: list[str], limit: int) -> tuple[list[str], str | None]:
    return found[:limit], found[limit - 1] if len(found) > limit else None
