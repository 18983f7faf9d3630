"""A simulated phone's screen recording: an MP4 that any browser plays, with no encoder installed.

H.264 may carry a block's samples as they are (I_PCM) and skip the blocks that have not changed, so
nothing here compresses. The fields are in the order of ITU-T H.264, 7.3, and ISO 14496-12.
"""

import io
import re
import struct
from itertools import pairwise, product

from PIL import Image, ImageOps

MAX_BYTES = 32 * 2**20
_BLOCK = 16
_SHORT_SIDE = 368
_LEAST_MS = 100
_BASELINE_LEVEL_3_1 = bytes((66, 0xC0, 31))
_IDENTITY = struct.pack(">9I", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)


class Film:
    def __init__(self) -> None:
        self._size = (0, 0)
        self._blocks: list[bytes] = []
        self._frames: list[bytes] = []
        self._times: list[float] = []

    def add(self, png: bytes, at: float) -> None:
        """As with screenrecord, a screen that has turned is fitted into the first one's shape."""
        if sum(map(len, self._frames)) > MAX_BYTES:
            return
        picture = Image.open(io.BytesIO(png))
        if not self._frames:
            across, down = (
                round(n * _SHORT_SIDE / min(picture.size) / _BLOCK) for n in picture.size
            )
            self._size = across * _BLOCK, down * _BLOCK
        self._append(_blocks_of(ImageOps.pad(picture, self._size, Image.Resampling.BOX)), at)

    def finished(self, at: float) -> bytes:
        self._append(self._blocks, at)  # Players end at the last frame's start.
        lengths = [max(_LEAST_MS, round((b - a) * 1000)) for a, b in pairwise([*self._times, at])]
        return _mp4(self._size, self._frames, lengths)

    def _append(self, blocks: list[bytes], at: float) -> None:
        unit = _slice(len(self._frames), blocks, self._blocks)
        self._blocks = blocks
        self._frames.append(struct.pack(">I", len(unit)) + unit)
        self._times.append(at)


def _blocks_of(picture: Image.Image) -> list[bytes]:
    """Video's samples run from 16 to 235, and its two colour planes have half the resolution."""
    light, *colours = picture.convert("YCbCr").point(lambda n: 16 + n * 219 // 255).split()
    planes = [(light, _BLOCK), *((each.reduce(2).point(lambda n: n + 3), 8) for each in colours)]
    return [
        b"".join(plane.crop((x * n, y * n, x * n + n, y * n + n)).tobytes() for plane, n in planes)
        for y, x in product(range(light.height // _BLOCK), range(light.width // _BLOCK))
    ]


def _golomb(*numbers: int) -> str:
    return "".join(f"{n + 1:b}".zfill(2 * (n + 1).bit_length() - 1) for n in numbers)


def _padded(bits: str) -> bytes:
    bits += "0" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8)


def _unit(kind: int, body: bytes) -> bytes:
    return bytes([0x60 | kind]) + re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\x00\x00\x03", body)


def _slice(number: int, blocks: list[bytes], before: list[bytes]) -> bytes:
    """The first is a key frame. Each other has the blocks that differ from the one before."""
    bits = _golomb(0, 5 if before else 7, 0) + f"{number % 16:04b}"
    bits += "000" if before else _golomb(0) + "00"
    bits += _golomb(0, 1)  # No deblocking.
    body, skipped = bytearray(), 0
    for place, block in enumerate(blocks):
        if before and block == before[place]:
            skipped += 1
            continue
        body += _padded(bits + (_golomb(skipped, 30) if before else _golomb(25))) + block
        bits, skipped = "", 0
    body += _padded(bits + (_golomb(skipped) if skipped else "") + "1")
    return _unit(1 if before else 5, bytes(body))


def _decoder_settings(width: int, height: int) -> bytes:
    """One sequence parameter set and one picture parameter set."""
    shape = _golomb(0, 0, 2, 1) + "0" + _golomb(width // _BLOCK - 1, height // _BLOCK - 1) + "11001"
    sequence = _unit(7, _BASELINE_LEVEL_3_1 + _padded(shape))
    picture = _unit(8, _padded(f"{_golomb(0, 0)}00{_golomb(0, 0, 0)}000{_golomb(0, 0, 0)}1001"))
    sets = struct.pack(">BBH", 0xFF, 0xE1, len(sequence)) + sequence
    return b"\1" + _BASELINE_LEVEL_3_1 + sets + struct.pack(">BH", 1, len(picture)) + picture


def _box(name: str, *parts: bytes) -> bytes:
    return struct.pack(">I4s", 8 + sum(map(len, parts)), name.encode()) + b"".join(parts)


def _words(*numbers: int) -> bytes:
    return struct.pack(f">{len(numbers)}I", *numbers)


def _mp4(size: tuple[int, int], frames: list[bytes], lengths_ms: list[int]) -> bytes:
    start, total = _box("ftyp", b"isom", _words(0), b"isomavc1"), sum(lengths_ms)
    look = struct.pack(">6xH16xHHII4xH32xHh", 1, *size, 72 << 16, 72 << 16, 1, 24, -1)
    samples = _box(
        "stbl",
        _box("stsd", _words(0, 1), _box("avc1", look, _box("avcC", _decoder_settings(*size)))),
        _box("stts", _words(0, len(frames)), *(_words(1, each) for each in lengths_ms)),
        _box("stss", _words(0, 1, 1)),
        _box("stsc", _words(0, 1, 1, len(frames), 1)),
        _box("stsz", _words(0, 0, len(frames), *map(len, frames))),
        _box("stco", _words(0, 1, len(start) + 8)),
    )
    place = _box("dinf", _box("dref", _words(0, 1), _box("url ", _words(1))))
    media = _box(
        "mdia",
        _box("mdhd", _words(0, 0, 0, 1000, total, 0x55C40000)),
        _box("hdlr", bytes(8), b"vide", bytes(13)),
        _box("minf", _box("vmhd", _words(1, 0, 0)), place, samples),
    )
    shown = _words(*(side << 16 for side in size))
    track = _box("tkhd", _words(3, 0, 0, 1, 0, total, 0, 0, 0, 0), _IDENTITY, shown)
    timing = _words(0, 0, 0, 1000, total, 1 << 16, 1 << 24, 0, 0)
    movie = _box("mvhd", timing, _IDENTITY, bytes(24), _words(2))
    return start + _box("mdat", *frames) + _box("moov", movie, _box("trak", track, media))
