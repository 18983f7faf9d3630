"""Where the lab is, and the host's end of its link, which it dials again whenever it breaks."""

import asyncio
import random
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from typing import Self

import aiohttp
import structlog
from yarl import URL

from appium_mcp.cli.join.reporter import Reporter
from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp_base.http import host_link
from appium_mcp_base.urls import parse_http_url
from appium_mcp_devices.webdriver.proxies import proxy_for

ANSWER_SECONDS = 15
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 15
NAME_WAIT_SECONDS = 45
"""For the lab to notice that this host's last run is gone, as after a power cut."""

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class LabAddress:
    origin: str
    token: str = field(repr=False)
    proxy: URL | None = field(repr=False)

    @classmethod
    def read(cls, url: str, environment: Mapping[str, str]) -> Self:
        """A path is dropped, since people paste the MCP URL."""
        parsed = parse_http_url(url.strip())
        if parsed is None or parsed.user:
            raise UsageError("URL must be the lab's origin, such as https://phones.example.com.")
        token = re.sub(r"(?i)^bearer\s+", "", environment.get("APPIUM_MCP_TOKEN", ""))
        if not re.fullmatch(r"[!-~]+", token):
            raise UsageError("Set APPIUM_MCP_TOKEN to a key with the scope appium:host.")
        return cls(str(parsed.origin()), token, proxy_for(parsed))

    async def require_a_lab(self, http: aiohttp.ClientSession) -> None:
        limit = aiohttp.ClientTimeout(total=ANSWER_SECONDS)
        try:
            async with http.get(
                self.origin + "/health", proxy=self.proxy, timeout=limit, allow_redirects=False
            ) as response:
                status = response.status
        except (aiohttp.ClientError, TimeoutError) as error:
            raise CallFailed("unavailable", self.explain(error)) from None
        if status != 200:
            advice = "Give the origin that the lab's clients use, with its https:// if it has one."
            message = f"{self.origin} answered HTTP {status}, and not as a lab does. {advice}"
            raise CallFailed("unavailable", message)

    def dial(
        self, http: aiohttp.ClientSession, path: str
    ) -> AbstractAsyncContextManager[aiohttp.ClientWebSocketResponse]:
        headers, heartbeat = {"Authorization": f"Bearer {self.token}"}, host_link.HEARTBEAT_SECONDS
        return host_link.dialling(
            http, self.origin + path, headers, proxy=self.proxy, heartbeat=heartbeat
        )

    def explain(self, error: BaseException) -> str:
        match error:
            case aiohttp.ClientConnectorCertificateError():
                cause = getattr(error.certificate_error, "verify_message", "it is not valid")
                return (
                    f"The certificate of {self.origin} is not trusted ({cause}). "
                    "For a private authority, set SSL_CERT_FILE to its certificate."
                )
            case aiohttp.ClientSSLError():
                return f"{self.origin} does not speak TLS. Check the port, or use http://."
            case aiohttp.ClientHttpProxyError() | aiohttp.ClientProxyConnectionError():
                return f"The proxy does not let this host reach {self.origin}. Check HTTPS_PROXY."
            case aiohttp.WSServerHandshakeError(status=404):
                return f"The lab at {self.origin} is too old to be joined. Upgrade it."
            case aiohttp.WSServerHandshakeError(status=403):
                return (
                    f"{self.origin} refuses this name for itself. Give its APPIUM_MCP_PUBLIC_URL."
                )
            case aiohttp.WSServerHandshakeError(status=status) if status < 500:
                return (
                    f"{self.origin} answered a WebSocket with HTTP {status}. A proxy in front of "
                    "the lab must pass Upgrade on for /hosts/, as deploy/nginx.conf does."
                )
        cause = getattr(getattr(error, "os_error", None), "strerror", None) or "no answer"
        return f"Cannot reach {self.origin} ({cause}). Check the URL, and that the lab is running."


@dataclass
class Link:
    _http: aiohttp.ClientSession
    _lab: LabAddress
    _reporter: Reporter
    _new_connection: Callable[[str | None], asyncio.Protocol]
    _streams: set[asyncio.Task[None]] = field(default_factory=set)
    _has_joined: bool = False
    _pause: float = FIRST_PAUSE_SECONDS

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
        try:
            async with (
                asyncio.timeout(ANSWER_SECONDS) as patience,
                self._lab.dial(self._http, host_link.LINK_PATH) as link,
            ):
                with suppress(ConnectionError):  # A refusal may have come first.
                    await link.send_json(report)
                await host_link.until_one_ends(
                    self._listen(link, patience), self._reporter.keep_reporting(link, report)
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
                    opening = self._open_stream(ticket, message.json().get("adb"))
                    self._streams.add(stream := asyncio.create_task(opening))
                    stream.add_done_callback(self._streams.discard)
                case {"refused": dict(error)}:
                    raise CallFailed.from_json(error)
                case {"joined": str(name)}:
                    patience.reschedule(None)
                    self._has_joined, self._pause = True, FIRST_PAUSE_SECONDS
                    print(
                        f"Joined {self._lab.origin} as {name}. {self._reporter.summary}", flush=True
                    )

    async def _open_stream(self, ticket: str, adb_of: str | None) -> None:
        url, headers = self._lab.origin + host_link.STREAM_PATH, {host_link.TICKET_HEADER: ticket}
        try:
            async with host_link.dialling(
                self._http, url, headers, proxy=self._lab.proxy
            ) as stream:
                await host_link.carry(stream, self._new_connection(adb_of))
        except (aiohttp.ClientError, OSError) as error:
            log.warning("a stream could not be opened", cause=type(error).__name__)
