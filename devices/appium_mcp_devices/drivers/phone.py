"""What Appium's mobile drivers can do with a device. What they spell alike is written here."""

import asyncio
import base64
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, Literal

from appium.webdriver.mobilecommand import MobileCommand
from pydantic import BaseModel
from selenium.webdriver.remote.command import Command

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.allowed import APP_ID
from appium_mcp_devices.drivers.driver import Driver
from appium_mcp_devices.screen.geometry import Point
from appium_mcp_devices.system_apps import spare_agents
from appium_mcp_devices.verdicts import Outcome
from appium_mcp_devices.webdriver import parse_answer, where_supported
from appium_mcp_devices.webdriver.replies import decoded

AppKind = Literal["User", "System"]
LaunchArguments = Mapping[str, bool | int | float | str]


NATIVE = "NATIVE_APP"
MAX_ID_LENGTH = 255


class AppState(IntEnum):
    NOT_INSTALLED = 0
    NOT_RUNNING = 1
    RUNNING_IN_BACKGROUND_SUSPENDED = 2
    RUNNING_IN_BACKGROUND = 3
    RUNNING_IN_FOREGROUND = 4

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True, slots=True)
class Battery:
    percent: int | None
    """None on a simulator, which has no battery."""
    state: str


class _BatteryInfo(BaseModel):
    level: float = -1
    state: int | None


class _Context(BaseModel):
    id: str


@dataclass(frozen=True, slots=True)
class App:
    id: str
    name: str
    """Empty on Android, whose driver lists no names."""
    version: str


@dataclass(frozen=True, slots=True)
class Place:
    latitude: float
    longitude: float
    altitude: float | None = None


@dataclass(frozen=True, slots=True)
class PermissionChange:
    """`access` is for iOS, and the rest for Android."""

    permissions: Sequence[str] | None
    action: str | None
    target: str | None
    access: Mapping[str, str] | None


class Phone(Driver, ABC):
    app_argument: ClassVar[str]
    link_app_argument: ClassVar[str]
    """The name under which its `mobile:` methods take an app's id."""
    app_kinds: ClassVar[Sequence[AppKind]]
    """The kinds that have to be listed in order to have every app."""
    battery_states: ClassVar[Mapping[int, str]]
    restarts_services: ClassVar[bool] = False
    """A stopped app may be back in the background at once."""
    hides_app_behind_prompts: ClassVar[bool] = False
    """An app counts as in the background while the system asks about its permissions."""
    can_keep_app_data: ClassVar[bool] = False
    reports_late_position: ClassVar[bool] = False
    """It gives its last fix until a new one comes, which takes seconds."""

    @property
    def hides_clipboard(self) -> bool:
        """From all but the app in front."""
        return False

    # Apps

    @abstractmethod
    async def list_apps(self, kind: AppKind) -> list[App]: ...

    async def app_in_front(self) -> str | None:
        """None where no app has the focus, as on Android while the screen is off."""
        found = await self._app_in_front()
        return found if isinstance(found, str) and APP_ID.fullmatch(found) else None

    @abstractmethod
    async def _app_in_front(self) -> object: ...

    async def app_state(self, app_id: str) -> AppState:
        return parse_answer(await self._for_app("queryAppState", app_id, read=True), AppState)

    async def is_installed(self, app_id: str) -> bool:
        return parse_answer(await self._for_app("isAppInstalled", app_id, read=True), bool)

    async def activate(self, app_id: str) -> None:
        await self._for_app("activateApp", app_id)

    async def background(self, seconds: float = -1) -> None:
        """With negative seconds the app stays there, and the home screen shows."""
        timeout = self.wire.timeouts.command + max(seconds, 0)
        await self.wire.mobile("backgroundApp", {"seconds": seconds}, timeout=timeout)

    async def stop(self, app_id: str) -> bool:
        """False if it was not running."""
        spare_agents(app_id)
        return bool(await self._for_app("terminateApp", app_id))

    async def clear(self, app_id: str) -> bool:
        """False where a simulator found no data to clear."""
        spare_agents(app_id)
        return await self._for_app("clearApp", app_id) is not False

    async def remove(self, app_id: str, *, keep_data: bool) -> None:
        await self._for_app(
            "removeApp", app_id, keepData=(keep_data and self.can_keep_app_data) or None
        )

    async def _for_app(self, method: str, app_id: str, *, read: bool = False, **more: Any) -> Any:
        arguments = {self.app_argument: checked_id(app_id), **more}
        return await self.wire.mobile(method, arguments, read=read)

    @abstractmethod
    async def install(self, url: str, seconds: float) -> None: ...

    @abstractmethod
    async def launch(self, app_id: str, arguments: LaunchArguments) -> None: ...

    def safe_link(self, url: str) -> str:
        return url

    @abstractmethod
    async def open_link(self, url: str, app_id: str | None, wait: bool | None) -> None: ...

    # Files, the clipboard and recordings

    @abstractmethod
    def check_path(self, path: str, *, pulling: bool) -> None: ...

    async def push_file(self, path: str, data: bytes) -> None:
        payload = await asyncio.to_thread(lambda: base64.b64encode(data).decode())
        arguments = {"remotePath": path, "payload": payload}
        await self.wire.mobile("pushFile", arguments, timeout=self.wire.timeouts.start)

    async def pull_file(self, path: str) -> bytes:
        arguments, timeout = {"remotePath": path}, self.wire.timeouts.start
        payload = await self.wire.mobile("pullFile", arguments, read=True, timeout=timeout)
        return await asyncio.to_thread(decoded, payload)

    async def delete_file(self, path: str) -> None:
        await self.wire.mobile("deleteFile", {"remotePath": path})

    async def clipboard(self) -> str:
        encoded = await self.wire.mobile("getClipboard", read=True)
        return decoded(encoded or "").decode(errors="replace")

    async def set_clipboard(self, text: str) -> None:
        content = base64.b64encode(text.encode()).decode()
        await self.wire.mobile("setClipboard", {"content": content, "contentType": "plaintext"})

    async def start_recording(self, options: Mapping[str, Any]) -> None:
        body = {"options": {**options, "forceRestart": True}}
        with where_supported():
            await self.wire.execute(MobileCommand.START_RECORDING_SCREEN, body)

    async def stop_recording(self) -> bytes:
        body: dict[str, Any] = {"options": {}}
        timeout = self.wire.timeouts.start
        video = await self.wire.execute(MobileCommand.STOP_RECORDING_SCREEN, body, timeout=timeout)
        return await asyncio.to_thread(decoded, video or "")

    @abstractmethod
    def recording_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Those of them that are its own, with its defaults."""

    # The screen and the keys

    async def window_size(self) -> tuple[int, int]:
        return await self._outer_size()

    async def is_off_screen(self, point: Point) -> bool:
        """Neither agent says so. In a web view the window is only a part of the screen."""
        width, height = await self.window_size()
        return (point.x > width or point.y > height) and await self.context() == NATIVE

    async def orientation(self) -> str:
        return str(await self.wire.execute(Command.GET_SCREEN_ORIENTATION))

    async def rotate(self, orientation: str) -> None:
        await self.wire.execute(Command.SET_SCREEN_ORIENTATION, {"orientation": orientation})

    async def context(self) -> str:
        return str(await self.wire.execute(MobileCommand.GET_CURRENT_CONTEXT) or NATIVE)

    async def contexts(self) -> list[str]:
        found = parse_answer(await self.wire.execute(MobileCommand.CONTEXTS), list[str | _Context])
        # With the capability fullContextList, iOS gives objects.
        return [each if isinstance(each, str) else each.id for each in found]

    async def switch_context(self, name: str) -> None:
        """Only to one that is listed: the Android driver builds shell commands from the name."""
        available = [NATIVE] if name == NATIVE else await self.contexts()
        if name not in available:
            raise CallError(
                ErrorCode.INVALID_ARGUMENTS,
                f"'context' must be one of {', '.join(available)}. "
                "A web view is listed once it has loaded, if the app lets it be debugged.",
            )
        await self.wire.execute(MobileCommand.SWITCH_TO_CONTEXT, {"name": name})

    async def is_locked(self) -> bool:
        return bool(await self.wire.mobile("isLocked", read=True))

    async def lock(self, seconds: int | None) -> None:
        """With `seconds`, the driver unlocks the screen again before it answers."""
        timeout = self.wire.timeouts.command + (seconds or 0)
        await self.wire.mobile("lock", {"seconds": seconds}, timeout=timeout)

    async def unlock(self) -> None:
        await self.wire.mobile("unlock")

    async def is_keyboard_shown(self) -> bool:
        return bool(await self.wire.mobile("isKeyboardShown", read=True))

    @abstractmethod
    async def press_key(self, key: str | None, code: int | None, *, long: bool) -> str:
        """Returns what was pressed."""

    @abstractmethod
    async def hide_keyboard(self, keys: Sequence[str] | None) -> None: ...

    @abstractmethod
    async def press_alert_button(self, label: str, *, accept: bool) -> None: ...

    # The device

    async def info(self) -> dict[str, Any]:
        return parse_answer(await self.wire.mobile("deviceInfo", read=True), dict[str, Any])

    async def battery(self) -> Battery:
        found = parse_answer(await self.wire.mobile("batteryInfo", read=True), _BatteryInfo)
        percent = round(found.level * 100) if 0 <= found.level <= 1 else None
        return Battery(percent, self.battery_states.get(found.state or 0, "unknown"))

    async def is_throttled(self) -> bool:
        """Whether it says that it is slowing down in order to cool."""
        return False

    async def time(self, pattern: str | None) -> str:
        return str(await self.wire.mobile("getDeviceTime", {"format": pattern}, read=True))

    async def position(self) -> Place | None:
        """iOS tells only a simulated location, and None where none is set."""
        with where_supported():
            found = await self._position()
        if parse_answer(found or {}, dict[str, object]).get("latitude") is None:
            return None
        place = parse_answer(found, Place)
        # The Android driver writes zero as the smallest float above it.
        altitude = None if place.altitude is None else round(place.altitude, 12)
        return Place(round(place.latitude, 12), round(place.longitude, 12), altitude)

    @abstractmethod
    async def _position(self) -> object: ...

    @abstractmethod
    async def set_position(self, place: Place) -> Place:
        """Returns what was set."""

    @abstractmethod
    async def reset_position(self) -> None: ...

    @abstractmethod
    async def read_permissions(
        self, app_id: str, kind: str | None, service: str | None
    ) -> list[str] | str: ...

    @abstractmethod
    async def change_permissions(
        self, app_id: str, change: PermissionChange
    ) -> Outcome[list[str]]: ...

    async def reset_permission(self, service: str) -> None:
        raise self.unsupported("Resetting a permission", "Revoke it with update.")

    async def shake(self) -> None:
        raise self.unsupported("Shaking", "Only an iOS simulator can be shaken.")

    async def clear_keychain(self) -> None:
        raise self.unsupported("Clearing the keychain", "Clear the app's data instead.")

    async def open_notifications(self) -> None:
        raise self.unsupported("Opening notifications", "Swipe down from the top edge.")

    def missing(self, argument: str) -> CallError:
        message = f"On {self.record.platform}, '{argument}' is required."
        return CallError(ErrorCode.INVALID_ARGUMENTS, message)


def require_plain_path(path: str, fits: object, example: str) -> None:
    if not fits or ".." in path.split("/"):
        message = f"'remotePath' must name a file as in {example}, and have no '..' in it."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message)


def checked_id(app_id: str) -> str:
    """The Android driver puts an id into a device shell as it is."""
    app_id = app_id.strip()
    if len(app_id) > MAX_ID_LENGTH or not APP_ID.fullmatch(app_id):
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            "'id' must be a package or bundle id, such as com.example.app.",
            for_agents="See the ids with appium_app_lifecycle list.",
        )
    return app_id
