"""Finds elements by what a person reads on them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import SequenceMatcher
from heapq import nlargest

from appium_mcp_devices.screen.geometry import NOWHERE
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.sources.nodes import Node, Role, State
from appium_mcp_devices.screen.wording import cut, folded, has_phrase

# Flutter and iOS join a control's texts into one label with these.
_JOINS = re.compile(r"\n|, ")
_ENDINGS = " .:*"
_COMPARED_LENGTH = 80
_MOST_COMPARED = 2_000
_EXACT, _WHOLE, _INDIRECT, _PIECE, _PHRASE = 5, 4, 3, 2, 1


def match_text(
    elements: Iterable[Element], text: str, *, prefer: Collection[Role] = (), partial: bool = False
) -> list[Element]:
    """The elements that fit the text best: more than one means that it is ambiguous.

    A whole label must match, so that "Delete" never taps "Delete account". With `partial`, which
    is for reading, a label that has the words in it will do when none matches whole.
    """
    wanted = folded(text)
    loose = _loosely(wanted)
    if not wanted:
        return []
    rated = [(fit, e) for e in elements if (fit := _fit(e, wanted, loose, partial))]
    # Each test keeps the candidates that pass it best, if there are still several.
    tests: list[Callable[[int, Element], int]] = [
        lambda fit, _: fit >= _WHOLE,
        lambda _, element: element.role in prefer,
        lambda _, element: element.is_on_screen,
        lambda _, element: element.is_control,
        lambda fit, _: fit,
    ]
    for test in tests:
        best = max((test(*candidate) for candidate in rated), default=0)
        rated = [candidate for candidate in rated if test(*candidate) == best]
    found = {element for _, element in rated}
    # A row and the switch in it often have one name, and the name is written on the row.
    return [element for _, element in rated if element.parent not in found]


def nearest_labels(screen: Screen, text: str, count: int = 5) -> list[str]:
    wanted = _loosely(folded(text))[:_COMPARED_LENGTH]
    matcher = SequenceMatcher(b=wanted, autojunk=False)

    def closeness(label: str) -> float:
        theirs = _loosely(folded(label))
        matcher.set_seq1(theirs[:_COMPARED_LENGTH])
        return matcher.ratio() + (wanted in theirs)

    shown_first = sorted(screen.elements, key=lambda element: not element.is_on_screen)
    labels = dict.fromkeys(label for element in shown_first for label in element.shown_labels)
    nearest = nlargest(count, list(labels)[:_MOST_COMPARED], key=closeness)
    return [cut(label, _COMPARED_LENGTH) for label in nearest]


def mentioning(elements: list[Element], text: str) -> list[Element]:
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


def reading_order(node: Node) -> tuple[int, int]:
    """What a selector's `index` counts in."""
    box = node.bounds or NOWHERE
    return box.top, box.left


def view_with_label(element: Element, label: str) -> Node | None:
    """The element's own, or the text beside it. None for a name that is its row's."""
    wanted = label.casefold()
    views = filter(None, (*element.label_nodes, element.label_beside))
    return next((view for view in views if _says(view, wanted)), None)


def index_among_alike(screen: Screen, element: Element, label: str | None) -> int | None:
    """A selector's `index`, where others have the label too or, given none, the identifier."""
    shown = [each for each in screen.elements if each.place is not Place.OFF_SCREEN]
    if label is not None:
        own, wanted = view_with_label(element, label), label.casefold()
        firsts = (next((v for v in e.label_nodes if _says(v, wanted)), None) for e in shown)
        views = list(filter(None, firsts))
    else:
        own, identifier = element.node, element.node.identifier
        views = [each.node for each in shown if identifier and each.node.identifier == identifier]
    if len(views) < 2 or own is None or own not in views:
        return None
    return sorted(views, key=reading_order).index(own)


def _says(view: Node, folded_label: str) -> bool:
    return folded_label in (view.text.casefold(), view.description.casefold(), view.hint.casefold())


def _loosely(text: str) -> str:
    return text.casefold().rstrip(_ENDINGS) or text


def _fit(element: Element, wanted: str, loose: str, partial: bool) -> int:
    labels = [folded(label) for label in _own_labels(element)]
    if wanted in labels:
        return _EXACT
    if any(_loosely(label) == loose for label in labels):
        return _WHOLE
    value = "" if State.PASSWORD in element.states else element.value
    indirect = [folded(element.caption), folded(value), " | ".join(map(folded, element.labels))]
    indirect += [folded(element.node.error)] if partial else []
    if any(_loosely(label) == loose for label in indirect):
        # The text that labels a field stands for the field.
        is_caption = element.role is Role.FIELD and _loosely(indirect[0]) == loose
        return _WHOLE if is_caption else _INDIRECT
    if any(_loosely(folded(piece)) == loose for piece in _pieces(element)):
        return _PIECE
    if wanted.endswith("...") and any(label.startswith(wanted[:-3]) for label in labels):
        return _PIECE if len(wanted) > _COMPARED_LENGTH // 2 else 0  # As a snapshot cut it.
    return _PHRASE if partial and any(has_phrase(said, wanted) for said in labels + indirect) else 0


def _own_labels(element: Element) -> Iterator[str]:
    yield from element.shown_labels
    for node in element.label_nodes:
        yield from filter(None, (node.text, node.description))


def _pieces(element: Element) -> Iterator[str]:
    for node in element.label_nodes:
        spoken = node.xml.get("content-desc") or (not node.text and node.xml.get("label")) or ""
        yield from _JOINS.split(spoken)
