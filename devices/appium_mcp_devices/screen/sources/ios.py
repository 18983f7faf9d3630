"""XCUITest's page source, with or without the `AppiumAUT` root and the costly attributes."""

import re

from appium_mcp_devices.screen.geometry import NOWHERE, Rect
from appium_mcp_devices.screen.sources.hints import take_text_as_hint
from appium_mcp_devices.screen.sources.nodes import (
    BEHIND_A_PROMPT,
    MASK,
    TOGGLES,
    Node,
    Role,
    State,
    Tree,
    XmlElement,
    unread_in_app,
)
from appium_mcp_devices.screen.wording import one_line

BEHIND_A_BANNER = "the app behind a banner of the system's"
# While one of these is up, FBSession.m reports the system in place of the app.
_OVERLAYS = ("NotificationShortLookView", "SBTransientOverlayWindow")
_PREFIX = "XCUIElementType"
_ROLES = {
    kind: role
    for role, kinds in {
        Role.BUTTON: "Button Icon Key MenuItem MenuButton PopUpButton DisclosureTriangle ColorWell",
        Role.LINK: "Link",
        Role.FIELD: "TextField SecureTextField SearchField TextView",
        Role.SWITCH: "Switch Toggle",
        Role.CHECKBOX: "CheckBox",
        Role.RADIO: "RadioButton",
        Role.SLIDER: "Slider PageIndicator",
        Role.PICKER: "PickerWheel",
        Role.TAB: "Tab",
        Role.ROW: "Cell",
        Role.LIST: "Table CollectionView ScrollView",
        Role.TEXT: "StaticText",
        Role.IMAGE: "Image",
        Role.PROGRESS: "ActivityIndicator ProgressIndicator",
        Role.ALERT: "Alert Sheet",
        Role.KEYBOARD: "Keyboard",
        Role.BAR: "NavigationBar TabBar Toolbar",
    }.items()
    for kind in kinds.split()
}
_FRAMES = frozenset({"Application", "Window", "AppiumAUT"})
_PERCENTAGE = re.compile(r"%?\s?\d+\s?[%\u066a]?")
_SCROLL_BAR_THICKNESS = 36


class IosReader:
    def node(self, xml: XmlElement, parent: Node | None) -> Node:
        get = xml.get
        kind = xml.tag.removeprefix(_PREFIX)
        label, name, value = (one_line(get(key, "")) for key in ("label", "name", "value"))
        visible = "true" if get("hittable") == "true" else get("visible")
        node = Node(
            xml,
            _ROLES.get(kind, Role.GROUP),
            bounds=_bounds(xml),
            description=label,
            value=value,
            identifier="" if name == label else name,
            visible=None if visible is None else visible == "true",
            recycles=kind in ("Table", "CollectionView"),
        )
        traits = get("traits", "")
        if kind == "TextView" and parent and parent.role in (Role.BUTTON, Role.LINK):
            node.role = Role.TEXT
        if kind in _FRAMES or node.role is Role.BAR:
            node.description = node.value = ""
        elif node.role is Role.GROUP:
            node.role = _role_of_other(node, traits, parent)
        _read_value(node, kind)
        flags = {
            State.DISABLED: get("enabled") == "false",
            State.FOCUSED: "true" in (get("focused"), get("hasFocus")),
            State.SELECTED: get("selected") == "true" or "Selected" in traits,
        }
        node.states += tuple(flag for flag, on in flags.items() if on and flag not in node.states)
        return node

    def tree(self, nodes: list[Node]) -> Tree:
        window = next((n.bounds for n in nodes if n.bounds and not n.bounds.empty), NOWHERE)
        keyboard = area = None
        titles = []
        for node in nodes:
            if node.role is Role.LIST and _scrolls(node, nodes):
                node.states += (State.SCROLLABLE,)
            elif node.role is Role.KEYBOARD:
                if node.visible is False or window.overlap(node.bounds or NOWHERE).empty:
                    node.role = Role.DECORATION
                else:
                    keyboard, area = node, _tidy_keyboard(node, nodes, window)
            elif node.xml.tag.endswith(("Application", "NavigationBar")):
                titles.append(node.xml.get("name", ""))
        title = " ".join(titles)
        return Tree("ios", nodes, window, title, keyboard, area, _unread(nodes), _app_id(nodes))


def _app_id(nodes: list[Node]) -> str | None:
    return next(filter(None, (node.xml.get("bundleId") for node in nodes[:2])), None)


def _unread(nodes: list[Node]) -> str:
    """While the system shows a prompt, the source is the system's and not the app's."""
    is_system = _app_id(nodes) == "com.apple.springboard"
    if is_system and any(node.role is Role.ALERT for node in nodes):
        return BEHIND_A_PROMPT
    if is_system and any(node.xml.get("name") in _OVERLAYS for node in nodes):
        return BEHIND_A_BANNER
    return unread_in_app(nodes)


def _bounds(xml: XmlElement) -> Rect:
    try:
        return Rect.sized(*(float(xml.get(side, "0")) for side in ("x", "y", "width", "height")))
    except (ValueError, OverflowError):  # WebDriverAgent writes "inf" for a view with no frame.
        return NOWHERE


def _role_of_other(node: Node, traits: str, parent: Node | None) -> Role:
    box = node.bounds or NOWHERE
    # A scroll bar's label is in the phone's language, so it is known by its shape and value.
    if (
        parent is not None
        and parent.role in (Role.LIST, Role.FIELD)
        and node.description
        and _PERCENTAGE.fullmatch(node.value)
        and min(box.width, box.height) <= _SCROLL_BAR_THICKNESS
        and node.xml.get("accessible") != "true"
    ):
        return Role.DECORATION
    if "ToggleButton" in traits and node.value in ("0", "1"):
        return Role.SWITCH
    if "Button" in traits:
        return Role.BUTTON
    if "Adjustable" in traits:
        return Role.SLIDER
    if node.description and "Header" in traits:
        return Role.TEXT
    if node.xml.get("accessible") == "true" and (node.description or node.identifier or node.value):
        return Role.ITEM
    return Role.GROUP


def _read_value(node: Node, kind: str) -> None:
    if node.role is Role.TEXT:
        # The value is what is drawn; the label differs when the app gave it a spoken one.
        node.text, node.value = node.value or node.description, ""
    elif node.role is Role.FIELD:
        node.hint = one_line(node.xml.get("placeholderValue", ""))
        if node.value == node.hint:
            node.value = ""
        if kind == "SecureTextField":
            node.states = (State.PASSWORD,)
        # An agent that writes traits is new enough to write a placeholder wherever there is one.
        if not node.hint and node.xml.get("traits") is None:
            take_text_as_hint(node, node.value)
        if State.PASSWORD in node.states:
            node.value = node.value and MASK
    elif node.role in TOGGLES:
        on = node.value.casefold() in ("1", "true", "on") or node.value.startswith("checkbox, ch")
        node.states, node.value = (State.CHECKED if on else State.UNCHECKED,), ""
    elif node.role in (Role.BUTTON, Role.TAB) and node.value == "1":
        node.states, node.value = (State.SELECTED,), ""
    elif kind == "ActivityIndicator":
        node.value = ""


def _scrolls(node: Node, nodes: list[Node]) -> bool:
    """A table may have rows that it has not made yet; a scroll view shows all that it has."""
    frame = node.bounds or NOWHERE
    if node.recycles:
        return True
    slack = Rect(frame.left - 2, frame.top - 2, frame.right + 2, frame.bottom + 2)
    index = node.index + 1
    while index < node.end:
        inner = nodes[index]
        box = inner.bounds or NOWHERE
        if inner.role is not Role.DECORATION and not box.empty and not slack.encloses(box):
            return True
        index = inner.end if inner.role in (Role.DECORATION, Role.LIST) else index + 1
    return False


def _tidy_keyboard(keyboard: Node, nodes: list[Node], window: Rect) -> Rect | None:
    """Leaves out every key but Return, and gives the area of the whole panel around the keys."""
    panel = keyboard
    while panel.parent and panel.parent.bounds and panel.parent.bounds.top > window.top:
        panel = panel.parent
    keys = nodes[keyboard.index + 1 : keyboard.end]
    buttons = [key for key in keys if key.xml.tag == f"{_PREFIX}Button"]
    enter = max(buttons, key=lambda key: (key.bounds or NOWHERE).width, default=None)
    top = (keyboard.bounds or NOWHERE).top
    for node in nodes[panel.index : panel.end]:
        below_top = node.bounds is not None and node.bounds.top >= top
        if below_top and node is not enter and node is not keyboard:
            node.role, node.description, node.value = Role.GROUP, "", ""
    return panel.bounds
