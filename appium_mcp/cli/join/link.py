"""The host's end of its link, which it dials again whenever it breaks."""

import asyncio
import random
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp
import structlog

from appium_mcp.cli.join.lab_address import ANSWER_SECONDS, LabAddress
from appium_mcp.cli.join.reporter import Reporter
from appium_mcp.client.errors import CallFailed
from appium_mcp_base.http import host_link
from appium_mcp_base.http.host_link import (
    LINK_PATH,
    STREAM_PATH,
    TICKET_HEADER,
    carry,
    dialling,
    until_one_ends,
)

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 15
NAME_WAIT_SECONDS = 45
"""For the lab to notice that this host's last run is gone, as after a power cut."""

log = structlog.get_logger()


class Link:
    def __init__(
        self,
        http: aiohttp.ClientSession,
        lab: LabAddress,
        reporter: Reporter,
        new_connection: Callable[[], asyncio.Protocol],
    ) -> None:
        self._http, self._lab, self._reporter = http, lab, reporter
        self._new_connection = new_connection
        self._streams: set[asyncio.Task[None]] = set()
        self._has_joined = False
        self._pause = FIRST_PAUSE_SECONDS

    async def keep_up(self) -> None:
        """Raises CallFailed for what dialling again would not mend."""
        loop = asyncio.get_running_loop()
        began = loop.time()
        while True:
            cause = "It was closed."
            try:
                await self._hold()
            except CallFailed as refused:
                waited = refused.code == "device_busy" and loop.time() - began > NAME_WAIT_SECONDS
                if not refused.retryable or (waited and not self._has_joined):
                    raise
                cause = refused.message
            except (aiohttp.ClientError, OSError, ValueError) as error:
                cause = self._lab.explain(error)
                if not self._has_joined and 0 < getattr(error, "status", 0) < 500:
                    raise CallFailed("unavailable", cause) from None
            log.warning("there is no link; dialling again", cause=cause)
            # Spread out, or a restarted lab would have all its hosts at once.
            await asyncio.sleep(self._pause * random.uniform(0.5, 1))
            self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS)

    async def _hold(self) -> None:
        report = await self._reporter.report()
        headers = {"Authorization": f"Bearer {self._lab.token}"}
        url, options = self._lab.origin + LINK_PATH, {"proxy": self._lab.proxy}
        try:
            async with (
                asyncio.timeout(ANSWER_SECONDS) as patience,
                dialling(
                    self._http, url, headers, heartbeat=host_link.HEARTBEAT_SECONDS, **options
                ) as link,
            ):
                with suppress(ConnectionError):  # A refusal may have come first.
                    await link.send_json(report)
                await until_one_ends(
                    self._listen(link, patience), self._keep_reporting(link, report)
                )
        finally:
            for stream in self._streams:
                stream.cancel()

    async def _listen(
        self, link: aiohttp.ClientWebSocketResponse, patience: asyncio.Timeout
    ) -> None:
        async for message in link:
            match message.json() if message.type is aiohttp.WSMsgType.TEXT else None:
                case {"ticket": str(ticket)}:
                    self._streams.add(stream := asyncio.create_task(self._open_stream(ticket)))
                    stream.add_done_callback(self._streams.discard)
                case {"refused": dict(error)}:
                    raise CallFailed.from_json(error)
                case {"joined": str(name)}:
                    patience.reschedule(None)
                    self._has_joined, self._pause = True, FIRST_PAUSE_SECONDS
                    print(
                        f"Joined {self._lab.origin} as {name}. {self._reporter.summary}", flush=True
                    )

    async def _keep_reporting(
        self, link: aiohttp.ClientWebSocketResponse, last: dict[str, Any]
    ) -> None:
        async for report in self._reporter.reports_after(last):
            await link.send_json(report)

    async def _open_stream(self, ticket: str) -> None:
        url, headers = self._lab.origin + STREAM_PATH, {TICKET_HEADER: ticket}
        try:
            async with dialling(self._http, url, headers, proxy=self._lab.proxy) as stream:
                await carry(stream, self._new_connection())
        except (aiohttp.ClientError, OSError) as error:
            log.warning("a stream could not be opened", cause=type(error).__name__)
