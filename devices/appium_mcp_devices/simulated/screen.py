"""One scene as a driver reports it: page source, hit testing and screenshot."""

import re
from functools import cached_property, lru_cache

from lxml import etree

from appium_mcp_devices.simulated.views import Rect, Scene, View, windows

Node = etree._Element

_ANDROID_CLASSES = {
    "alert": "android.widget.LinearLayout",
    "button": "android.widget.Button",
    "field": "android.widget.EditText",
    "label": "android.widget.TextView",
    "list": "androidx.recyclerview.widget.RecyclerView",
    "row": "android.widget.LinearLayout",
    "secret": "android.widget.EditText",
    "switch": "android.widget.Switch",
    "window": "android.widget.FrameLayout",
}
_IOS_TYPES = {
    "field": "TextField",
    "label": "StaticText",
    "list": "Table",
    "row": "Cell",
    "secret": "SecureTextField",
}
_TAPPABLE = frozenset({"button", "field", "key", "row", "secret", "switch"})
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Screen:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.windows = windows(scene)
        self.views: dict[Node, View] = {}
        self.root = self._android() if scene.platform == "android" else self._ios()
        self.nodes = {view.name: node for node, view in self.views.items()}

    @cached_property
    def source(self) -> str:
        xml = etree.tostring(self.root, encoding="unicode", pretty_print=True)
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml}'

    @cached_property
    def png(self) -> bytes:
        return self.png_of(self.scene.window)

    def png_of(self, area: Rect) -> bytes:
        from appium_mcp_devices.simulated.picture import draw  # Pillow is slow to import.

        return draw(self.scene.window, self.windows, area)

    def hit(self, x: float, y: float) -> View | None:
        """What takes a touch at this point. An alert lets none through to the app."""
        for window in reversed(self.windows):
            if window.rect.holds(x, y):
                return _deepest(window, x, y)
            if window.kind == "alert":
                break
        return None

    def _android(self) -> Node:
        size = self.scene.window.times(self.scene.unit)
        attributes = {
            "index": "0",
            "class": "hierarchy",
            "rotation": str(int(self.scene.landscape)),
        }
        root = etree.Element(
            "hierarchy", attributes, width=str(size.width), height=str(size.height)
        )
        # UiAutomator2 reports the active window alone, and that is never the keyboard.
        self._add_android(root, self.windows[-1 if self.scene.alert else 0], 0)
        return root

    def _add_android(self, parent: Node, view: View, index: int) -> None:
        x, y, width, height = view.rect.times(self.scene.unit)
        package, tag = self.scene.app_id, _ANDROID_CLASSES[view.kind]
        resource = re.sub(r"-\d+", "", view.name).replace("-", "_")
        attributes: dict[str, object] = {
            "index": index,
            "package": package,
            "class": tag,
            "text": "" if view.children else view.text or view.hint,
            "content-desc": view.name if view.named else None,
            "resource-id": f"{'android' if self.scene.alert else package}:id/{resource}",
            "checkable": view.kind == "switch",
            "checked": view.checked,
            "clickable": view.kind in _TAPPABLE,
            "enabled": True,
            "focusable": view.kind in _TAPPABLE,
            "focused": view.focused,
            "long-clickable": bool(view.hint),
            "password": view.kind == "secret",
            "scrollable": view.kind == "list",
            "selected": False,
            "bounds": f"[{x},{y}][{x + width},{y + height}]",
            "displayed": True,
            "hint": view.hint or None,
            "showing-hint": not view.text if view.hint else None,
        }
        node = self._add(parent, tag, attributes, view)
        for position, child in enumerate(view.children):
            self._add_android(node, child, position)

    def _ios(self) -> Node:
        root = etree.Element("AppiumAUT")
        name = self.scene.app_id.rpartition(".")[2].title()
        tag = "XCUIElementTypeApplication"
        attributes = {"type": tag, "name": name, "label": name, "enabled": True, "visible": True}
        attributes |= {"accessible": False, **self.scene.window._asdict(), "index": 0}
        view = View("window", "application", self.scene.window, named=False)
        application = self._add(root, tag, {**attributes, "bundleId": self.scene.app_id}, view)
        for position, window in enumerate(self.windows):
            self._add_ios(application, window, position, window.rect, self.windows[position + 1 :])
        return root

    def _add_ios(
        self, parent: Node, view: View, index: int, clip: Rect, above: tuple[View, ...]
    ) -> None:
        tag = "XCUIElementType" + _IOS_TYPES.get(view.kind, view.kind.title())
        value = view.text or view.hint if view.kind in {"label", "field", "secret"} else None
        centre = view.rect.centre
        covered = any(over.kind == "alert" or over.rect.holds(*centre) for over in above)
        attributes: dict[str, object] = {
            "type": tag,
            "value": int(view.checked) if view.kind == "switch" else value,
            "name": view.name if view.named else view.text or None,
            "label": "" if view.hint else view.text or None,
            "placeholderValue": view.hint or None,
            "enabled": True,
            "visible": clip.holds(*centre) and not covered,
            "accessible": not view.children,
            **view.rect._asdict(),
            "index": index,
        }
        node = self._add(parent, tag, attributes, view)
        for position, child in enumerate(view.children):
            self._add_ios(node, child, position, view.rect if view.kind == "list" else clip, above)

    def _add(self, parent: Node, tag: str, attributes: dict[str, object], view: View) -> Node:
        texts = {name: _text(value) for name, value in attributes.items() if value is not None}
        node = etree.SubElement(parent, tag, texts)
        self.views[node] = view
        return node


@lru_cache(maxsize=64)
def screen_of(scene: Scene) -> Screen:
    return Screen(scene)


def _text(value: object) -> str:
    return _NOT_XML.sub("?", value) if isinstance(value, str) else str(value).lower()


def _deepest(view: View, x: float, y: float) -> View:
    if view.kind not in _TAPPABLE:
        for child in view.children:
            if child.rect.holds(x, y):
                return _deepest(child, x, y)
    return view
