"""JSON-RPC messages coming in, and replies going out."""

from dataclasses import dataclass
from typing import Any

import orjson
from mcp_types import INVALID_PARAMS, INVALID_REQUEST

from appium_mcp_base.errors import CallError, Denial
from appium_mcp_base.result import Result

RequestId = str | int

REFUSED = 1001
"""The JSON-RPC code for a failure of ours that is no tool's result; `data` has our own code."""


class ProtocolError(Exception):
    """`status` is the HTTP status in revision 2026-07-28. Older ones answer a method's error with
    200, because they read 400 and 404 as reasons to change transport or to start over."""

    def __init__(self, code: int, message: str, *, status: int = 200, data: object = None) -> None:
        super().__init__(message)
        self.code, self.message, self.status, self.data = code, message, status, data


@dataclass(slots=True)
class Message:
    id: RequestId | None
    """None for a notification."""
    method: str
    params: dict[str, Any]
    meta: dict[str, Any]


@dataclass(slots=True)
class Reply:
    body: dict[str, Any] | list[dict[str, Any]]
    status: int = 200
    denial: Denial | None = None


def as_id(value: object) -> RequestId | None:
    """Request ids and progress tokens are strings or integers."""
    return value if type(value) is str or type(value) is int else None


def id_of(raw: object) -> RequestId | None:
    return as_id(raw.get("id")) if isinstance(raw, dict) else None


def is_notification(raw: object) -> bool:
    return isinstance(raw, dict) and "id" not in raw and isinstance(raw.get("method"), str)


def read_message(raw: object) -> Message | None:
    """None for a client's response."""
    if not isinstance(raw, dict) or raw.get("jsonrpc") != "2.0":
        raise ProtocolError(INVALID_REQUEST, "This is not a JSON-RPC 2.0 message.", status=400)
    if "method" not in raw and ("result" in raw or "error" in raw):
        return None
    request_id, method = id_of(raw), raw.get("method")
    if not isinstance(method, str):
        raise ProtocolError(INVALID_REQUEST, "`method` must be a string.", status=400)
    if request_id is None and "id" in raw:
        raise ProtocolError(INVALID_REQUEST, "`id` must be a string or an integer.", status=400)
    params = _object(raw, "params")
    return Message(request_id, method, params, _object(params, "_meta"))


def _object(parent: dict[str, Any], name: str) -> dict[str, Any]:
    value = parent.get(name)
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ProtocolError(INVALID_PARAMS, f"`{name}` must be an object.", status=400)
    return value


def error_reply(request_id: RequestId | None, error: ProtocolError) -> Reply:
    body: dict[str, Any] = {"code": error.code, "message": error.message}
    if error.data is not None:
        body["data"] = error.data
    return Reply({"jsonrpc": "2.0", "id": request_id, "error": body}, error.status)


def failure_reply(request_id: RequestId | None, failure: CallError) -> Reply:
    reply = error_reply(request_id, ProtocolError(REFUSED, failure.message, data=failure.to_json()))
    reply.denial = failure if isinstance(failure, Denial) else None
    return reply


def success(result: Result) -> dict[str, Any]:
    content = [{"type": "text", "text": result.text}] if result.text or not result.image else []
    if image := result.image:
        content.insert(0, {"type": "image", "data": image.base64, "mimeType": image.mime_type})
    # Claude Code and Codex show the model `structuredContent` alone, and would drop the picture.
    if result.data is None or image:
        return {"content": content}
    return {"content": content, "structuredContent": result.data}


def failure(error: CallError) -> dict[str, Any]:
    text = orjson.dumps({"error": error.to_json()}).decode()
    return {"content": [{"type": "text", "text": text}], "isError": True}
