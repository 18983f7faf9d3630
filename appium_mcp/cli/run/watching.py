"""`run --watch`: one phone is kept, and a flow is played again when its file is saved.

It makes no run in the lab, since a flow that is half written is no part of its team's record.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from appium_mcp.cli.run.attempts import attempt_flow, taking
from appium_mcp.cli.run.lab_client import HeldPhone
from appium_mcp.cli.run.options import RunContext
from appium_mcp.cli.run.planning import plan_lanes
from appium_mcp.cli.run.progress import RunProgress
from appium_mcp.cli.run.results import Case
from appium_mcp.client.errors import UsageError
from appium_mcp.flows.flow import Flow

_LOOK_SECONDS, _KEEP_SECONDS = 0.2, 30
_SOURCES = (".yaml", ".yml", ".js")


@dataclass
class Watch:
    run: RunContext
    paths: Sequence[Path]
    read: Callable[[], list[Flow]]
    """Raises UsageError."""

    def __post_init__(self) -> None:
        self._saved_at = _times_saved(self.paths)

    async def until_stopped(self) -> None:
        """A phone that is lost is taken again at the next save."""
        run = self.run
        run.lab.stop_at_signals()
        lane, *others = await plan_lanes(run)
        if others:
            raise UsageError("--watch keeps one phone. Give one --device.")
        if build := run.builds.get(lane.phones[0].platform):
            await build.upload(run.lab, run.options.team)
        flows = self.read()
        while True:
            async with taking(run, lane.phones[0], flows, run.options.wait_seconds) as held:
                while flows and await self._play(flows, held):
                    flows = await self._next_saved(held)
            run.progress.say(f"{held.device} is no longer yours. The next save takes a phone.")
            flows = await self._next_saved(None)

    async def _play(self, flows: list[Flow], held: HeldPhone) -> bool:
        """False if the phone was lost."""
        afresh = replace(self.run, progress=(progress := RunProgress()), files_taken=set())
        progress.expect(len(flows))
        with progress.live:
            for case in (Case(flow, held.device) for flow in flows):
                if (await attempt_flow(afresh, held, case, 0)).ending == "lost":
                    return False
                progress.finished(case)
        progress.say("Watching for a saved file. Ctrl-C gives the phone back.")
        return True

    async def _next_saved(self, held: HeldPhone | None) -> list[Flow]:
        """No flows if the phone is lost meanwhile."""
        kept_at = time.monotonic()
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            if held and time.monotonic() - kept_at > _KEEP_SECONDS:
                if not await self.run.lab.still_holds(held):
                    return []
                kept_at = time.monotonic()
            if not (saved := await self._saved_files()):
                continue
            try:
                flows = self.read()
            except UsageError as problem:
                self.run.progress.say(str(problem))
                continue
            return _affected(flows, saved)

    async def _saved_files(self) -> set[Path]:
        """Once they have stopped changing, as an editor may save in several steps."""
        before = self._saved_at
        while (now := await asyncio.to_thread(_times_saved, self.paths)) != self._saved_at:
            self._saved_at = now
            await asyncio.sleep(_LOOK_SECONDS)
        return {file for file, at in now.items() if before.get(file) != at}


def _affected(flows: list[Flow], saved: set[Path]) -> list[Flow]:
    """Any flow may include a file that is no flow."""
    own = {Path(each.file).resolve(): each for each in flows}
    return [own[each] for each in sorted(saved)] if saved <= own.keys() else flows


def _times_saved(paths: Iterable[Path]) -> dict[Path, int]:
    """Of the flows and scripts in the folders that were named, or that hold a named file."""
    times = {}
    for path in paths:
        for file in path.rglob("*") if path.is_dir() else path.parent.glob("*"):
            with suppress(OSError):
                if file.suffix.lower() in _SOURCES and not file.name.startswith("."):
                    times[file.resolve()] = file.stat().st_mtime_ns
    return times
