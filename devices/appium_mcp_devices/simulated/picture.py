"""Drawing a simulated phone's screenshot."""

import io

from PIL import Image, ImageDraw, ImageFont

from appium_mcp_devices.simulated.views import PIXELS_PER_POINT, Rect, View

_INK, _PAPER, _ACCENT, _PANEL = "#1b1f24", "#ffffff", "#1f6feb", "#d8dee4"
_FILLS = dict.fromkeys(("alert", "keyboard", "sheet"), _PANEL)
_FILLS |= {"button": _ACCENT, "key": _PAPER}
_OUTLINED = frozenset({"alert", "checkbox", "field", "key", "row", "secret", "wheel"})
_DARKENING = (0.4, -0.65, -0.65, 250, -0.65, 0.4, -0.65, 252, -0.65, -0.65, 0.4, 258)
"""Turns light into dark and back, and keeps the hue."""


def draw(window: Rect, windows: tuple[View, ...], area: Rect, *, dark: bool) -> bytes:
    """A PNG of one area of the screen."""
    size = window.times(PIXELS_PER_POINT)
    image = Image.new("RGB", (size.width, size.height), _PAPER)
    pen = ImageDraw.Draw(image)
    font = ImageFont.load_default(16 * PIXELS_PER_POINT)

    def paint(view: View) -> None:
        x, y, width, height = view.rect.times(PIXELS_PER_POINT)
        if y + height < 0 or y > size.height:
            return
        middle, right = y + height // 2, x + width
        outline = _PANEL if view.kind in _OUTLINED else None
        if outline or view.kind in _FILLS:
            pen.rectangle((x, y, right, y + height), _FILLS.get(view.kind), outline, 3)
        if view.kind == "switch" and not view.children:
            knob = (right - 90, middle - 36, right - 18, middle + 36)
            pen.ellipse(knob, _ACCENT if view.checked else _PANEL)
        if view.kind in {"button", "key"}:
            ink = _PAPER if view.kind == "button" else _INK
            pen.text((x + width // 2, middle), view.text or "<", ink, font, "mm")
        elif view.kind == "field" or not view.children:
            text = " ".join((view.text or view.hint or view.label)[:80].split())
            text = text.replace("•", "*")  # Pillow's own font has no bullet.
            pen.text((x + 18, middle), text, _INK if view.text else "#8c959f", font, "lm")
        # A list goes first, so that the paper above it can cover the rows that have scrolled away.
        for child in sorted(view.children, key=lambda child: child.kind != "list"):
            paint(child)
        if view.scrolling and view.scrolling.axis == "y":
            pen.rectangle((x, 0, right, y), _PAPER)

    for view in windows:
        paint(view)
    pen.rectangle((0, 0, size.width, 40 * PIXELS_PER_POINT), _INK)
    pen.text((size.width // 2, 20 * PIXELS_PER_POINT), "simulated", _PAPER, font, "mm")
    if dark:
        image = image.convert("RGB", _DARKENING)
    x, y, width, height = area.times(PIXELS_PER_POINT)
    file = io.BytesIO()
    image.crop((x, y, x + width, y + height)).save(file, "PNG", compress_level=1)
    return file.getvalue()
