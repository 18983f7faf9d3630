"""A device's log since it was last read: logcat, syslog or a browser's console, and its crashes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import dropwhile
from typing import Any, Literal, get_args

from appium_mcp_base.workers import by_size
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import parse_answer

LINES = (0, 10_000, 100_000)
"""Where each class of size begins, for work on a log."""

_CHECKED_AT_A_TIME = 1000
_KEPT_LINES = 10_000
"""As many as Appium itself keeps for a reader."""
_KEPT_NOTE = "log-unread"
_READ_NOTE = "log-read"
Level = Literal["debug", "info", "warn", "error"]
LEVELS: tuple[Level, ...] = get_args(Level)
_LOGCAT = re.compile(
    r"(\d\d-\d\d \d\d:\d\d:\d\d\.\d+) +\d+ +\d+ (?P<level>[A-Z]) (?P<source>.*?) *:"
)
_SYSLOG = re.compile(
    r"\w{3} +\d+ [\d:.]+ \S+ (?P<source>[^\[(]+)(\(.*?\))?\[\d+\] <(?P<level>\w)\w*>"
)
_SIMULATOR = re.compile(r"[\d-]+ [\d:.+-]+ +(?P<level>\w\w?) +(?P<source>[^\[]+)\[")
_LEVEL_OF: dict[str, Level] = {
    **dict.fromkeys(("V", "D", "Db", "DEBUG"), "debug"),
    **dict.fromkeys(("W", "WARNING"), "warn"),
    **dict.fromkeys(("E", "F", "C", "SEVERE"), "error"),
}
# Appium's agents log each command, and with it whatever was typed into a password field.
_AGENTS = re.compile(
    r"appium|Ui(Object2?|Device|Automation)|(Interaction|Query)Controller"
    r"|WebDriverAgent.*|testmanagerd"
)
_CLOCK_SLACK_SECONDS = 0.5
_LONGEST_HEADING = 400
"""Looking for a heading takes time by the square of the length."""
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
class Line:
    level: Level
    text: str
    at: float = field(default=0, compare=False)
    """When Appium got it."""


@dataclass(frozen=True, slots=True)
class Crash:
    app: str
    cause: str


@dataclass(frozen=True, slots=True)
class Log:
    lines: list[Line]
    crashes: list[Crash]
    may_lack_reports: bool = False
    """A real iPhone gave no crash report, which its driver also does when it cannot get them."""


@dataclass(frozen=True)
class _Entry:
    timestamp: float
    message: str
    level: str = "ALL"


async def new_log(session: Session) -> Log:
    """Appium hands out each line once."""
    entries = await session.driver.new_log_entries()
    if kept := await session.notes.get(_KEPT_NOTE):
        entries = [*kept, *entries]
        await session.notes.put(_KEPT_NOTE, None)
    first = bool(entries) and not await session.notes.get(_READ_NOTE)
    reports = await session.driver.new_crash_reports()

    def digest() -> Log:
        lines = _lines_in(entries, session, first=first)
        _check_in_place(reports)
        reported = crashes_reported(each["message"] for each in _of_lease(session, reports))
        crashes = crashes_in(lines) + reported
        is_iphone = session.platform is Platform.IOS and not session.device.is_ios_simulator
        return Log(lines, crashes, may_lack_reports=is_iphone and not (reports or crashes))

    if first:
        await session.notes.put(_READ_NOTE, True)
    return await by_size(len(entries) + len(reports), digest, LINES)


async def new_crashes(session: Session) -> list[Crash]:
    """Those in the lines that nobody has fetched yet. The lines are kept for the next reader."""
    if not (entries := await session.driver.new_log_entries()):
        return []
    kept = await session.notes.get(_KEPT_NOTE) or []
    first = not (kept or await session.notes.get(_READ_NOTE))
    crashes = await by_size(
        len(entries), lambda: crashes_in(_lines_in(entries, session, first=first)), LINES
    )
    await session.notes.put(_KEPT_NOTE, [*kept, *entries][-_KEPT_LINES:])
    return crashes


def _lines_in(entries: list[Any], session: Session, *, first: bool) -> list[Line]:
    _check_in_place(entries)
    return read_lines(_of_lease(session, without_replay(entries) if first else entries))


def _of_lease(session: Session, entries: Any) -> list[dict[str, Any]]:
    """An attached session is older than its lease, and Appium has kept its log since it began."""
    since = session.record.created_at * 1000 if session.record.attached else 0
    return [entry for entry in entries if entry["timestamp"] >= since]


def _check_in_place(entries: list[Any]) -> None:
    """Some at a time, since no other thread runs during one check."""
    for start in range(0, len(entries), _CHECKED_AT_A_TIME):
        some = slice(start, start + _CHECKED_AT_A_TIME)
        entries[some] = map(vars, parse_answer(entries[some], list[_Entry]))


def read_lines(entries: Iterable[dict[str, Any]]) -> list[Line]:
    """A line with no heading of its own continues the one before."""
    lines: list[Line] = []
    level, from_agent = "", False
    for entry in entries:
        text = str(entry["message"]).rstrip()
        start = text[:_LONGEST_HEADING]
        if heading := _LOGCAT.match(start) or _SYSLOG.match(start) or _SIMULATOR.match(start):
            level, from_agent = heading["level"], bool(_AGENTS.fullmatch(heading["source"]))
        elif entry.get("level", "ALL") != "ALL":
            level = entry["level"]
        if text and not from_agent and not text.startswith("--------- beginning of"):
            at = entry.get("timestamp", 0) / 1000
            lines.append(Line(_LEVEL_OF.get(level, "info"), " ".join(text.splitlines()), at))
    return lines


def without_replay(entries: Sequence[dict[str, Any]]) -> Sequence[dict[str, Any]]:
    """Drop what logcat replayed from before the session, where clearing its buffer failed.

    A live line is captured as it is written, which gives the gap between the phone's clock and
    Appium's. By that gap, a replayed line was written before the first was captured.
    """
    times = ((_written_at(entry), entry["timestamp"] / 1000) for entry in entries)
    gaps = [written - captured for written, captured in times if written is not None]
    if not gaps:
        return entries
    start = entries[0]["timestamp"] / 1000 + max(gaps) - _CLOCK_SLACK_SECONDS
    return list(dropwhile(lambda entry: (_written_at(entry) or 0) < start, entries))


def _written_at(entry: dict[str, Any]) -> float | None:
    heading = _LOGCAT.match(entry["message"][:_LONGEST_HEADING])
    try:
        # logcat gives no year, and a leap year has every date.
        return datetime.fromisoformat(f"2000-{heading[1]}Z").timestamp() if heading else None
    except ValueError:
        return None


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
