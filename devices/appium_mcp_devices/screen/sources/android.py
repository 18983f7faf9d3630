"""Android's page source: UiAutomator2's, with a tag for each class, and `uiautomator dump`'s."""

import re
from collections.abc import Iterator

from appium_mcp_devices.screen.geometry import Rect
from appium_mcp_devices.screen.sources.nodes import (
    MASK,
    TOGGLES,
    Node,
    Role,
    State,
    Tree,
    XmlElement,
)
from appium_mcp_devices.screen.wording import one_line

_BOUNDS = re.compile(r"\[(-?\d{1,10}),(-?\d{1,10})\]\[(-?\d{1,10}),(-?\d{1,10})\]")
_KEYBOARD_PACKAGE = re.compile(r"inputmethod|honeyboard|swiftkey|\.ime$")
_RECYCLER = re.compile(r"RecyclerView|ListView|GridView")
_TOP_BAR = re.compile(r"(toolbar|action_?bar|app_?bar)$", re.IGNORECASE)
_ALERT_IDS = frozenset({"parentPanel", "grant_dialog"})
# Apps subclass the widgets, and keep the last word of the name.
_CLASS_ENDINGS = (
    (("EditText", "AutoCompleteTextView", "SearchAutoComplete"), Role.FIELD),
    (("Switch", "SwitchCompat", "SwitchMaterial", "ToggleButton"), Role.SWITCH),
    (("CheckBox",), Role.CHECKBOX),
    (("RadioButton",), Role.RADIO),
    (("SeekBar", "RatingBar", "Slider"), Role.SLIDER),
    (("Spinner",), Role.PICKER),
    (("ProgressBar",), Role.PROGRESS),
    (("Button",), Role.BUTTON),
    (("$Tab", "TabView"), Role.TAB),
    (("ImageView", "Image"), Role.IMAGE),
)
_FLAGS = (
    ("enabled", "false", State.DISABLED),
    ("focused", "true", State.FOCUSED),
    ("selected", "true", State.SELECTED),
    ("scrollable", "true", State.SCROLLABLE),
    ("password", "true", State.PASSWORD),
)


class AndroidReader:
    def node(self, xml: XmlElement, parent: Node | None) -> Node:
        get = xml.get
        if parent is None:
            return Node(xml, Role.GROUP)
        kind = get("class") or xml.tag
        box = _BOUNDS.fullmatch(get("bounds", ""))
        order = get("drawing-order", "")
        node = Node(
            xml,
            Role.GROUP,
            bounds=Rect(*map(int, box.groups())) if box else Rect(0, 0, 0, 0),
            text=one_line(get("text", "")),
            description=one_line(get("content-desc") or get("tooltip-text", "")),
            identifier=one_line(get("resource-id", "").rpartition(":id/")[2]),
            states=tuple(state for name, value, state in _FLAGS if get(name) == value),
            # `displayed` is true even outside the window, so only its denial counts.
            visible=False if get("displayed") == "false" else None,
            clickable="true" in (get("clickable"), get("long-clickable")),
            recycles=bool(_RECYCLER.search(kind)),
            layer=int(order) if order.isdecimal() and len(order) < 10 else 0,
        )
        node.role = _role(node, kind, parent)
        if node.role is Role.FIELD:
            _read_field(node)
        elif node.role in TOGGLES:
            node.states += (State.CHECKED if get("checked") == "true" else State.UNCHECKED,)
            if node.text.casefold() in ("on", "off"):
                node.text = ""
        elif node.role in (Role.SLIDER, Role.PROGRESS):
            node.value, node.text = node.text, ""
        return node

    def tree(self, nodes: list[Node]) -> Tree:
        root = nodes[0]
        windows = [node for node in nodes if node.parent is root]
        # The size on the root can be smaller than the content, or absent.
        size = [root.xml.get(name, "") for name in ("width", "height")]
        stated = Rect(0, 0, *(int(n) if n.isdecimal() and len(n) < 10 else 0 for n in size))
        screen = Rect.around([stated, *(node.bounds for node in windows if node.bounds)])
        keyboard = area = None
        for window in windows:
            if len(windows) > 1 and _KEYBOARD_PACKAGE.search(window.xml.get("package", "")):
                keyboard, area = window, _keys_area(nodes[window.index : window.end])
                keyboard.role = Role.KEYBOARD
            elif _floats(window, screen) and window.role is Role.GROUP:
                inside = nodes[window.index : window.end]
                if not any(node.role is Role.ALERT for node in inside):
                    window.role = Role.DIALOG
        app = next((w.xml.get("package", "") for w in windows if w is not keyboard), "")
        return Tree("android", nodes, screen, f"{app} {next(_titles(nodes), '')}", keyboard, area)


def _role(node: Node, kind: str, parent: Node) -> Role:
    named = next((role for endings, role in _CLASS_ENDINGS if kind.endswith(endings)), None)
    labelled = bool(node.text or node.description)
    if State.PASSWORD in node.states:
        return Role.FIELD
    if node.identifier in _ALERT_IDS:
        return Role.ALERT
    if node.xml.get("checkable") == "true" and named not in TOGGLES:
        return Role.CHECKBOX
    if named is Role.BUTTON and not node.clickable and not labelled:
        return Role.GROUP  # An icon, or Compose's marker for the role of its parent.
    if named not in (None, Role.IMAGE):
        return named
    if node.recycles or (State.SCROLLABLE in node.states and not (node.clickable and labelled)):
        return Role.LIST
    if node.clickable:
        return Role.ROW if parent.recycles else Role.BUTTON
    if State.SELECTED in node.states and State.SELECTED not in parent.states and len(node.xml):
        return Role.TAB  # The open tab is not clickable.
    if node.text or (labelled and not len(node.xml)):
        return named or Role.TEXT
    return Role.GROUP


def _read_field(node: Node) -> None:
    node.hint = one_line(node.xml.get("hint", ""))
    typed, node.text = node.text, ""
    if node.xml.get("showing-hint") == "true":
        node.hint = node.hint or typed
    elif typed and typed != node.hint:
        node.value = MASK if State.PASSWORD in node.states else typed


def _floats(window: Node, screen: Rect) -> bool:
    box = window.bounds
    return box is not None and box.left > screen.left and box.top > screen.top


def _keys_area(window: list[Node]) -> Rect | None:
    """A keyboard's window may fill the screen, with the keys at its foot."""
    panel = [node for node in window if node.identifier == "inputArea"]
    keys = [node for node in window if node.clickable]
    return Rect.around(node.bounds for node in panel or keys or window[:1] if node.bounds)


def _titles(nodes: list[Node]) -> Iterator[str]:
    bar_end = 0
    for node in nodes:
        if node.identifier and _TOP_BAR.search(node.identifier):
            bar_end = max(bar_end, node.end)
        if node.index < bar_end and node.role in (Role.TEXT, Role.GROUP):
            yield from filter(None, (node.text, node.description))
