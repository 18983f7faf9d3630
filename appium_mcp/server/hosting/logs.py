"""The log goes to stderr, since stdout may be an MCP stream: JSON, or colours on a terminal."""

import logging
import sys
from collections.abc import Callable
from dataclasses import dataclass

import structlog
from yarl import URL

from appium_mcp.settings import Settings
from appium_mcp_base.urls import is_loopback

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _Sink:
    write: Callable[[str], object]

    def __getattr__(self, level: str) -> Callable[[str], object]:
        return self.write


def _print(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def configure_logging(level: str, write: Callable[[str], object] = _print) -> None:
    renderer: structlog.typing.Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            # structlog's default traceback prints local variables, and those hold secrets.
            structlog.processors.format_exc_info,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Sink(write),
    )
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp reports a malformed request with its bytes, which may hold a credential."""
    kind = record.exc_info[0] if record.exc_info else None
    return kind is None or kind.__module__ != "aiohttp.http_exceptions"


def announce(settings: Settings, credential_in: str) -> None:
    log.info("serving", url=settings.origin + settings.endpoint, credentialIn=credential_in)
    if not is_loopback(settings.host) and is_loopback(URL(settings.origin).host):
        log.warning("Links will point at loopback. Set APPIUM_MCP_PUBLIC_URL to what clients use.")
    if not is_loopback(settings.host) and not settings.origin.startswith("https"):
        log.warning("Credentials will cross the network in the clear. Use --tls-cert, or a proxy.")
