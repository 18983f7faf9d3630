"""The MCP endpoint: the header's credential goes in, and denials come out as statuses."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import aiohttp
import orjson
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from appium_mcp_base.errors import CallError, Denial, ErrorCode
from appium_mcp_base.http.bodies import INVALID_REQUEST, HeldBodies, ProtocolError, is_small
from appium_mcp_base.http.conventions import DENIAL_HEADER
from appium_mcp_base.http.edge import REQUEST_ID_HEADER
from appium_mcp_gateway.config import GatewayConfig
from appium_mcp_gateway.credentials import (
    KEY_HEADER,
    SECRET_HEADER,
    calls_without_credential,
    inject,
    read_credential,
)
from appium_mcp_gateway.own_answers import Discovery, error_in, refusal, rpc_error
from appium_mcp_gateway.upstream import (
    Upstream,
    UpstreamFailed,
    cut_off,
    headers_of,
    read_all,
    stream,
)

MAX_BUFFERED_REPLY_BYTES = 64 * 1024

_PASSED_ALONG = ("X-Forwarded-For", REQUEST_ID_HEADER, "traceparent")


class McpRoute:
    def __init__(self, config: GatewayConfig, upstream: Upstream, discovery: Discovery) -> None:
        self.config, self.upstream, self.discovery = config, upstream, discovery
        named = URL(config.upstream).path.rstrip("/")
        self.urls = {path: upstream.origin.with_path(named or path) for path in config.mcp_paths}
        self._bodies = HeldBodies()

    async def handle(self, request: web.Request) -> web.StreamResponse:
        config = self.config
        if why := config.edge.refusal(request.headers):
            return rpc_error(ProtocolError(INVALID_REQUEST, why, status=403))
        credential = read_credential(request.headers, config.auth.gateway_header)
        exchange = _Exchange(self, request, credential)
        admitted = credential is not None or config.allow_argument_auth
        if not admitted and not is_small(request):  # A small one is read for its id alone.
            return exchange.missing_header()
        with self._bodies.of(request) as sent:
            try:
                if request.method == "POST":
                    exchange.body = await sent.json_rpc(config.edge.client_address(request))
                return await exchange.forward() if admitted else exchange.missing_header()
            except ProtocolError as bad:
                return rpc_error(bad) if admitted else exchange.missing_header()
            except UpstreamFailed as failed:
                return refusal(failed.status, failed, exchange.body)


@dataclass(slots=True, repr=False)
class _Exchange:
    """One request, with the messages that the gateway sends on its caller's behalf."""

    route: McpRoute
    request: web.Request
    credential: str | None
    body: Any = None

    async def forward(self) -> web.StreamResponse:
        request, upstream = self.request, self.route.upstream
        url, headers = self.route.urls[request.path], upstream.headers_for(request)
        if is_legacy := _is_legacy_sse(request):
            if refused := await self._vet(url):
                return refused
            url = url.with_query(request.query)
        if self.credential is not None:
            inject(self.body, self.credential, self.route.config.auth.argument)
        data = orjson.dumps(self.body) if request.method == "POST" else None
        async with await upstream.send(request.method, url, headers, data) as response:
            headers = headers_of(response)
            mark = headers.pop(DENIAL_HEADER, None)
            if is_legacy and request.method == "GET" and response.status == 200:
                headers.pop("Content-Length", None)
                return await stream(request, response, headers, await self._opening(response, url))
            if not mark and not _is_small(response):
                return await stream(request, response, headers)
            reply = await read_all(response)
        if mark and (refused := self._as_status(mark, reply)):
            for each in headers.getall(REQUEST_ID_HEADER, ()):
                refused.headers.add(REQUEST_ID_HEADER, each)
            return refused
        return web.Response(status=response.status, body=reply, headers=headers)

    def missing_header(self) -> web.Response:
        config = self.route.config
        header = config.auth.gateway_header.title()
        message = (
            f"The {header} header is missing or holds no bearer token. Send `{header}: Bearer "
            f"<token>` with every request, or both {KEY_HEADER} and {SECRET_HEADER}"
        )
        if config.allow_argument_auth:
            message += f", or pass the argument `{config.auth.argument}`"
        error = CallError(ErrorCode.MISSING_CREDENTIAL, message + ".")
        challenge = self.route.discovery.challenge(self.request.path, None)
        return refusal(401, error, self.body, challenge)

    def _as_status(self, mark: str, reply: bytes) -> web.Response | None:
        """None leaves the denial as the tool error that it is."""
        code, retry_after_ms, sign_in_for = orjson.loads(mark)
        if code == ErrorCode.MISSING_CREDENTIAL:
            return self.missing_header()
        if self.credential is None:  # A script with `authToken` gets the same from either port.
            return None
        said = error_in(reply)
        message = said.message if said and said.code == code else "The server refused this."
        error = Denial(code, message, retry_after_ms=retry_after_ms)
        challenge = partial(self.route.discovery.challenge, self.request.path, self.credential)
        if code in (ErrorCode.RATE_LIMITED, ErrorCode.CALLER_BLOCKED):
            return refusal(error.http_status(), error, self.body)  # Signing in would be in vain.
        if code == ErrorCode.INVALID_CREDENTIAL:
            return refusal(401, error, self.body, challenge(error="invalid_token"))
        if sign_in_for:
            asked = challenge(error="insufficient_scope", scopes=sign_in_for)
            return refusal(403, error, self.body, asked)
        return None

    async def _vet(self, url: URL) -> web.Response | None:
        """For HTTP+SSE, on whose stream a denial would come too late for a status."""
        if self.credential is None:
            auth = self.route.config.auth
            called = calls_without_credential(self.body, auth.argument)
            protected = any(name not in auth.public_tools for name in called)
            return self.missing_header() if protected else None
        reply, mark = await self._ask(
            url, id=0, method="tools/call", params={"name": "auth_whoami"}
        )
        error = error_in(reply)
        if error is None or error.code == ErrorCode.INSUFFICIENT_SCOPE:
            return None  # A scope for auth_whoami is no matter, since nobody called it.
        if mark:
            return self._as_status(mark, reply)
        return refusal(503 if error.retryable else 502, error, self.body)

    async def _opening(self, response: aiohttp.ClientResponse, url: URL) -> bytes:
        """The first event of HTTP+SSE, with the URL for messages moved to the gateway's path."""
        try:
            event = await response.content.readuntil(b"\n\n")
        except aiohttp.ClientError:
            raise cut_off() from None
        if not event.startswith(b"event: endpoint\n"):
            return event
        query = event.partition(b"?")[2].strip().decode()
        if self.credential:
            # A stream belongs to the first credential posted to it, which has to be its opener's.
            await self._ask(url.with_query(query), method="notifications/initialized")
        return f"event: endpoint\ndata: {self.request.path}?{query}\n\n".encode()

    async def _ask(self, url: URL, **fields: object) -> tuple[bytes, str | None]:
        """The reply to a message of the gateway's own, and its denial mark."""
        upstream, message = self.route.upstream, {"jsonrpc": "2.0", **fields}
        inject(message, self.credential or "", self.route.config.auth.argument)
        theirs = upstream.headers_for(self.request)
        headers = CIMultiDict({name: theirs[name] for name in _PASSED_ALONG if name in theirs})
        headers["Content-Type"] = headers["Accept"] = "application/json"
        async with await upstream.send("POST", url, headers, orjson.dumps(message)) as response:
            return await read_all(response), response.headers.get(DENIAL_HEADER)


def _is_legacy_sse(request: web.Request) -> bool:
    """A bare GET opens such a stream, and its messages are posted to a URL with a query."""
    if request.method == "POST":
        return bool(request.query_string)
    streamable = "MCP-Protocol-Version" in request.headers or "Mcp-Session-Id" in request.headers
    return request.method == "GET" and not streamable


def _is_small(response: aiohttp.ClientResponse) -> bool:
    length = response.content_length
    return length is not None and length <= MAX_BUFFERED_REPLY_BYTES
