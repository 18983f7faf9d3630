"""Finds the view that a flow's selector means, by the rules of Maestro's Filters.kt."""

import time
from bisect import bisect_right
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass

from appium_mcp_devices.screen.controls import tapped_control
from appium_mcp_devices.screen.covers import Shown
from appium_mcp_devices.screen.flow_patterns import compile_pattern
from appium_mcp_devices.screen.flow_selectors import FlowSelector
from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.reading import place_of
from appium_mcp_devices.screen.sources.nodes import Node, Role, State

MAX_SECONDS = 2
_LONG_TEXT = 200
_SQUARENESS = 0.03
_NOWHERE = Rect(0, 0, 0, 0)


@dataclass(frozen=True, slots=True)
class FlowMatch:
    node: Node
    element: Element
    """What the view is, or is a label of."""

    @property
    def text(self) -> str:
        """What a flow copies from it."""
        value = self.element.value if self.node.role is Role.FIELD else self.node.value
        return self.node.text or value or self.node.hint or self.node.description


def match_flow_selector(
    screen: Screen, selector: FlowSelector, by_css: Mapping[str, Container[Node]] | None = None
) -> FlowMatch | None:
    """The first match that nothing covers, or else the first. Raises ValueError.

    `by_css` has what the browser found for each `css` in the selector.
    """
    search, covered = _Search(screen, by_css or {}), None
    for node in search.in_time(search.matches(selector, search.in_window)):
        match = FlowMatch(node, search.element_of(node))
        if match.element.place is Place.ON_SCREEN:
            return match
        covered = covered or match
    return covered


def reading_order(node: Node) -> tuple[int, int]:
    """What a selector's `index` counts in."""
    box = node.bounds or _NOWHERE
    return box.top, box.left


class _Search:
    def __init__(self, screen: Screen, by_css: Mapping[str, Container[Node]]) -> None:
        self._screen, self._by_css = screen, by_css
        self._deadline = time.thread_time() + MAX_SECONDS
        self._owners = {n: e for e in screen.elements for n in (*e.label_nodes, e.node)}
        self.in_window = [node for node in screen.tree.nodes[1:] if self._is_in_window(node)]

    def in_time(self, nodes: list[Node]) -> Iterator[Node]:
        for node in nodes:
            if time.thread_time() > self._deadline:
                raise ValueError("it takes too long to match on this screen")
            yield node

    def element_of(self, node: Node) -> Element:
        if owner := self._owners.get(node):
            return owner
        # iOS repeats a button's title as a text inside it, which the outline leaves out.
        around = next((self._owners[up] for up in node.ancestors() if up in self._owners), None)
        if around and around.is_control and (node.text or node.description) in around.labels:
            return around
        layout, covers = self._screen.layout, self._screen.covers
        return Element.unlisted(node, place_of(Shown(node, Role.ITEM, ()), layout, covers))

    def matches(self, selector: FlowSelector, nodes: list[Node]) -> list[Node]:
        if selector.child_of:
            parents = self.matches(selector.child_of, nodes)
            nodes = [node for node in nodes if parents and parents[0].holds(node)]
        found = nodes
        if tests := list(self._own_tests(selector)):
            found = [node for node in self.in_time(nodes) if all(test(node) for test in tests)]
            holds_one = _holds_one_of(found)
            found = [node for node in found if not holds_one(node)]  # The deepest alone.
        for test in self._relations(selector, nodes):
            found = list(filter(test, self.in_time(found)))
        if selector.index is None:
            return sorted(found, key=lambda node: not node.clickable)
        found = sorted(found, key=reading_order)
        return [found[selector.index]] if -len(found) <= selector.index < len(found) else []

    def _is_in_window(self, node: Node) -> bool:
        owner = self._owners.get(node)
        if owner and owner.place is Place.OFF_SCREEN:
            return False
        hidden = owner is None and self._screen.layout.visible[node.index] is False
        return not hidden and not self._screen.layout.is_off_screen(node)

    def _own_tests(self, selector: FlowSelector) -> Iterator[Callable[[Node], bool]]:
        if selector.text is not None:
            # A no-break space that was pasted into a flow looks like any other.
            patterns = [*map(compile_pattern, {selector.text, selector.text.replace("\xa0", " ")})]
            yield lambda node: any(fits(text) for fits in patterns for text in self._texts(node))
        if selector.id is not None:
            fits_id = compile_pattern(selector.id)
            yield lambda node: any(map(fits_id, self._ids(node)))
        if selector.css is not None:
            yield self._by_css[selector.css].__contains__
        if selector.width is not None or selector.height is not None or selector.traits:
            yield lambda node: _has_shape(node, selector)
        wanted = {
            State.DISABLED: None if selector.enabled is None else not selector.enabled,
            State.SELECTED: selector.selected,
            State.CHECKED: selector.checked,
            State.FOCUSED: selector.focused,
        }
        if asked := {state: on for state, on in wanted.items() if on is not None}:
            by_label = selector.text is not None
            yield lambda node: all(
                (state in self._states(node, by_label)) == on for state, on in asked.items()
            )

    def _relations(
        self, selector: FlowSelector, nodes: list[Node]
    ) -> Iterator[Callable[[Node], bool]]:
        sides = (
            (selector.below, 0, 1),
            (selector.above, 0, -1),
            (selector.right_of, 1, 1),
            (selector.left_of, 1, -1),
        )
        for anchor, axis, sign in sides:
            if anchor:
                yield _lies_past(self.matches(anchor, nodes), axis, sign)
        if selector.contains_child:
            parents = {child.parent for child in self.matches(selector.contains_child, nodes)}
            yield parents.__contains__
        for descendant in selector.contains_descendants or ():
            yield _holds_one_of(self.matches(descendant, nodes))

    def _texts(self, node: Node) -> set[str]:
        texts = {node.text, node.description, node.hint, node.error}
        if node.role is not Role.FIELD:  # With its line breaks, as a pattern may spell them.
            texts |= {node.value, *(node.xml.get(a, "") for a in ("text", "content-desc", "label"))}
        elif (owner := self._owners.get(node)) and State.PASSWORD not in owner.states:
            texts.add(node.value)
        return (texts | {text.replace("\n", " ") for text in texts}) - {""}

    def _ids(self, node: Node) -> set[str]:
        # Where an iOS element has no identifier, the agent gives its label as its name.
        is_ios = self._screen.tree.dialect == "ios"
        whole = node.identifier if is_ios else node.xml.get("resource-id", "")
        return {node.identifier, whole, whole.rpartition("/")[2]} - {""}

    def _states(self, node: Node, by_label: bool) -> tuple[State, ...]:
        """A label has the state of its control: no switch is off because its title is."""
        owner = self._owners.get(node)
        if owner is None or not by_label:
            return node.states
        return (*node.states, *tapped_control(self._screen, owner).states)


def _holds_one_of(others: list[Node]) -> Callable[[Node], bool]:
    places = sorted(other.index for other in others)
    return lambda node: bisect_right(places, node.index) < bisect_right(places, node.end - 1)


def _lies_past(anchors: list[Node], axis: int, sign: int) -> Callable[[Node], bool]:
    """Maestro compares top left corners, and any one anchor will do."""
    edge = min((sign * reading_order(each)[axis] for each in anchors if each.bounds), default=None)
    return lambda node: (
        edge is not None and node.bounds is not None and sign * reading_order(node)[axis] > edge
    )


def _has_shape(node: Node, selector: FlowSelector) -> bool:
    box, text = node.bounds or _NOWHERE, node.text or node.value
    sizes = ((selector.width, box.width), (selector.height, box.height))
    traits = {
        "text": bool(text),
        "long-text": len(text) > _LONG_TEXT,
        "square": not box.empty and abs(1 - box.width / box.height) < _SQUARENESS,
    }
    return all(traits[trait] for trait in selector.traits or ()) and all(
        asked is None or abs(asked - actual) <= (selector.tolerance or 0) for asked, actual in sizes
    )


def view_with_label(element: Element, label: str) -> Node | None:
    """The element's own, or the text beside it. None for a name that is borrowed from its row."""
    wanted = label.casefold()
    views = filter(None, (*element.label_nodes, element.label_beside))
    return next((view for view in views if _says(view, wanted)), None)


def place_among_namesakes(screen: Screen, element: Element, label: str | None) -> int | None:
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
