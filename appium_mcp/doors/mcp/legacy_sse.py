"""HTTP+SSE, the transport of revision 2024-11-05: answers come back on a stream opened before."""

import secrets
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web
from mcp_types import INVALID_REQUEST

from appium_mcp.doors.mcp.event_stream import EventStream
from appium_mcp.doors.mcp.messages import ProtocolError, read_message
from appium_mcp.doors.mcp.methods import Answering, Methods
from appium_mcp.doors.mcp.peer import Abilities, Peer, greeted_with
from appium_mcp.doors.mcp.revisions import is_modern
from appium_mcp_base.errors import CallError
from appium_mcp_store import StoreUnavailable

STREAM_PARAMETER = "sessionId"
MAX_STREAMS = 5000
MAX_STREAMS_PER_ADDRESS = 500
MAX_CALLS_PER_STREAM = 200


@dataclass(slots=True)
class _Stream:
    events: EventStream
    owner: str | None = None
    """The first caller to send a credential. No other may post to the stream."""
    abilities: Abilities = frozenset()
    calls: dict[Answering, Peer] = field(default_factory=dict)


class LegacySse:
    def __init__(self, methods: Methods, keep_alive: float) -> None:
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
