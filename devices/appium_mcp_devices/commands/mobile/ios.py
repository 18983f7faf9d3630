"""The XCUITest driver's commands. On a simulator, files and processes are the Mac's."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from selenium.webdriver.remote.command import Command

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.commands.answers import AppInFront, parse_answer
from appium_mcp_devices.commands.key_names import KEYBOARD_KEYS, Key
from appium_mcp_devices.commands.mobile.base import (
    App,
    AppKind,
    LaunchArguments,
    MobilePlatform,
    PermissionChange,
    Place,
    require_plain_path,
)
from appium_mcp_devices.commands.outcomes import unsupported, where_supported
from appium_mcp_devices.verdicts import Outcome, Verdict, read_back
from appium_mcp_devices.webdriver import Refused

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


class Ios(MobilePlatform):
    app_argument = link_app_argument = "bundleId"
    app_kinds = ("User", "System")
    battery_states: ClassVar = {1: "unplugged", 2: "charging", 3: "full"}

    @property
    def hides_clipboard(self) -> bool:
        return not self.session.device.is_ios_simulator

    async def list_apps(self, kind: AppKind) -> list[App]:
        """A simulator lists none."""
        arguments = {"applicationType": kind, "returnAttributes": _APP_FACTS}
        with where_supported():
            found = await self.driver.mobile("listApps", arguments, read=True)
        return [
            App(
                key,
                str(each.get("CFBundleDisplayName") or each.get("CFBundleName") or ""),
                str(each.get("CFBundleVersion")),
            )
            for key, each in parse_answer(found, dict[str, dict[str, object]]).items()
        ]

    async def app_in_front(self) -> object:
        return parse_answer(await self.driver.mobile("activeAppInfo", read=True), AppInFront).id

    async def install(self, url: str, seconds: float) -> None:
        arguments = {"app": url, "timeoutMs": int(seconds * 1000)}
        await self.driver.mobile("installApp", arguments, timeout=seconds)

    async def launch(self, app_id: str, arguments: LaunchArguments) -> None:
        # The agent only brings a running app to the front, and drops the arguments.
        await self.driver.mobile("terminateApp", {"bundleId": app_id})
        launch = {"bundleId": app_id, "arguments": launch_words(arguments)}
        await self.driver.mobile("launchApp", launch)

    def safe_link(self, url: str) -> str:
        return url

    async def open_link(self, url: str, app_id: str | None, wait: bool | None) -> None:
        await self.driver.mobile("deepLink", {"url": url, "bundleId": app_id})

    def check_path(self, path: str, *, pulling: bool) -> None:
        device = self.session.device
        if device.may_be_simulator(self.session.platform) and not device.allow_install:
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                "A simulator's files are the Mac's. Ask the operator to set allow_install = true "
                f"for '{device.name}' in the inventory.",
            )
        require_plain_path(path, _PATH.fullmatch(path), "@com.example.app:documents/a.txt")

    def recording_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        own = {name: options[name] for name in options.keys() & _RECORDING_OPTIONS}
        return own if own.keys() & {"videoType", "hardwareAcceleration"} else _PLAYABLE | own

    async def press_key(self, key: Key | None, code: int | None, *, long: bool) -> str:
        if key is None:
            raise unsupported(self.session, "'keyCode'", "Give 'key'.")
        if key in ("BACK", "APP_SWITCH"):
            raise unsupported(self.session, f"The {key} key", "Use appium_gesture back, or HOME.")
        if key in KEYBOARD_KEYS:
            await self._type_key(key)
            return key
        name, seconds = key.lower().replace("_", ""), _LONG_PRESS_SECONDS if long else None
        with where_supported():
            await self.driver.mobile("pressButton", {"name": name, "durationSeconds": seconds})
        return key

    async def _type_key(self, key: str) -> None:
        try:
            await self.driver.execute(Command.W3C_GET_ACTIVE_ELEMENT)
        except Refused as error:
            if error.code != ErrorCode.ELEMENT_NOT_FOUND:
                raise
            raise CallError(
                error.code, f"No field has the focus, so {key} was not pressed. Tap a field first."
            ) from None
        strokes = [{"type": way, "value": KEYBOARD_KEYS[key]} for way in ("keyDown", "keyUp")]
        keyboard = {"type": "key", "id": "keyboard", "actions": strokes}
        await self.driver.execute(Command.W3C_ACTIONS, {"actions": [keyboard]})

    async def hide_keyboard(self, keys: Sequence[str] | None) -> None:
        """iOS has no command for it, and the driver's presses a key, which may send a form.

        So that is done only when `keys` are named. Otherwise two short swipes, as in Maestro, tell
        a list or a form that its user has moved on.
        """
        if keys:
            await self.driver.mobile("hideKeyboard", {"keys": keys})
            return
        for turn, (across, down) in enumerate(_KEYBOARD_SWIPES):
            if not await self._keeps_keyboard(patiently=turn > 0):
                return
            window = parse_answer(
                await self.driver.execute(Command.GET_WINDOW_RECT), dict[str, float]
            )
            await self._flick(window["width"], window["height"], across, down)

    async def _keeps_keyboard(self, *, patiently: bool) -> bool:
        if patiently:
            await self.session.pause(_KEYBOARD_SLIDE_SECONDS)
        return bool(await self.driver.mobile("isKeyboardShown", read=True))

    async def _flick(self, width: float, height: float, across: float, down: float) -> None:
        # On a phone that lies on its side, the centre is on the keys.
        x, y = round(width / 2), round(height / (2 if height > width else 4))
        stride = max(width, height) * _FLICK_SHARE
        end = {"x": x + round(stride * across), "y": y + round(stride * down)}
        moves = [
            {"type": "pointerMove", "duration": 0, "x": x, "y": y},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerMove", "duration": 50, **end},
            {"type": "pointerUp", "button": 0},
        ]
        finger = {"type": "pointer", "id": "finger1", "parameters": {"pointerType": "touch"}}
        await self.driver.execute(Command.W3C_ACTIONS, {"actions": [{**finger, "actions": moves}]})

    async def press_alert_button(self, label: str, *, accept: bool) -> None:
        action = "accept" if accept else "dismiss"
        await self.driver.mobile("alert", {"action": action, "buttonLabel": label})

    async def shake(self) -> None:
        with where_supported():
            await self.driver.mobile("shake")

    async def clear_keychain(self) -> None:
        with where_supported():
            await self.driver.mobile("clearKeychains")

    async def appearance(self) -> str:
        found = await self.driver.mobile("getAppearance", read=True)
        if (style := parse_answer(found, dict[str, str]).get("style", "")) not in ("light", "dark"):
            raise CallError(ErrorCode.NOT_SUPPORTED, "This device does not tell its appearance.")
        return style

    async def set_appearance(self, dark: bool | str) -> None:
        style = dark if isinstance(dark, str) else "dark" if dark else "light"
        await self.driver.mobile("setAppearance", {"style": style})

    async def read_position(self) -> object:
        return await self.driver.mobile("getSimulatedLocation", read=True)

    async def set_position(self, place: Place) -> Place:
        point = {"latitude": place.latitude, "longitude": place.longitude}
        await self.driver.mobile("setSimulatedLocation", point)
        return Place(**point)

    async def reset_position(self) -> None:
        await self.driver.mobile("resetSimulatedLocation")

    async def read_permissions(self, app_id: str, kind: str | None, service: str | None) -> str:
        if service is None:
            raise self.missing("service")
        with where_supported():
            arguments = {"bundleId": app_id, "service": service}
            return str(await self.driver.mobile("getPermission", arguments, read=True))

    async def change_permissions(self, app_id: str, change: PermissionChange) -> Outcome[list[str]]:
        if not (access := change.access):
            raise self.missing("access")
        with where_supported():
            await self.driver.mobile("setPermission", {"bundleId": app_id, "access": access})
        if "all" in access or not _READABLE_STATES.issuperset(map(str.lower, access.values())):
            return Outcome(Verdict.UNCHECKED)

        async def unchanged() -> list[str]:
            now = {name: await self.read_permissions(app_id, None, name) for name in access}
            return [f"{name} is {now[name]}" for name in now if now[name] != access[name].lower()]

        return await read_back(
            unchanged,
            lambda states: Verdict.of(not states),
            lambda states: f"The change was accepted, but {' and '.join(states)}. Try again.",
        )

    async def reset_permission(self, service: str) -> None:
        resource = int(service) if service.lstrip("-").isdigit() else service
        with where_supported():
            await self.driver.mobile("resetPermission", {"service": resource})
