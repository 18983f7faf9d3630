"""A screen boiled down to what tells whether it is moving, and whether an action has changed it."""

import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.sources.nodes import Role, State

_CLOCK = re.compile(r"\d+(?::\d\d)+(?:[.,]\d+)?")
_PULSE = 2
"""How far the centre of something that grows and shrinks may stray, by rounding."""


class Mark(NamedTuple):
    """One element. A text is the same one when its words change, since clocks and counters tick."""

    kind: int
    box: Rect | None
    is_text: bool

    @classmethod
    def of(cls, element: Element) -> "Mark":
        name = element.name if element.is_control and element.role is not Role.FIELD else ""
        kind = _digest(element.role, element.node.identifier, _CLOCK.sub("", name), element.place)
        return cls(kind, element.bounds, element.role is Role.TEXT)

    def stayed(self, before: "Mark") -> bool:
        old, new = before.box, self.box
        if self.kind != before.kind or old is None or new is None:
            return self == before
        if self.is_text and old.top == new.top and (old.left == new.left or old.right == new.right):
            return True
        return max(abs(a - b) for a, b in zip(old.centre, new.centre, strict=True)) <= _PULSE and (
            old == new or old.width != new.width
        )


@dataclass(frozen=True, slots=True)
class Glance:
    marks: tuple[Mark, ...]
    shown: frozenset[int]
    """What the elements in view say."""
    known: frozenset[int]
    """What all of them say, also those that are covered or scrolled away."""
    spinners: frozenset[int]

    @classmethod
    def of(cls, screen: Screen, spinners_on: Screen | None = None) -> "Glance":
        own = [each for each in screen.elements if not screen.layout.is_on_keyboard(each.node)]
        keyboard = [each for each in screen.elements if each.role is Role.KEYBOARD]
        said = [(saying(each), each) for each in own]
        solid = (each for each in own if each.role not in (Role.PROGRESS, Role.TOAST))
        # Spinners seldom have names, so a second one is told from one that always turns by count.
        turning = Counter(map(saying, filter(_is_spinner, (spinners_on or screen).elements)))
        spinners = frozenset(_digest(says, n) for says in turning for n in range(turning[says]))
        return cls(
            tuple(map(Mark.of, (*solid, *keyboard))),
            frozenset(says for says, each in said if each.is_on_screen),
            frozenset(says for says, _ in said) | spinners,
            spinners,
        )

    def moved_since(self, before: "Glance", ignored: Collection[int] = ()) -> set[int]:
        """The kinds of the elements that came, went or moved."""
        old, new = ([m for m in each.marks if m.kind not in ignored] for each in (before, self))
        if len(old) == len(new):
            pairs = zip(old, new, strict=True)
            return {m.kind for pair in pairs if not pair[1].stayed(pair[0]) for m in pair}
        return {mark.kind for mark in set(old) ^ set(new)} or {mark.kind for mark in new}

    def has_in_place(self, elements: Iterable[Element]) -> bool:
        listed = (Mark.of(each) for each in elements if _has_mark(each))
        return all(any(map(mark.stayed, self.marks)) for mark in listed)


def saying(element: Element) -> int:
    """Focus is left out, since a tap moves it whether or not the app has reacted."""
    states = [state for state in element.states if state not in (State.FOCUSED, State.UNCONFIRMED)]
    words = _CLOCK.sub("", f"{element.labels} {element.value} {element.node.error}")
    return _digest(element.role, element.node.identifier, words, *states)


def _has_mark(element: Element) -> bool:
    is_key = any(node.role is Role.KEYBOARD for node in element.node.ancestors())
    return not (element.is_unlisted or is_key or element.role in (Role.PROGRESS, Role.TOAST))


def _is_spinner(element: Element) -> bool:
    """A bar that shows how far something has got may stay for as long as its page does."""
    has_no_end = not element.value or element.node.xml.tag.endswith("ActivityIndicator")
    return element.role is Role.PROGRESS and has_no_end and element.is_on_screen


def _digest(*parts: object) -> int:
    """The same in every process, which `hash` is not."""
    return zlib.crc32("\0".join(map(str, parts)).encode(errors="replace"))
