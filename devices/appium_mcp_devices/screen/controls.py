"""Finding a control by what it is: the one behind a label, a code's boxes, an alert's, Back."""

import re
from collections.abc import Collection

from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.sources.nodes import INPUTS, TOGGLES, Node, Role, Tree

_FEWEST_CODE_BOXES = 4
_WIDEST_CODE_BOX = 1.4  # Times its height. The groups of a card number are wider.
_BACK_IDENTIFIER = re.compile(r"(?:^|[^a-zA-Z])(?:back|Back)(?![a-z])|[a-z]Back(?![a-z])")
# UIKit's back button starts at the very edge of its bar, and every other bar item inside a margin.
_BAR_MARGIN = 4
_DIALOG_BUTTON = re.compile(r"button\d+")
_PERMISSION_BUTTON = re.compile(r"permission_\w+_button")
_IOS_ALERTS = ("XCUIElementTypeAlert", "XCUIElementTypeSheet")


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
