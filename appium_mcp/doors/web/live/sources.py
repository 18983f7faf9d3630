"""The two places that frames come from: the driver's MJPEG stream, and screenshots."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from typing import Literal

from yarl import URL

from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver.http_client import Endpoint, HttpClient, Stream

MAX_FRAME_BYTES = 8 * 2**20
MAX_PART_HEAD_BYTES = 2048
MJPEG_CONNECT_SECONDS = 1
MJPEG_SILENCE_SECONDS = 3
SCREENSHOT_SECONDS = 0.25
SCREENSHOT_WIDTH = 900
GIVE_WAY_SECONDS = 1
BUSY_REST_FACTOR = 4
MAX_REST_SECONDS = 10
STALL_SECONDS = 4

_PART_HEAD = re.compile(rb"(?im)^content-length: *(\d{1,12}) *\r?\n(?:[^\r\n]+\r?\n)*\r?\n")
_JPEG_START = b"\xff\xd8"


@dataclass(frozen=True, slots=True)
class Frame:
    data: bytes
    mime_type: str
    source: Literal["mjpeg", "screenshots"]


def mjpeg_url(session: Session) -> URL | None:
    """A grid or a cloud runs its drivers elsewhere, so a port of its host says nothing."""
    port, device = session.record.mjpeg_port, session.device
    if device.is_slot or port is None or not 0 < port < 65536:
        return None
    if device.server.is_joined:
        return device.server.url / "video" / session.record.driver_id
    return URL.build(scheme="http", host=device.server.url.host or "", port=port)


async def mjpeg_frames(http: HttpClient, url: URL) -> AsyncIterator[Frame]:
    """Ends quietly when the stream is not there, breaks, falls silent or is not MJPEG."""
    with suppress(OSError):
        asking = Endpoint(http, url).send("GET", "")
        with closing(
            await asyncio.wait_for(asking, MJPEG_CONNECT_SECONDS + MJPEG_SILENCE_SECONDS)
        ) as video:
            is_mjpeg, unread = video.content_type == "multipart/x-mixed-replace", bytearray()
            while is_mjpeg and (data := await _next_picture(video, unread)):
                yield Frame(data, "image/jpeg", "mjpeg")


async def _next_picture(video: Stream, unread: bytearray) -> bytes | None:
    """Parts are told apart by length, as the drivers do not write the boundary they declare."""
    while True:
        if head := _PART_HEAD.search(unread, 0, MAX_PART_HEAD_BYTES):
            start, length = head.end(), int(head[1])
            if length > MAX_FRAME_BYTES:
                return None
            if len(unread) >= start + length:
                data = bytes(unread[start : start + length])
                del unread[: start + length]
                return data if data.startswith(_JPEG_START) else None
        elif len(unread) > MAX_PART_HEAD_BYTES:
            return None
        if not (piece := await asyncio.wait_for(video.read(), MJPEG_SILENCE_SECONDS)):
            return None
        unread += piece


class Pace:
    """Appium runs a session's commands one by one, so watchers' reads are kept to a share.

    After a read they rest for as long as it took, and for longer while the holder is at work.
    """

    def __init__(self, holder_is_busy: Callable[[], bool]) -> None:
        self._holder_is_busy = holder_is_busy
        self._lock = asyncio.Lock()
        self._took = self._took_before = self._ended = 0.0
        self._began: float | None = None

    @property
    def is_stalled(self) -> bool:
        """A read has been under way for so long that the last picture cannot be trusted."""
        return self._began is not None and time.monotonic() - self._began > STALL_SECONDS

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._lock:
            await self._rest(max(SCREENSHOT_SECONDS, self._took))
            if self._holder_is_busy():
                # Not for ever: a long wait is just when somebody wants to see the screen.
                await self._rest(max(GIVE_WAY_SECONDS, self._took * BUSY_REST_FACTOR))
            began = self._began = time.monotonic()
            try:
                yield
            finally:
                self._ended = time.monotonic()
                took, self._began = self._ended - began, None
                # One stall is no reason to keep the picture frozen for as long again.
                self._took = min(took, self._took_before) if took > STALL_SECONDS else took
                self._took_before = took

    async def _rest(self, seconds: float) -> None:
        await asyncio.sleep(self._ended + min(seconds, MAX_REST_SECONDS) - time.monotonic())
