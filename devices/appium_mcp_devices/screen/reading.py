"""From a page source to a `Screen`: the outline, flattened, with every control given a name."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import takewhile

from appium_mcp_devices.screen.covers import Covers, Layout, Shown
from appium_mcp_devices.screen.model import Element, Place, Screen, place_of
from appium_mcp_devices.screen.outline import Entry, outline
from appium_mcp_devices.screen.sources.hints import asks_for_a_password
from appium_mcp_devices.screen.sources.nodes import CONTROLS, INPUTS, MASK, Node, Role, State, Tree
from appium_mcp_devices.screen.sources.parsing import parse_source
from appium_mcp_devices.screen.wording import names_a_password

_NEIGHBOURS = 3


def read_screen(source: str) -> Screen:
    """Raises a retryable `CallError` for a capture that failed."""
    return screen_of(parse_source(source))


def screen_of(tree: Tree) -> Screen:
    layout, list_items = Layout(tree), _ListItems(tree)
    # Android lists its windows from the top down.
    top = sorted(outline(layout), key=lambda entry: entry.role is Role.KEYBOARD)
    covers = Covers(layout, list(_in_window(top)))
    elements: list[Element] = []
    pending: list[tuple[list[Entry], int, Element | None, str]] = [(top, 0, None, "")]
    while pending:
        siblings, position, parent, context = pending.pop()
        if position == len(siblings):
            continue
        entry, beside = siblings[position], label_beside(siblings, position)
        unnamed = entry.role in CONTROLS and not entry.labels
        its_caption = caption(entry, beside, parent) if unnamed else ""
        if entry.role is Role.FIELD:
            _mask_revealed_password(entry, its_caption)
        shown = Shown(entry.node, entry.role, entry.labels)
        place = Place.OFF_SCREEN if entry.off_screen else place_of(shown, layout, covers)
        if place is Place.ON_SCREEN and layout.visible[entry.node.index] is False:
            entry.states += (State.UNCONFIRMED,)
        element = Element(
            node=entry.node,
            role=entry.role,
            labels=tuple(entry.labels),
            label_nodes=tuple(entry.label_nodes),
            caption=its_caption,
            value=entry.value,
            states=_states(entry),
            place=place,
            parent=parent,
            depth=parent.depth + 1 if parent else 0,
            context=context or list_items.title_around(entry),
            label_beside=beside.node if beside else None,
            inferred_hint=entry.node.hint if entry.node.hint_is_inferred else "",
        )
        elements.append(element)
        pending.append((siblings, position + 1, parent, context))
        if entry.children:
            pending.append((entry.children, 0, element, _context_within(entry) or context))
    return Screen(tree, elements, layout, covers)


def _in_window(top: list[Entry]) -> Iterator[Shown]:
    pending = list(top)
    while pending:
        entry = pending.pop()
        pending += entry.children
        if not entry.off_screen:
            yield Shown(entry.node, entry.role, entry.labels)


def _mask_revealed_password(field: Entry, caption: str) -> None:
    """A "show password" button turns the field into a plain one, which only its name gives away."""
    node = field.node
    if names_a_password(*field.labels, caption, node.identifier, node.hint):
        if node.hint_is_inferred and not asks_for_a_password(node.hint):
            field.value, node.hint, node.hint_is_inferred = MASK, "", False
        field.states += (State.PASSWORD,)
        field.value = field.value and MASK


def _states(entry: Entry) -> tuple[State, ...]:
    if entry.role in CONTROLS:
        return tuple(state for state in State if state in entry.states) if entry.states else ()
    telling = (State.SCROLLABLE, State.SELECTED)
    return tuple(state for state in entry.states if state in telling)


def _context_within(entry: Entry) -> str:
    if entry.role in (Role.ALERT, Role.DIALOG):
        message = [child.labels[0] for child in entry.children[:2] if child.role is Role.TEXT]
        return " ".join(entry.labels + message)
    return entry.labels[0] if entry.role in CONTROLS and entry.labels else ""


class _ListItems:
    """In a list that recycles its views, "Delete" means nothing without the item's title."""

    def __init__(self, tree: Tree) -> None:
        self._items: list[Node | None] = []
        for node in tree.nodes:
            parent = node.parent
            self._items.append(parent and (node if parent.recycles else self._items[parent.index]))
        self._texts = [node for node in tree.nodes if node.role is Role.TEXT and node.text]
        self._positions = [node.index for node in self._texts]

    def title_around(self, entry: Entry) -> str:
        item = self._items[entry.node.index]
        if item is None or item is entry.node:
            return ""
        first = bisect_left(self._positions, item.index)
        found = first < len(self._texts) and item.holds(self._texts[first])
        return self._texts[first].text if found else ""


def label_beside(siblings: list[Entry], position: int) -> Entry | None:
    """The nearest text on an input's line, or else the text above it."""
    entry = siblings[position]
    if entry.role not in INPUTS:
        return None
    before = siblings[max(0, position - _NEIGHBOURS) : position][::-1]
    after = siblings[position + 1 : position + 1 + _NEIGHBOURS]
    level = [each for each in before + after if each.role is Role.TEXT and _is_level(entry, each)]
    if level:
        return min(level, key=lambda text: _gap(entry, text))
    if above := list(takewhile(lambda other: other.role is Role.TEXT, before)):
        line = [text for text in above[1:] if _is_level(above[0], text)]
        return (line or above[:1])[-1]
    return None


def caption(entry: Entry, beside: Entry | None, parent: Element | None) -> str:
    """For a control with no label: what is in it, beside it, or else the row that it is in."""
    if entry.children and entry.children[0].labels:
        return entry.children[0].labels[0]
    if beside:
        return beside.labels[0]
    if entry.role not in INPUTS and entry.node.identifier:
        return ""
    if parent is None or not parent.is_control or not parent.labels:
        return ""
    return parent.labels[0] if entry.role in INPUTS else f"in {parent.labels[0]}"


def _is_level(one: Entry, other: Entry) -> bool:
    ours, theirs = one.node.bounds, other.node.bounds
    return bool(ours and theirs and ours.top <= theirs.centre.y < ours.bottom)


def _gap(one: Entry, other: Entry) -> int:
    ours, theirs = one.node.bounds, other.node.bounds
    return max(ours.left - theirs.right, theirs.left - ours.right) if ours and theirs else 0
