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
_LINES_AT_A_TIME = 100
_LINES_OF_A_CRASH = 5
_LONGEST_LINE = 2000
_REPORT_APP = re.compile(r'(?:"bundleID" ?: ?"|Identifier: +)([\w.-]+)')
_REPORT_CAUSE = re.compile(r"\bEXC_[A-Z_]+")


@dataclass(frozen=True, slots=True)
class Crash:
    app: str
    cause: str


def crashes_in(lines: Sequence[Line]) -> list[Crash]:
    """A stretch at a time, since no other thread runs during one search."""
    found: dict[Crash, None] = {}
    for start in range(0, len(lines), _LINES_AT_A_TIME):
        stretch = lines[start : start + _LINES_AT_A_TIME + _LINES_OF_A_CRASH]
        text = "\n".join(line.text[:_LONGEST_LINE] for line in stretch)
        for pattern in _IN_LOGS:
            found |= {Crash(each["app"], each["cause"]): None for each in pattern.finditer(text)}
    return list(found)


def crashes_reported(reports: Iterable[str]) -> list[Crash]:
    """No more of an iOS crash report is shown, since a simulator's is full of the Mac's paths."""
    return [
        Crash(app[1], cause[0] if (cause := _REPORT_CAUSE.search(report)) else "crash report")
        for report in reports
        if (app := _REPORT_APP.search(report))
    ]
