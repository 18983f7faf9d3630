"""`run --watch`: one phone is kept, and a flow is played again when its file is saved.

It makes no run in the lab, since a flow that is half written is no part of its team's record.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from appium_mcp.cli.run.attempts import RunSettings, attempt_flow
from appium_mcp.cli.run.builds import Build
from appium_mcp.cli.run.lab_client import HeldPhone, LabClient
from appium_mcp.cli.run.lanes import Wanted, create_arguments
from appium_mcp.cli.run.progress import RunProgress
from appium_mcp.cli.run.results import Case
from appium_mcp.client.errors import UsageError
from appium_mcp.flows.flow import Flow

_LOOK_SECONDS, _KEEP_SECONDS = 0.2, 30
_SOURCES = (".yaml", ".yml", ".js")


@dataclass
class Watch:
    lab: LabClient
    paths: Sequence[Path]
    read: Callable[[], list[Flow]]
    """Raises UsageError."""
    settings: RunSettings

    def __post_init__(self) -> None:
        self._progress, self._saved_at = RunProgress(), _times_saved(self.paths)

    async def run(self, wanted: Wanted, build: Build | None) -> None:
        """Until it is cancelled. A phone that is lost is taken again at the next save."""
        flows: list[Flow] = self.read()
        on_queued = partial(self._progress.queued, str(wanted))
        while True:
            arguments = create_arguments(wanted, build, flows, self.settings)
            async with self.lab.phone(arguments, self.settings.queue_seconds, on_queued) as held:
                if build:
                    build.app_id = build.app_id or held.app_id
                while flows and await self._play(flows, held, build):
                    flows = await self._next_saved(held)
            self._progress.say(f"{held.device} is no longer yours. The next save takes a phone.")
            flows = await self._next_saved(None)

    async def _play(self, flows: list[Flow], held: HeldPhone, build: Build | None) -> bool:
        """False if the phone was lost."""
        progress, settings = RunProgress(), replace(self.settings, files_taken=set())
        progress.expect(len(flows))
        with progress.live:
            for case in (Case(flow, held.device, 0) for flow in flows):
                on_step = partial(progress.step, held.device, case)
                attempt = await attempt_flow(self.lab, held, case, build, settings, 0, on_step)
                progress.attempted(case)
                if attempt.ending == "lost":
                    return False
                progress.finished(case)
        progress.say("Watching for a saved file. Ctrl-C gives the phone back.")
        return True

    async def _next_saved(self, held: HeldPhone | None) -> list[Flow]:
        """None if the phone is lost meanwhile."""
        kept_at = time.monotonic()
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            if held and time.monotonic() - kept_at > _KEEP_SECONDS:
                if not await self.lab.still_holds(held):
                    return []
                kept_at = time.monotonic()
            if not (saved := await self._saved_files()):
                continue
            try:
                flows = self.read()
            except UsageError as problem:
                self._progress.say(str(problem))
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
