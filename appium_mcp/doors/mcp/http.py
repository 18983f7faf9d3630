"""Every HTTP transport on one URL."""

import asyncio
import re
import secrets
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson
from aiohttp import web
from mcp_types import INVALID_REQUEST

from appium_mcp.doors.mcp.event_stream import KEEP_ALIVE_SECONDS, EventStream, KeepAlive
from appium_mcp.doors.mcp.messages import (
    ASKS_ITS_USER,
    VERSION_HEADER,
    WITH_BATCHES,
    Abilities,
    Peer,
    Reply,
    error_reply,
    failure_reply,
    greeted_with,
    id_of,
    is_modern,
    read_message,
)
from appium_mcp.doors.mcp.methods import Answering, Methods
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.bodies import HeldBodies, ProtocolError
from appium_mcp_base.http.conventions import DENIAL_HEADER, denial_header
from appium_mcp_base.http.edge import REQUEST_ID_HEADER, Edge, request_id
from appium_mcp_store import StoreUnavailable

SESSION_HEADER = "Mcp-Session-Id"

_LABEL = re.compile(r"[0-9a-f]{32}(?:-[a-z]{4}){0,2}")
"""A random name, and then the client's abilities."""
_UNNAMED = None, frozenset[str]()

STREAM_PARAMETER = "sessionId"
MAX_STREAMS = 5000
MAX_STREAMS_PER_ADDRESS = 500
MAX_CALLS_PER_STREAM = 200


class HttpTransport:
    def __init__(
        self, methods: Methods, edge: Edge, keep_alive: float = KEEP_ALIVE_SECONDS
    ) -> None:
        self._methods = methods
        self._edge = edge
        self._keep_alive = KeepAlive(keep_alive)
        self._legacy = LegacySse(methods, self._keep_alive)
        self._bodies = HeldBodies()
        self._stopped = False

    async def handle(self, request: web.Request) -> web.StreamResponse:
        headers = {REQUEST_ID_HEADER: request_id(request.headers.get(REQUEST_ID_HEADER))}
        try:
            if refusal := self._edge.refusal(request.headers):
                raise ProtocolError(INVALID_REQUEST, refusal, status=403)
            address = self._edge.client_address(request)
            if request.method == "POST":
                with self._bodies.of(request) as body:
                    return await self._post(request, await body.json_rpc(address), address, headers)
            # A Streamable client also sends a GET, for messages that this server never has.
            streamable = VERSION_HEADER in request.headers or SESSION_HEADER in request.headers
            if request.method == "GET" and not streamable:
                return await self._legacy.open(request, address)
            headers["Allow"] = "POST"
            raise ProtocolError(INVALID_REQUEST, "Send MCP messages by POST.", status=405)
        except ProtocolError as error:
            return _respond(error_reply(None, error), headers)

    async def drain(self, grace_seconds: float) -> None:
        """Let the calls in flight finish, and then end the streams."""
        await self._methods.drain(grace_seconds)
        self._stopped = True
        self._legacy.close()

    async def _post(
        self, request: web.Request, raw: Any, address: str, headers: dict[str, str]
    ) -> web.StreamResponse:
        if request.query_string and (stream := request.query.get(STREAM_PARAMETER)):
            await self._legacy.post(raw, stream, address, headers[REQUEST_ID_HEADER])
            return web.Response(status=202, headers=headers)

        version = request.headers.get(VERSION_HEADER)
        if isinstance(raw, list) and version not in WITH_BATCHES:
            problem = "Only revision 2025-03-26 has batches. Send one message at a time."
            raise ProtocolError(INVALID_REQUEST, problem)
        modern = is_modern(raw, version)
        if not modern and isinstance(raw, dict) and raw.get("method") == "initialize":
            # Not stored, and no credential: it marks the client's GET and scopes its request ids.
            headers[SESSION_HEADER] = "-".join([secrets.token_hex(16), *sorted(greeted_with(raw))])
        named = _LABEL.fullmatch(request.headers.get(SESSION_HEADER, ""))
        label, abilities = (named[0], frozenset(named[0].split("-")[1:])) if named else _UNNAMED
        if abilities and not _takes_events(request):  # A question could not reach it.
            abilities -= {ASKS_ITS_USER}
        events, streaming = EventStream(self._keep_alive), False
        peer = Peer(address, headers[REQUEST_ID_HEADER], events.send, label, abilities)
        peer.headers = request.headers

        def finished(call: Answering) -> None:
            if streaming and (reply := self._reply_of(call, raw)):
                events.send(reply.body)
            events.close()

        call = self._methods.begin(raw, peer, finished, modern)
        try:
            # The answer is JSON, unless there is progress or a long silence first.
            await events.activity()
            if not call.done() and not _takes_events(request):
                await asyncio.wait([call])
            if streaming := not call.done():
                return await events.serve(request, headers)
        finally:
            if not call.done() and (modern or peer.wants_cancelling_on_disconnect):
                call.cancel()
        if reply := self._reply_of(call, raw):
            return _respond(reply, headers)
        if call.cancelled():
            # 202 is for notifications; a request gets a stream with nothing in it.
            return web.Response(content_type="text/event-stream", headers=headers)
        return web.Response(status=202, headers=headers)

    def _reply_of(self, call: Answering, raw: object) -> Reply | None:
        """A client that cancelled expects nothing, but one that did not would wait for ever."""
        if not call.cancelled():
            return call.result()
        if not self._stopped:
            return None
        problem = (
            "The server stopped before this call had finished, so it may or may not have taken "
            "effect. Check before you repeat it."
        )
        return failure_reply(id_of(raw), CallError(ErrorCode.UNAVAILABLE, problem))


def _takes_events(request: web.Request) -> bool:
    return "text/event-stream" in request.headers.get("Accept", "")


def _respond(reply: Reply, headers: dict[str, str]) -> web.Response:
    if reply.denial:
        headers[DENIAL_HEADER] = denial_header(reply.denial)
    headers["Content-Type"] = "application/json"
    return web.Response(body=orjson.dumps(reply.body), status=reply.status, headers=headers)


@dataclass(slots=True)
class _Stream:
    events: EventStream
    owner: str | None = None
    """The first caller to send a credential. No other may post to the stream."""
    abilities: Abilities = frozenset()
    calls: dict[Answering, Peer] = field(default_factory=dict)


class LegacySse:
    """The transport of revision 2024-11-05: answers come back on a stream opened before."""

    def __init__(self, methods: Methods, keep_alive: KeepAlive) -> None:
        self._methods = methods
        self._keep_alive = keep_alive
        self._streams: dict[str, _Stream] = {}
        self._by_address: Counter[str] = Counter()

    async def open(self, request: web.Request, address: str) -> web.StreamResponse:
        if (
            len(self._streams) >= MAX_STREAMS
            or self._by_address[address] >= MAX_STREAMS_PER_ADDRESS
        ):
            problem = "Too many event streams are open. Close some, or use Streamable HTTP."
            raise ProtocolError(INVALID_REQUEST, problem, status=429)
        label = secrets.token_hex(16)
        stream = self._streams[label] = _Stream(EventStream(self._keep_alive))
        self._by_address[address] += 1
        try:
            stream.events.send_event(
                "endpoint", f"{request.path}?{STREAM_PARAMETER}={label}".encode()
            )
            return await stream.events.serve(request, {})
        finally:
            stream.events.close()
            del self._streams[label]
            self._by_address -= Counter([address])
            for call, peer in stream.calls.items():
                if peer.wants_cancelling_on_disconnect:
                    call.cancel()

    async def post(self, raw: object, label: str, address: str, request_id: str) -> None:
        stream = self._streams.get(label)
        if stream is None:
            raise _no_such_stream()
        stream.abilities |= greeted_with(raw)
        peer = Peer(address, request_id, stream.events.send, label, stream.abilities)
        for each in raw if isinstance(raw, list) else [raw]:
            await self._bind(stream, each, peer)
        if len(stream.calls) >= MAX_CALLS_PER_STREAM:
            problem = f"{MAX_CALLS_PER_STREAM} calls are running on this stream. Let some finish."
            raise ProtocolError(INVALID_REQUEST, problem, status=429)
        call = self._methods.begin(raw, peer, peer.deliver, is_modern(raw, None))
        stream.calls[call] = peer
        call.add_done_callback(stream.calls.pop)

    def close(self) -> None:
        for stream in self._streams.values():
            stream.events.close()

    async def _bind(self, stream: _Stream, raw: object, peer: Peer) -> None:
        identity = None
        # Whatever fails here fails again when the message is answered, and is reported then.
        with suppress(ProtocolError, CallError, StoreUnavailable):
            message = read_message(raw)
            identity = message and await self._methods.identify(message, peer)
        if identity:
            stream.owner = stream.owner or identity.id
            if stream.owner != identity.id:
                raise _no_such_stream()


def _no_such_stream() -> ProtocolError:
    return ProtocolError(INVALID_REQUEST, "You have no such stream. Open a new one.", status=404)
