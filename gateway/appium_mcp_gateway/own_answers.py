"""The gateway's own answers: refusals, the Bearer challenge, and the metadata of RFC 9728.

A refusal has a JSON-RPC body, the only kind that MCP clients show.
"""

from collections.abc import Sequence
from typing import Any

import orjson
from aiohttp import web

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.bodies import ProtocolError
from appium_mcp_gateway.config import GatewayConfig
from appium_mcp_gateway.credentials import is_ours, read_credential

METADATA_PATH = "/.well-known/oauth-protected-resource"


def rpc_error(error: ProtocolError, request_id: object = None) -> web.Response:
    body = orjson.dumps(error.reply_to(request_id))
    return web.Response(status=error.status, body=body, content_type="application/json")


def refusal(
    status: int, error: CallError, body: Any = None, challenge: str | None = None
) -> web.Response:
    """The status is the JSON-RPC code too, and `data` is what a tool's error would say."""
    request_id = body.get("id") if isinstance(body, dict) else None
    told = ProtocolError(status, error.message, status=status, data=error.to_json())
    response = rpc_error(told, request_id if type(request_id) in (str, int) else None)
    if challenge:
        response.headers["WWW-Authenticate"] = challenge
    response.headers.update(error.retry_header())
    return response


def error_in(reply: bytes) -> CallError | None:
    """The failure in a server's answer: a tool's or a request's, or the first of a batch."""
    try:
        answer = orjson.loads(reply)
        answer = answer[0] if isinstance(answer, list) else answer
        if "error" in answer:
            error = {"code": "internal", **answer["error"], **(answer["error"].get("data") or {})}
        elif answer["result"].get("isError"):
            error = orjson.loads(answer["result"]["content"][0]["text"])["error"]
        else:
            return None
        return CallError(
            str(error["code"]),
            error["message"],
            retryable=error.get("retryable", False),
            retry_after_ms=error.get("retryAfterMs"),
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        return CallError(
            ErrorCode.INTERNAL, "The server behind this gateway did not answer in MCP."
        )


async def not_found(_: web.Request) -> web.Response:
    error = CallError(ErrorCode.NOT_FOUND, "Nothing is served at this path.")
    return web.json_response({"error": error.to_json()}, status=404)


class Discovery:
    """Says nothing of an issuer to the holder of an API key or session token.

    mcp-remote answers any 401 by signing in, and sends its configured header to the issuer too.
    """

    def __init__(self, config: GatewayConfig) -> None:
        self._config = config
        for_people = (
            entry.issuer
            for entry in config.auth.oauth
            if not entry.is_ci and entry.kind != "service"
        )
        self._issuers = list(dict.fromkeys(for_people))

    def challenge(
        self,
        path: str,
        credential: str | None,
        *,
        error: str | None = None,
        scopes: Sequence[str] = (),
    ) -> str:
        parts = {"realm": "appium-mcp-auth", "error": error, "scope": " ".join(scopes)}
        if self._is_offered(credential):
            parts["scope"] = " ".join(self._config.auth.as_advertised(scopes))
            parts["resource_metadata"] = self._url(METADATA_PATH, path)
        return "Bearer " + ", ".join(f'{name}="{value}"' for name, value in parts.items() if value)

    async def metadata(self, request: web.Request) -> web.Response:
        config = self._config
        if not self._is_offered(read_credential(request.headers, config.auth.gateway_header)):
            return await not_found(request)
        document = {
            "resource": self._url("", request.path.removeprefix(METADATA_PATH)),
            "resource_name": "Appium MCP",
            "authorization_servers": self._issuers,
            "scopes_supported": config.auth.as_advertised(),
            "bearer_methods_supported": ["header"],
        }
        return web.json_response(
            {name: value for name, value in document.items() if value},  # RFC 9728, section 3.2
            headers={"Access-Control-Allow-Origin": "*", "Cache-Control": "no-store"},
        )

    def _is_offered(self, credential: str | None) -> bool:
        return bool(self._issuers) and not is_ours(credential)

    def _url(self, prefix: str, path: str) -> str:
        origin = self._config.public_url().rstrip("/")
        return (origin + prefix + (path or self._config.endpoint)).removesuffix("/")
