"""OCR, for text that an app draws and does not tell the accessibility system of, as in a game.

Nothing of RapidOCR is loaded before the first use.
"""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.extras import missing_extra
from appium_mcp_devices.commands.pictures import lower_priority, opened
from appium_mcp_devices.interaction.targets import TEXT, Found, Query, Target
from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.model import Screen
from appium_mcp_devices.screen.wording import folded, one_line, quoted
from appium_mcp_devices.session import Session

WIDTH = 720
"""Pixels. A phone's smallest text is still read, in a fraction of the time of its full picture."""
_LEAST_CONFIDENCE = 0.7
_MODELS = {"Det": "*_det_*.onnx", "Cls": "*_cls_*.onnx", "Rec": "*_rec_*.onnx"}
_THREAD = ThreadPoolExecutor(1, "ocr", lower_priority)

_NOTE = "reads-pictures"
_MOST_LINES = 150
_FEW_LABELS = 2
_DRAWING = re.compile(r"canvas|.*(Surface|Texture)View")


@dataclass(frozen=True, slots=True)
class Drawn:
    text: str
    bounds: Rect

    def __str__(self) -> str:
        return "ocr {} at {},{}".format(quoted(self.text), *self.bounds.centre)


@cache
def is_installed() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


async def read_text(screenshot: str) -> tuple[list[Drawn], tuple[int, int]]:
    """From a picture in base64, and in its pixels. Also gives its size."""
    if not is_installed():
        raise CallError(
            ErrorCode.NOT_SUPPORTED,
            "This server cannot read text in pictures. Take a screenshot, or ask the operator to "
            f"restart it with {missing_extra('ocr')}",
        )
    return await asyncio.wrap_future(_THREAD.submit(_read, screenshot))


def _read(screenshot: str) -> tuple[list[Drawn], tuple[int, int]]:
    from PIL import Image

    image = opened(screenshot)[1].convert("RGB")
    scale = min(1, WIDTH / min(image.size))
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    found = _engine()(image.resize(size, Image.Resampling.HAMMING), use_cls=False)
    if not getattr(found, "txts", None):
        return [], image.size
    readings = [
        Drawn(text, Rect(*map(round, (*corners.min(axis=0), *corners.max(axis=0)))))
        for text, corners in zip(found.txts, found.boxes / scale, strict=True)
    ]
    return readings, image.size


@cache
def _engine() -> Any:
    import rapidocr

    # Given no paths, it would download any model that it misses.
    folder = Path(rapidocr.__file__).with_name("models")
    paths = {f"{part}.model_path": str(max(folder.glob(name))) for part, name in _MODELS.items()}
    settings = {
        "Global.log_level": "critical",
        "Global.text_score": _LEAST_CONFIDENCE,
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,
    }
    return rapidocr.RapidOCR(params=paths | settings)


def seems_drawn(screen: Screen) -> bool:
    has_few_labels = sum(bool(each.labels) for each in screen.elements) <= _FEW_LABELS
    return has_few_labels or any(_DRAWING.fullmatch(str(n.xml.tag)) for n in screen.tree.nodes)


async def drawn_lines(session: Session, screen: Screen, having: str | None) -> list[str]:
    """What the picture adds to a snapshot. From now on, strategy `text` looks there too."""
    found = await _read_screen(session, screen)
    if not await session.notes.get(_NOTE):
        await session.notes.put(_NOTE, True)
    lines = [str(each) for each in found if _letters(having or "") in _letters(each.text)]
    if not lines:
        return ["(no further text was read in the picture)"]
    more = [f"({len(lines) - _MOST_LINES} more; narrow with text)"] if lines[_MOST_LINES:] else []
    return ["(read in the picture, so it may be misread)", *lines[:_MOST_LINES], *more]


async def find_drawn(session: Session, target: Target, screen: Screen | None) -> Found | None:
    """For a text that no element has. An ordinary screen is not worth the time that this takes."""
    if not (screen and isinstance(target, Query) and target.strategy == TEXT and is_installed()):
        return None
    if not (seems_drawn(screen) or await session.notes.get(_NOTE)):
        return None
    wanted = _letters(target.selector)
    matches = [
        each for each in await _read_screen(session, screen) if _letters(each.text) == wanted
    ]
    if len(matches) > 1:
        raise CallError(
            ErrorCode.AMBIGUOUS_ELEMENT,
            f"The picture has {target} {len(matches)} times, so nothing was done. Give x and y.",
            details={"candidates": [str(each) for each in matches[:8]]},
        )
    if not matches:
        return None
    text, bounds = matches[0].text, matches[0].bounds
    return Found(point=bounds.centre, area=bounds, clickable=False, drawn_text=text)


async def _read_screen(session: Session, screen: Screen) -> list[Drawn]:
    """In the units of taps. What an element says already is that element's to tap, or to cover."""
    readings, size = await read_text(await session.driver.screenshot())
    units = await session.driver.tap_units_per_pixel(*size)
    known = {
        _letters(text) for each in screen.elements for text in (*each.shown_labels, each.value)
    }
    texts = await session.wire.masked([one_line(each.text) for each in readings])
    return [
        Drawn(text, Rect(*(round(side * units) for side in each.bounds)))
        for text, each in zip(texts, readings, strict=True)
        if text and _letters(text) not in known
    ]


def _letters(text: str) -> str:
    """Spaces and case are what a reading most often has wrong."""
    return "".join(folded(text).casefold().split())
