"""Reading a request's body within limits: on its size, and on the memory of all that are held."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from typing import Any, Self

from aiohttp import web

from appium_mcp_base.bounded_json import OversizedJson, UnreadableJson, load_json

MAX_BODY_BYTES = 8 * 2**20
MAX_BATCH = 100
SMALL_BODY_BYTES = 64 * 1024
"""Up to here a body costs no more than its connection does, and is never turned away."""
MAX_HELD_BYTES = 512 * 2**20
MAX_HELD_BYTES_PER_SENDER = 192 * 2**20
MAX_ARRIVAL_SECONDS = 600

PARSE_ERROR = -32700
INVALID_REQUEST = -32600

NO_INFLATING: dict[str, Any] = {"auto_decompress": False}
"""For aiohttp's handlers, which otherwise inflate on the event loop even a body that is refused."""
COMPRESSED = "A request may not be compressed. Send it without Content-Encoding."


class ProtocolError(Exception):
    """With its JSON-RPC code, and its HTTP status in revision 2026-07-28. Older ones answer a
    method's error with 200, since they read 400 and 404 as reasons to start over another way."""

    def __init__(self, code: int, message: str, *, status: int = 400, data: object = None) -> None:
        super().__init__(message)
        self.code, self.message, self.status, self.data = code, message, status, data

    def reply_to(self, request_id: object) -> dict[str, Any]:
        data = {} if self.data is None else {"data": self.data}
        error = {"code": self.code, "message": self.message, **data}
        return {"jsonrpc": "2.0", "id": request_id, "error": error}


def too_large(limit: int = MAX_BODY_BYTES) -> ProtocolError:
    message = f"The message is over {limit >> 20} MB. Send files through appium_artifacts."
    return ProtocolError(INVALID_REQUEST, message, status=413)


def is_compressed(request: web.BaseRequest) -> bool:
    return request.headers.get("Content-Encoding", "").lower() not in ("", "identity")


def is_small(request: web.BaseRequest) -> bool:
    length = request.content_length
    return not request.body_exists or (length is not None and length <= SMALL_BODY_BYTES)


class HeldBodies:
    """The large bodies that one door has in memory, by who sent them."""

    def __init__(self) -> None:
        self._by_sender: Counter[str] = Counter()
        self._total = 0

    def of(self, request: web.BaseRequest) -> "Body":
        return Body(request, self)

    def remove(self, sender: str, size: int) -> None:
        self._total -= size
        self._by_sender -= Counter({sender: size})

    def add(self, sender: str, size: int) -> None:
        if (
            self._total + size > MAX_HELD_BYTES
            or self._by_sender[sender] + size > MAX_HELD_BYTES_PER_SENDER
        ):
            message = "Too many large requests are under way. Send this one when they are done."
            raise ProtocolError(INVALID_REQUEST, message, status=429)
        self._total += size
        self._by_sender[sender] += size


class Body:
    """Whatever is read of it counts until its block ends. Each method raises ProtocolError."""

    def __init__(self, request: web.BaseRequest, bodies: HeldBodies) -> None:
        self._request, self._bodies = request, bodies
        self.sender, self.held = "", 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.held:
            self._bodies.remove(self.sender, self.held)

    async def json_rpc(self, sender: str) -> Any:
        return parse_json(b"".join(await self.chunks(sender, MAX_BODY_BYTES)))

    async def chunks(self, sender: str, limit: int) -> list[bytes]:
        request, self.sender = self._request, sender
        if is_compressed(request):
            raise ProtocolError(INVALID_REQUEST, COMPRESSED, status=415)
        if (request.content_length or 0) > limit:
            raise too_large(limit)
        try:
            if is_small(request):
                return [await request.content.read()]
            async with asyncio.timeout(MAX_ARRIVAL_SECONDS):
                return [chunk async for chunk in self._counted(limit)]
        except web.RequestPayloadError:
            raise ProtocolError(PARSE_ERROR, "The body is cut short or wrongly encoded.") from None
        except TimeoutError:
            message = f"The body did not arrive within {MAX_ARRIVAL_SECONDS} s. Send it again."
            raise ProtocolError(INVALID_REQUEST, message, status=408) from None

    async def _counted(self, limit: int) -> AsyncIterator[bytes]:
        size = 0
        while chunk := await self._request.content.readany():
            size += len(chunk)
            if size > limit:
                raise too_large(limit)
            if size > SMALL_BODY_BYTES:
                self._bodies.add(self.sender, size - self.held)
                self.held = size
            yield chunk


def parse_json(body: bytes) -> Any:
    """A JSON-RPC message, or a batch of them."""
    try:
        value = load_json(body)
    except UnreadableJson as error:
        code = INVALID_REQUEST if isinstance(error, OversizedJson) else PARSE_ERROR
        raise ProtocolError(code, f"The message {error}.") from None
    if isinstance(value, list) and not 0 < len(value) <= MAX_BATCH:
        raise ProtocolError(INVALID_REQUEST, f"A batch holds 1 to {MAX_BATCH} messages.")
    return value
