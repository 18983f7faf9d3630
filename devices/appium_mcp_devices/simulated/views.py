"""What a simulated phone shows: a tree of views, and the bars, lists and dialogs of its apps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

Platform = Literal["android", "ios"]
Kind = Literal[
    "alert",
    "bar",
    "button",
    "checkbox",
    "field",
    "group",
    "key",
    "keyboard",
    "label",
    "list",
    "row",
    "secret",
    "sheet",
    "slider",
    "switch",
    "wheel",
    "window",
]

PIXELS_PER_POINT = 3
FIELDS = frozenset({"field", "secret"})
TAPPABLE = FIELDS | {"button", "checkbox", "key", "row", "slider", "switch", "wheel"}
ROW_HEIGHT = 56
_PROMPT_TITLES = {
    "android": "Allow {} to take pictures and record video?",
    "ios": "“{}” Would Like to Access the Camera",
}


class Rect(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def centre(self) -> tuple[int, int]:
        return self.x + self.width // 2, self.y + self.height // 2

    def holds(self, x: float, y: float) -> bool:
        return self.x <= x < self.x + self.width and self.y <= y < self.y + self.height

    def times(self, factor: int) -> "Rect":
        return Rect(*(side * factor for side in self))

    def within(self, other: "Rect") -> "Rect | None":
        x, y = max(self.x, other.x), max(self.y, other.y)
        width = min(self.x + self.width, other.x + other.width) - x
        height = min(self.y + self.height, other.y + other.height) - y
        return Rect(x, y, width, height) if width > 0 and height > 0 else None


class Frame(NamedTuple):
    """What an app is told about the phone when it lays itself out."""

    platform: Platform
    window: Rect

    def line(self, top: int, height: int = 40) -> Rect:
        return Rect(20, top, self.window.width - 40, height)

    def below(self, top: int) -> Rect:
        return Rect(0, top, self.window.width, self.window.height - top)


class Scrolling(NamedTuple):
    axis: Literal["x", "y"]
    content: int
    """The length of all that it holds, in points."""
    offset: str = "scrolled"
    """The app's attribute that says how far it has moved."""


@dataclass(frozen=True, slots=True)
class View:
    kind: Kind
    name: str
    """Unique on its screen. A named view has it as its accessibility id too."""
    rect: Rect
    """In points."""
    text: str = ""
    hint: str = ""
    named: bool = False
    checked: bool = False
    children: tuple["View", ...] = ()
    label: str = ""
    """What a screen reader calls it, where that is not its text."""
    native_class: str = ""
    """Android's class or iOS's type, where it is not the usual one for the kind."""
    has_resource_id: bool = True
    error: str = ""
    max_length: int | None = None
    return_key: str = "done"
    """The Return key of a field's keyboard. A number pad has none."""
    needs_focus: bool = False
    """Text that is set without keys is dropped, unless the field has the focus."""
    scrolling: Scrolling | None = None
    reported_invisible: bool = False
    progress: int = 0
    """A slider's position, from 0 to 100."""

    def walk(self) -> Iterator["View"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def cut_to(self, area: Rect) -> "View | None":
        """Only what shows of it, as Android reports a view (AxNodeInfoHelper.java, getBounds)."""
        rect = self.rect.within(area)
        if rect is None:
            return None
        children = (child.cut_to(rect if self.scrolling else area) for child in self.children)
        return replace(self, rect=rect, children=tuple(filter(None, children)))


def bar(frame: Frame, title: str, *buttons: View) -> View:
    heading = View("label", "title", Rect(110, 47, frame.window.width - 220, 44), title)
    children = sorted((heading, *buttons), key=lambda view: view.rect.x)
    return View("bar", "toolbar", Rect(0, 47, frame.window.width, 44), title, children=(*children,))


def back_button(frame: Frame, previous_title: str) -> View:
    """iOS labels it with the previous screen's title."""
    if frame.platform == "ios":
        return View("button", "BackButton", Rect(0, 47, 96, 44), previous_title)
    return View(
        "button",
        "BackButton",
        Rect(0, 47, 56, 44),
        label="Navigate up",
        native_class="android.widget.ImageButton",
        has_resource_id=False,
    )


def row_list(area: Rect, titles: Sequence[str], scrolled: int = 0, *, named: bool = False) -> View:
    """The rows are named row-1, row-2 and so on."""
    rows = []
    for number, text in enumerate(titles, 1):
        top = area.y + (number - 1) * ROW_HEIGHT - scrolled
        title = View(
            "label", f"row-{number}-title", Rect(20, top, area.width - 40, ROW_HEIGHT), text
        )
        rows.append(
            View("row", f"row-{number}", Rect(0, top, area.width, ROW_HEIGHT), children=(title,))
        )
    scrolling = Scrolling("y", len(titles) * ROW_HEIGHT)
    return View("list", "items", area, named=named, children=tuple(rows), scrolling=scrolling)


def keyboard(window: Rect, return_key: str) -> View:
    height = window.height * 35 // 100
    top = window.height - height
    lines = [[*"qwertyuiop"], [*"asdfghjkl"], [*"zxcvbnm", "delete"], ["space", return_key]]
    if not return_key:
        lines = [[*"123"], [*"456"], [*"789"], ["0", "delete"]]
    keys = []
    for line, names in enumerate(lines):
        width = window.width // len(names)
        for column, name in enumerate(names):
            rect = Rect(column * width, top + line * (height // 4), width, height // 4)
            keys.append(View("key", f"key-{name}", rect, name))
    return View("keyboard", "keyboard", Rect(0, top, window.width, height), children=tuple(keys))


def alert(window: Rect) -> View:
    texts = {"alertTitle": "Delete draft?", "message": "This cannot be undone."}
    return _dialog(window, "parentPanel", texts, {"button2": "Cancel", "button1": "OK"})


def permission_prompt(frame: Frame, app_name: str) -> View:
    """The system's own dialog. Android lists Allow first, and iOS last."""
    buttons = [("permission_allow_button", "Allow"), ("permission_deny_button", "Don't allow")]
    if frame.platform == "ios":
        buttons = [("permission_deny_button", "Don't Allow"), buttons[0]]
    texts = {"permission_message": _PROMPT_TITLES[frame.platform].format(app_name)}
    return _dialog(frame.window, "grant_dialog", texts, dict(buttons))


def _dialog(window: Rect, name: str, texts: dict[str, str], buttons: dict[str, str]) -> View:
    left, top = window.width // 2 - 140, window.height // 2 - 75
    children = [
        View("label", part, Rect(left + 16, top + 12 + 40 * line, 248, 36), text)
        for line, (part, text) in enumerate(texts.items())
    ] + [
        View("button", part, Rect(left + 8 + 136 * column, top + 98, 128, 44), text)
        for column, (part, text) in enumerate(buttons.items())
    ]
    return View("alert", name, Rect(left, top, 280, 150), children[0].text, children=(*children,))


def name_of(app_id: str) -> str:
    return app_id.rpartition(".")[2].title()
