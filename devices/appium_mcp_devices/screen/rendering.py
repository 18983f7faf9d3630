"""The snapshot: an element a line, as `ref states role label | label = value ! error`.

Text from the screen comes last on its line and is quoted whenever it could pass for anything
else. What the server itself says stands in parentheses.
"""

import json
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.matching import mentioning
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.outline import SHORT_LABEL
from appium_mcp_devices.screen.refs import REF, Refs
from appium_mcp_devices.screen.sources.nodes import INPUTS, Node, Role
from appium_mcp_devices.screen.wording import cut, quoted

MAX_LINES = 200
MAX_CHARACTERS = 12_000
MAX_COMPARED_LINES = 5_000
LONG_LABEL = 1_000
_MOST_NAMED_AS_GONE = 12
_DEEPEST_INDENT = 6
_ALERT_MESSAGE = 300
_MISLEADING = re.compile(r'\be\d+\b|(?:^| )[|=!](?: |$)|^["(]')
_WEB_VIEW = "(a web view is here: appium_context lists it and switches into it)"
NO_CHANGE = "(no change)"
_NEIGHBOURS = 3
_LONGEST_TEXT = 40


@dataclass(frozen=True, slots=True)
class View:
    """Which part of a screen to show."""

    text: str | None = None
    within: Element | None = None
    everything: bool = False  # Also what is off screen or covered.
    offset: int = 0


_WHOLE_SCREEN = View()


def describe(element: Element, ref: str | None = None, length: int = SHORT_LABEL) -> str:
    """One element's line, without its indent."""
    if element.parent and element.parent.role is Role.ALERT:
        length = max(length, _ALERT_MESSAGE)
    place = None if element.is_on_screen else element.place
    line = " ".join(filter(None, [ref, place, *element.states, element.role]))
    labels = element.shown_labels
    if not labels and element.is_control:
        labels = (element.name or _position(element),)
    if labels:
        line += " " + " | ".join(_literal(cut(label, length)) for label in labels)
    for sign, text in (("=", element.value), ("!", element.node.error)):
        if text:
            line += f" {sign} {_literal(cut(text, length))}"
    return line


def snapshot(screen: Screen, refs: Refs, view: View = _WHOLE_SCREEN) -> str:
    """A page of the screen's lines. A view of the whole screen is what `changes` starts from."""
    narrowed = view.text is not None or view.within is not None
    told = _what_tells_twins_apart(screen)
    if not narrowed:
        refs.table.seen = _on_screen_lines(screen, refs, told)
    chosen = [e for e in screen.elements if view.within is None or e.within(view.within)]
    if view.text is not None:
        chosen = mentioning(chosen, view.text)
    left_out: Counter[Place] = Counter()
    if not view.everything and view.text is None:
        left_out.update(e.place for e in chosen if not e.is_on_screen)
        chosen = [element for element in chosen if element.is_on_screen]

    length = LONG_LABEL if narrowed else SHORT_LABEL
    lines = _page(
        _indent(element, view) + _line(element, told, refs.of(element), length)
        for element in chosen[view.offset :]
    )
    end = view.offset + len(lines)
    if end < len(chosen):
        lines.append(f"({len(chosen) - end} more lines: pass offset={end}, or narrow with text)")
    elif not lines:
        lines.append(_why_nothing(view, len(chosen)))
    if left_out:
        counts = ", ".join(f"{count} {place}" for place, count in left_out.items())
        lines.append(f"({counts}: pass all=true)")
    if not narrowed and _keyboard_unlisted(screen):
        lines.append(Role.KEYBOARD)
    return "\n".join(lines + _beyond_the_lines(screen))


def without_refs(screen: Screen) -> str:
    """For a screen that is kept to be read later, when a ref would name something else."""
    shown = [element for element in screen.elements if element.is_on_screen]
    told = _what_tells_twins_apart(screen)
    lines = _page(_indent(element, _WHOLE_SCREEN) + _line(element, told) for element in shown)
    if len(lines) < len(shown):
        lines.append(f"({len(shown) - len(lines)} more lines)")
    return "\n".join(lines)


def _beyond_the_lines(screen: Screen) -> list[str]:
    if screen.tree.dialect == "web":
        return [f"(not read: {screen.tree.unread})"] if screen.tree.unread else []
    views = (node for node in screen.tree.nodes if node.xml.tag.endswith("WebView"))
    return [_WEB_VIEW] if any(not screen.layout.is_off_screen(view) for view in views) else []


def changes(screen: Screen, refs: Refs) -> str:
    """What differs from the last whole snapshot; the whole screen when that is as short."""
    before = refs.table.seen
    now = _on_screen_lines(screen, refs, _what_tells_twins_apart(screen))
    if before is None:
        return snapshot(screen, refs)
    if before == now:
        return NO_CHANGE
    refs.table.seen = now
    new, gone = _missing_from(before, now), _missing_from(now, before)
    if len(new) > MAX_LINES or len(new) + len(gone) > len(now) + 1 or len(new) == len(now):
        return "(whole screen)\n" + snapshot(screen, refs)
    if not new and not gone:
        return "(reordered)\n" + snapshot(screen, refs)
    # A ref whose line changed is not gone.
    current = {_head(line) for line in new}
    names = [_head(line) for line in gone if _head(line) not in current]
    lines = _page(new)
    if len(lines) < len(new):
        lines.append(f"({len(new) - len(lines)} more changed: take a snapshot)")
    if names:
        rest = len(names) - _MOST_NAMED_AS_GONE
        named = names[:_MOST_NAMED_AS_GONE] + ([f"{rest} more"] if rest > 0 else [])
        lines.append(f"(gone: {'; '.join(named)})")
    return "\n".join(lines)


def content(screen: Screen) -> list[object]:
    """Equal for two captures between which nothing moved or changed."""
    return [
        (e.role, e.labels, e.value, e.node.error, e.states, e.place, e.bounds)
        for e in screen.elements
    ]


def _line(
    element: Element, told: dict[Element, str], ref: str | None = None, length: int = SHORT_LABEL
) -> str:
    line = describe(element, ref, length)
    return f"{line} ({told[element]})" if element in told else line


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if _MISLEADING.search(text) else text


def _position(element: Element) -> str:
    return "at {},{}".format(*element.bounds.centre) if element.bounds else "unnamed"


def _indent(element: Element, view: View) -> str:
    if view.text is not None:
        return ""
    return " " * min(element.depth - (view.within.depth if view.within else 0), _DEEPEST_INDENT)


def _page(lines: Iterable[str]) -> list[str]:
    page: list[str] = []
    size = 0
    for line in lines:
        size += len(line) + 1
        if page and (len(page) == MAX_LINES or size > MAX_CHARACTERS):
            break
        page.append(line)
    return page


def _why_nothing(view: View, total: int) -> str:
    if total:
        return f"(offset is past the end: there are {total} lines)"
    if view.text is not None:
        return "(nothing has that text; a list may load more as it scrolls)"
    return "(nothing readable: the app is loading, or draws its own controls; take a screenshot)"


def _keyboard_unlisted(screen: Screen) -> bool:
    """Android's source mostly lacks the keyboard, which is then known from the driver."""
    return screen.tree.keyboard_area is not None and screen.tree.keyboard is None


def _on_screen_lines(screen: Screen, refs: Refs, told: dict[Element, str]) -> list[str]:
    shown = [element for element in screen.elements if element.is_on_screen]
    lines = [_line(element, told, refs.of(element)) for element in shown[:MAX_COMPARED_LINES]]
    return [*lines, Role.KEYBOARD.value] if _keyboard_unlisted(screen) else lines


def _missing_from(these: list[str], lines: list[str]) -> list[str]:
    spare = Counter(these)
    missing = []
    for line in lines:
        spare[line] -= 1
        if spare[line] < 0:
            missing.append(line)
    return missing


def _head(line: str) -> str:
    """The shortest way to name a line: its ref if it has one."""
    first = line.partition(" ")[0]
    return first if REF.fullmatch(first) else cut(line, 40)


def _what_tells_twins_apart(screen: Screen) -> dict[Element, str]:
    """Twins are controls that would have the same line. For each, the first thing that it alone
    has: its card, id, neighbour or place."""
    alike: defaultdict[object, list[Element]] = defaultdict(list)
    for each in screen.elements:
        if each.is_control and (name := each.shown_labels or each.name):
            value = "" if each.role in INPUTS else each.value
            holder, is_covered = each.parent and each.parent.node, each.place is Place.COVERED
            alike[holder, is_covered, each.role, name, value].append(each)
    groups = [twins for twins in alike.values() if len(twins) > 1]
    texts = _Texts(screen)
    told: dict[Element, str] = {}
    for twins in groups:
        for marks in _ways_to_tell(twins, texts):
            counts = Counter(marks)
            for twin, mark in zip(twins, marks, strict=True):
                if mark and counts[mark] == 1:
                    told.setdefault(twin, mark)
            if all(twin in told for twin in twins):
                break
    return told


class _Texts:
    def __init__(self, screen: Screen) -> None:
        texts = (each for each in screen.elements if each.role is Role.TEXT and each.labels)
        self._texts = sorted(texts, key=lambda text: text.node.index)
        self._positions = [text.node.index for text in self._texts]

    def title_of(self, card: Node) -> str:
        first = bisect_left(self._positions, card.index)
        found = first < len(self._texts) and card.holds(self._texts[first].node)
        return f"with {_quoted(self._texts[first].name)}" if found else ""

    def nearest_to(self, twin: Element) -> str:
        """Compose reports no node for a plain row, so only the places tell what goes together."""
        box, middle = twin.bounds, bisect_left(self._positions, twin.node.index)
        near = [
            (_gaps(box, text.bounds), text.name)
            for text in self._texts[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS]
            if box and text.bounds and text.place is twin.place
        ]
        return f"near {_quoted(min(near)[1])}" if near else ""


def _ways_to_tell(twins: list[Element], texts: _Texts) -> Iterator[list[str]]:
    yield [texts.title_of(_card_of(twins, turn)) for turn in range(len(twins))]
    yield [each.node.identifier and f"id {_quoted(each.node.identifier)}" for each in twins]
    yield [texts.nearest_to(each) for each in twins]
    yield [_position(each) if each.bounds else "" for each in twins]
    yield [f"{turn} of {len(twins)}" for turn in range(1, len(twins) + 1)]


def _card_of(twins: list[Element], turn: int) -> Node:
    """The largest view that holds this twin and no other."""
    card = twins[turn].node
    others = [each.node for each in twins[max(0, turn - 1) : turn + 2] if each.node is not card]
    while card.parent and not any(map(card.parent.holds, others)):
        card = card.parent
    return card


def _gaps(one: Rect, other: Rect) -> tuple[int, int]:
    """Down and then across, so that what is on the same line is the nearest."""
    down = max(0, one.top - other.bottom + 1, other.top - one.bottom + 1)
    return down, max(0, one.left - other.right, other.left - one.right)


def _quoted(text: str) -> str:
    return quoted(cut(text, _LONGEST_TEXT))
