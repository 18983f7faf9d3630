"""From a page source to a `Screen`: the outline, flattened, with every control given a name."""

import re
from bisect import bisect_left
from itertools import takewhile

from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.outline import Entry, outline
from appium_mcp_devices.screen.sources.nodes import CONTROLS, INPUTS, MASK, Node, Role, State, Tree
from appium_mcp_devices.screen.sources.parsing import parse_source

_NEIGHBOURS = 3
_PASSWORD_NAME = re.compile(r"pass(word|code|phrase)(?!s)", re.IGNORECASE)


def read_screen(source: str) -> Screen:
    """Raises a retryable `DeviceError` for a capture that failed."""
    return screen_of(parse_source(source))


def screen_of(tree: Tree) -> Screen:
    list_items = _ListItems(tree)
    elements: list[Element] = []
    top = outline(tree)
    pending: list[tuple[list[Entry], int, Element | None, str]] = [(top, 0, None, "")]
    while pending:
        siblings, position, parent, context = pending.pop()
        if position == len(siblings):
            continue
        entry = siblings[position]
        unnamed = entry.role in CONTROLS and not entry.labels
        caption = _caption(siblings, position, parent) if unnamed else ""
        if entry.role is Role.FIELD:
            _mask_revealed_password(entry, caption)
        element = Element(
            node=entry.node,
            role=entry.role,
            labels=tuple(entry.labels),
            label_nodes=tuple(entry.label_nodes),
            caption=caption,
            value=entry.value,
            states=_states(entry),
            place=entry.place,
            parent=parent,
            depth=parent.depth + 1 if parent else 0,
            context=context or list_items.title_around(entry),
        )
        elements.append(element)
        pending.append((siblings, position + 1, parent, context))
        if entry.children:
            pending.append((entry.children, 0, element, _context_within(entry) or context))
    return Screen(tree, elements, keyboard_shown=tree.keyboard_area is not None)


def _mask_revealed_password(field: Entry, caption: str) -> None:
    """A "show password" button turns the field into a plain one, which only its name gives away."""
    if _PASSWORD_NAME.search(" ".join([*field.labels, caption, field.node.identifier])):
        field.states += (State.PASSWORD,)
        field.value = field.value and MASK


def _states(entry: Entry) -> tuple[State, ...]:
    if entry.role in CONTROLS:
        return tuple(state for state in State if state in entry.states) if entry.states else ()
    telling = (State.SCROLLABLE, State.SELECTED)
    return tuple(state for state in entry.states if state in telling)


def _caption(siblings: list[Entry], position: int, parent: Element | None) -> str:
    """The text beside an input, or above a field; otherwise the row that the control is in."""
    entry = siblings[position]
    before = siblings[max(0, position - _NEIGHBOURS) : position][::-1]
    after = siblings[position + 1 : position + 1 + _NEIGHBOURS]
    if entry.children and entry.children[0].labels:
        return entry.children[0].labels[0]
    if entry.role in INPUTS:
        for other in before + after:
            if other.role is Role.TEXT and _side_by_side(entry, other):
                return other.labels[0]
        if above := list(takewhile(lambda other: other.role is Role.TEXT, before)):
            line = [text for text in above[1:] if _side_by_side(above[0], text)]
            return (line or above[:1])[-1].labels[0]
    elif entry.node.identifier:
        return ""
    if parent is None or not parent.is_control or not parent.labels:
        return ""
    return parent.labels[0] if entry.role in INPUTS else f"in {parent.labels[0]}"


def _side_by_side(one: Entry, other: Entry) -> bool:
    ours, theirs = one.node.bounds, other.node.bounds
    return bool(ours and theirs and ours.top <= theirs.centre.y < ours.bottom)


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
