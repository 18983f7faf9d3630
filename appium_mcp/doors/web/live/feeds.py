"""One feed of frames for each watched session, shared by all who watch it.

Frames come from the driver's MJPEG stream, or else from screenshots.
"""

import asyncio
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from yarl import URL

from appium_mcp.doors.web.live.inspector import layout_of
from appium_mcp.rules.link_grants import Watched
from appium_mcp.rules.services import Services
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.failures import as_call_error
from appium_mcp_base.http.edge import request_id
from appium_mcp_base.waiting import within
from appium_mcp_devices.fence import AllowedApps, fenced
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver.http_client import Endpoint, HttpClient, Stream

MAX_FRAME_BYTES = 8 * 2**20
MAX_PART_HEAD_BYTES = 2048
MJPEG_CONNECT_SECONDS = 1
MJPEG_SILENCE_SECONDS = 3
SCREENSHOT_SECONDS = 0.25
GIVE_WAY_SECONDS = 1
BUSY_REST_FACTOR = 4
MAX_REST_SECONDS = 10
STALL_SECONDS = 4

_PART_HEAD = re.compile(rb"(?im)^content-length: *(\d{1,12}) *\r?\n(?:[^\r\n]+\r?\n)*\r?\n")
_JPEG_START = b"\xff\xd8"

MAX_WATCHERS_PER_SESSION = 10
MAX_WATCHERS = 200
RETRY_SECONDS = 1
RETRY_MJPEG_SECONDS = 30
LAYOUT_SECONDS = 5

Role = Literal["watchers", "inspectors"]

_STALLED = CallError(ErrorCode.TIMEOUT, "The device has stopped sending pictures.", retryable=True)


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
        with closing(await within(asking, MJPEG_CONNECT_SECONDS + MJPEG_SILENCE_SECONDS)) as video:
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
        if not (piece := await within(video.read(), MJPEG_SILENCE_SECONDS)):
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
        self._hurried = asyncio.Event()

    def hurry(self) -> None:
        """A person has just acted and waits to see the effect, so one read goes without a rest."""
        self._hurried.set()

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
            self._hurried.clear()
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
        left = self._ended + min(seconds, MAX_REST_SECONDS) - time.monotonic()
        with suppress(TimeoutError):
            await within(self._hurried.wait(), left)


class FrameFeed:
    """Keeps only the newest frame, so a slow watcher skips frames and delays nobody."""

    def __init__(self, services: Services, watched: Watched, pace: Pace) -> None:
        self.users: Counter[Role] = Counter()
        self._latest: Frame | CallError | None = None
        self._on_video = False
        self._heard_at = time.monotonic()
        self._lab = services.lab
        self._record, self._fence = watched.record, watched.fence
        self._pace = pace
        self._images = services.image_workers
        self._changed = asyncio.Event()
        self._inspecting = asyncio.Lock()
        self._layout: dict[str, Any] | None = None
        self._layout_good_until = 0.0
        self._pumping: asyncio.Task[None] | None = None

    @property
    def latest(self) -> Frame | CallError | None:
        return _STALLED if self._pace.is_stalled and not self._on_video else self._latest

    @property
    def age(self) -> float:
        """Seconds since the device last showed that the newest picture is its screen."""
        return time.monotonic() - self._heard_at

    def start(self) -> None:
        self._pumping = self._pumping or asyncio.create_task(self._pump())

    async def wait_for_other_than(self, seen: object, seconds: float) -> None:
        if self.latest is seen:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._changed.wait()

    async def layout(self) -> dict[str, Any]:
        """Read when somebody asks, and kept until the picture changes."""
        async with self._inspecting:
            if self._layout is None or time.monotonic() > self._layout_good_until:
                async with self._pace.turn():
                    self._layout_good_until = time.monotonic() + LAYOUT_SECONDS
                    self._layout = await layout_of(await self._session())
            return self._layout

    def stop(self) -> None:
        if self._pumping:
            self._pumping.cancel()
        self._pumping = self._latest = None
        self._wake()

    async def _pump(self) -> None:
        while True:
            try:
                async for frame in self._frames():
                    self._publish(frame)
            except Exception as error:
                self._publish(as_call_error(error, request_id()))
                await asyncio.sleep(RETRY_SECONDS)

    async def _frames(self) -> AsyncIterator[Frame]:
        # Nothing says which app a frame of the video shows, so a fenced caller gets screenshots.
        if self._fence is None and (url := mjpeg_url(session := await self._session())):
            async for frame in mjpeg_frames(session.wire.connection.http, url):
                self._on_video = True
                yield frame
        self._on_video = False
        until, last = time.monotonic() + RETRY_MJPEG_SECONDS, None
        while time.monotonic() < until:
            session = await self._session()
            async with self._pace.turn():
                encoded = await session.driver.screenshot()
            if encoded != last:
                last, frame = encoded, Frame(*await self._images.frame(encoded), "screenshots")
            yield frame

    async def _session(self) -> Session:
        """Looked up each time, since a restart gives the session another driver."""
        record = await self._lab.ownership.find(self._record.id)
        if record is None or record.lease_id != self._record.lease_id:
            raise CallError(ErrorCode.SESSION_ENDED, "The session has ended.")
        if record.powered_off:
            raise CallError(ErrorCode.DEVICE_ERROR, "The device is shut down.")
        return fenced(await self._lab.peek(record), self._fence)

    def _publish(self, news: Frame | CallError) -> None:
        self._heard_at = time.monotonic()
        if news != self._latest:
            self._latest, self._layout_good_until = news, 0
            self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


class FrameFeeds:
    def __init__(self, services: Services) -> None:
        self.closed = False
        self._services = services
        # A pace outlives its feed, or asking again and again would get round it.
        self._pace_of = lru_cache(maxsize=10 * MAX_WATCHERS)(self._new_pace)
        self._feeds: dict[tuple[str, AllowedApps | None], FrameFeed] = {}

    @contextmanager
    def joined(self, watched: Watched, role: Role) -> Iterator[FrameFeed]:
        """Frames are read from the device only while a watcher is inside this block.

        With replicas, the inspector may ask one where nobody watches.
        """
        everyone = sum(each.users[role] for each in self._feeds.values())
        if role == "watchers" and everyone >= MAX_WATCHERS:
            raise _full(f"This server has {MAX_WATCHERS} watchers")
        pace, key = self._pace_of(watched.record.id), (watched.record.lease_id, watched.fence)
        feed = self._feeds[key] = self._feeds.get(key) or FrameFeed(self._services, watched, pace)
        if feed.users[role] >= MAX_WATCHERS_PER_SESSION:
            raise _full(f"This session has {MAX_WATCHERS_PER_SESSION} {role}")
        feed.users[role] += 1
        try:
            yield feed
        finally:
            feed.users[role] -= 1
            if not feed.users["watchers"]:
                feed.stop()
            if not feed.users.total():
                del self._feeds[key]

    def hurry(self, session_id: str) -> None:
        self._pace_of(session_id).hurry()

    def _new_pace(self, session_id: str) -> Pace:
        return Pace(lambda: self._services.lab.activity.calls_in_flight(session_id) > 0)

    def close(self) -> None:
        self.closed = True
        for feed in self._feeds.values():
            feed.stop()


def _full(what: str) -> CallError:
    return CallError(
        ErrorCode.RATE_LIMITED,
        f"{what}, which is the limit. Close another live view.",
        retry_after_ms=5000,
    )
