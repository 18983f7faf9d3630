"""Fetching what a session's device has logged."""

from dataclasses import dataclass
from typing import Any

from appium_mcp_base.workers import by_size
from appium_mcp_devices.commands.logs.lines import (
    Crash,
    Line,
    crashes_in,
    crashes_reported,
    read_lines,
    without_replay,
)
from appium_mcp_devices.drivers.answers import parse_answer
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session

LINES = (0, 10_000, 100_000)
"""Where each class of size begins, for work on a log."""

_CHECKED_AT_A_TIME = 1000
_KEPT_LINES = 10_000
"""As many as Appium itself keeps for a reader."""
_KEPT_NOTE = "log-unread"
_READ_NOTE = "log-read"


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
        _check_in_place(entries)
        _check_in_place(reports)
        lines = read_lines(_of_lease(session, without_replay(entries) if first else entries))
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

    def digest() -> list[Crash]:
        _check_in_place(entries)
        return crashes_in(
            read_lines(_of_lease(session, without_replay(entries) if first else entries))
        )

    crashes = await by_size(len(entries), digest, LINES)
    await session.notes.put(_KEPT_NOTE, [*kept, *entries][-_KEPT_LINES:])
    return crashes


def _of_lease(session: Session, entries: Any) -> list[dict[str, Any]]:
    """An attached session is older than its lease, and Appium has kept its log since it began."""
    since = session.record.created_at * 1000 if session.record.attached else 0
    return [entry for entry in entries if entry["timestamp"] >= since]


def _check_in_place(entries: list[Any]) -> None:
    """Some at a time, since no other thread runs during one check."""
    for start in range(0, len(entries), _CHECKED_AT_A_TIME):
        some = slice(start, start + _CHECKED_AT_A_TIME)
        entries[some] = map(vars, parse_answer(entries[some], list[_Entry]))
