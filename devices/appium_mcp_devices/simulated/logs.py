"""A simulated phone's log, in each platform's form."""

import time
from dataclasses import dataclass

_SYSLOG_LEVELS = {
    "V": "Debug",
    "D": "Debug",
    "I": "Notice",
    "W": "Warning",
    "E": "Error",
    "F": "Fault",
}


@dataclass(frozen=True, slots=True)
class LogLine:
    time: float
    level: str
    """One of logcat's letters."""
    tag: str
    message: str


def logcat_line(line: LogLine) -> str:
    when = time.strftime("%m-%d %H:%M:%S", time.gmtime(line.time))
    return (
        f"{when}.{int(line.time % 1 * 1000):03}  4242  4242 {line.level} {line.tag}: {line.message}"
    )


def syslog_line(line: LogLine) -> str:
    when = time.strftime("%b %d %H:%M:%S", time.gmtime(line.time))
    return f"{when} iPhone {line.tag}[4242] <{_SYSLOG_LEVELS[line.level]}>: {line.message}"
