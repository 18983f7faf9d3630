"""An iOS device. On a simulator, files and processes are the Mac's."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from pydantic import BaseModel, Field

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
from appium_mcp_devices.drivers.touches import KEYBOARD_KEYS, Stroke
from appium_mcp_devices.screen.geometry import Point
from appium_mcp_devices.verdicts import Outcome, Verdict, expect
from appium_mcp_devices.webdriver import Refused, parse_answer, unless_refused, where_supported

_PATH = re.compile(r"(@\w[\w.-]*(:\w[\w.-]*)?/|/?(?!@))[^\x00-\x1f\\/][^\x00-\x1f\\]*(?<!/)")
_APP_FACTS = ("CFBundleIdentifier", "CFBundleDisplayName", "CFBundleName", "CFBundleVersion")
_RECORDING_OPTIONS = frozenset(
    ("hardwareAcceleration", "pixelFormat", "timeLimit", "videoFilters", "videoFps")
) | {"videoQuality", "videoScale", "videoType"}
# The driver's own default, MJPEG, plays in no browser. This format needs sides of even length.
_PLAYABLE = {
    "pixelFormat": "yuv420p",
    "videoScale": "trunc(iw/2)*2:trunc(ih/2)*2",
    "videoType": "libx264",
}
_READABLE_STATES = frozenset({"yes", "no", "unset", "limited"})
_LONG_PRESS_SECONDS = 1
_KEYBOARD_SWIPES = ((0, -1), (-1, 0))
_FLICK_SHARE = 0.03
"""Of the window's longer side, which is too far to count as a tap."""
_KEYBOARD_SLIDE_SECONDS = 0.4


def launch_words(arguments: LaunchArguments) -> list[str]:
    """As Maestro writes them: `-name value`, which UserDefaults reads, but `name true`."""
    words: list[str] = []
    for name, value in arguments.items():
        if isinstance(value, bool):
            words += name, str(value).lower()
        else:
            words += name if name.startswith("-") else f"-{name}", str(value)
    return words


class _AppInFront(BaseModel):
    id: str = Field(alias="bundleId")


class _Screen(BaseModel):
    scale: float = Field(gt=0, allow_inf_nan=False)


class IosPhone(Phone):
    log_type = "syslog"
    app_argument = link_app_argument = "bundleId"
    app_kinds = ("User", "System")
    battery_states: ClassVar = {1: "unplugged", 2: "charging", 3: "full"}

    @property
    def hides_clipboard(self) -> bool:
        return not self.device.is_ios_simulator

    async def is_throttled(self) -> bool:
        """The thermal states are nominal, fair, serious and critical."""
        return (await self.info()).get("thermalState") in (2, 3)

    async def list_apps(self, kind: AppKind) -> list[App]:
        """A simulator lists none."""
        arguments = {"applicationType": kind, "returnAttributes": _APP_FACTS}
        with where_supported():
            found = await self.wire.mobile("listApps", arguments, read=True)
        return [
            App(
                key,
                str(each.get("CFBundleDisplayName") or each.get("CFBundleName") or ""),
                str(each.get("CFBundleVersion")),
            )
            for key, each in parse_answer(found, dict[str, dict[str, object]]).items()
        ]

    async def _app_in_front(self) -> object:
        return parse_answer(await self.wire.mobile("activeAppInfo", read=True), _AppInFront).id

    async def install(self, url: str, seconds: float) -> None:
        arguments = {"app": url, "timeoutMs": int(seconds * 1000)}
        await self.wire.mobile("installApp", arguments, timeout=seconds)

    async def launch(self, app_id: str, arguments: LaunchArguments) -> None:
        # The agent only brings a running app to the front, and drops the arguments.
        await self.wire.mobile("terminateApp", {"bundleId": app_id})
        launch = {"bundleId": app_id, "arguments": launch_words(arguments)}
        await self.wire.mobile("launchApp", launch)

    async def open_link(self, url: str, app_id: str | None, wait: bool | None) -> None:
        await self.wire.mobile("deepLink", {"url": url, "bundleId": app_id})

    def check_path(self, path: str, *, pulling: bool) -> None:
        device = self.device
        if device.may_be_simulator(self.record.platform) and not device.allow_install:
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                "A simulator's files are the Mac's. Ask the operator to set allow_install = true "
                f"for '{device.name}' in the inventory.",
            )
        require_plain_path(path, _PATH.fullmatch(path), "@com.example.app:documents/a.txt")

    def recording_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        own = {name: options[name] for name in options.keys() & _RECORDING_OPTIONS}
        return own if own.keys() & {"videoType", "hardwareAcceleration"} else _PLAYABLE | own

    async def new_crash_reports(self) -> list[Any]:
        return await unless_refused(self.new_log_entries("crashlog")) or []

    async def tap_units_per_pixel(self, width: int, height: int) -> float:
        if await self.context() == NATIVE:
            return max(await self.window_size()) / max(width, height)
        screen = await self.wire.mobile("deviceScreenInfo", read=True)
        return 1 / parse_answer(screen, _Screen).scale

    async def press_key(self, key: str | None, code: int | None, *, long: bool) -> str:
        if key is None:
            raise self.unsupported("'keyCode'", "Give 'key'.")
        if key in ("BACK", "APP_SWITCH"):
            raise self.unsupported(f"The {key} key", "Use appium_gesture back, or HOME.")
        if key in KEYBOARD_KEYS:
            await self._type_key(key)
            return key
        name, seconds = key.lower().replace("_", ""), _LONG_PRESS_SECONDS if long else None
        with where_supported():
            await self.wire.mobile("pressButton", {"name": name, "durationSeconds": seconds})
        return key

    async def _type_key(self, key: str) -> None:
        try:
            await self.focused_element()
        except Refused as error:
            if error.code != ErrorCode.ELEMENT_NOT_FOUND:
                raise
            raise CallError(
                error.code, f"No field has the focus, so {key} was not pressed. Tap a field first."
            ) from None
        await self.press_plain_keys(KEYBOARD_KEYS[key])

    async def hide_keyboard(self, keys: Sequence[str] | None) -> None:
        """iOS has no command for it, and the driver's presses a key, which may send a form.

        So that is done only when `keys` are named. Otherwise two short swipes, as in Maestro, tell
        a list or a form that its user has moved on.
        """
        if keys:
            await self.wire.mobile("hideKeyboard", {"keys": keys})
            return
        for turn, (across, down) in enumerate(_KEYBOARD_SWIPES):
            await asyncio.sleep(turn * _KEYBOARD_SLIDE_SECONDS)
            if not await self.is_keyboard_shown():
                return
            await self._flick(*await self.window_size(), across, down)

    async def _flick(self, width: float, height: float, across: float, down: float) -> None:
        # On a phone that lies on its side, the centre is on the keys.
        x, y = round(width / 2), round(height / (2 if height > width else 4))
        stride = max(width, height) * _FLICK_SHARE
        end = Point(x + round(stride * across), y + round(stride * down))
        await self.touch([Stroke(Point(x, y), end, move_ms=50)])

    async def press_alert_button(self, label: str, *, accept: bool) -> None:
        action = "accept" if accept else "dismiss"
        await self.wire.mobile("alert", {"action": action, "buttonLabel": label})

    async def shake(self) -> None:
        with where_supported():
            await self.wire.mobile("shake")

    async def clear_keychain(self) -> None:
        with where_supported():
            await self.wire.mobile("clearKeychains")

    async def _position(self) -> object:
        return await self.wire.mobile("getSimulatedLocation", read=True)

    async def set_position(self, place: Place) -> Place:
        point = {"latitude": place.latitude, "longitude": place.longitude}
        await self.wire.mobile("setSimulatedLocation", point)
        return Place(**point)

    async def reset_position(self) -> None:
        await self.wire.mobile("resetSimulatedLocation")

    async def read_permissions(self, app_id: str, kind: str | None, service: str | None) -> str:
        if service is None:
            raise self.missing("service")
        with where_supported():
            arguments = {"bundleId": app_id, "service": service}
            return str(await self.wire.mobile("getPermission", arguments, read=True))

    async def change_permissions(self, app_id: str, change: PermissionChange) -> Outcome[list[str]]:
        if not (access := change.access):
            raise self.missing("access")
        with where_supported():
            await self.wire.mobile("setPermission", {"bundleId": app_id, "access": access})
        if "all" in access or not _READABLE_STATES.issuperset(map(str.lower, access.values())):
            return Outcome(Verdict.UNCHECKED)

        async def unchanged() -> list[str]:
            now = {name: await self.read_permissions(app_id, None, name) for name in access}
            return [f"{name} is {now[name]}" for name in now if now[name] != access[name].lower()]

        return await expect(
            unchanged,
            [],
            lambda states: f"The change was accepted, but {' and '.join(states)}. Try again.",
        )

    async def reset_permission(self, service: str) -> None:
        resource = int(service) if service.lstrip("-").isdigit() else service
        with where_supported():
            await self.wire.mobile("resetPermission", {"service": resource})
