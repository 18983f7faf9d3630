"""The snapshot: an element a line, as `ref states role label | label = value ! error`.

Text from the screen comes last on its line and is quoted whenever it could pass for anything
else. What the server itself says stands in parentheses.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.outline import SHORT_LABEL
from appium_mcp_devices.screen.refs import REF, Refs
from appium_mcp_devices.screen.sources.nodes import Role
from appium_mcp_devices.screen.twins import distinctions
from appium_mcp_devices.screen.wording import cut, folded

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
    place = None if element.place is Place.ON_SCREEN else element.place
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
    told = distinctions(screen)
    if not narrowed:
        refs.table.seen = _on_screen_lines(screen, refs, told)
    chosen = [e for e in screen.elements if view.within is None or e.within(view.within)]
    if view.text is not None:
        chosen = _mentioning(chosen, view.text)
    left_out: Counter[Place] = Counter()
    if not view.everything and view.text is None:
        left_out.update(e.place for e in chosen if e.place is not Place.ON_SCREEN)
        chosen = [element for element in chosen if element.place is Place.ON_SCREEN]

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
    shown = [element for element in screen.elements if element.place is Place.ON_SCREEN]
    told = distinctions(screen)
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
    now = _on_screen_lines(screen, refs, distinctions(screen))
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


def _mentioning(elements: list[Element], text: str) -> list[Element]:
    """Those that have the text, with the controls in them."""
    wanted = folded(text).casefold()
    found: dict[Element, None] = {}
    for element in elements:
        node = element.node
        said = " ".join(
            [*element.shown_labels, element.caption, element.value, node.error, node.identifier]
        )
        in_found_row = element.parent in found and element.parent and element.parent.is_control
        if in_found_row or wanted in folded(said).casefold():
            found[element] = None
    return list(found)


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
    return screen.keyboard_shown and screen.tree.keyboard is None


def _on_screen_lines(screen: Screen, refs: Refs, told: dict[Element, str]) -> list[str]:
    shown = [element for element in screen.elements if element.place is Place.ON_SCREEN]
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
