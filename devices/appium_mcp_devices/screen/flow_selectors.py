"""A selector as flows write it, and the view that it means by the rules of Maestro's Filters.kt."""

import time
from bisect import bisect_right
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel

from appium_mcp_devices.screen.flow_patterns import PatternBudget, compile_pattern
from appium_mcp_devices.screen.geometry import NOWHERE
from appium_mcp_devices.screen.matching import reading_order, tapped_control
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.sources.nodes import Node, Role, State

STRATEGY = "maestro"
"""The tools' name for it. Their `selector` is then one of these as JSON, or a bare pattern."""

# Maestro takes these in any selector. They ask for nothing that a search does not do anyway: it
# waits for a visible element on a screen at rest, and the engine reads `optional` and `label`.
_ALWAYS_MET = frozenset(
    {"optional", "label", "retryTapIfNoChange", "waitUntilVisible", "waitToSettleTimeoutMs"}
)
MAX_SECONDS = 2
_LONG_TEXT = 200
_SQUARENESS = 0.03


def _usable(pattern: str, info: ValidationInfo) -> str:
    """Whoever wants to hear of a bad pattern before it is used validates with a budget."""
    if isinstance(info.context, PatternBudget) and "${" not in pattern:
        info.context.check(pattern)
    return pattern


def _trait_words(value: object) -> object:
    return value.lower().replace("_", "-").split() if isinstance(value, str) else value


Pattern = Annotated[str, AfterValidator(_usable)]
Traits = Annotated[list[Literal["text", "square", "long-text"]], BeforeValidator(_trait_words)]


class FlowSelector(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, defer_build=True
    )

    text: Pattern | None = None
    id: Pattern | None = None
    css: str | None = None
    index: int | None = None
    enabled: bool | None = None
    selected: bool | None = None
    checked: bool | None = None
    focused: bool | None = None
    width: int | None = None
    height: int | None = None
    tolerance: int | None = None
    traits: Traits | None = None
    below: "FlowSelector | None" = None
    above: "FlowSelector | None" = None
    left_of: "FlowSelector | None" = None
    right_of: "FlowSelector | None" = None
    child_of: "FlowSelector | None" = None
    contains_child: "FlowSelector | None" = None
    contains_descendants: "list[FlowSelector] | None" = None

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {"text": given}
        unheeded = _ALWAYS_MET - {field.alias for field in cls.model_fields.values()}
        return {name: value for name, value in given.items() if name not in unheeded}

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if self.is_empty and not getattr(self, "point", None):
            raise ValueError("it names no element: give text, id, a state or a relation")
        # As from an empty variable. Nothing would match it, so assertNotVisible could not fail.
        if self.model_fields_set in ({"text"}, {"id"}) and "" in (self.text, self.id):
            raise ValueError("its text or id is empty, so it names no element")
        return self

    @property
    def is_empty(self) -> bool:
        return all(getattr(self, name) is None for name in FlowSelector.model_fields)

    def parts(self) -> Iterator["FlowSelector"]:
        """Itself, and every selector within it."""
        yield self
        related = (self.below, self.above, self.left_of, self.right_of, self.child_of)
        for each in (*related, self.contains_child, *(self.contains_descendants or ())):
            if each:
                yield from each.parts()

    def to_json(self) -> str:
        own = set(FlowSelector.model_fields)
        return self.model_dump_json(by_alias=True, exclude_none=True, include=own)

    @classmethod
    def from_text(cls, selector: str) -> Self:
        is_json = selector.startswith('{"')
        return cls.model_validate_json(selector) if is_json else cls(text=selector)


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
        if match.element.is_on_screen:
            return match
        covered = covered or match
    return covered


def views_named_by(screen: Screen, selector: FlowSelector) -> list[Node]:
    """All in the window that fit its own terms, whether or not they show. Raises ValueError."""
    search, window = _Search(screen, {}), screen.tree.window or NOWHERE
    inside = [n for n in screen.tree.nodes[1:] if not window.overlap(n.bounds or window).empty]
    return search.fitting(selector, inside)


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
        return self._screen.unlisted(node)

    def matches(self, selector: FlowSelector, nodes: list[Node]) -> list[Node]:
        if selector.child_of:
            parents = self.matches(selector.child_of, nodes)
            nodes = [node for node in nodes if parents and parents[0].holds(node)]
        found = self.fitting(selector, nodes)
        if found is not nodes:
            holds_one = _holds_one_of(found)
            found = [node for node in found if not holds_one(node)]  # The deepest alone.
        for test in self._relations(selector, nodes):
            found = list(filter(test, self.in_time(found)))
        if selector.index is None:
            return sorted(found, key=lambda node: not node.clickable)
        found = sorted(found, key=reading_order)
        return [found[selector.index]] if -len(found) <= selector.index < len(found) else []

    def fitting(self, selector: FlowSelector, nodes: list[Node]) -> list[Node]:
        if tests := list(self._own_tests(selector)):
            return [node for node in self.in_time(nodes) if all(test(node) for test in tests)]
        return nodes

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
    box, text = node.bounds or NOWHERE, node.text or node.value
    sizes = ((selector.width, box.width), (selector.height, box.height))
    traits = {
        "text": bool(text),
        "long-text": len(text) > _LONG_TEXT,
        "square": not box.empty and abs(1 - box.width / box.height) < _SQUARENESS,
    }
    return all(traits[trait] for trait in selector.traits or ()) and all(
        asked is None or abs(asked - actual) <= (selector.tolerance or 0) for asked, actual in sizes
    )
