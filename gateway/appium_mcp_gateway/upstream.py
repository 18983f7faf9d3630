"""The connection to the server behind the gateway."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
import structlog
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.host_link import PASSED_ON_HEADER, TICKET_HEADER, pass_socket_on
from appium_mcp_gateway.config import GatewayConfig
from appium_mcp_gateway.credentials import KEY_HEADER, SECRET_HEADER

CONNECT_SECONDS = 5
RETRY_AFTER_MS = 1000
# Shorter than any server's, so that it does not close a connection as a request goes out on it.
IDLE_CONNECTION_SECONDS = 15

_HOP_BY_HOP = frozenset(
    [
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ]
)
_OURS_TO_SET = frozenset(
    [
        "host",
        "origin",
        "cookie",
        "expect",
        "content-length",
        "forwarded",
        "x-forwarded-for",
    ]
)

log = structlog.get_logger(__name__)


class UpstreamFailed(CallError):
    def __init__(self, status: int, message: str, retry_after_ms: int | None = None) -> None:
        super().__init__(ErrorCode.UNAVAILABLE, message, retry_after_ms=retry_after_ms)
        self.status = status


class Upstream:
    _client: aiohttp.ClientSession

    def __init__(self, config: GatewayConfig) -> None:
        self.origin = URL(config.upstream).origin()
        self._edge = config.edge
        credentials = ("authorization", config.auth.gateway_header, KEY_HEADER, SECRET_HEADER)
        self._withheld = _HOP_BY_HOP | _OURS_TO_SET | {name.lower() for name in credentials}
        self._reachable = True

    async def connections(self, _: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(
            # One connection for each of our own clients: a pool would let streams starve calls.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_CONNECTION_SECONDS),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        ) as self._client:
            yield

    def headers_for(self, request: web.Request) -> CIMultiDict[str]:
        """The client's, less its credentials and what belongs to its connection."""
        withheld = _with_connection_options(self._withheld, request.headers)
        headers = CIMultiDict(
            [
                (name, value)
                for name, value in request.headers.items()
                if name.lower() not in withheld and value.isascii()
            ]
        )
        headers["X-Forwarded-For"] = self._edge.client_address(request)
        return headers

    async def pass_on(self, request: web.Request, added: dict[str, str]) -> web.StreamResponse:
        """To the same path, with neither body held in memory."""
        headers = self.headers_for(request)
        headers.update(added)
        if request.content_length is not None:
            headers["Content-Length"] = str(request.content_length)
        url = self.origin.join(request.rel_url)
        data = request.content if request.body_exists else None
        async with await self.send(request.method, url, headers, data) as response:
            return await stream(request, response, headers_of(response))

    async def pass_socket_on(self, request: web.Request) -> web.StreamResponse:
        """A joined host's link, one of its streams, or an adb tunnel."""
        headers = {"X-Forwarded-For": self._edge.client_address(request)}
        for name in ("Authorization", TICKET_HEADER, PASSED_ON_HEADER):
            if (value := request.headers.get(name)) and value.isascii():
                headers[name] = value
        url = f"{self.origin}{request.path}"
        try:
            return await pass_socket_on(request, self._client, url, headers)
        except aiohttp.WSServerHandshakeError as refused:
            return web.Response(status=refused.status, text="The server refused the WebSocket.\n")
        except aiohttp.ClientError:
            return web.Response(status=503, text="The gateway cannot reach the server.\n")

    async def send(
        self, method: str, url: URL, headers: CIMultiDict[str], data: Any = None
    ) -> aiohttp.ClientResponse:
        """The caller releases the response; doing so early closes the server's request."""
        try:
            response = await self._client.request(
                method, url, headers=headers, data=data, allow_redirects=False
            )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            if self._reachable:  # Once for each outage, however many calls it meets.
                log.warning("The server cannot be reached", cause=str(error))
            self._reachable = False
            message = "The gateway cannot reach the server, so nothing was done. Try again shortly."
            raise UpstreamFailed(503, message, retry_after_ms=RETRY_AFTER_MS) from None
        except aiohttp.ClientError:
            raise cut_off() from None
        self._reachable = True
        return response


async def read_all(response: aiohttp.ClientResponse) -> bytes:
    try:
        return await response.read()
    except aiohttp.ClientError:
        raise cut_off() from None


def headers_of(response: aiohttp.ClientResponse) -> CIMultiDict[str]:
    withheld = _with_connection_options(_HOP_BY_HOP, response.headers)
    return CIMultiDict(
        [item for item in response.headers.items() if item[0].lower() not in withheld]
    )


def _with_connection_options(
    names: frozenset[str], headers: CIMultiDictProxy[str]
) -> frozenset[str]:
    """A header that `Connection` names is for one hop too (RFC 9110, section 7.6.1)."""
    options = ",".join(headers.getall("Connection", ())).lower()
    if options in ("", "keep-alive"):
        return names
    return names.union(map(str.strip, options.split(",")))


async def stream(
    request: web.Request,
    response: aiohttp.ClientResponse,
    headers: CIMultiDict[str],
    opening: bytes = b"",
) -> web.StreamResponse:
    """Pass each chunk on as it comes, no faster than the client takes it."""
    reply = web.StreamResponse(status=response.status, headers=headers)
    with contextlib.suppress(ConnectionError):  # The client left.
        await reply.prepare(request)
        await reply.write(opening)
        try:
            while chunk := await response.content.readany():
                await reply.write(chunk)
        except aiohttp.ClientError:
            # A clean end would pass off half an answer as a whole one.
            if request.transport:
                request.transport.close()
    return reply


def cut_off() -> UpstreamFailed:
    message = (
        "The server went away before it had answered, so the call may or may not have taken "
        "effect. Check before you repeat it."
    )
    return UpstreamFailed(502, message)
