"""Making a screenshot small enough for every MCP client to take."""

import asyncio
import base64
import io
import math
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

from appium_mcp_base.errors import CallError, ErrorCode

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_SIDE = 2000
MAX_BYTES = 720_000
"""As base64 this is 960,000 characters, which leaves a whole result under 1 MB."""
MAX_PIXELS = 50_000_000
_PIECE = 128 * 1024


@dataclass(frozen=True, slots=True)
class Picture:
    data: bytes
    mime_type: str
    size: tuple[int, int]
    original: bytes
    original_size: tuple[int, int]
    original_format: str


class ImageWorkers:
    """Does the work on threads that leave a processor to the event loop, and yield to it."""

    def __init__(self) -> None:
        workers = min(4, max(1, (os.cpu_count() or 1) - 1))
        self._threads = ThreadPoolExecutor(workers, "pictures", lower_priority)
        self._for_watchers = ThreadPoolExecutor(max(1, workers // 2), "frames", lower_priority)

    async def fit(self, encoded: str, max_width: float | None, *, png_only: bool) -> Picture:
        work = self._threads.submit(fit, encoded, max_width, png_only=png_only)
        return await asyncio.wrap_future(work)

    async def thumbnail(self, encoded: str, max_side: int, max_bytes: int) -> bytes:
        work = self._threads.submit(thumbnail, encoded, max_side, max_bytes)
        return await asyncio.wrap_future(work)

    async def frame(self, encoded: str) -> tuple[bytes, str]:
        """In a queue of their own, so that no number of watchers delays a caller's picture."""
        return await asyncio.wrap_future(self._for_watchers.submit(frame, encoded))


def lower_priority() -> None:
    if sys.platform == "linux":  # Elsewhere it would apply to the whole process.
        os.nice(10)


def _decode(encoded: str) -> bytes:
    """In pieces: base64 holds the interpreter's lock, for some 10 ms on a whole screenshot."""
    encoded, file = encoded.replace("\r", "").replace("\n", ""), io.BytesIO()
    for start in range(0, len(encoded), _PIECE):
        file.write(base64.b64decode(encoded[start : start + _PIECE]))
        time.sleep(0)
    return file.getvalue()


def opened(encoded: str, *, unread_up_to: int = 0) -> tuple[bytes, "Image"]:
    """Of a file of at most `unread_up_to` bytes, only the header is read."""
    from PIL import Image  # Slow to import, and many servers never take a screenshot.

    try:
        original = _decode(encoded)
        source = Image.open(io.BytesIO(original), formats=("PNG", "JPEG"))
        if source.width * source.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if len(original) > unread_up_to:
            source.load()
    except Image.DecompressionBombError:
        message = f"The screenshot has over {MAX_PIXELS:,} pixels. Take one of an element."
        raise CallError(ErrorCode.TOO_LARGE, message) from None
    except (OSError, SyntaxError, ValueError):
        message = "Appium's screenshot is not a picture."
        raise CallError(
            ErrorCode.DEVICE_ERROR, message, next_step="Try again.", retryable=True
        ) from None
    return original, source


def fit(encoded: str, max_width: float | None, *, png_only: bool) -> Picture:
    """PNG keeps text sharp; a photograph or a game goes as JPEG."""
    from PIL import Image

    original, source = opened(encoded)
    kind = str(source.format).lower()
    scale = min(1, MAX_SIDE / max(source.size), (max_width or math.inf) / source.width)
    if scale == 1 and kind == "png" and len(original) <= MAX_BYTES:
        return Picture(original, "image/png", source.size, original, source.size, kind)
    opaque = source.convert("RGB")
    as_png = png_only or len(original) * scale**2 <= 2 * MAX_BYTES
    while True:
        size = max(1, round(source.width * scale)), max(1, round(source.height * scale))
        image, file = opaque.resize(size, Image.Resampling.HAMMING), io.BytesIO()
        if as_png:
            image.save(file, "PNG", compress_level=3)
        else:
            image.save(file, "JPEG", quality=80)
        if file.tell() <= MAX_BYTES:
            mime_type = "image/png" if as_png else "image/jpeg"
            return Picture(file.getvalue(), mime_type, size, original, source.size, kind)
        if as_png and not png_only:
            as_png = False
        else:
            scale *= 0.95 * math.sqrt(MAX_BYTES / file.tell())


def frame(encoded: str) -> tuple[bytes, str]:
    """With its type. The page scales it, and most screens are smaller as they are than scaled."""
    original, source = opened(encoded, unread_up_to=MAX_BYTES)
    if len(original) <= MAX_BYTES:
        return original, f"image/{source.format}".lower()
    smaller = source.convert("RGB").reduce(math.ceil(max(source.size) / MAX_SIDE))
    smaller.save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue(), "image/jpeg"


def thumbnail(encoded: str, max_side: int, max_bytes: int) -> bytes:
    """A JPEG that is small enough to keep by the hundred."""
    image = opened(encoded)[1].convert("RGB")
    while True:
        image.thumbnail((max_side, max_side))
        image.save(file := io.BytesIO(), "JPEG", quality=60, optimize=True)
        if file.tell() <= max_bytes:
            return file.getvalue()
        max_side = int(max(image.size) * 0.95 * math.sqrt(max_bytes / file.tell()))
