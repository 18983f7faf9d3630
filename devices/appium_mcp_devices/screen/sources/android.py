"""Android's page source: UiAutomator2's, with a tag for each class, and `uiautomator dump`'s."""

import re
from collections.abc import Iterator
from itertools import islice

from appium_mcp_devices.screen.geometry import NOWHERE, Rect
from appium_mcp_devices.screen.sources.hints import take_text_as_hint
from appium_mcp_devices.screen.sources.nodes import (
    BEHIND_A_DIALOG,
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

_BOUNDS = re.compile(r"\[(-?\d{1,10}),(-?\d{1,10})\]\[(-?\d{1,10}),(-?\d{1,10})\]")
_KEYBOARD_PACKAGE = re.compile(r"inputmethod|honeyboard|swiftkey|\.ime$")
_RECYCLER = re.compile(r"RecyclerView|ListView|GridView")
_TOP_BAR = re.compile(r"(toolbar|action_?bar|app_?bar)$", re.IGNORECASE)
_ALERT_IDS = frozenset({"parentPanel", "grant_dialog"})
# Apps subclass the widgets, and keep the last word of the name.
FIELD_CLASSES = ("EditText", "AutoCompleteTextView", "SearchAutoComplete")
_CLASS_ENDINGS = (
    (FIELD_CLASSES, Role.FIELD),
    (("Switch", "SwitchCompat", "SwitchMaterial", "ToggleButton"), Role.SWITCH),
    (("CheckBox",), Role.CHECKBOX),
    (("RadioButton",), Role.RADIO),
    (("SeekBar", "RatingBar", "Slider"), Role.SLIDER),
    (("Spinner", "NumberPicker"), Role.PICKER),
    (("ProgressBar",), Role.PROGRESS),
    (("Button",), Role.BUTTON),
    (("$Tab", "TabView"), Role.TAB),
    (("ImageView", "Image"), Role.IMAGE),
)
# InputType's class and variation for a password of text, in a web form, and of digits.
_PASSWORD_INPUT_TYPES = (0x81, 0xE1, 0x12)
_FLAGS = (
    ("enabled", "false", State.DISABLED),
    ("focused", "true", State.FOCUSED),
    ("selected", "true", State.SELECTED),
    ("scrollable", "true", State.SCROLLABLE),
    ("password", "true", State.PASSWORD),
    ("content-invalid", "true", State.INVALID),
)
_PLAIN_VIEW = "android.view.View"
_SHEET_IDS = frozenset({"design_bottom_sheet", "m3_side_sheet"})
# In English. In other languages a barrier is known by its shape alone.
_BARRIER_NAMES = frozenset({"Dismiss", "Scrim", "Close sheet"})
_DIALOG_NAMES = frozenset({"Alert", "Dialog"})


class AndroidReader:
    def node(self, xml: XmlElement, parent: Node | None) -> Node:
        get = xml.get
        if parent is None:
            return Node(xml, Role.GROUP)
        kind = get("class") or xml.tag
        if kind == "android.widget.Toast":
            # UiElementSnapshot.java adds one beside the windows for 3.5 s, with no bounds.
            return Node(xml, Role.TOAST, text=one_line(get("text", "")))
        if is_wheel(parent):
            _read_wheel_part(parent, xml)
            return Node(xml, Role.DECORATION, bounds=_bounds(xml))
        order = get("drawing-order", "")
        node = Node(
            xml,
            Role.GROUP,
            bounds=_bounds(xml),
            text=one_line(get("text", "")),
            description=one_line(get("content-desc") or get("tooltip-text", "")),
            error=one_line(get("error", "")),
            identifier=one_line(get("resource-id", "").rpartition(":id/")[2]),
            states=tuple(state for name, value, state in _FLAGS if get(name) == value),
            # `displayed` is true even outside the window, so only its denial counts.
            visible=False if get("displayed") == "false" else None,
            clickable="true" in (get("clickable"), get("long-clickable")),
            recycles=bool(_RECYCLER.search(kind)),
            layer=int(order) if order.isdecimal() and len(order) < 10 else 0,
        )
        if node.error and State.INVALID not in node.states:
            node.states += (State.INVALID,)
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
        windows = [node for node in nodes if node.parent is root and node.role is not Role.TOAST]
        # The size on the root can be smaller than the content, or absent.
        size = [root.xml.get(name, "") for name in ("width", "height")]
        stated = Rect(0, 0, *(int(n) if n.isdecimal() and len(n) < 10 else 0 for n in size))
        screen = Rect.around([stated, *(node.bounds for node in windows if node.bounds)])
        bars = [each for each in windows if len(windows) > 1 and _is_system_bar(each, screen)]
        keyboard = area = None
        for window in windows:
            if window in bars:
                window.role = Role.DECORATION
            elif len(windows) > 1 and _KEYBOARD_PACKAGE.search(window.xml.get("package", "")):
                keyboard, area = window, _keys_area(nodes[window.index : window.end])
                keyboard.role = Role.KEYBOARD
        # The system lists no window that another hides, so the largest lies at the bottom.
        apps = [each for each in windows if each is not keyboard and each not in bars]
        apps.sort(key=lambda window: -window.bounds.area if window.bounds else 0)
        for height, window in enumerate(apps):
            window.layer = height
            inside = nodes[window.index : window.end]
            is_over = height or _floats(window, screen)
            if is_over and window.role is Role.GROUP and not _has_alert(inside):
                window.role = Role.DIALOG
        for node in nodes:
            _read_pane(node, screen)
        is_behind_dialog = mark_drawn_dialogs(nodes)
        package = apps[0].xml.get("package") if apps else None
        return Tree(
            "android",
            nodes,
            screen,
            f"{package or ''} {next(_titles(nodes), '')}",
            keyboard,
            area,
            BEHIND_A_DIALOG if is_behind_dialog else _unread(nodes, apps),
            app_id=package,
            lists_keyboard=bool(bars),
        )


def is_wheel(node: Node) -> bool:
    return node.role is Role.PICKER and (node.xml.get("class") or "").endswith("NumberPicker")


def _bounds(xml: XmlElement) -> Rect:
    box = _BOUNDS.fullmatch(xml.get("bounds", ""))
    return Rect(*map(int, box.groups())) if box else NOWHERE


def _read_wheel_part(wheel: Node, xml: XmlElement) -> None:
    """A NumberPicker shows its value as a field, between buttons for the two next to it."""
    if not (xml.get("class") or "").endswith("Button"):
        wheel.value = one_line(xml.get("text", ""))
        wheel.states = tuple(state for state in wheel.states if state is not State.SCROLLABLE)


def _read_pane(node: Node, screen: Rect) -> None:
    """A sheet or a drawer inside the app's window has a title, and can be dismissed."""
    get = node.xml.get
    is_sheet = get("pane-title") and get("dismissable") == "true"
    if is_sheet and node.role is Role.GROUP and node.bounds and not node.bounds.encloses(screen):
        node.role, node.description = Role.DIALOG, one_line(get("pane-title", ""))


def _unread(nodes: list[Node], windows: list[Node]) -> str:
    """Nothing is reported from under a window that takes every touch."""
    lowest = windows[0] if windows else None
    if lowest and (lowest.role is Role.DIALOG or _has_alert(nodes[lowest.index : lowest.end])):
        return BEHIND_A_DIALOG
    return unread_in_app(nodes)


def _has_alert(nodes: list[Node]) -> bool:
    return any(node.role is Role.ALERT for node in nodes)


def _is_system_bar(window: Node, screen: Rect) -> bool:
    """The status bar or the navigation bar, on whichever edge. The shade is far larger."""
    box = window.bounds
    if box is None or window.xml.get("package") != "com.android.systemui":
        return False
    is_across = box.width >= screen.width * 0.9 and box.height * 10 < screen.height
    return is_across or (box.height >= screen.height * 0.9 and box.width * 10 < screen.width)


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
    kind = node.xml.get("input-type", "")
    revealed = kind.isdecimal() and len(kind) < 12 and int(kind) & 0xFFF in _PASSWORD_INPUT_TYPES
    if revealed and State.PASSWORD not in node.states:
        node.states += (State.PASSWORD,)
    if node.xml.get("showing-hint") == "true":
        node.hint = node.hint or typed
    elif typed and typed != node.hint:
        node.value = MASK if State.PASSWORD in node.states else typed
        if not node.hint and node.xml.get("showing-hint") is None:
            take_text_as_hint(node, typed)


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


def mark_drawn_dialogs(nodes: list[Node]) -> bool:
    """Those with no floating window. True if there is one: the source then lacks the page behind.

    Flutter and Compose put a barrier, whose tap closes the dialog, beside it or around it.
    """
    found: Node | None = None
    for node in nodes:
        if found is None or not found.holds(node):
            found = _marked(node, nodes) or found
    return found is not None


def _marked(node: Node, nodes: list[Node]) -> Node | None:
    is_plain = node.xml.get("class") == _PLAIN_VIEW
    is_named = node.identifier in _SHEET_IDS or (is_plain and node.description in _DIALOG_NAMES)
    if is_named and node.role in (Role.GROUP, Role.DIALOG) and len(node.xml):
        node.role = Role.DIALOG
        return node
    if not (is_plain and node.clickable and node.description and node.bounds):
        return None
    if (dialog := _over_barrier(node, node.bounds, nodes)) is None:
        return None
    # Flutter's node for a dialog is as large as the screen, and the barrier must stay in reach.
    inner = list(_children(dialog, nodes))
    while len(inner) == 1 and inner[0].role is Role.GROUP and _encloses(dialog, node.bounds):
        dialog, inner = inner[0], list(_children(inner[0], nodes))
    if not inner:
        return None
    if _encloses(dialog, node.bounds):
        dialog.bounds = Rect.around(each.bounds for each in inner if each.bounds)
    dialog.role, node.layer = Role.DIALOG, -1
    return dialog


def _over_barrier(barrier: Node, box: Rect, nodes: list[Node]) -> Node | None:
    """What lies over this view, if it is a barrier: all that is beside it, or all that it holds."""
    parent = barrier.parent
    window = next((up.bounds for up in barrier.ancestors() if _is_window(up)), None)
    if parent is None or window is None or box.width < window.width or box.top > window.top:
        return None
    around = barrier if len(barrier.xml) else parent
    others = [each for each in islice(_children(around, nodes), 3) if each is not barrier]
    if len(others) != 1 or others[0].role not in (Role.GROUP, Role.DIALOG):
        return None
    return others[0] if barrier.description in _BARRIER_NAMES or _encloses(others[0], box) else None


def _is_window(node: Node) -> bool:
    return node.parent is not None and node.parent.parent is None


def _encloses(node: Node, box: Rect) -> bool:
    return node.bounds is not None and node.bounds.encloses(box)


def _children(node: Node, nodes: list[Node]) -> Iterator[Node]:
    index = node.index + 1
    while index < node.end:
        yield nodes[index]
        index = nodes[index].end
