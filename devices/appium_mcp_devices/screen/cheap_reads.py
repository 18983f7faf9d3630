"""What an iOS page source can show without the two attributes that take most of its time.

It has every view and its place, so it can show that a screen is at rest, and that something is not
on it. It cannot show that something is visible.
"""

from copy import deepcopy

from lxml import etree

from appium_mcp_devices.screen.flow_selectors import FlowMatch, FlowSelector, views_named_by
from appium_mcp_devices.screen.matching import tapped_control
from appium_mcp_devices.screen.model import Element, Place, Screen
from appium_mcp_devices.screen.reading import screen_of
from appium_mcp_devices.screen.sources.nodes import Node, Role
from appium_mcp_devices.screen.sources.parsing import tree_of
from appium_mcp_devices.screen.touch_points import Reachable, reach

COSTLY_ATTRIBUTES = ("visible", "accessible")
CHEAP_SOURCE = {"format": "xml", "excludedAttributes": ",".join(COSTLY_ATTRIBUTES)}
"""The arguments of `mobile: source`."""


def as_if_read_cheaply(screen: Screen) -> Screen:
    """So that a full read can be compared with a cheap one. Its nodes keep their numbers."""
    etree.strip_attributes(root := deepcopy(screen.tree.nodes[0].xml), *COSTLY_ATTRIBUTES)
    return screen_of(tree_of(root))


def views_to_confirm(
    screen: Screen, selector: FlowSelector, match: FlowMatch | None
) -> list[Node] | None:
    """If these are displayed, a full read would give the same match and the same tap.

    There are none where nothing matches. None means that only a full read can tell.
    """
    if screen.unread or selector != FlowSelector(text=selector.text, id=selector.id):
        return None
    named = views_named_by(screen, selector)
    if not named or match is None:
        return None if named else []
    element = match.element
    is_alone = all(view.holds(match.node) for view in named)
    if not (is_alone and tapped_control(screen, element) is element and _is_clear(screen, element)):
        return None
    return [element.node if element.node in named else match.node]


def _is_clear(screen: Screen, element: Element) -> bool:
    """Any view with a name may turn out to be a control, which lies over it or holds it."""
    node, way = element.node, reach(screen, element)
    if element.place is not Place.ON_SCREEN or not isinstance(way, Reachable) or not node.bounds:
        return False
    around = [] if element.is_control else node.ancestors()
    over = (each for each in screen.tree.nodes[node.end :] if _moves_the_tap(each, node))
    return way.area == node.bounds and not any(map(_may_be_a_control, (*around, *over)))


def _moves_the_tap(other: Node, node: Node) -> bool:
    """A control of no known kind hides nothing that it covers whole, and is otherwise avoided."""
    own, theirs = node.bounds, other.bounds
    if own is None or theirs is None or theirs.encloses(own):
        return False
    return not own.without(theirs).holds(own.centre)


def _may_be_a_control(node: Node) -> bool:
    is_named = bool(node.description or node.identifier or node.value)
    return is_named and node.role in (Role.GROUP, Role.DECORATION)
