"""The log goes to stderr, since stdout may be an MCP stream: JSON, or colours on a terminal."""

import logging
import sys

import structlog

from appium_mcp_auth.stderr_lines import StderrLines


class _Lines:
    """A structlog logger that never waits for whoever reads stderr."""

    def __init__(self, lines: StderrLines) -> None:
        self._lines = lines

    def write(self, line: str) -> None:
        self._lines.write(line.encode(errors="replace") + b"\n")

    debug = info = warning = error = critical = write


def configure_logging(level: str) -> StderrLines:
    """Close what it returns before the process exits."""
    lines = StderrLines()
    # Tracebacks are plain: richer ones print local variables, and those hold credentials.
    renderer: structlog.typing.Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            structlog.processors.format_exc_info,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Lines(lines),
        cache_logger_on_first_use=True,
    )
    # aiohttp reports a malformed request with its bytes, which may hold a credential.
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    return lines


def _is_our_fault(record: logging.LogRecord) -> bool:
    kind = record.exc_info[0] if record.exc_info else None
    return kind is None or kind.__module__ != "aiohttp.http_exceptions"
