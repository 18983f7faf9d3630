"""Server-sent events to one client."""

import asyncio
from collections import deque
from contextlib import suppress

import orjson
from aiohttp import web

KEEP_ALIVE_SECONDS = 10
MAX_UNSENT_BYTES = 64 * 2**20
STALLED_SECONDS = 60

_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-store",
    "X-Accel-Buffering": "no",
}


class KeepAlive:
    """One timer for all of a transport's streams, since one for each call is a cost that shows."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._timer: asyncio.TimerHandle | None = None
        self.waiting: dict[asyncio.Future[None], float] = {}
        """With the time at which each is due, the soonest first."""

    def until_due(self) -> asyncio.Future[None]:
        loop = asyncio.get_running_loop()
        self.waiting[waiter := loop.create_future()] = loop.time() + self._seconds
        self._timer = self._timer or loop.call_later(self._seconds, self._ring)
        return waiter

    def _ring(self) -> None:
        loop, self._timer = asyncio.get_running_loop(), None
        for waiter, due in self.waiting.items():
            if due > loop.time():
                self._timer = loop.call_at(due, self._ring)
                break
            if not waiter.done():
                waiter.set_result(None)


class EventStream:
    """Senders never wait. A client that stops reading is dropped, not buffered for."""

    def __init__(self, keep_alive: KeepAlive) -> None:
        self._keep_alive = keep_alive
        self._unsent: deque[bytes] = deque()
        self._unsent_bytes = 0
        self._closed = False
        self._waiter: asyncio.Future[None] | None = None

    def send(self, message: object) -> None:
        self.send_event("message", orjson.dumps(message))

    def send_event(self, name: str, line: bytes) -> None:
        if self._closed:
            return
        event = b"event: %b\ndata: %b\n\n" % (name.encode(), line)
        if self._unsent and self._unsent_bytes + len(event) > MAX_UNSENT_BYTES:
            self._unsent.clear()
            self.close()
        else:
            self._unsent.append(event)
            self._unsent_bytes += len(event)
            self._wake()

    def close(self) -> None:
        self._closed = True
        self._wake()

    async def activity(self) -> None:
        """Until there is an event, the stream is closed, or it is time for a keep-alive."""
        if self._unsent or self._closed:
            return
        self._waiter = self._keep_alive.until_due()
        try:
            await self._waiter
        finally:
            del self._keep_alive.waiting[self._waiter]

    async def serve(self, request: web.Request, headers: dict[str, str]) -> web.StreamResponse:
        """Write events until the stream is closed or the client has gone."""
        response = web.StreamResponse(headers=_HEADERS | headers)
        with suppress(ConnectionError):
            await response.prepare(request)
            while self._unsent or not self._closed:
                event = self._unsent.popleft() if self._unsent else b""
                self._unsent_bytes -= len(event)
                try:
                    async with asyncio.timeout(STALLED_SECONDS):
                        await response.write(event or b": keep-alive\n\n")
                except TimeoutError:
                    if request.transport:
                        request.transport.abort()
                    break
                await self.activity()
        return response

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
