"""Reading runs and tests. Every way to one begins at a shelf that the reader has at this moment."""

import re
from collections.abc import Iterable

from appium_mcp.rules.history.keys import AFTER_ALL, Archive, Window
from appium_mcp.rules.runs import rows
from appium_mcp.rules.runs.rows import Case, Run, Test, Verdict
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.paging import Page, cursor_page
from appium_mcp_devices.owner import Owner

_CASE_ID_LENGTH = rows.RUN_ID_LENGTH + 2 * rows.DIGEST_LENGTH
MAX_LANES = 500


class RunSearch(Archive):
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
        ids = await self.newest([rows.runs_of(s, outcome, label) for s in shelves], window)
        return Page(await self.stored_runs(ids.rows), ids.next_cursor)

    async def tests(
        self, shelves: Iterable[str], outcome: str | None, window: Window
    ) -> Page[Test]:
        """By their last runs."""
        ids = await self.newest([rows.tests_of(s, outcome) for s in shelves], window)
        digests = [each[rows.RUN_ID_LENGTH :] for each in ids.rows]
        return Page(await self.read(Test, rows.TESTS, digests), ids.next_cursor)

    async def results(self, shelves: Iterable[str], test: str, window: Window) -> Page[Case]:
        ids = await self.newest([rows.results_of(s, test) for s in shelves], window)
        return Page(await self.cases(ids.rows), ids.next_cursor)

    async def cases_of(self, run: Run, verdict: Verdict | None, window: Window) -> Page[Case]:
        folder, lowest = rows.order_of(run.id), rows.order_of(run.id, verdict)
        # In a run that has ended, those left pending follow these, and were not run either.
        with_pending = verdict == "not run" and run.state != "running"
        below = min(lowest + AFTER_ALL, folder + (window.cursor or AFTER_ALL))
        lowest = rows.order_of(run.id, "pending") if with_pending else lowest
        keys = await self.store.archive_keys(lowest, below, window.limit + 1)
        ids = cursor_page([key.removeprefix(folder) for key in keys], window.limit)
        return Page(await self.cases(i[-_CASE_ID_LENGTH:] for i in ids.rows), ids.next_cursor)

    async def lanes_of(self, run_id: str, test: str) -> list[Case]:
        """The worst first."""
        folder = rows.CASES + run_id + rows.digest(test)
        keys = await self.store.archive_keys(folder, folder + AFTER_ALL, MAX_LANES)
        cases = await self.read(Case, "", keys)
        return sorted(cases, key=lambda each: (rows.VERDICTS.index(each.verdict), each.number))

    async def last_before(self, folder: str, run_id: str) -> Case | None:
        ids = await self.newest([folder], Window(1, cursor=run_id))
        return next(iter(await self.cases(ids.rows)), None)

    async def first_after(self, folder: str, run_id: str) -> Case | None:
        """In a folder that is listed backwards."""
        keys = await self.store.archive_keys(folder, folder + rows.backwards(run_id), 1)
        ids = [rows.backwards(key.removeprefix(folder)) for key in keys]
        return next(iter(await self.cases(ids)), None)

    async def stored_run(self, run_id: str) -> Run | None:
        return next(iter(await self.stored_runs([run_id])), None)

    async def stored_runs(self, ids: Iterable[str]) -> list[Run]:
        return await self.read(Run, rows.RUNS, ids)

    async def cases(self, ids: Iterable[str]) -> list[Case]:
        return await self.read(Case, rows.CASES, ids)

    async def tests_named(self, shelf: str, names: Iterable[str]) -> list[Test]:
        return await self.read(Test, rows.TESTS, [rows.digest(shelf, name) for name in names])
