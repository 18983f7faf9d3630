"""W3C actions on a simulated phone: the strokes of fingers, and keys."""

import math
import string
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from appium_mcp_devices.simulated.elements import W3C_KEY, Elements
from appium_mcp_devices.simulated.phone import SimulatedPhone
from appium_mcp_devices.simulated.refusal import Refusal

_LONG_PRESS_MS = 500
_SLOP_POINTS = 8
# What the key character map of Android's virtual keyboard has a key for.
_ON_ANDROID_KEYS = frozenset(string.ascii_letters + string.digits + string.punctuation + " \t\nçÇß")
# W3CKeyCode.java and FBW3CActionsHelpers.m. Their other keys type nothing at the end of a text.
_W3C_KEYS = {
    "\ue003": "\b",
    "\ue004": "\t",
    "\ue006": "\n",
    "\ue007": "\n",
    "\ue00d": " ",
    **dict(zip(map(chr, range(0xE018, 0xE02A)), ";=0123456789*+,-./", strict=True)),
}
_LAST_W3C_KEY = {"android": "\ue040", "ios": "\ue05d"}


@dataclass(frozen=True, slots=True)
class _Stroke:
    start: tuple[float, float]
    end: tuple[float, float]
    held_ms: float


def perform(phone: SimulatedPhone, elements: Elements, sources: list[dict[str, Any]]) -> None:
    pointers = (source["actions"] for source in sources if source["type"] == "pointer")
    fingers = [strokes for actions in pointers if (strokes := list(_strokes(elements, actions)))]
    match fingers:
        case [[one], [other]]:
            spread = math.dist(one.end, other.end) > math.dist(one.start, other.start)
            phone.note("pinch", detail="open" if spread else "close")
        case [[one, again]] if one.start == one.end == again.start == again.end:
            phone.touch("double_tap", *one.start)
        case _:
            for strokes in fingers:
                for stroke in strokes:
                    _apply(phone, stroke)
    keys = (action for source in sources if source["type"] == "key" for action in source["actions"])
    press_key_actions(phone, [key["value"] for key in keys if key["type"] == "keyDown"])


def _apply(phone: SimulatedPhone, stroke: _Stroke) -> None:
    if math.dist(stroke.start, stroke.end) > _SLOP_POINTS * phone.screen.scene.unit:
        phone.drag(stroke.start, stroke.end)
    else:
        phone.touch("long_press" if stroke.held_ms >= _LONG_PRESS_MS else "tap", *stroke.start)


def _strokes(elements: Elements, actions: list[dict[str, Any]]) -> Iterator[_Stroke]:
    position: tuple[float, float] = (0, 0)
    start, held_ms = None, 0
    for action in actions:
        held_ms += action.get("duration") or 0
        match action["type"]:
            case "pointerMove":
                origin = action.get("origin", "viewport")
                if isinstance(origin, dict):
                    position = elements.rect(origin[W3C_KEY]).centre
                elif origin == "viewport":
                    position = (0, 0)
                position = position[0] + action.get("x", 0), position[1] + action.get("y", 0)
            case "pointerDown":
                start, held_ms = position, 0
            case "pointerUp" if start:
                yield _Stroke(start, position, held_ms)
                start = None


def press_key_actions(phone: SimulatedPhone, keys: list[str]) -> None:
    """ActionsExecutor.java throws at a letter that has no key, after sending those before it."""
    text, unknown = "", None
    for key in keys:
        if "\ue000" <= key <= _LAST_W3C_KEY[phone.platform]:
            text += _W3C_KEYS.get(key, "")
        elif phone.platform == "ios" or key in _ON_ANDROID_KEYS:
            text += key
        else:
            unknown = key
            break
    if text:
        phone.type(text)
    if unknown:
        raise Refusal(
            "invalid argument",
            "KeyCharacterMap.getEvents is unable to synthesize KeyEvent sequence out of "
            f"'{ord(unknown[0])}' key code.",
        )
