"""The simulated phone and its Appium, with what tests add: a record, faults and another app."""

import time
from collections import deque
from dataclasses import dataclass
from typing import Any, ClassVar

from appium_mcp_devices.simulated import SimulatedAppium, SimulatedPhone
from appium_mcp_devices.simulated.demo import APP_ID
from appium_mcp_devices.simulated.refusal import Refusal
from tests.standins.controls import CONTROLS_ID, ControlsApp
from tests.standins.session import StandInSession

VIDEO = b"A simulated phone has no video to record.\n"
TOAST_SECONDS = 3.5
"""How long UiAutomator2's NotificationListener.java keeps a toast."""
_UNRECORDED = {"clipboard": "setClipboard", "location": "setGeolocation"}
"""Tests look at what the phone then holds. Reading an iPhone's empty clipboard writes a probe."""


@dataclass(frozen=True, slots=True)
class Event:
    """Something done to a phone, such as Event("tap", "sign-in", (540, 615))."""

    kind: str
    target: str | None = None
    detail: Any = None


class StandInPhone(SimulatedPhone):
    first_apps: ClassVar = {**SimulatedPhone.first_apps, CONTROLS_ID: "Controls"}
    films = False
    """Drawing every screen takes time, so without this its recordings are `VIDEO`."""
    drags_hide_keyboard = True
    is_full = False

    def __init__(self, platform, udid):
        super().__init__(platform, udid)
        self.controls = ControlsApp()
        self.reduce_motion = False
        self.events = deque(maxlen=1000)
        self.app_data = {}
        """What each app has written to its storage without showing it again."""
        self.keyboard_fault = str
        """Turns the text that was typed into the text that arrives."""
        self.ignored = set()
        """Kinds of event that the phone accepts and then does nothing about."""
        self.clock = time.monotonic
        self._toast, self._toast_ends = "", 0

    def wipe(self):
        """Back to how it was made. What was found before is stale."""
        epoch = self.epoch
        StandInPhone.__init__(self, self.platform, self.udid)
        self.epoch = epoch + 1

    def note(self, kind, target=None, detail=None):
        self.events.append(Event(kind, target, detail))

    def obeys(self, kind, target=None, detail=None):
        """Notes what it was asked to do, and says whether it does it."""
        self.note(kind, target, detail)
        return kind not in self.ignored

    @property
    def toast(self):
        return self._toast if self._toast and self.clock() < self._toast_ends else ""

    def before_session(self):
        """A demo app that was removed stays away."""

    def after_command(self):
        if self.films:
            super().after_command()

    def start_recording(self):
        self.recording = True
        if self.films:
            super().start_recording()

    def stop_recording(self):
        if self.films:
            return super().stop_recording()
        video, self.recording = VIDEO if self.recording else b"", False
        return video

    # Fingers and keys

    def touch(self, kind, x, y):
        view = self.view_at(x, y)
        if self.obeys(kind, view and view.name, (round(x), round(y))):
            super().touch(kind, x, y)
        if isinstance(self.controls, ControlsApp) and self.controls.toast:
            self._toast, self.controls.toast = self.controls.toast, ""
            self._toast_ends = self.clock() + TOAST_SECONDS

    def drag(self, start, end):
        view, had_keyboard = self.view_at(*start), self.front.keyboard
        if self.obeys("drag", view and view.name, (start, end)):
            super().drag(start, end)
            self._slide(start, end)
        if not self.drags_hide_keyboard:
            self.front.keyboard = had_keyboard

    def _slide(self, start, end):
        screen = self.screen
        x, y, end_x, end_y = (side / screen.scene.unit for side in (*start, *end))
        kind = "slider" if abs(end_x - x) > abs(end_y - y) else "wheel"
        for view in screen.under(x, y):
            if view.kind == kind:
                self.front.slide(view, end_x, end_y - y)

    def type(self, text):
        if self.obeys("type", self.focus, text):
            super().type(self.keyboard_fault(text))

    def commit_text(self, text):
        if self.obeys("type", self.focus, text):
            super().commit_text(self.keyboard_fault(text))

    def set_text(self, field, text, *, replace):
        if self.obeys("type", field.name, text):
            super().set_text(field, self.keyboard_fault(text), replace=replace)

    def clear(self, name):
        if self.obeys("clear", name):
            super().clear(name)

    def perform_editor_action(self, action):
        if self.obeys("editor_action", self.focus, action):
            super().perform_editor_action(action)

    def hide_keyboard(self):
        if self.obeys("hide_keyboard"):
            super().hide_keyboard()

    def dismiss_keyboard(self, key_names):
        if self.obeys("hide_keyboard"):
            super().dismiss_keyboard(key_names)

    def press_key(self, key, metastate=0, *, is_long=False):
        if self.obeys("long_key" if is_long else "key", detail=key):
            super().press_key(key, metastate)

    def back(self):
        if self.obeys("back"):
            super().back()

    def press_in_alert(self, button):
        if self.obeys("alert", button.text):
            super().press_in_alert(button)

    def change(self, setting, value):
        kinds = {"orientation": "rotate", "locked": "lock" if value else "unlock", **_UNRECORDED}
        kind = kinds.get(setting, setting)
        if setting not in _UNRECORDED:
            self.note(kind, detail=value)
        if kind not in self.ignored:
            super().change(setting, value)

    # Apps

    def store_in(self, app_id, text):
        self.app_data.setdefault(app_id, set()).add(text)

    def activate(self, app_id):
        if app_id not in self.installed or self.obeys("activate", app_id):
            super().activate(app_id)

    def terminate(self, app_id):
        if not self.obeys("terminate", app_id):
            return app_id in self.running
        if app_id == APP_ID and self.app.signed_in:
            self.store_in(APP_ID, f"last user: {self.app.username}")
        return super().terminate(app_id)

    def open_link(self, app_id, url):
        self.note("deep_link", detail=url)
        super().open_link(app_id, url)
        self.store_in(app_id, url)

    def clear_data(self, app_id):
        super().clear_data(app_id)
        self.note("clear_app", app_id)

    def install(self, app_id, build=None):
        if self.is_full:
            raise Refusal("unknown error", "Failure [INSTALL_FAILED_INSUFFICIENT_STORAGE]")
        super().install(app_id, build)
        self.note("install", app_id)

    def uninstall(self, app_id, *, keep_data=False):
        was_installed = super().uninstall(app_id, keep_data=keep_data)
        self.note("uninstall", app_id)
        return was_installed

    def _erase_data(self, app_id):
        super()._erase_data(app_id)
        self.app_data.pop(app_id, None)
        if app_id == CONTROLS_ID:
            self.controls = ControlsApp()

    def _app_of(self, app_id):
        return self.controls if app_id == CONTROLS_ID else super()._app_of(app_id)


class StandInAppium(SimulatedAppium):
    session_class = StandInSession

    def __init__(self, phones):
        super().__init__(phones)
        self.requests = deque(maxlen=10_000)
        self.intercept = None
        """Awaited before each command. A response stands in for the command; None lets it run."""
        self.mjpeg_port = None
        """What sessions report."""

    async def _respond(self, received):
        self.requests.append(received)
        if self.intercept and (response := await self.intercept(received)) is not None:
            return response
        return await super()._respond(received)

    async def _answer(self, received):
        match received.body:
            case {"script": "mobile: selectPickerWheelValue", "args": [asked]}:
                elements = self.sessions[received.path.split("/")[2]].elements
                return elements.step_wheel(asked["elementId"], asked)
        return await super()._answer(received)

    async def _create(self, asked):
        created = await super()._create(asked)
        created["capabilities"]["mjpegServerPort"] = self.mjpeg_port
        return created
