"""Finding crashes in a log."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from appium_mcp_devices.commands.logs.lines import Line

_ANDROID_APP = r"(?P<app>[\w.]+)(?::[\w.]+)?"
_IN_LOGS = (
    re.compile(
        rf"AndroidRuntime: Process: {_ANDROID_APP}, PID: \d+\n.*?AndroidRuntime: (?P<cause>.*)"
    ),
    re.compile(rf"ActivityManager: (?P<cause>ANR) in {_ANDROID_APP}"),
    re.compile(rf">>> {_ANDROID_APP} <<<\n(?:.*\n){{0,3}}?.*?: (?P<cause>signal \d+ \(\w+\))"),
    re.compile(
        r"Process exited: .{0,200}?app(?:lication)?<(?P<app>[\w.-]+).{0,300}?"
        r"(?P<cause>SIG(?:ABRT|BUS|FPE|ILL|SEGV|TRAP))"
    ),
    re.compile(
        r" (?P<app>[\w.-]{1,80})(?:\(\w+\))?\[[\w:]+\].{0,80}"
        r"Terminating app due to (?P<cause>uncaught exception.*)"
    ),
)
_REPORT_APP = re.compile(r'(?:"bundleID" ?: ?"|Identifier: +)([\w.-]+)')
_REPORT_CAUSE = re.compile(r"\bEXC_[A-Z_]+")


@dataclass(frozen=True, slots=True)
class Crash:
    app: str
    cause: str


def crashes_in(lines: Sequence[Line]) -> list[Crash]:
    text = "\n".join(line.text for line in lines)
    found = (match for pattern in _IN_LOGS for match in pattern.finditer(text))
    return list(dict.fromkeys(Crash(match["app"], match["cause"]) for match in found))


def crashes_reported(reports: Iterable[str]) -> list[Crash]:
    """No more of an iOS crash report is shown, since a simulator's is full of the Mac's paths."""
    return [
        Crash(app[1], cause[0] if (cause := _REPORT_CAUSE.search(report)) else "crash report")
        for report in reports
        if (app := _REPORT_APP.search(report))
    ]
