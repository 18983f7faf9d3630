"""Finding elements by what a person reads on them, and controls by what they are: the one behind
a label, a code's boxes, an alert's buttons, Back."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import SequenceMatcher
from heapq import nlargest

from appium_mcp_devices.screen.geometry import NOWHERE, Rect
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.sources.nodes import INPUTS, TOGGLES, Node, Role, State, Tree
from appium_mcp_devices.screen.wording import cut, folded, has_phrase

# Flutter and iOS join a control's texts into one label with these.
_JOINS = re.compile(r"\n|, ")
_ENDINGS = " .:*"
_COMPARED_LENGTH = 80
_MOST_COMPARED = 2_000
_EXACT, _WHOLE, _INDIRECT, _PIECE, _PHRASE = 5, 4, 3, 2, 1

_FEWEST_CODE_BOXES = 4
_WIDEST_CODE_BOX = 1.4  # Times its height. The groups of a card number are wider.
_BACK_IDENTIFIER = re.compile(r"(?:^|[^a-zA-Z])(?:back|Back)(?![a-z])|[a-z]Back(?![a-z])")
# UIKit's back button starts at the very edge of its bar, and every other bar item inside a margin.
_BAR_MARGIN = 4
_DIALOG_BUTTON = re.compile(r"button\d+")
_PERMISSION_BUTTON = re.compile(r"permission_\w+_button")
_IOS_ALERTS = ("XCUIElementTypeAlert", "XCUIElementTypeSheet")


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


def owners_of(screen: Screen, bounds: Rect) -> dict[Element, list[Node]]:
    """The elements that a driver's element with this rectangle could be, or be a label of."""
    owners = {
        element: nodes
        for element in screen.elements
        if (nodes := [n for n in (element.node, *element.label_nodes) if bounds.is_about(n.bounds)])
    }
    wrappers = (node for node in screen.tree.nodes if bounds.is_about(node.bounds))
    if not owners and (wrapper := next(wrappers, None)):
        return {screen.unlisted(wrapper): [wrapper]}
    return owners


def tapped_control(screen: Screen, element: Element) -> Element:
    """A text that is an input's only name stands for the input, and so does a bare wrapper."""
    if element.role is Role.TEXT:
        labelled = (e for e in screen.elements if e.label_beside is element.node)
        named = [e for e in labelled if e.name == element.name]
        return named[0] if named else element
    if element.is_unlisted and not element.node.clickable:
        inside = [e for e in screen.elements if e.is_control and element.node.holds(e.node)]
        return inside[0] if len(inside) == 1 and inside[0].role in TOGGLES else element
    return element


def input_of(screen: Screen, element: Element, roles: Collection[Role] = INPUTS) -> Element:
    """The input that this is, labels, holds or is part of; else the element itself."""
    if element.role in roles:
        return element
    inputs = [each for each in screen.elements if each.role in roles]
    if labelled := [each for each in inputs if each.label_beside in element.label_nodes]:
        return labelled[0]
    inside = [each for each in inputs if element.node.holds(each.node)]
    if inside and inside in ([inside[0]], code_boxes(screen, inside[0])):
        return inside[0]
    around = [each for each in inputs if each.node.holds(element.node)]
    return around[-1] if around and element.is_unlisted else element


def code_boxes(screen: Screen, field: Element) -> list[Element]:
    """The row of one-character fields that this one is in, if it is in one."""
    if not _is_code_box(field) or field.bounds is None:
        return []
    level = field.bounds.centre.y
    row = [
        each
        for each in screen.elements
        if _is_code_box(each)
        and each.place is field.place
        and each.bounds
        and each.bounds.top <= level < each.bounds.bottom
    ]
    return row if len(row) >= _FEWEST_CODE_BOXES else []


def alert_button(tree: Tree, *, accept: bool) -> Node | None:
    """The one that the on-device agents press to accept or dismiss an alert."""
    return _alert_button_on_ios(tree, accept) or _alert_button_on_android(tree, accept)


def _alert_button_on_ios(tree: Tree, accept: bool) -> Node | None:
    """As FBAlert.m: an alert is accepted with its last button, and a sheet with its first."""
    for kind in _IOS_ALERTS:
        if alert := next((node for node in tree.nodes if node.xml.tag == kind), None):
            within = tree.nodes[alert.index : alert.end]
            buttons = [node for node in within if node.xml.tag == "XCUIElementTypeButton"]
            is_last = accept == (kind == _IOS_ALERTS[0])
            return buttons[-1 if is_last else 0] if buttons else None
    return None


def _alert_button_on_android(tree: Tree, accept: bool) -> Node | None:
    """As AlertHelpers.java, which goes by the buttons' resource ids."""
    if buttons := [node for node in tree.nodes if _DIALOG_BUTTON.fullmatch(node.identifier)]:
        buttons.sort(key=lambda node: node.identifier)
        return buttons[0] if accept else buttons[:2][-1]
    buttons = [node for node in tree.nodes if _PERMISSION_BUTTON.fullmatch(node.identifier)]
    word = "_allow_" if accept else "_deny_"
    return next((node for node in buttons if word in node.identifier), None)


def back_button(screen: Screen) -> Element | None:
    """iOS's. It is named for the page before, in any language, so mostly its place tells it."""
    bars = [bar for bar in screen.layout.bars if bar.xml.tag.endswith("NavigationBar")]
    found = [
        element
        for element in screen.elements
        for bar in bars
        if element.role is Role.BUTTON and bar.holds(element.node) and _leads_back(element, bar)
    ]
    return min(found, key=lambda element: not element.is_on_screen, default=None)


def _leads_back(button: Element, bar: Node) -> bool:
    box, frame, identifier = button.bounds, bar.bounds, button.node.identifier
    if button.name == "Back" or identifier == "BackButton":
        return True
    if not box or not frame:
        return False
    # At the bar's other end, such a name is "cashBack" or "back_up_now".
    is_named_so = _BACK_IDENTIFIER.search(identifier) and box.centre.x < frame.centre.x
    return bool(is_named_so) or abs(box.left - frame.left) <= _BAR_MARGIN


def _is_code_box(element: Element) -> bool:
    box = element.bounds
    if element.role is not Role.FIELD or box is None or box.empty:
        return False
    if limit := element.node.xml.get("max-text-length"):
        return limit == "1"
    return box.width <= box.height * _WIDEST_CODE_BOX
