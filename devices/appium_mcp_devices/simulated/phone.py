"""A simulated phone, and what a finger or a key does to it."""

import re
from typing import TYPE_CHECKING

from appium_mcp_devices.simulated.phone_state import NOTES_ID, Event, PhoneState
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.screen import Scene
from appium_mcp_devices.simulated.views import FIELDS, View

if TYPE_CHECKING:
    from appium_mcp_devices.simulated.film import Film

__all__ = ["NOTES_ID", "PERMISSIONS", "VIDEO", "Event", "FilmedPhone", "SimulatedPhone"]

PERMISSIONS = ("android.permission.CAMERA", "android.permission.RECORD_AUDIO")
VIDEO = b"A simulated phone has no video to record.\n"
"""Drawing every screen takes time, so only a `FilmedPhone` gives one that plays."""
_KEYS = {"space": " ", "delete": "\b", "done": "\n", "search": "\n"}
_EDGE_POINTS = 20


class SimulatedPhone(PhoneState):
    """Coordinates are WebDriver's: pixels on Android and points on iOS."""

    drags_hide_keyboard = True
    """As in an iOS form whose keyboardDismissMode is onDrag."""

    def start_recording(self) -> None:
        self.recording = True

    def stop_recording(self) -> bytes:
        video, self.recording = VIDEO if self.recording else b"", False
        return video

    def after_command(self) -> None:
        """Its screen may have changed."""

    def view_at(self, x: float, y: float) -> View | None:
        screen = self.screen
        return screen.hit(x / screen.scene.unit, y / screen.scene.unit)

    def touch(self, kind: str, x: float, y: float) -> None:
        """A "tap", "double_tap" or "long_press". The app reacts to the first alone."""
        view, page, app = self.view_at(x, y), self.page, self.front
        obeyed = self.obeys(kind, view.name if view else None, (round(x), round(y)))
        if view is None or kind != "tap" or not obeyed:
            return
        if view.kind == "secret" and self.platform == "ios" and self.focus != view.name:
            self._untouched_secret = view.name
        unit = self.screen.scene.unit
        if view.kind == "key":
            self.take_keys(_KEYS.get(view.text, view.text))
        elif page == "home" and view.kind == "button":
            self.activate(self._icons[view.name])
        elif toast := app.tap(view, x / unit, y / unit):
            self.show_toast(toast)
        if self.page != page:
            self.epoch += 1
            self.write_log("I", "Demo", f"Showing {self.page}")

    def drag(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        """It moves the innermost thing under the finger that moves that way."""
        touched, screen = self.view_at(*start), self.screen
        if not self.obeys("drag", touched.name if touched else None, (start, end)):
            return
        x, y, end_x, end_y = (side / screen.scene.unit for side in (*start, *end))
        axis = "x" if abs(end_x - x) > abs(end_y - y) else "y"
        if self.platform == "ios" and axis == "x" and x < _EDGE_POINTS < end_x:
            self.epoch += not screen.scene.alert and self.front.go_back()
            return
        if self.platform == "ios" and self.front.keyboard and self.drags_hide_keyboard:
            self.hide_keyboard()
        for view in screen.under(x, y):
            if (view.kind, axis) in {("slider", "x"), ("wheel", "y")}:
                self.front.slide(view, end_x, end_y - y)
                break
            if view.scrolling and view.scrolling.axis == axis:
                self.scroll(view, round(x - end_x if axis == "x" else y - end_y))
                break

    def scroll(self, view: View, points: int) -> None:
        if scrolling := view.scrolling:
            furthest = scrolling.content - view.rect[2 if scrolling.axis == "x" else 3]
            moved = getattr(self.front, scrolling.offset) + points
            setattr(self.front, scrolling.offset, max(0, min(moved, furthest)))

    def scroll_by(self, points: int) -> None:
        """Moves the page's own list down."""
        lists = (view for view in self.screen.windows[0].walk() if view.scrolling)
        if page := next(lists, None):
            self.scroll(page, points)

    def adjust(self, name: str, value: str | float) -> None:
        if self.obeys("adjust", name, value):
            self.front.adjust(name, value)

    def type(self, text: str) -> None:
        if self.obeys("type", self.focus, text):
            self.take_keys(self.keyboard_fault(text))

    def take_keys(self, keys: str) -> None:
        """Keys go to the field that has the focus, and are lost if none has."""
        app = self.front
        for run in re.findall(r"[\b\t\n\r]|[^\b\t\n\r]+", keys):
            if (focus := self.focus) is None:
                return
            if run in "\n\r":
                app.submit(focus)
            elif run == "\t":
                fields = [view.name for view in self.screen.views.values() if view.kind in FIELDS]
                app.give_focus(fields[(fields.index(focus) + 1) % len(fields)])
            else:
                # UIKit empties a secure field at the first key after it gains the focus.
                if self._untouched_secret == focus:
                    app.write(focus, "")
                self._untouched_secret = None
                if run == "\b":
                    app.delete_letter(focus)
                else:
                    self.insert(run)

    def insert(self, text: str) -> None:
        app = self.front
        for letter in text:
            if focus := self.focus:
                app.write(focus, app.read(focus) + letter)

    def hide_keyboard(self) -> None:
        if self.obeys("hide_keyboard"):
            self.front.keyboard = False

    def back(self) -> None:
        """Android's Back key."""
        app = self.front
        if not self.obeys("back"):
            return
        if app.alert or app.prompt or app.keyboard:
            app.alert = app.prompt = app.keyboard = False
        elif app.go_back():
            self.epoch += 1
        else:
            self.go_home()

    def answer_alert(self, accept: bool, label: str | None = None) -> None:
        """FBAlert.m accepts with the last button, and AlertHelpers.java with the one so named."""
        buttons = [view for view in self.alert().children if view.kind == "button"]
        if self.platform == "android":
            buttons.sort(key=lambda button: "allow" in button.name)
        if label:
            buttons = [button for button in buttons if button.text == label]
        if not buttons:
            raise Refusal("invalid element state", f"The alert has no button '{label}'")
        button = buttons[-1 if accept else 0]
        if self.obeys("alert", button.text):
            self.front.press(button.name)

    def alert(self) -> View:
        if not self.screen.scene.alert:
            raise Refusal("no such alert", "No alert is open")
        return self.screen.windows[-1]


class FilmedPhone(SimulatedPhone):
    """Its recordings show its screen. These are the phones that a person gets to try."""

    _film: "Film"
    _filmed: Scene | None

    def start_recording(self) -> None:
        from appium_mcp_devices.simulated.film import Film  # Pillow is slow to import.

        self.recording, self._film, self._filmed = True, Film(), None
        self.after_command()

    def stop_recording(self) -> bytes:
        video, self.recording = self._film.finished(self.clock()) if self.recording else b"", False
        return video

    def after_command(self) -> None:
        if self.recording and (screen := self.screen).scene != self._filmed:
            self._filmed = screen.scene
            self._film.add(screen.png, self.clock())
