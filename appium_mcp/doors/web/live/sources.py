"""The two places that frames come from: the driver's MJPEG stream, and screenshots."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Literal

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from appium_mcp_devices.commands.pictures import ImageWorkers
from appium_mcp_devices.session import Session

MAX_FRAME_BYTES = 8 * 2**20
MAX_PART_HEADER_LINES = 20
MJPEG_CONNECT_SECONDS = 1
MJPEG_SILENCE_SECONDS = 3
SCREENSHOT_SECONDS = 0.25
SCREENSHOT_WIDTH = 900
GIVE_WAY_SECONDS = 1
BUSY_REST_FACTOR = 4
MAX_REST_SECONDS = 10
STALL_SECONDS = 4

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


async def mjpeg_frames(http: aiohttp.ClientSession, url: URL) -> AsyncIterator[Frame]:
    """Ends quietly when the stream is not there, breaks, falls silent or is not MJPEG."""
    limits = aiohttp.ClientTimeout(
        sock_connect=MJPEG_CONNECT_SECONDS, sock_read=MJPEG_SILENCE_SECONDS
    )
    try:
        async with http.get(url, timeout=limits, allow_redirects=False) as response:
            if response.content_type != "multipart/x-mixed-replace":
                return
            while data := await _next_picture(response.content):
                yield Frame(data, "image/jpeg", "mjpeg")
    except (aiohttp.ClientError, HttpProcessingError, EOFError, TimeoutError, ValueError):
        return


async def _next_picture(stream: aiohttp.StreamReader) -> bytes | None:
    """Parts are told apart by length, as the drivers do not write the boundary they declare."""
    length = 0
    for _ in range(MAX_PART_HEADER_LINES):
        line = (await stream.readline()).strip().lower()
        if line.startswith(b"content-length:"):
            length = int(line.partition(b":")[2])
        elif length and not line:
            data = await stream.readexactly(length) if 0 < length <= MAX_FRAME_BYTES else b""
            return data if data.startswith(_JPEG_START) else None
    return None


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


class Screenshots:
    def __init__(self, pace: Pace, image_workers: ImageWorkers) -> None:
        self._pace = pace
        self._image_workers = image_workers
        self._last: tuple[str, Frame] | None = None

    async def take(self, session: Session) -> Frame:
        async with self._pace.turn():
            encoded = await session.driver.screenshot()
        if self._last is None or self._last[0] != encoded:
            fitted = await self._image_workers.fit(encoded, SCREENSHOT_WIDTH, png_only=False)
            self._last = encoded, Frame(fitted.data, fitted.mime_type, "screenshots")
        return self._last[1]
