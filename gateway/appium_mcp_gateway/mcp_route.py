"""The MCP endpoint: the header's credential goes in, and denials come out as statuses."""

from typing import Any

import aiohttp
import orjson
from aiohttp import web
from yarl import URL

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.bodies import INVALID_REQUEST, BadBody, HeldBodies, is_small
from appium_mcp_base.http.denials import DENIAL_HEADER, DenialMark
from appium_mcp_gateway.config import GatewayConfig
from appium_mcp_gateway.credentials import (
    KEY_HEADER,
    SECRET_HEADER,
    calls_without_credential,
    inject,
    read_credential,
)
from appium_mcp_gateway.discovery import Discovery
from appium_mcp_gateway.legacy_sse import LegacySse, is_legacy_sse
from appium_mcp_gateway.refusals import error_in, refusal, rpc_error
from appium_mcp_gateway.upstream import Upstream, UpstreamFailed, headers_of, read_all, stream

MAX_BUFFERED_REPLY_BYTES = 64 * 1024

_REQUEST_ID = "X-Request-Id"


class McpRoute:
    def __init__(self, config: GatewayConfig, upstream: Upstream, discovery: Discovery) -> None:
        self._config = config
        self._upstream = upstream
        self._discovery = discovery
        self._bodies = HeldBodies()
        named = URL(config.upstream).path.rstrip("/")
        self._urls = {path: upstream.origin.with_path(named or path) for path in config.mcp_paths}

    async def handle(self, request: web.Request) -> web.StreamResponse:
        config = self._config
        if why := config.origins.refusal(request.headers):
            return rpc_error(403, INVALID_REQUEST, why)
        credential = read_credential(request.headers, config.auth.gateway_header)
        admitted = credential is not None or config.allow_argument_auth
        if not admitted and not is_small(request):  # A small one is read for its id alone.
            return self._missing_header(request, None)
        with self._bodies.of(request) as sent:
            body = None
            try:
                if request.method == "POST":
                    body = await sent.json_rpc(config.proxies.client_address(request))
            except BadBody as bad:
                if admitted:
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
        url, argument = self._urls[request.path], self._config.auth.argument
        headers = self._upstream.headers_for(request)
        legacy = None
        if is_legacy_sse(request):
            legacy = LegacySse(self._upstream, url, headers, credential, argument)
            if refused := await self._vet(legacy, request, body, credential):
                return refused
            url = url.with_query(request.query)
        if credential is not None:
            inject(body, credential, argument)
        data = orjson.dumps(body) if request.method == "POST" else None
        async with await self._upstream.send(request.method, url, headers, data) as response:
            headers = headers_of(response)
            mark = headers.pop(DENIAL_HEADER, None)
            if legacy and request.method == "GET" and response.status == 200:
                opening = await legacy.opening(response, request.path)
                headers.pop("Content-Length", None)
                return await stream(request, response, headers, opening)
            if not mark and not _is_small(response):
                return await stream(request, response, headers)
            reply = await read_all(response)
        if mark and (refused := self._as_status(request, body, credential, mark, reply)):
            refused.headers.extend((_REQUEST_ID, each) for each in headers.getall(_REQUEST_ID, ()))
            return refused
        return web.Response(status=response.status, body=reply, headers=headers)

    async def _vet(
        self, legacy: LegacySse, request: web.Request, body: Any, credential: str | None
    ) -> web.Response | None:
        if credential is None:
            auth = self._config.auth
            called = calls_without_credential(body, auth.argument)
            protected = any(name not in auth.public_tools for name in called)
            return self._missing_header(request, body) if protected else None
        reply, mark = await legacy.ask_whoami()
        error = error_in(reply)
        if (
            error is None or error.code == ErrorCode.INSUFFICIENT_SCOPE
        ):  # Nobody called auth_whoami.
            return None
        if mark:
            return self._as_status(request, body, credential, mark, reply)
        return refusal(503 if error.retryable else 502, error, body)

    def _as_status(
        self,
        request: web.Request,
        body: Any,
        credential: str | None,
        mark: str,
        reply: bytes,
    ) -> web.Response | None:
        """None leaves the denial as the tool error that it is."""
        denial = DenialMark.from_header(mark)
        if denial.code == ErrorCode.MISSING_CREDENTIAL:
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
        if denial.code == ErrorCode.RATE_LIMITED:
            return refusal(429, error, body)
        if denial.code == ErrorCode.CALLER_BLOCKED:  # A 401 would send it to sign in, in vain.
            return refusal(403, error, body)
        if denial.code == ErrorCode.INVALID_CREDENTIAL:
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
        error = CallError(ErrorCode.MISSING_CREDENTIAL, message + ".")
        return refusal(401, error, body, self._discovery.challenge(request.path, None))


def _is_small(response: aiohttp.ClientResponse) -> bool:
    length = response.content_length
    return length is not None and length <= MAX_BUFFERED_REPLY_BYTES
