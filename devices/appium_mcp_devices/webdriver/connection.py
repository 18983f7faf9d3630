"""HTTP to one Appium server."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import aiohttp
import orjson
from appium.webdriver.client_config import AppiumClientConfig
from selenium.webdriver.common.proxy import Proxy, ProxyType

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.workers import by_size
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.webdriver.endpoint import Endpoint, Response
from appium_mcp_devices.webdriver.failures import NotSent, OutcomeUnknown, Refused
from appium_mcp_devices.webdriver.masking import Mask
from appium_mcp_devices.webdriver.proxies import proxy_for
from appium_mcp_devices.webdriver.replies import body_of, error_in

MAX_REPLY_BYTES = 512 * 2**20
APPIUM_IS_DOWN = 523
"""The status with which a joined host says that it could not send a command to its Appium."""
LONG_REPLY_BYTES = 64 * 1024
PassOn = Callable[[bytes, int | None], Awaitable[None]]
"""Takes a piece of a reply, and the length of the whole where that is known."""
_NOT_CONNECTED = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)


@dataclass(frozen=True, slots=True)
class Timeouts:
    """In seconds."""

    command: float = 120
    start: float = 600
    """For create and install."""
    idle: float = 600
    session: float = 4 * 3600
    reaction: float = 2
    """How long an app may take to react to an action."""


def open_http() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # No limit, so that hung devices cannot use up the pool. An idle connection is dropped
        # before Node's default of 5 s, because a write on one that just closed cannot be retried.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=5),
    )


class AppiumConnection:
    def __init__(
        self, server: AppiumServer, http: aiohttp.ClientSession, timeouts: Timeouts
    ) -> None:
        self.server = server
        self.timeouts = timeouts
        self._base = str(server.url.with_user(None)).rstrip("/")
        self._proxy = None if server.is_joined else proxy_for(server.url)
        self.http = http
        tls = ssl.create_default_context(cafile=server.ca_file) if server.ca_file else True
        # Appium then logs no bodies. Any command may hold a password, as text or in a selector,
        # and any answer may repeat one, so none goes without it.
        headers = {"Accept-Encoding": "identity", "X-Appium-Is-Sensitive": "true"}
        if login := server.url.user:
            headers["Authorization"] = aiohttp.encode_basic_auth(login, server.url.password or "")
        self._endpoint = Endpoint(http, server.url.with_user(None), headers, tls, self._proxy)

    def official_config(self) -> AppiumClientConfig:
        if self.server.is_joined:
            message = "A joined host has no address to block on. Use the driver's own methods."
            raise CallError(ErrorCode.NOT_SUPPORTED, message)
        # Left to itself, the client would send loopback through the environment's proxy too.
        proxy = Proxy({"proxyType": ProxyType.DIRECT})
        if via := self._proxy and str(self._proxy):
            proxy = Proxy({"proxyType": ProxyType.MANUAL, "httpProxy": via, "sslProxy": via})
        return AppiumClientConfig(
            self._base,
            proxy=proxy,
            username=self.server.url.user,
            password=self.server.url.password,
            ca_certs=str(self.server.ca_file) if self.server.ca_file else None,
            timeout=self.timeouts.command,
        )

    async def send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        timeout: float,
        read: bool,
        element: str | None = None,
        hide: str | None = None,
        mask: Mask | None = None,
    ) -> Any:
        """Send once and return the reply's `value`. `path` is already safe to put in a URL."""
        data = None if body is None else orjson.dumps(body)
        status, payload = await self._exchange(method, path, data, timeout, read, None)
        reply = await by_size(len(payload), lambda: _read(payload, mask))
        if refusal := error_in(reply, status, payload):
            raise Refused(refusal, read=read, element=element, hide=hide, status=status)
        if status >= 300 or not isinstance(reply, dict) or "value" not in reply:
            raise self._not_webdriver(status, read)
        return reply["value"]

    async def relay(
        self,
        method: str,
        path: str,
        data: bytes | None,
        *,
        timeout: float,
        read: bool,
        long: PassOn,
        mask: Mask | None,
    ) -> bytearray:
        """Send once and return the reply unparsed. A long one goes to `long` piece by piece."""
        status, payload = await self._exchange(
            method, path, data, timeout, read, None if mask else long
        )
        if mask:
            payload = await by_size(len(payload), partial(_rewritten, payload, mask))
        if status == 200:
            return payload
        reply = await by_size(len(payload), lambda: body_of(payload))
        if refusal := error_in(reply, status, payload):
            raise Refused(refusal, read=read, element=None, hide=None, status=status)
        raise self._not_webdriver(status, read)

    @asynccontextmanager
    async def request(
        self, method: str, path: str, data: bytes | None = None, *, timeout: float, read: bool
    ) -> AsyncIterator[Response]:
        """Send JSON once, and yield the reply as soon as it has a `status`; `content` streams it.

        The timeout covers the block. A timeout or a broken connection within the block is told
        as Appium's, by NotSent or OutcomeUnknown.
        """
        try:
            async with asyncio.timeout(timeout):
                response = await self._endpoint.send(method, path, data)
                try:
                    if response.status == APPIUM_IS_DOWN and self.server.is_joined:
                        raise NotSent(self.server.name)
                    yield response
                finally:
                    response.release()
        except _NOT_CONNECTED as error:
            raise NotSent(self.server.name) from error
        except TimeoutError as error:
            silence = f"Appium did not answer within {timeout:g} s."
            raise OutcomeUnknown(ErrorCode.TIMEOUT, silence, read=read) from error
        except aiohttp.ClientError as error:
            broken = f"The connection to the Appium server '{self.server.name}' broke."
            raise OutcomeUnknown(ErrorCode.APPIUM_UNREACHABLE, broken, read=read) from error

    async def _exchange(
        self,
        method: str,
        path: str,
        data: bytes | None,
        timeout: float,
        read: bool,
        long: PassOn | None,
    ) -> tuple[int, bytearray]:
        async with self.request(method, path, data, timeout=timeout, read=read) as response:
            length = response.content_length
            if long and response.status == 200 and (length is None or length > LONG_REPLY_BYTES):
                while piece := await response.content.readany():
                    await long(piece, length)
                return response.status, bytearray()
            return response.status, await _read_bounded(response)

    def _not_webdriver(self, status: int, read: bool) -> CallError:
        answer = f"The server '{self.server.name}' answered HTTP {status}, and not in WebDriver."
        if status in (401, 403, 404):
            advice = "Ask the operator to check its URL and login in the inventory."
            return CallError(ErrorCode.DEVICE_ERROR, f"{answer} {advice}")
        return OutcomeUnknown(ErrorCode.DEVICE_ERROR, answer, read=read)


def _read(payload: bytearray, mask: Mask | None) -> Any:
    return mask(body_of(payload)) if mask else body_of(payload)


def _rewritten(payload: bytearray, mask: Mask) -> bytearray:
    return bytearray(orjson.dumps(_read(payload, mask)))


async def _read_bounded(response: Response) -> bytearray:
    payload = bytearray()
    while not response.content.at_eof():
        payload += await response.content.readany()
        if max(len(payload), response.content_length or 0) > MAX_REPLY_BYTES:
            raise CallError(
                ErrorCode.TOO_LARGE,
                f"Appium's reply is over {MAX_REPLY_BYTES >> 20} MB. Ask for less at a time.",
            )
    return payload
