"""HTTP to one Appium server, and the official client, which supplies the routes."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

import orjson
from appium.options.common import AppiumOptions
from appium.webdriver import Remote
from appium.webdriver.client_config import AppiumClientConfig
from selenium.webdriver.common.proxy import Proxy, ProxyType

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.masking import Mask
from appium_mcp_base.workers import by_size
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.webdriver.http_client import Endpoint, HttpClient, NotConnected, Stream
from appium_mcp_devices.webdriver.proxies import proxy_for
from appium_mcp_devices.webdriver.replies import NotSent, OutcomeUnknown, Refused, body_of, error_in

_T = TypeVar("_T")
GET_INPUT_METHOD, SET_INPUT_METHOD = "getInputMethod", "setInputMethod"
_BEYOND_THE_CLIENT = {
    GET_INPUT_METHOD: ("GET", "ime/active_engine"),
    SET_INPUT_METHOD: ("POST", "ime/activate"),
}

MAX_REPLY_BYTES = 512 * 2**20
APPIUM_IS_DOWN = 523
"""The status with which a joined host says that it could not send a command to its Appium."""
LONG_REPLY_BYTES = 64 * 1024
PassOn = Callable[[bytes, int | None], Awaitable[None]]
"""Takes a piece of a reply, and the length of the whole where that is known."""


class AttachedRemote(Remote):
    """The official client, on a session that it did not start."""

    def __init__(self, config: AppiumClientConfig, session_id: str) -> None:
        super().__init__(config.remote_server_addr, options=AppiumOptions(), client_config=config)
        self.session_id = session_id

    def start_session(self, capabilities: Any, browser_profile: Any = None) -> None:
        self.caps = {}


@cache
def route_of() -> Callable[[str], Any]:
    """The client fills in its command table only while it builds a driver, which sends nothing."""
    remote = AttachedRemote(AppiumClientConfig("http://127.0.0.1"), "")
    commands: Any = remote.command_executor
    for name, (method, route) in _BEYOND_THE_CLIENT.items():
        commands.add_command(name, method, f"/session/$sessionId/{route}")
    return remote.command_executor.get_command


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


class AppiumConnection:
    def __init__(self, server: AppiumServer, http: HttpClient, timeouts: Timeouts) -> None:
        self.server = server
        self.timeouts = timeouts
        self.http = http
        self._proxy = None if server.is_joined else proxy_for(server.url)
        # Appium then logs no bodies. Any command may hold a password, as text or in a selector,
        # and any answer may repeat one, so none goes without it.
        headers = {"X-Appium-Is-Sensitive": "true"}
        self._endpoint = Endpoint(http, server.url, headers, server.ca_file, self._proxy)

    def official_config(self) -> AppiumClientConfig:
        if self.server.is_joined:
            message = "A joined host has no address to block on. Use the driver's own methods."
            raise CallError(ErrorCode.NOT_SUPPORTED, message)
        # Left to itself, the client would send loopback through the environment's proxy too.
        proxy = Proxy({"proxyType": ProxyType.DIRECT})
        if via := self._proxy and str(self._proxy):
            proxy = Proxy({"proxyType": ProxyType.MANUAL, "httpProxy": via, "sslProxy": via})
        return AppiumClientConfig(
            str(self.server.url.with_user(None)).rstrip("/"),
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
        status, payload = await self.request(
            method, path, data, _status_and_body, timeout=timeout, read=read
        )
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
        take = partial(_status_and_body, long=None if mask else long)
        status, payload = await self.request(method, path, data, take, timeout=timeout, read=read)
        if mask:
            payload = await by_size(len(payload), partial(_rewritten, payload, mask))
        if status == 200:
            return payload
        reply = await by_size(len(payload), lambda: body_of(payload))
        if refusal := error_in(reply, status, payload):
            raise Refused(refusal, read=read, element=None, hide=None, status=status)
        raise self._not_webdriver(status, read)

    async def request(
        self,
        method: str,
        path: str,
        data: bytes | None,
        take: Callable[[Stream], Awaitable[_T]],
        *,
        timeout: float,
        read: bool,
    ) -> _T:
        """Send JSON once, and give the reply to `take` as soon as it has a `status`.

        The timeout covers `take`. A timeout or a broken connection within it is told as Appium's,
        by NotSent or OutcomeUnknown.
        """
        try:
            async with asyncio.timeout(timeout):
                response = await self._endpoint.send(method, path, data)
                try:
                    if response.status == APPIUM_IS_DOWN and self.server.is_joined:
                        raise NotSent(self.server.name)
                    return await take(response)
                finally:
                    self._endpoint.release(response)
        except NotConnected as error:
            raise NotSent(self.server.name) from error.__cause__
        except TimeoutError as error:
            silence = f"Appium did not answer within {timeout:g} s."
            raise OutcomeUnknown(ErrorCode.TIMEOUT, silence, read=read) from error
        except ConnectionError as error:
            broken = f"The connection to the Appium server '{self.server.name}' broke."
            raise OutcomeUnknown(ErrorCode.APPIUM_UNREACHABLE, broken, read=read) from error

    def _not_webdriver(self, status: int, read: bool) -> CallError:
        answer = f"The server '{self.server.name}' answered HTTP {status}, and not in WebDriver."
        if status in (401, 403, 404):
            advice = "Ask the operator to check its URL and login in the inventory."
            return CallError(ErrorCode.DEVICE_ERROR, f"{answer} {advice}")
        return OutcomeUnknown(ErrorCode.DEVICE_ERROR, answer, read=read)


async def _status_and_body(response: Stream, long: PassOn | None = None) -> tuple[int, bytearray]:
    length = response.content_length
    if long and response.status == 200 and (length is None or length > LONG_REPLY_BYTES):
        while piece := await response.read():
            await long(piece, length)
        return response.status, bytearray()
    return response.status, await read_whole(response)


def _read(payload: bytearray, mask: Mask | None) -> Any:
    return mask(body_of(payload)) if mask else body_of(payload)


def _rewritten(payload: bytearray, mask: Mask) -> bytearray:
    return bytearray(orjson.dumps(_read(payload, mask)))


async def read_whole(response: Stream) -> bytearray:
    payload = bytearray()
    while piece := await response.read():
        payload += piece
        if max(len(payload), response.content_length or 0) > MAX_REPLY_BYTES:
            raise CallError(
                ErrorCode.TOO_LARGE,
                f"Appium's reply is over {MAX_REPLY_BYTES >> 20} MB. Ask for less at a time.",
            )
    return payload
