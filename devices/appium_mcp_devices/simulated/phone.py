"""A phone's state, and what a finger or the system does to it."""

import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from appium_mcp_devices.simulated.demo import APP_ID, DemoApp
from appium_mcp_devices.simulated.logs import LogLine
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.screen import Screen, screen_of
from appium_mcp_devices.simulated.views import LIST_TOP, ROW_HEIGHT, Page, Platform, Scene, View

NOTES_ID = "com.example.notes"
KEPT_EVENTS = 1000
PERMISSIONS = ("android.permission.CAMERA", "android.permission.RECORD_AUDIO")
VIDEO = b"A simulated phone has no video to record.\n"
_HOME_IDS = {"android": "com.android.launcher3", "ios": "com.apple.springboard"}
_KEYS = {"space": " ", "delete": "\b", "done": "\n"}


@dataclass(frozen=True, slots=True)
class Event:
    """Something done to a phone, such as Event("tap", "sign-in", (540, 615))."""

    kind: str
    target: str | None = None
    detail: Any = None


class SimulatedPhone:
    """Coordinates are WebDriver's: pixels on Android and points on iOS."""

    def __init__(self, platform: Platform, udid: str, *, row_count: int = 40) -> None:
        self.platform = platform
        self.udid = udid
        self._first_row_count = row_count
        self.events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self.log: deque[LogLine] = deque(maxlen=KEPT_EVENTS)
        self.epoch = 0
        """Counts changes of page. An element found in another epoch is stale."""
        self.wipe()

    def wipe(self) -> None:
        """Back to how it was made."""
        self.app = DemoApp()
        self.row_count = self._first_row_count
        self.installed = {APP_ID: "Demo", NOTES_ID: "Notes"}
        self.running = {APP_ID}
        self.foreground: str | None = APP_ID
        self.orientation = "PORTRAIT"
        self.locked = False
        self.clipboard = ""
        self.location: tuple[float, float, float] | None = None
        self.files: dict[str, bytes] = {}
        self.permissions: dict[tuple[str, str], str] = {}
        self.recording = False
        self.events.clear()
        self.log.clear()
        self.epoch += 1

    @property
    def page(self) -> Page:
        if self.locked:
            return "locked"
        if self.foreground != APP_ID:
            return "other-app" if self.foreground else "home"
        return "welcome" if self.app.signed_in else "sign-in"

    @property
    def screen(self) -> Screen:
        app, app_id = self.app, self.foreground or _HOME_IDS[self.platform]
        frame = self.platform, self.orientation == "LANDSCAPE", self.page, app_id
        if self.locked or app_id != APP_ID:
            return screen_of(Scene(*frame))
        scene = Scene(
            *frame,
            username=app.username,
            password_length=len(app.password),
            error=app.error,
            focus=app.focus,
            keyboard=app.keyboard,
            alert=app.alert,
            switch_on=app.switch_on,
            row_count=self.row_count,
            scrolled=app.scrolled,
        )
        return screen_of(scene)

    def note(self, kind: str, target: str | None = None, detail: Any = None) -> None:
        self.events.append(Event(kind, target, detail))

    def write_log(self, level: str, tag: str, message: str) -> None:
        self.log.append(LogLine(time.time(), level, tag, message))

    def view_at(self, x: float, y: float) -> View | None:
        screen = self.screen
        return screen.hit(x / screen.scene.unit, y / screen.scene.unit)

    def touch(self, kind: str, x: float, y: float) -> None:
        """A "tap", "double_tap" or "long_press". The app reacts to the first alone."""
        view, page = self.view_at(x, y), self.page
        self.note(kind, view.name if view else None, (round(x), round(y)))
        if view is None or kind != "tap":
            return
        if view.kind == "key":
            self.app.type(_KEYS.get(view.text, view.text))
        elif page == "home" and view.kind == "button":
            self.activate(f"com.example.{view.name.lower()}")
        else:
            self.app.press(view.name)
        if self.page != page:
            self.epoch += 1
            self.write_log("I", "Demo", f"Showing {self.page}")

    def drag(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        view = self.view_at(*start)
        self.note("drag", view.name if view else None, (start, end))
        if view and view.kind in {"list", "row"}:
            self.scroll_by(round((start[1] - end[1]) / self.screen.scene.unit))

    def scroll_by(self, points: int) -> None:
        furthest = self.row_count * ROW_HEIGHT + LIST_TOP - self.screen.scene.window.height
        self.app.scrolled = max(0, min(self.app.scrolled + points, furthest))

    def type(self, text: str) -> None:
        self.note("type", self.app.focus, text)
        self.app.type(text)

    def back(self) -> None:
        self.note("back")
        if self.screen.scene.alert or self.screen.scene.keyboard:
            self.app.alert = self.app.keyboard = False
        elif self.platform == "android":
            self.go_home()

    def answer_alert(self, accept: bool, label: str | None = None) -> None:
        buttons = [view for view in self.alert().children if view.kind == "button"]
        if label:
            buttons = [button for button in buttons if button.text == label]
        if not buttons:
            raise Refusal("invalid element state", f"The alert has no button '{label}'")
        self.note("alert", buttons[-1 if accept else 0].text)
        self.app.alert = False

    def alert(self) -> View:
        if not self.screen.scene.alert:
            raise Refusal("no such alert", "No alert is open")
        return self.screen.windows[-1]

    def go_home(self) -> None:
        self.foreground, self.app.keyboard = None, False
        self.epoch += 1

    def activate(self, app_id: str) -> None:
        if app_id not in self.installed:
            raise Refusal("unknown error", f"The app '{app_id}' is not installed")
        self.note("activate", app_id)
        self.running.add(app_id)
        if self.foreground != app_id:
            self.foreground = app_id
            self.epoch += 1

    def terminate(self, app_id: str) -> bool:
        self.note("terminate", app_id)
        was_running = app_id in self.running
        self.running.discard(app_id)
        if app_id == APP_ID:
            self.app = DemoApp()
        if self.foreground == app_id:
            self.go_home()
        return was_running

    def install(self, app_id: str) -> None:
        self.note("install", app_id)
        self.installed[app_id] = app_id.rpartition(".")[2].title()

    def uninstall(self, app_id: str) -> bool:
        self.terminate(app_id)
        self.note("uninstall", app_id)
        return self.installed.pop(app_id, None) is not None

    def app_state(self, app_id: str) -> int:
        """Appium's numbers: not installed 0, not running 1, in the background 3, in front 4."""
        if app_id not in self.running:
            return int(app_id in self.installed)
        return 4 if app_id == self.foreground else 3
