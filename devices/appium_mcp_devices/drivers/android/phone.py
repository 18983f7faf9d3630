"""An Android device. Its drivers hand many arguments to the device's shell unquoted."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar
from urllib.parse import quote

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers.phone import (
    NATIVE,
    App,
    AppKind,
    LaunchArguments,
    PermissionChange,
    Phone,
    Place,
    require_plain_path,
)
from appium_mcp_devices.drivers.touches import KEY_CODES
from appium_mcp_devices.screen.geometry import Point
from appium_mcp_devices.verdicts import Outcome, Verdict, expect
from appium_mcp_devices.webdriver import Refused, parse_answer, where_supported

MAX_ANDROID_SECONDS = 1800
EMULATOR_HOME = Place(37.422, -122.084)
"""Where a new Android emulator starts."""

# No URL has these, and a driver on Windows would put quotes of its own around them.
_NOT_IN_A_LINK = re.compile(r'[\s"]')
_SHELL_SYNTAX = re.compile(r"['`$;|<>(){}\\]")
_PATH = re.compile(r"(@\w[\w.-]*)?(/[\w.+=,:@%~-]+)+")
_PULL_PATH = re.compile(r"(/[\w.+=,:@%~ ()-]+)+")  # A plain pull does not pass through the shell.
_RECORDING_OPTIONS = frozenset({"bitRate", "bugReport", "timeLimit", "videoSize"})
_MOCK_SERVICE = "io.appium.settings/.LocationService"
_SYSTEMS_OWN = "android.permission."
_NEW_TASK = "0x10200000"
"""The flags with which a launcher starts an app."""


def shell_link(url: str) -> str:
    """The driver puts a backslash before each ampersand, which would stay there inside quotes."""
    return _SHELL_SYNTAX.sub(r"\\\g<0>", url)


def _extra(name: str, value: bool | float | str) -> list[str]:
    """With the types that Maestro gives, since an app reads an extra by its type."""
    if isinstance(value, bool):
        return ["z", shlex.quote(name), str(value).lower()]
    if isinstance(value, float):
        message = f"Android's driver cannot pass {name} as a double. Give it as text, in quotes."
        raise CallError(ErrorCode.NOT_SUPPORTED, message)
    kind = "s" if isinstance(value, str) else "i" if -(2**31) <= value < 2**31 else "l"
    return [kind, shlex.quote(name), shlex.quote(str(value))]


def launch_intent(app_id: str, arguments: LaunchArguments, activity: str | None) -> dict[str, Any]:
    """The parameters of `mobile: startActivity`. Without an activity, Android may find one."""
    intent = {
        "action": "android.intent.action.MAIN",
        "categories": ["android.intent.category.LAUNCHER"],
        "flags": _NEW_TASK,
        "extras": [_extra(name, value) for name, value in arguments.items()],
        "package": app_id,
    }
    if activity:
        intent["component"] = shlex.quote(f"{app_id}/{activity.rpartition('/')[2]}")
    return intent


class AndroidPhone(Phone):
    log_type = "logcat"
    app_argument = "appId"
    link_app_argument = "package"
    app_kinds = ("User",)
    battery_states: ClassVar = {2: "charging", 3: "discharging", 4: "not charging", 5: "full"}
    restarts_services = True
    hides_app_behind_prompts = True
    can_keep_app_data = True
    reports_late_position = True

    async def list_apps(self, kind: AppKind) -> list[App]:
        """Both kinds come together."""
        found = await self.wire.mobile("listApps", read=True)
        if isinstance(found, list):  # Older drivers give a plain list of ids.
            found = {each: {} for each in parse_answer(found, list[str])}
        apps = parse_answer(found, dict[str, dict[str, object]])
        return [App(key, "", str(each.get("versionCode"))) for key, each in apps.items()]

    async def _app_in_front(self) -> object:
        return await self.wire.mobile("getCurrentPackage", read=True)

    async def install(self, url: str, seconds: float) -> None:
        # What `gradle assemble` or Android Studio builds for a test run is often marked test-only.
        arguments = {"appPath": url, "timeout": int(seconds * 1000), "allowTestPackages": True}
        await self.wire.mobile("installApp", arguments, timeout=seconds)

    async def launch(self, app_id: str, arguments: LaunchArguments) -> None:
        record = self.record  # Only its own app has a known activity.
        activity = record.app_activity if record.app_id == app_id else None
        intent = launch_intent(app_id, arguments, activity)
        try:
            said = str(await self.wire.mobile("startActivity", intent))
        except Refused as error:
            if "unable to resolve" not in error.said:
                raise
            said = error.said
        if "unable to resolve" in said:
            raise CallError(
                ErrorCode.NOT_SUPPORTED,
                f"Android found no activity of {app_id} to take the arguments. Start the session "
                "with its file, as `run --app` does, or with its appPackage and appActivity.",
            )

    def safe_link(self, url: str) -> str:
        return _NOT_IN_A_LINK.sub(lambda found: quote(found[0]), url)

    async def open_link(self, url: str, app_id: str | None, wait: bool | None) -> None:
        link = {"url": shell_link(url), "package": app_id, "waitForLaunch": wait}
        await self.wire.mobile("deepLink", link)

    def check_path(self, path: str, *, pulling: bool) -> None:
        fits = _PATH.fullmatch(path) or (pulling and _PULL_PATH.fullmatch(path))
        form = "/sdcard/Download/a.txt or @com.example.app/files/a.txt, without spaces or quotes"
        require_plain_path(path, fits, form)

    def recording_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        if options.get("timeLimit", 0) > MAX_ANDROID_SECONDS:
            message = f"On Android, 'timeLimit' is at most {MAX_ANDROID_SECONDS} seconds."
            raise CallError(ErrorCode.INVALID_ARGUMENTS, message)
        return {name: options[name] for name in options.keys() & _RECORDING_OPTIONS}

    async def is_off_screen(self, point: Point) -> bool:
        """The system's bars lie outside the window, and take touches."""
        if not await super().is_off_screen(point):
            return False
        display = re.fullmatch(r"(\d+)x(\d+)", str((await self.info()).get("realDisplaySize")))
        return not display or point.x > int(display[1]) or point.y > int(display[2])

    async def tap_units_per_pixel(self, width: int, height: int) -> float:
        """The window leaves out the system bars, so its size says nothing of the scale."""
        viewport = None if await self.context() == NATIVE else await self._viewport()
        return viewport[0] / width if viewport else 1

    async def press_key(self, key: str | None, code: int | None, *, long: bool) -> str:
        keycode = KEY_CODES[key] if code is None else code
        await self.wire.mobile("pressKey", {"keycode": keycode, "isLongPress": long})
        return str(key if code is None else code)

    async def hide_keyboard(self, keys: Sequence[str] | None) -> None:
        await self.wire.mobile("hideKeyboard")

    async def press_alert_button(self, label: str, *, accept: bool) -> None:
        await self.wire.mobile("acceptAlert" if accept else "dismissAlert", {"buttonLabel": label})

    async def open_notifications(self) -> None:
        await self.wire.mobile("openNotifications")

    async def _position(self) -> object:
        return await self.wire.mobile("getGeolocation", read=True)

    async def set_position(self, place: Place) -> Place:
        point = {"latitude": place.latitude, "longitude": place.longitude}
        await self.wire.mobile("setGeolocation", {**point, "altitude": place.altitude})
        return place

    async def reset_position(self) -> None:
        try:
            await self.wire.mobile("resetGeolocation")
        except Refused as error:
            if "emulator" not in error.said:
                raise
            await self.set_position(EMULATOR_HOME)  # It has no true position to go back to.
            return
        # The driver's reset leaves running the service that feeds the false position. Stopping it
        # fails where it is not running, and refreshing where Play services are missing.
        with suppress(Refused):
            await self.wire.mobile("stopService", {"component": _MOCK_SERVICE})
        with suppress(Refused):
            await self.wire.mobile("refreshGpsCache", {"timeoutMs": 0})

    async def read_permissions(
        self, app_id: str, kind: str | None, service: str | None = None
    ) -> list[str]:
        arguments = {"type": kind, "appPackage": app_id}
        found = await self.wire.mobile("getPermissions", arguments, read=True)
        return parse_answer(found, list[str])

    async def change_permissions(self, app_id: str, change: PermissionChange) -> Outcome[list[str]]:
        if not (asked := change.permissions):
            raise self.missing("permissions")
        arguments = {
            "permissions": "all" if list(asked) == ["all"] else asked,
            "appPackage": app_id,
            "action": change.action,
            "target": change.target,
        }
        with where_supported():
            await self.wire.mobile("changePermissions", arguments)
        # The driver reports only the system's own permissions, and swallows a refused grant.
        if change.target == "appops" or not all(name.startswith(_SYSTEMS_OWN) for name in asked):
            return Outcome(Verdict.UNCHECKED)

        async def unchanged() -> list[str]:
            granted = await self.read_permissions(app_id, "granted")
            if change.action != "revoke":
                return [name for name in asked if name not in granted]
            # A name that the app never asked for is not granted either, and was not revoked.
            requested = await self.read_permissions(app_id, "requested")
            return [name for name in asked if name in granted or name not in requested]

        return await expect(
            unchanged,
            [],
            lambda names: (
                f"Android did not change {', '.join(names)}. {app_id} must request a "
                "permission in its manifest, and only runtime ones can change: see them with get."
            ),
        )
