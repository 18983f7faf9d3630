"""A simulated phone, and what a finger or a key does to it."""

import re
import string
import time
from typing import TYPE_CHECKING

from appium_mcp_devices.simulated.demo import APP_ID
from appium_mcp_devices.simulated.phone_state import PhoneState
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.screen import Scene
from appium_mcp_devices.simulated.views import FIELDS, View

if TYPE_CHECKING:
    from appium_mcp_devices.simulated.film import Film

PERMISSIONS = ("android.permission.CAMERA", "android.permission.RECORD_AUDIO")
_KEYS = {"space": " ", "delete": "\b", "done": "\n", "search": "\n"}
_EDGE_POINTS = 20
_HOME, _BACK, _ESCAPE = 3, 4, 111
_ANDROID_KEYS = {
    **dict(enumerate(string.digits, 7)),
    **dict(enumerate(string.ascii_lowercase, 29)),
    55: ",",
    56: ".",
    **dict(enumerate("`-=[]\\;'/", 68)),
    61: "\t",
    62: " ",
    66: "\n",
    67: "\b",
    160: "\n",
}
_WITH_SHIFT = str.maketrans(
    string.ascii_lowercase + "1234567890`-=[]\\;',./",
    string.ascii_uppercase + '!@#$%^&*()~_+{}|:"<>?',
)
_META_SHIFT_ON = 1


class SimulatedPhone(PhoneState):
    """Coordinates are WebDriver's: pixels on Android and points on iOS."""

    _film: "Film"
    _filmed: Scene | None

    def start_recording(self) -> None:
        from appium_mcp_devices.simulated.film import Film  # Pillow is slow to import.

        self.recording, self._film, self._filmed = True, Film(), None
        self.after_command()

    def stop_recording(self) -> bytes:
        was_recording, self.recording = self.recording, False
        return self._film.finished(time.monotonic()) if was_recording else b""

    def before_session(self) -> None:
        """Whoever tries the lab finds the demo app, even after a build of it was removed."""
        if APP_ID not in self.installed:
            self.install(APP_ID)

    def after_command(self) -> None:
        if self.recording and (screen := self.screen).scene != self._filmed:
            self._filmed = screen.scene
            self._film.add(screen.png, time.monotonic())

    def view_at(self, x: float, y: float) -> View | None:
        screen = self.screen
        return screen.hit(x / screen.scene.unit, y / screen.scene.unit)

    def touch(self, kind: str, x: float, y: float) -> None:
        """A "tap", "double_tap" or "long_press". The app reacts to the first alone."""
        view, page, app = self.view_at(x, y), self.page, self.front
        if view is None or kind != "tap":
            return
        if view.kind == "secret" and self.platform == "ios" and self.focus != view.name:
            self._untouched_secret = view.name
        unit = self.screen.scene.unit
        if view.kind == "key":
            self.take_keys(_KEYS.get(view.text, view.text))
        elif page == "home" and view.kind == "button":
            self.activate(self._icons[view.name])
        else:
            app.tap(view, x / unit, y / unit)
        if self.page != page:
            self.epoch += 1
            self.write_log("I", "Demo", f"Showing {self.page}")

    def drag(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        """It moves the innermost thing under the finger that moves that way."""
        screen = self.screen
        x, y, end_x, end_y = (side / screen.scene.unit for side in (*start, *end))
        axis = "x" if abs(end_x - x) > abs(end_y - y) else "y"
        if self.platform == "ios" and axis == "x" and x < _EDGE_POINTS < end_x:
            self.epoch += not screen.scene.alert and self.front.go_back()
            return
        if self.platform == "ios" and self.front.keyboard:
            self.hide_keyboard()  # As in a form whose keyboardDismissMode is onDrag.
        for view in screen.under(x, y):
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

    def type(self, text: str) -> None:
        self.take_keys(text)

    def commit_text(self, text: str) -> None:
        """As an input method does, so a line feed is text and no key."""
        self._insert(text)

    def perform_editor_action(self, action: str) -> None:
        self.take_keys("\t" if action.lower() in ("next", "5") else "\n")

    def set_text(self, field: View, text: str, *, replace: bool) -> None:
        """SendKeysToElement.java. No key is pressed, and the focus stays put."""
        if self.takes_text(field):
            # To append it reads the field, which gives a password's bullets, and clears it. If
            # there is text still, as there is in any field with a hint, what it read is dropped.
            if kept := "" if replace else self.screen.nodes[field.name].get("text", ""):
                self.front.write(field.name, "")
                kept = "" if self.screen.nodes[field.name].get("text") else kept
            self.front.write(field.name, (kept + text)[: field.max_length])
        # A backslash and an n, not a line feed. The pattern that should remove them misses.
        if text.endswith("\\n"):
            self.take_keys("\n")

    def takes_text(self, view: View) -> bool:
        return view.kind in FIELDS and (not view.needs_focus or self.focus == view.name)

    def clear(self, name: str) -> None:
        self.front.write(name, "")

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
                    self._insert(run)

    def _insert(self, text: str) -> None:
        app = self.front
        for letter in text:
            if focus := self.focus:
                app.write(focus, app.read(focus) + letter)

    def hide_keyboard(self) -> None:
        self.front.keyboard = False

    def dismiss_keyboard(self, key_names: list[str]) -> None:
        """XCUIApplication+FBHelpers.m can only tap a key, with all that the key does in the app."""
        for name in key_names:
            if key := self.screen.view(f"key-{name}"):
                self.touch("tap", *key.rect.centre)
        if self.focus:
            raise Refusal("invalid element state", "Did not know how to dismiss the keyboard.")
        self.front.keyboard = False

    def press_key(self, key: int | str, metastate: int = 0, *, is_long: bool = False) -> None:
        """An Android key code, or an iPhone's button. It succeeds though nothing takes the key."""
        if key in ("home", _HOME):
            self.go_home()
        elif key == _BACK:
            self.back()
        elif key == _ESCAPE:
            self.hide_keyboard()
        elif isinstance(key, int) and (letter := _ANDROID_KEYS.get(key)):
            self.take_keys(letter.translate(_WITH_SHIFT) if metastate & _META_SHIFT_ON else letter)

    def change(self, setting: str, value: object) -> None:
        """A command sets this attribute."""
        setattr(self, setting, value)

    def back(self) -> None:
        """Android's Back key."""
        app = self.front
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
        self.press_in_alert(buttons[-1 if accept else 0])

    def press_in_alert(self, button: View) -> None:
        self.front.press(button.name)

    def alert(self) -> View:
        if not self.screen.scene.alert:
            raise Refusal("no such alert", "No alert is open")
        return self.screen.windows[-1]
