"""The gateway's own answers. Each has a JSON-RPC body, the only kind that MCP clients show."""

from typing import Any

import orjson
from aiohttp import web

from appium_mcp_base.errors import CallError, ErrorCode


def rpc_error(
    status: int, code: int, message: str, *, request_id: object = None, data: object = None
) -> web.Response:
    error = {"code": code, "message": message, **({"data": data} if data else {})}
    return web.Response(
        status=status,
        body=orjson.dumps({"jsonrpc": "2.0", "id": request_id, "error": error}),
        content_type="application/json",
    )


def refusal(
    status: int, error: CallError, body: Any = None, challenge: str | None = None
) -> web.Response:
    """The status is the JSON-RPC code too, and `data` is what a tool's error would say."""
    request_id = body.get("id") if isinstance(body, dict) else None
    request_id = request_id if type(request_id) in (str, int) else None
    response = rpc_error(status, status, error.message, request_id=request_id, data=error.to_json())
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
