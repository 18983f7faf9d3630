"""The process: its event loop, the signals that stop it, and its log.

The log goes to stderr, since stdout may be an MCP stream: JSON, or colours on a terminal.
"""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass

import structlog
from yarl import URL

from appium_mcp.server.sockets import raise_file_limit
from appium_mcp.settings import Settings
from appium_mcp_auth.stderr_lines import StderrLines
from appium_mcp_base.urls import is_loopback

Service = AbstractAsyncContextManager[asyncio.Future[None] | None]
_SWITCH_SECONDS = 0.0002
"""How long the loop may wait for a busy worker thread, at each of a call's reads and writes."""
_OBJECTS_PER_COLLECTION = 5_000
"""With Python's default, a few dozen calls in flight are enough to start a collection."""

log = structlog.get_logger()


def run_until_stopped(service: Service, log_level: str) -> None:
    """Run it until SIGINT or SIGTERM, or until the future that it gives is done.

    A second signal ends the process at once.
    """

    async def main() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        signals = (signal.SIGINT, signal.SIGTERM)

        def stop() -> None:
            for each in signals:
                loop.remove_signal_handler(each)
                signal.signal(each, signal.SIG_DFL)
            task.cancel()

        with suppress(NotImplementedError, ValueError, RuntimeError):  # Windows, or a thread.
            for each in signals:
                loop.add_signal_handler(each, stop)
        with suppress(asyncio.CancelledError):
            async with service as finished:
                # Collections need not walk the modules again; a full one would stall every caller.
                gc.freeze()
                with suppress(asyncio.CancelledError):
                    await (finished or loop.create_future())
                task.uncancel()

    raise_file_limit()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    sys.setswitchinterval(_SWITCH_SECONDS)
    lines = StderrLines()  # So that whoever reads stderr can never hold up a call.
    configure_logging(log_level, lambda line: lines.write(line.encode(errors="replace") + b"\n"))
    try:
        if sys.platform == "win32":
            asyncio.run(main())
        else:
            import uvloop

            uvloop.run(main())
    finally:
        lines.close()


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
