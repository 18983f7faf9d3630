"""Views as page source, with the attributes that each platform's agent writes."""

import re
from dataclasses import dataclass, field

from lxml import etree

from appium_mcp_devices.simulated.views import (
    FIELDS,
    PIXELS_PER_POINT,
    TAPPABLE,
    Rect,
    View,
    name_of,
)

Node = etree._Element

_SYSTEM_UI, _KEYBOARD = "com.android.systemui", "com.android.inputmethod.latin"
_ANDROID_CLASSES = {
    "alert": "android.widget.LinearLayout",
    "bar": "android.view.ViewGroup",
    "button": "android.widget.Button",
    "checkbox": "android.widget.CheckBox",
    "field": "android.widget.EditText",
    "group": "android.widget.LinearLayout",
    "key": "android.widget.FrameLayout",
    "keyboard": "android.widget.FrameLayout",
    "label": "android.widget.TextView",
    "list": "androidx.recyclerview.widget.RecyclerView",
    "row": "android.widget.LinearLayout",
    "secret": "android.widget.EditText",
    "sheet": "android.widget.FrameLayout",
    "slider": "android.widget.SeekBar",
    "switch": "android.widget.Switch",
    "wheel": "android.widget.NumberPicker",
    "window": "android.widget.FrameLayout",
}
_ANDROID_TEXT, _ANDROID_NUMBER, _ANDROID_PASSWORD = 1, 2, 129
_IOS_TYPES = {
    "bar": "NavigationBar",
    "checkbox": "Switch",
    "field": "TextField",
    "group": "Other",
    "label": "StaticText",
    "list": "Table",
    "row": "Cell",
    "secret": "SecureTextField",
    "sheet": "Other",
    "wheel": "PickerWheel",
}
_IOS_TRAITS = {
    "Button": "Button",
    "Key": "KeyboardKey",
    "PickerWheel": "Adjustable",
    "SearchField": "SearchField",
    "Slider": "Adjustable",
    "StaticText": "StaticText",
    "Switch": "ToggleButton, Button",
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass
class _Source:
    app_id: str
    focus: str | None
    all_windows: bool
    root: Node = field(init=False)
    views: dict[Node, View] = field(default_factory=dict)

    def cut_at(self, depth: int) -> None:
        """Both agents leave out what lies deeper, and say nothing of it."""
        for node in [each for each in self.views if sum(1 for _ in each.iterancestors()) > depth]:
            del self.views[node]
            if (parent := node.getparent()) is not None:
                parent.remove(node)

    def _add(self, parent: Node, tag: str, attributes: dict[str, object], view: View) -> Node:
        texts = {name: _text(value) for name, value in attributes.items() if value is not None}
        node = etree.SubElement(parent, tag, texts)
        self.views[node] = view
        return node


class AndroidSource(_Source):
    """As UiElementSnapshot.java writes it, on Android 14."""

    def write(self, screen: Rect, windows: tuple[View, ...]) -> None:
        size = screen.times(PIXELS_PER_POINT)
        attributes = {"index": "0", "class": "hierarchy"}
        attributes["rotation"] = str(int(size.width > size.height))
        attributes |= {"width": str(size.width), "height": str(size.height)}
        self.root = etree.Element("hierarchy", attributes)
        # The active window is never the keyboard, nor a popup that takes no focus.
        active = windows[-1] if windows[-1].kind == "alert" else windows[0]
        self._id_package = "android" if active.name == "parentPanel" else self.app_id
        if active.name == "grant_dialog":
            self._id_package = "com.android.permissioncontroller"
        if self.all_windows:
            self._add_other_windows(screen, windows, active)
        self._add_view(self.root, active, len(self.root))

    def _add_other_windows(self, screen: Rect, windows: tuple[View, ...], active: View) -> None:
        """AXWindowHelpers.java lists them from the top down, and none from under a modal one."""
        status_bar = View("group", "status_bar_container", Rect(0, 0, screen.width, 24))
        own = self.app_id, self._id_package
        for window in (status_bar, *reversed(windows[windows.index(active) + 1 :])):
            package = {status_bar.name: _SYSTEM_UI, "keyboard": _KEYBOARD}.get(window.name)
            self.app_id, self._id_package = (package, package) if package else own
            self._add_view(self.root, window, len(self.root))
        self.app_id, self._id_package = own

    def _add_view(self, parent: Node, view: View, index: int) -> None:
        x, y, width, height = view.rect.times(PIXELS_PER_POINT)
        tag = view.native_class or _ANDROID_CLASSES[view.kind]
        resource = re.sub(r"-\d+", "", view.name).replace("-", "_")
        package = "android" if view.name == "numberpicker_input" else self._id_package
        is_field = view.kind in FIELDS
        showing_hint = bool(view.hint) and not view.text and not view.needs_focus
        input_type = _ANDROID_TEXT if view.return_key else _ANDROID_NUMBER
        text = view.hint if showing_hint else view.text if is_field or not view.children else ""
        attributes: dict[str, object] = {
            "index": index,
            "package": self.app_id,
            "class": tag,
            # AxNodeInfoHelper.java, getText: whatever has a range reads as its number.
            "text": f"{view.progress}.0" if view.kind == "slider" else text,
            "content-desc": view.name if view.named else view.label or None,
            "resource-id": f"{package}:id/{resource}" if view.has_resource_id else None,
            "checkable": view.kind in {"checkbox", "switch"},
            "checked": view.checked,
            "clickable": view.kind in TAPPABLE and view.kind not in {"slider", "wheel"},
            "enabled": True,
            "focusable": view.kind in TAPPABLE,
            "focused": view.name == self.focus,
            "long-clickable": is_field,
            "password": view.kind == "secret",
            "scrollable": view.kind in {"list", "wheel"},
            "selected": False,
            "bounds": f"[{x},{y}][{x + width},{y + height}]",
            "displayed": True,
            "hint": view.hint or None,
            "a11y-important": view.kind not in {"group", "window"},
            "screen-reader-focusable": False,
            "input-type": {"field": input_type, "secret": _ANDROID_PASSWORD}.get(view.kind),
            "drawing-order": index + 1,
            "showing-hint": showing_hint,
            "text-entry-key": False,
            "multiline": False if view.max_length else None,
            "dismissable": view.kind == "sheet",
            "a11y-focused": False,
            "heading": False,
            "live-region": 0,
            "context-clickable": False,
            "max-text-length": view.max_length,
            "content-invalid": bool(view.error),
            "error": view.error or None,
            "pane-title": view.text if view.kind == "sheet" else None,
            "tooltip-text": view.label or None,
            "window-id": 1 if self._id_package == self.app_id else 2,
            "is-collection": tag.endswith("RecyclerView") or None,
            "is-collection-item": parent.get("is-collection"),
        }
        node = self._add(parent, tag, attributes, view)
        for position, child in enumerate(view.children):
            self._add_view(node, child, position)


class IosSource(_Source):
    """As FBXPath.m and XCUIElement+FBWebDriverAttributes.m write it."""

    def write(self, screen: Rect, windows: tuple[View, ...]) -> None:
        self.root = etree.Element("AppiumAUT")
        name, tag = name_of(self.app_id), "XCUIElementTypeApplication"
        attributes = {"type": tag, "name": name, "label": name, "enabled": True, "visible": True}
        attributes |= {"accessible": False, **screen._asdict(), "index": 0, "traits": ""}
        attributes |= {"processId": 4242, "bundleId": self.app_id}
        application = self._add(self.root, tag, attributes, View("window", "application", screen))
        for position, window in enumerate(windows):
            self._add_view(application, window, position, screen, windows[position + 1 :])

    def _add_view(
        self, parent: Node, view: View, index: int, clip: Rect | None, above: tuple[View, ...]
    ) -> None:
        kind = view.native_class or _IOS_TYPES.get(view.kind, view.kind.title())
        holds_text = view.kind in FIELDS or view.kind == "wheel"
        label = view.label or ("" if holds_text else view.text)
        has_label = view.kind in FIELDS or (label and view.kind != "bar")
        centre = view.rect.centre
        covered = any(over.kind == "alert" or over.rect.holds(*centre) for over in above)
        in_view = clip is not None and clip.holds(*centre)
        attributes: dict[str, object] = {
            "type": f"XCUIElementType{kind}",
            "value": _ios_value(view),
            "name": view.name if view.named else label or None,
            "label": label if has_label else None,
            "enabled": True,
            "visible": in_view and not covered and not view.reported_invisible,
            "accessible": view.kind == "switch" or not view.children,
            **view.rect._asdict(),
            "index": index,
            "placeholderValue": view.hint or None,
            "traits": _IOS_TRAITS.get(kind, ""),
        }
        node = self._add(parent, f"XCUIElementType{kind}", attributes, view)
        if view.scrolling and clip:
            clip = view.rect.within(clip)
        for position, child in enumerate(view.children):
            self._add_view(node, child, position, clip, above)


def _ios_value(view: View) -> object:
    """wdValue: an empty field reads as its placeholder, and a text as its label."""
    match view.kind:
        case "switch" | "checkbox":
            return int(view.checked)
        case "slider":
            return f"{view.progress}%"
        case "label" | "field" | "secret" | "wheel":
            return view.text or view.hint or None
    return None


def _text(value: object) -> str:
    return _NOT_XML.sub("?", value) if isinstance(value, str) else str(value).lower()
