"""What a run prints: a line for each flow, and on a terminal what each phone is doing."""

from contextlib import suppress
from textwrap import indent

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from appium_mcp.cli.run.results import Case, duration, title_without_text
from appium_mcp.client.terminal import inert
from appium_mcp.flows.flow import ParsedCommand

_COLOURS = {
    "passed": "green",
    "flaky": "yellow",
    "failed": "bold red",
    "not run": "red",
    "skipped": "yellow",
}
_MOST_WARNINGS = 5


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit on the spot, with phones still held."""
        with suppress(SystemExit):
            super().on_broken_pipe()


class RunProgress:
    def __init__(self) -> None:
        self._total, self._done = 0, 0
        self._doing: dict[str, str] = {}
        self._console = _Console(soft_wrap=True)
        self.live = Live(console=self._console, get_renderable=self._status, transient=True)

    def say(self, text: str) -> None:
        self._console.print(Text(inert(text), "dim"))

    def queued(self, wanted: str, position: int) -> None:
        self.say(f"Waiting for {wanted}: position {position} in the queue.")

    def step(self, device: str, case: Case, step: ParsedCommand) -> None:
        self._doing[device] = f"{case.flow.name}: {title_without_text(step)}"

    def attempted(self, case: Case) -> None:
        attempt = case.attempts[-1]
        self._doing.pop(attempt.device, None)
        if attempt.ending == "lost":
            self.say(
                f"{attempt.device} dropped out during {case.flow.name}. {attempt.result.failure}"
            )

    def expect(self, cases: int) -> None:
        self._total += cases

    def finished(self, case: Case) -> None:
        self._done += 1
        line = Text.assemble(
            (f"[{self._done:>{len(str(self._total))}}/{self._total}] ", "dim"),
            (f"{case.verdict:<8}", _COLOURS[case.verdict]),
            inert(f"{case.flow.name} on {case.device}"),
            (f" ({duration(case.seconds)})", "dim"),
        )
        crashes = [crash for attempt, _ in case.failures for crash in attempt.crashes]
        warnings = case.warnings
        if (more := len(warnings) - _MOST_WARNINGS) > 0:
            warnings[_MOST_WARNINGS:] = [f"! And {more} more, which --junit and --report have."]
        if details := "\n".join(filter(None, [case.explanation, *crashes, *warnings])):
            line.append("\n" + indent(inert(details), "    "))
        self._console.print(line)

    def _status(self) -> RenderableType:
        lines = (f"{device}  {doing}" for device, doing in sorted(self._doing.copy().items()))
        return Group(
            *(Text(inert(each), "dim", no_wrap=True, overflow="ellipsis") for each in lines)
        )
