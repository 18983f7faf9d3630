"""Text that an app draws and does not tell the accessibility system of, as in a game."""

import re
from dataclasses import dataclass

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.commands import ocr
from appium_mcp_devices.interaction.targets import TEXT, Found, Query, Target
from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.model import Screen
from appium_mcp_devices.screen.wording import folded, one_line, quoted
from appium_mcp_devices.session import Session

_NOTE = "reads-pictures"
_MOST_LINES = 150
_FEW_LABELS = 2
_DRAWING = re.compile(r"canvas|.*(Surface|Texture)View")


@dataclass(frozen=True, slots=True)
class Drawn:
    text: str
    bounds: Rect
    """In the units that taps use."""

    def __str__(self) -> str:
        return "ocr {} at {},{}".format(quoted(self.text), *self.bounds.centre)


def seems_drawn(screen: Screen) -> bool:
    has_few_labels = sum(bool(each.labels) for each in screen.elements) <= _FEW_LABELS
    return has_few_labels or any(_DRAWING.fullmatch(str(n.xml.tag)) for n in screen.tree.nodes)


async def drawn_lines(session: Session, screen: Screen, having: str | None) -> list[str]:
    """What the picture adds to a snapshot. From now on, strategy `text` looks there too."""
    found = await _read(session, screen)
    if not await session.notes.get(_NOTE):
        await session.notes.put(_NOTE, True)
    lines = [str(each) for each in found if _letters(having or "") in _letters(each.text)]
    if not lines:
        return ["(no further text was read in the picture)"]
    more = [f"({len(lines) - _MOST_LINES} more; narrow with text)"] if lines[_MOST_LINES:] else []
    return ["(read in the picture, so it may be misread)", *lines[:_MOST_LINES], *more]


async def find_drawn(session: Session, target: Target, screen: Screen | None) -> Found | None:
    """For a text that no element has. An ordinary screen is not worth the time that this takes."""
    if not (
        screen and isinstance(target, Query) and target.strategy == TEXT and ocr.is_installed()
    ):
        return None
    if not (seems_drawn(screen) or await session.notes.get(_NOTE)):
        return None
    wanted = _letters(target.selector)
    matches = [each for each in await _read(session, screen) if _letters(each.text) == wanted]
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


async def _read(session: Session, screen: Screen) -> list[Drawn]:
    """Less what an element says already: that is the element's to be tapped, or to be covered."""
    readings, size = await ocr.read_text(await session.driver.screenshot())
    units = await session.driver.tap_units_per_pixel(*size)
    known = {
        _letters(text) for each in screen.elements for text in (*each.shown_labels, each.value)
    }
    texts = await session.wire.masked([one_line(each.text) for each in readings])
    return [
        Drawn(text, Rect(*(round(side * units) for side in each.box)))
        for text, each in zip(texts, readings, strict=True)
        if text and _letters(text) not in known
    ]


def _letters(text: str) -> str:
    """Spaces and case are what a reading most often has wrong."""
    return "".join(folded(text).casefold().split())
