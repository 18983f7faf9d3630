"""JSON-RPC messages coming in and replies going out, by the rules of each revision, and what is
known of the client behind them.
"""

import asyncio
import base64
import binascii
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson
from mcp_types import (
    CLIENT_CAPABILITIES_META_KEY,
    HEADER_MISMATCH,
    INVALID_PARAMS,
    INVALID_REQUEST,
    PROTOCOL_VERSION_META_KEY,
    UNSUPPORTED_PROTOCOL_VERSION,
)
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from appium_mcp.toolkit.context import Channel
from appium_mcp_base.errors import CallError, Denial
from appium_mcp_base.http.bodies import ProtocolError
from appium_mcp_base.result import Result

RequestId = str | int

REFUSED = 1001
"""The JSON-RPC code for a failure of ours that is no tool's result; `data` has our own code."""

APP_TYPE = "text/html;profile=mcp-app"

SHOWS_APPS = "apps"
ASKS_ITS_USER = "asks"

Abilities = frozenset[str]

VERSION_HEADER = "MCP-Protocol-Version"
WITH_BATCHES = (None, "2024-11-05", "2025-03-26")
"""Values of the version header, which came with the revision that dropped batches."""

_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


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
        raise ProtocolError(INVALID_REQUEST, "This is not a JSON-RPC 2.0 message.")
    if "method" not in raw and ("result" in raw or "error" in raw):
        return None
    request_id, method = id_of(raw), raw.get("method")
    if not isinstance(method, str):
        raise ProtocolError(INVALID_REQUEST, "`method` must be a string.")
    if request_id is None and "id" in raw:
        raise ProtocolError(INVALID_REQUEST, "`id` must be a string or an integer.")
    params = _object(raw, "params")
    return Message(request_id, method, params, _object(params, "_meta"))


def _object(parent: dict[str, Any], name: str) -> dict[str, Any]:
    value = parent.get(name)
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ProtocolError(INVALID_PARAMS, f"`{name}` must be an object.")
    return value


def bad_params(problem: str) -> ProtocolError:
    """Of a message that is sound, and asks a method for what it does not have."""
    return ProtocolError(INVALID_PARAMS, problem, status=200)


def error_reply(request_id: RequestId | None, error: ProtocolError) -> Reply:
    return Reply(error.reply_to(request_id), error.status)


def failure_reply(request_id: RequestId | None, failure: CallError) -> Reply:
    reply = error_reply(
        request_id, ProtocolError(REFUSED, failure.message, status=200, data=failure.to_json())
    )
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


def abilities_in(client_capabilities: object) -> Abilities:
    found = set()
    match client_capabilities:
        case {"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": list(types)}}}:
            found |= {SHOWS_APPS} if APP_TYPE in types else set()
    match client_capabilities:
        case {"elicitation": dict(modes)} if "form" in modes or not modes:
            found.add(ASKS_ITS_USER)
    return frozenset(found)


def greeted_with(raw: object) -> Abilities:
    match raw:
        case {"method": "initialize", "params": {"capabilities": capabilities}}:
            return abilities_in(capabilities)
    return frozenset()


@dataclass(slots=True)
class Peer:
    address: str
    request_id: str
    notify: Callable[[object], None]
    label: str | None = None
    """An unguessable name for the client's connection, which scopes its request ids."""
    abilities: Abilities = frozenset()
    """As its `initialize` said. A transport remembers that from one message to the next."""
    headers: Mapping[str, str] | None = None
    """Of Streamable HTTP, where they must agree with the body."""
    credential: str | None = field(default=None, repr=False)
    """For messages that carry none."""
    channels: list[Channel] = field(default_factory=list)

    def deliver(self, call: "asyncio.Task[Reply | None]") -> None:
        """For a transport whose replies go the way of its notifications."""
        if not call.cancelled() and (reply := call.result()):
            self.notify(reply.body)

    @property
    def wants_cancelling_on_disconnect(self) -> bool:
        return any(channel.cancel_on_disconnect for channel in self.channels)


def is_modern(raw: object, version_header: str | None) -> bool:
    if version_header is not None and version_header not in HANDSHAKE_PROTOCOL_VERSIONS:
        return True
    params = raw.get("params") if isinstance(raw, dict) else None
    meta = params.get("_meta") if isinstance(params, dict) else None
    return isinstance(meta, dict) and PROTOCOL_VERSION_META_KEY in meta


def check_modern(message: Message, headers: Mapping[str, str] | None) -> None:
    """`headers` is None on a transport that has none."""
    version = message.meta.get(PROTOCOL_VERSION_META_KEY)
    if version is None and headers is not None:
        _check_served(headers.get(VERSION_HEADER))
    if message.id is None:
        return
    if not isinstance(version, str):
        raise _missing(PROTOCOL_VERSION_META_KEY)
    if not isinstance(message.meta.get(CLIENT_CAPABILITIES_META_KEY), dict):
        raise _missing(CLIENT_CAPABILITIES_META_KEY)
    if headers is not None:
        _compare(VERSION_HEADER, headers.get(VERSION_HEADER), version)
        _compare("Mcp-Method", headers.get("Mcp-Method"), message.method)
        if (name := message.params.get(_NAMED_BY.get(message.method, ""))) is not None:
            _compare("Mcp-Name", _decoded(headers.get("Mcp-Name")), name)
    _check_served(version)


def _check_served(version: str | None) -> None:
    if version is not None and version not in MODERN_PROTOCOL_VERSIONS:
        raise ProtocolError(
            UNSUPPORTED_PROTOCOL_VERSION,
            "This protocol version is not served. Older revisions open with `initialize`.",
            data={"supported": MODERN_PROTOCOL_VERSIONS, "requested": version[:100]},
        )


def _missing(key: str) -> ProtocolError:
    return ProtocolError(INVALID_PARAMS, f"`params._meta` needs `{key}`.")


def _compare(header: str, sent: str | None, in_body: object) -> None:
    if sent is None or sent.strip(" \t") != in_body:
        problem = f"The header {header} is missing or differs from the body."
        raise ProtocolError(HEADER_MISMATCH, problem)


def _decoded(value: str | None) -> str | None:
    if value is None or not (value.startswith("=?base64?") and value.endswith("?=")):
        return value
    try:
        return base64.b64decode(value[9:-2], validate=True).decode()
    except (binascii.Error, ValueError):
        return None
