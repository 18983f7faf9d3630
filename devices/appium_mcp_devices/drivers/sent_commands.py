"""Reading a command on its way to a driver, for the fence, the hand-over and settling.

One that is in none of these groups uses the screen.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from appium_mcp_devices.drivers.settings import MODES

_SCRIPT_ROUTES = ("execute/sync", "execute/async")
_APP_PARAMETERS = ("appId", "bundleId", "appPackage", "package", "packageName", "pkg")
_COMPONENT_PARAMETERS = ("component", "intent")
_APP_FOLDER = re.compile(
    r"\s*@([^/:]+)|.*?/(?:Android/(?:data|obb|media)|data/data|user/\d+)/([^/]+)", re.IGNORECASE
)
_ABOVE_APP_FOLDERS = re.compile(
    r"/?(data(/data|/user(/\d+)?)?|(mnt/)?sdcard|storage(/emulated(/\d+)?|/self(/primary)?)?)?"
    r"(/Android(/data|/obb|/media)?)?/?",
    re.IGNORECASE,
)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each is a `mobile:` command, or a route less its `appium/` or `appium/device/`.
LAUNCHES = _names("activateApp launchApp startActivity activate_app start_activity")
OPENS_LINK = "deepLink"
SOURCE = "source"
CAPTURES = (SOURCE, "screenshot")
ASKS_AFTER_AN_APP = _names("isAppInstalled queryAppState app_installed app_state")
SENDS_AN_INTENT = _names("startActivity start_activity startService stopService broadcast")
ABOUT_THE_APP_NAMED = (
    LAUNCHES
    | SENDS_AN_INTENT
    | _names(
        """deepLink terminateApp killApp clearApp removeApp terminate_app remove_app getPermissions
    getPermission changePermissions setPermission getPerformanceData sendTrimMemory
    sendMemoryWarning pushNotification"""
    )
)
_OF_MODES = _names(" ".join(f"{mode.changed_by} {mode.read_by}" for mode in MODES))
ABOUT_THE_DEVICE = (ASKS_AFTER_AN_APP | _OF_MODES) | _names(
    """activeAppInfo getCurrentPackage getCurrentActivity current_package current_activity listApps
    installApp install_app pushFile pullFile pullFolder deleteFile deleteFolder push_file pull_file
    pull_folder getClipboard setClipboard get_clipboard set_clipboard deviceInfo batteryInfo
    getDeviceTime system_time deviceScreenInfo window/rect orientation rotation isKeyboardShown
    is_keyboard_shown lock unlock isLocked is_locked getGeolocation setGeolocation resetGeolocation
    getSimulatedLocation setSimulatedLocation resetSimulatedLocation refreshGpsCache location
    context contexts getContexts settings timeouts timeouts/implicit_wait se/log se/log/types log
    log/types start_recording_screen stop_recording_screen startScreenRecording
    stopScreenRecording"""
)
REACHES_OTHER_APPS = _names(
    """openNotifications open_notifications statusBar getNotifications listSms siriCommand
    clearKeychains scheduleAction listWindows updateSafariPreferences"""
)
STOPS_AN_APP = _names(
    "terminateApp terminate_app killApp clearApp removeApp remove_app app/close app/reset"
)
INSTALLS = _names("installApp install_app")
# The system stops an app that loses a permission, and an app may end itself at Back.
MAY_STOP_AN_APP = _names("changePermissions setPermission resetPermission back pressKey")
UNSEEN_ON_SCREEN = (
    ABOUT_THE_DEVICE - INSTALLS - _names("orientation rotation lock unlock context")
) | _names("changePermissions setPermission")
CHANGES_SETTINGS, SWITCHES_CONTEXT, OPENS_URL = "settings", "context", "url"
# Where naming the app is optional, only a parameter that the driver reads keeps it to that app.
_READ_BY_THE_DRIVER = {
    **dict.fromkeys(SENDS_AN_INTENT, ("package", *_COMPONENT_PARAMETERS)),
    **dict.fromkeys(("start_activity", "getPermissions", "changePermissions"), ("appPackage",)),
}


@dataclass(frozen=True, slots=True)
class SentCommand:
    name: str
    parameters: Mapping[str, Any]

    @classmethod
    def of(cls, route: str, body: Mapping[str, Any] | None) -> Self:
        """`route` follows the session's id. Both doors write a `mobile:` command in one way."""
        body = body or {}
        if route not in _SCRIPT_ROUTES:
            return cls(route.removeprefix("appium/").removeprefix("device/"), body)
        prefix, _, name = str(body.get("script")).partition(": ")
        return cls(name, body["args"][0]) if prefix == "mobile" else cls(route, {})

    @property
    def apps(self) -> list[str]:
        """Every app that it names: by its id, or by an activity, a file or a web view of it."""
        return list(self._apps())

    @property
    def is_aimed(self) -> bool:
        """Whether it says which app it is for."""
        names = _READ_BY_THE_DRIVER.get(self.name, _APP_PARAMETERS)
        return any(map(self.parameters.get, names))

    @property
    def spans_app_folders(self) -> bool:
        return any(map(_ABOVE_APP_FOLDERS.fullmatch, self._paths()))

    @property
    def has_space_or_option(self) -> bool:
        """Android's driver joins an intent's parts into one line, where a word can re-aim it."""
        return any(re.search(r"\s|^-", text) for text in _texts(list(self.parameters.values())))

    @property
    def is_script(self) -> bool:
        return self.name in _SCRIPT_ROUTES

    @property
    def clears_a_field(self) -> bool:
        return self.name.endswith("/clear")

    def body_with(self, more: Mapping[str, Any]) -> dict[str, Any]:
        """Of a `mobile:` command, with more parameters."""
        return {"script": f"mobile: {self.name}", "args": [{**self.parameters, **more}]}

    def _paths(self) -> Iterator[str]:
        for name in self.parameters.keys() & {"remotePath", "path"}:
            yield posixpath.normpath(str(self.parameters[name]).strip()).replace("//", "/")

    def _apps(self) -> Iterator[str]:
        given = {name: str(value) for name, value in self.parameters.items() if value}
        yield from (given[name] for name in _APP_PARAMETERS if name in given)
        yield from (given[n].partition("/")[0] for n in _COMPONENT_PARAMETERS if n in given)
        for folder in filter(None, map(_APP_FOLDER.match, self._paths())):
            yield folder[1] or folder[2]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, str):
        yield value
