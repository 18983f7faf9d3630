"""The MCP endpoint: the header's credential goes in, and denials come out as statuses."""

from typing import Any

import aiohttp
import orjson
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from appium_mcp_auth.call import CallError
from appium_mcp_gateway.bodies import INVALID_REQUEST, BadBody, read_json
from appium_mcp_gateway.config import GatewayConfig
from appium_mcp_gateway.credentials import (
    KEY_HEADER,
    SECRET_HEADER,
    calls_without_credential,
    inject,
    read_credential,
)
from appium_mcp_gateway.denials import DENIAL_HEADER, DenialMark
from appium_mcp_gateway.discovery import Discovery
from appium_mcp_gateway.refusals import error_in, refusal, rpc_error
from appium_mcp_gateway.upstream import (
    Upstream,
    UpstreamFailed,
    cut_off,
    headers_of,
    read_all,
    stream,
)

MAX_BUFFERED_REPLY_BYTES = 64 * 1024

_PASSED_WITH_WHOAMI = ("X-Forwarded-For", "X-Request-Id", "traceparent")


class McpRoute:
    def __init__(self, config: GatewayConfig, upstream: Upstream, discovery: Discovery) -> None:
        self._config = config
        self._upstream = upstream
        self._discovery = discovery
        named = URL(config.upstream).path.rstrip("/")
        self._urls = {path: upstream.origin.with_path(named or path) for path in config.mcp_paths}

    async def handle(self, request: web.Request) -> web.StreamResponse:
        config = self._config
        if why := config.origins.refusal(request.headers):
            return rpc_error(403, INVALID_REQUEST, why)
        credential = read_credential(request.headers, config.auth.gateway_header)
        admitted = credential is not None or config.allow_argument_auth
        body = None
        try:
            if request.method == "POST":
                body = await read_json(request)
        except BadBody as bad:
            if admitted or bad.status == 413:
                return rpc_error(bad.status, bad.code, bad.message)
        if not admitted:
            return self._missing_header(request, body)
        try:
            return await self._forward(request, body, credential)
        except UpstreamFailed as failed:
            return refusal(failed.status, failed.error, body)

    async def _forward(
        self, request: web.Request, body: Any, credential: str | None
    ) -> web.StreamResponse:
        url = self._urls[request.path]
        headers = self._upstream.headers_for(request)
        auth, legacy = self._config.auth, _is_legacy_sse(request)
        if credential is not None:
            if legacy and (refused := await self._vet(request, body, credential, headers)):
                return refused
            inject(body, credential, auth.argument)
        elif legacy and any(
            name not in auth.public_tools for name in calls_without_credential(body, auth.argument)
        ):
            return self._missing_header(request, body)
        if request.query_string:
            url = url.with_query(request.query)
        data = orjson.dumps(body) if request.method == "POST" else None
        async with await self._upstream.send(request.method, url, headers, data) as response:
            headers = headers_of(response)
            if mark := headers.pop(DENIAL_HEADER, None):
                reply = await read_all(response)
                denial = DenialMark.from_header(mark)
                if refused := self._as_status(request, body, credential, denial, reply):
                    refused.headers.extend(_request_id(response))
                    return refused
            elif _is_small(response):
                reply = await read_all(response)
            else:
                return await stream(request, response, headers, await _opening(request, response))
        return web.Response(status=response.status, body=reply, headers=headers)

    async def _vet(
        self, request: web.Request, body: Any, credential: str, forwarded: CIMultiDict[str]
    ) -> web.Response | None:
        """Over HTTP+SSE a denial travels on the stream, too late for a status, so ask first."""
        question = {
            "jsonrpc": "2.0",
            "id": 0,
            "method": "tools/call",
            "params": {
                "name": "auth_whoami",
                "arguments": {self._config.auth.argument: credential},
            },
        }
        headers = CIMultiDict(
            {name: forwarded[name] for name in _PASSED_WITH_WHOAMI if name in forwarded}
        )
        headers["Content-Type"] = headers["Accept"] = "application/json"
        url, data = self._urls[request.path], orjson.dumps(question)
        async with await self._upstream.send("POST", url, headers, data) as response:
            reply = await read_all(response)
        if mark := response.headers.get(DENIAL_HEADER):
            denial = DenialMark.from_header(mark)
            if denial.code == "insufficient_scope":  # For auth_whoami, which nobody called.
                return None
            return self._as_status(request, body, credential, denial, reply)
        if error := error_in(reply):
            return refusal(503 if error.retryable else 502, error, body)
        return None

    def _as_status(
        self,
        request: web.Request,
        body: Any,
        credential: str | None,
        denial: DenialMark,
        reply: bytes,
    ) -> web.Response | None:
        """None leaves the denial as the tool error that it is."""
        if denial.code == "missing_credential":
            return self._missing_header(request, body)
        if credential is None:  # A script with `authToken` gets the same from either port.
            return None
        said = error_in(reply)
        error = CallError(
            denial.code,
            said.message if said and said.code == denial.code else "The server refused this.",
            retryable=denial.retry_after_ms is not None,
            retry_after_ms=denial.retry_after_ms,
        )
        if denial.code == "rate_limited":
            return refusal(429, error, body)
        if denial.code == "invalid_credential":
            challenge = self._discovery.challenge(request.path, credential, error="invalid_token")
            return refusal(401, error, body, challenge)
        if denial.sign_in_for:
            challenge = self._discovery.challenge(
                request.path, credential, error="insufficient_scope", scopes=denial.sign_in_for
            )
            return refusal(403, error, body, challenge)
        return None

    def _missing_header(self, request: web.Request, body: Any) -> web.Response:
        auth = self._config.auth
        header = auth.gateway_header.title()
        message = (
            f"The {header} header is missing or holds no bearer token. Send `{header}: Bearer "
            f"<token>` with every request, or both {KEY_HEADER} and {SECRET_HEADER}"
        )
        if self._config.allow_argument_auth:
            message += f", or pass the argument `{auth.argument}`"
        error = CallError("missing_credential", message + ".")
        return refusal(401, error, body, self._discovery.challenge(request.path, None))


def _is_legacy_sse(request: web.Request) -> bool:
    """A bare GET opens such a stream, and its messages are posted to a URL with a query."""
    if request.method == "POST":
        return bool(request.query_string)
    streamable = "MCP-Protocol-Version" in request.headers or "Mcp-Session-Id" in request.headers
    return request.method == "GET" and not streamable


def _is_small(response: aiohttp.ClientResponse) -> bool:
    length = response.content_length
    return length is not None and length <= MAX_BUFFERED_REPLY_BYTES


def _request_id(response: aiohttp.ClientResponse) -> list[tuple[str, str]]:
    return [("X-Request-Id", each) for each in response.headers.getall("X-Request-Id", ())]


async def _opening(request: web.Request, response: aiohttp.ClientResponse) -> bytes:
    """A legacy stream's first event, with the URL for messages moved to the gateway's own path."""
    if request.method != "GET" or response.content_type != "text/event-stream":
        return b""
    lines = []
    try:
        while (line := await response.content.readline()).strip():
            lines.append(line)
    except aiohttp.ClientError:
        raise cut_off() from None
    if b"event:endpoint" in (b"".join(each.split()) for each in lines):
        path = request.rel_url.raw_path.encode()
        lines = [
            b"data: %s?%s" % (path, each.partition(b"?")[2])
            if each.startswith(b"data:") and not each[5:].lstrip().startswith(b"?")
            else each
            for each in lines
        ]
    return b"".join([*lines, line])
