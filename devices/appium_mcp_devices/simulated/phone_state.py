"""What a simulated phone holds and shows, and its apps' lives."""

import copy
import re
import time
from collections import deque
from dataclasses import dataclass
from typing import ClassVar

from appium_mcp_devices.simulated.app import App, PlainApp
from appium_mcp_devices.simulated.demo import APP_ID, DemoApp
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.screen import HOME_IDS, Scene, Screen, screen_of
from appium_mcp_devices.simulated.settings_app import SETTINGS_IDS, SettingsApp
from appium_mcp_devices.simulated.views import Platform, name_of

NOTES_ID = "com.example.notes"
INPUT_METHODS = ("com.android.inputmethod.latin/.LatinIME", "io.appium.settings/.UnicodeIME")
KEPT_LOG_LINES = 1000
_SYSLOG_LEVELS = {
    "V": "Debug",
    "D": "Debug",
    "I": "Notice",
    "W": "Warning",
    "E": "Error",
    "F": "Fault",
}


@dataclass(frozen=True, slots=True)
class Build:
    version: int = 1
    content: bytes = b""
    """The start of its file, which tells two builds of one version apart."""

    @classmethod
    def of(cls, start: bytes) -> "Build":
        version = re.search(rb"versionCode=(\d{1,9})", start)
        return cls(int(version[1]) if version else 1, start)


@dataclass(frozen=True, slots=True)
class LogLine:
    time: float
    level: str
    """One of logcat's letters."""
    tag: str
    message: str


def logcat_line(line: LogLine) -> str:
    when = time.strftime("%m-%d %H:%M:%S", time.gmtime(line.time))
    return (
        f"{when}.{int(line.time % 1 * 1000):03}  4242  4242 {line.level} {line.tag}: {line.message}"
    )


def syslog_line(line: LogLine) -> str:
    when = time.strftime("%b %d %H:%M:%S", time.gmtime(line.time))
    return f"{when} iPhone {line.tag}[4242] <{_SYSLOG_LEVELS[line.level]}>: {line.message}"


class PhoneState:
    first_apps: ClassVar[dict[str, str]] = {APP_ID: "Demo", NOTES_ID: "Notes"}

    def __init__(self, platform: Platform, udid: str) -> None:
        self.platform = platform
        self.udid = udid
        self.log: deque[LogLine] = deque(maxlen=KEPT_LOG_LINES)
        self.epoch = 1
        """Counts changes of page. An element found in another epoch is stale."""
        self.os_version = "14" if self.platform == "android" else "17.2"
        self.battery_percent = 80
        self.app = DemoApp()
        self.settings = SettingsApp()
        self.installed = dict(self.first_apps)
        if self.platform in SETTINGS_IDS:
            self.installed[SETTINGS_IDS[self.platform]] = "Settings"
        self._icons = {title: app_id for app_id, title in self.installed.items()}
        self.running = {APP_ID}
        self.foreground: str | None = APP_ID
        self.orientation = "PORTRAIT"
        self.locked = False
        self.clipboard = ""
        self.dark_mode = self.airplane_mode = False
        self.radios = dict.fromkeys(("wifi", "data", "gps", "bluetooth"), True)
        self.locale, self.time_zone = "en_US", "UTC"
        self.messages: list[str] = []
        self.builds: dict[str, Build] = {}
        """Of the apps that were installed from a file."""
        self.location: tuple[float, float, float] | None = None
        self.files = {"/system/etc/hosts": b"127.0.0.1 localhost\n"}
        self.permissions: dict[tuple[str, str], str] = {}
        self.recording = False
        self.input_method = INPUT_METHODS[0]
        self._untouched_secret: str | None = None

    @property
    def front(self) -> App:
        """The app whose views are on the screen."""
        if self.locked:
            return PlainApp("locked", title="Locked")
        if self.foreground is None:
            return PlainApp("home", icons=tuple(self._icons))
        return self._app_of(self.foreground)

    @property
    def page(self) -> str:
        return self.front.shown_page

    @property
    def focus(self) -> str | None:
        """An Android field keeps the focus when the keyboard goes; an iOS one loses it."""
        app = self.front
        has_focus = (app.keyboard or self.platform == "android") and not (app.alert or app.prompt)
        return app.focus if has_focus else None

    @property
    def screen(self) -> Screen:
        return self.screen_with(copy.copy(self.front))

    def screen_with(self, app: App, app_id: str | None = None) -> Screen:
        app_id = app_id or self.foreground or HOME_IDS[self.platform]
        landscape = self.orientation == "LANDSCAPE"
        return screen_of(Scene(self.platform, landscape, app_id, app, dark=self.dark_mode))

    def note(self, kind: str, target: str | None = None, detail: object = None) -> None:
        """It was asked for something that changes nothing here, such as a pinch or a shake."""

    def write_log(self, level: str, tag: str, message: str) -> None:
        self.log.append(LogLine(time.time(), level, tag, message))

    # Installing, starting and stopping apps

    def go_home(self) -> None:
        self.front.keyboard = False
        self.foreground = None
        self.epoch += 1

    def activate(self, app_id: str) -> None:
        if app_id not in self.installed:
            raise Refusal("unknown error", f"The app '{app_id}' is not installed")
        self.running.add(app_id)
        if self.foreground != app_id:
            self.foreground = app_id
            self.epoch += 1

    def terminate(self, app_id: str) -> bool:
        was_running = app_id in self.running
        self._app_of(app_id).stop()
        self.running.discard(app_id)
        if app_id == APP_ID:
            self.app = DemoApp()
        if self.foreground == app_id:
            self.go_home()
        return was_running

    def open_link(self, app_id: str, url: str) -> None:
        self.activate(app_id)

    def clear_data(self, app_id: str) -> None:
        self.terminate(app_id)
        self._erase_data(app_id)

    def build_of(self, app_id: str) -> Build:
        return self.builds.get(app_id, Build())

    def install(self, app_id: str, build: Build | None = None) -> None:
        """Over another build the app's data stays. Android refuses an older version."""
        build = build or Build()
        is_older = app_id in self.installed and build.version < self.build_of(app_id).version
        if is_older and self.platform == "android":
            raise Refusal("unknown error", "Failure [INSTALL_FAILED_VERSION_DOWNGRADE]")
        self.installed.setdefault(app_id, name_of(app_id))
        self.builds[app_id] = build

    def uninstall(self, app_id: str, *, keep_data: bool = False) -> bool:
        self.terminate(app_id)
        if not keep_data:
            self._erase_data(app_id)
        self.builds.pop(app_id, None)
        return self.installed.pop(app_id, None) is not None

    def _erase_data(self, app_id: str) -> None:
        """As `pm clear` does, with its files and the permissions that it was granted."""
        for path in [each for each in self.files if re.match(rf"@{app_id}[:/]", each)]:
            del self.files[path]
        for granted in [each for each in self.permissions if each[0] == app_id]:
            del self.permissions[granted]

    def app_state(self, app_id: str) -> int:
        """Appium's numbers: not installed 0, not running 1, in the background 3, in front 4."""
        if app_id not in self.running:
            return int(app_id in self.installed)
        return 4 if app_id == self.foreground else 3

    def _app_of(self, app_id: str) -> App:
        apps = {APP_ID: self.app, SETTINGS_IDS.get(self.platform): self.settings}
        return apps.get(app_id) or PlainApp("other-app", title=app_id)
