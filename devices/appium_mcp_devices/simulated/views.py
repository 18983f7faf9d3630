"""What a simulated phone shows: a tree of views, laid out from its state."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

Platform = Literal["android", "ios"]
Page = Literal["home", "locked", "other-app", "sign-in", "welcome"]
Kind = Literal[
    "alert",
    "button",
    "field",
    "key",
    "keyboard",
    "label",
    "list",
    "row",
    "secret",
    "switch",
    "window",
]

PIXELS_PER_POINT = 3
ROW_HEIGHT = 56
LIST_TOP = 230
ALERT_TITLE = "Delete draft?"
ALERT_MESSAGE = "This cannot be undone."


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


@dataclass(frozen=True, slots=True)
class View:
    kind: Kind
    name: str
    """Unique on its screen. A named view has it as its accessibility id too."""
    rect: Rect
    """In points."""
    text: str = ""
    hint: str = ""
    named: bool = True
    checked: bool = False
    focused: bool = False
    children: tuple["View", ...] = ()

    def walk(self) -> Iterator["View"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True, slots=True)
class Scene:
    """Everything that decides what is on the screen, so equal scenes share one rendering."""

    platform: Platform
    landscape: bool
    page: Page
    app_id: str
    username: str = ""
    password_length: int = 0
    error: str = ""
    focus: str | None = None
    keyboard: bool = False
    alert: bool = False
    switch_on: bool = False
    row_count: int = 0
    scrolled: int = 0

    @property
    def window(self) -> Rect:
        short, long = (360, 800) if self.platform == "android" else (390, 844)
        return Rect(0, 0, long, short) if self.landscape else Rect(0, 0, short, long)

    @property
    def unit(self) -> int:
        """WebDriver's coordinates for one point: Android counts pixels, and iOS points."""
        return PIXELS_PER_POINT if self.platform == "android" else 1


def windows(scene: Scene) -> tuple[View, ...]:
    """The app's window, then whatever lies over it."""
    shown = [View("window", "window", scene.window, named=False, children=_content(scene))]
    if scene.keyboard:
        shown.append(_keyboard(scene.window))
    if scene.alert:
        shown.append(_alert(scene.window))
    return tuple(shown)


def _content(scene: Scene) -> tuple[View, ...]:
    def line(kind: Kind, name: str, top: int, text: str, hint: str = "") -> View:
        rect = Rect(20, top, scene.window.width - 40, 40)
        return View(kind, name, rect, text, hint, focused=scene.focus == name)

    match scene.page:
        case "locked":
            return (line("label", "lock-screen", 50, "Locked"),)
        case "home":
            return line("button", "Demo", 50, "Demo"), line("button", "Notes", 95, "Notes")
        case "other-app":
            return (line("label", "title", 50, scene.app_id),)
        case "sign-in":
            return (
                line("label", "title", 50, "Demo"),
                line("field", "username", 95, scene.username, "Username"),
                line("secret", "password", 140, "•" * scene.password_length, "Password"),
                line("button", "sign-in", 185, "Sign in"),
                *([line("label", "error", 230, scene.error)] if scene.error else []),
                line("button", "help", scene.window.height - 70, "Need help?"),
            )
        case "welcome":
            switch = line("switch", "notifications", 95, "Notifications")
            return (
                line("label", "greeting", 50, f"Welcome, {scene.username}"),
                replace(switch, checked=scene.switch_on),
                line("button", "show-alert", 140, "Show alert"),
                line("button", "sign-out", 185, "Sign out"),
                _list(scene),
            )


def _list(scene: Scene) -> View:
    width, bottom = scene.window.width, scene.window.height
    rows = []
    for number in range(1, scene.row_count + 1):
        top = LIST_TOP + (number - 1) * ROW_HEIGHT - scene.scrolled
        end = top + ROW_HEIGHT
        if scene.platform == "android":
            # Android recycles the rows that are out of sight and clips the rest; iOS lists all.
            top, end = max(top, LIST_TOP), min(end, bottom)
            if top >= end:
                continue
        name = f"row-{number}"
        title_rect = Rect(20, top, width - 40, end - top)
        title = View("label", f"{name}-title", title_rect, f"Item {number}", named=False)
        rows.append(
            View("row", name, Rect(0, top, width, end - top), named=False, children=(title,))
        )
    return View("list", "items", Rect(0, LIST_TOP, width, bottom - LIST_TOP), children=tuple(rows))


def _keyboard(window: Rect) -> View:
    height = window.height * 35 // 100
    top = window.height - height
    lines = ([*"qwertyuiop"], [*"asdfghjkl"], [*"zxcvbnm", "delete"], ["space", "done"])
    keys = []
    for line, names in enumerate(lines):
        width = window.width // len(names)
        for column, name in enumerate(names):
            rect = Rect(column * width, top + line * (height // 4), width, height // 4)
            keys.append(View("key", f"key-{name}", rect, name, named=False))
    rect = Rect(0, top, window.width, height)
    return View("keyboard", "keyboard", rect, named=False, children=tuple(keys))


def _alert(window: Rect) -> View:
    left, top = window.width // 2 - 140, window.height // 2 - 75
    parts: tuple[tuple[Kind, str, Rect, str], ...] = (
        ("label", "alertTitle", Rect(left + 16, top + 12, 248, 36), ALERT_TITLE),
        ("label", "message", Rect(left + 16, top + 52, 248, 36), ALERT_MESSAGE),
        ("button", "button2", Rect(left + 8, top + 98, 128, 44), "Cancel"),
        ("button", "button1", Rect(left + 144, top + 98, 128, 44), "OK"),
    )
    children = tuple(View(*part, named=False) for part in parts)
    rect = Rect(left, top, 280, 150)
    return View("alert", "parentPanel", rect, ALERT_TITLE, named=False, children=children)
