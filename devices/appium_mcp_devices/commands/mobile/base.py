"""What each mobile platform has to say and to do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.commands.key_names import Key
from appium_mcp_devices.commands.outcomes import unsupported
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Outcome

AppKind = Literal["User", "System"]
LaunchArguments = Mapping[str, bool | int | float | str]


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


class MobilePlatform(ABC):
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

    def __init__(self, session: Session) -> None:
        self.session = session
        self.driver = session.driver

    @property
    def hides_clipboard(self) -> bool:
        """From all but the app in front."""
        return False

    @abstractmethod
    async def list_apps(self, kind: AppKind) -> list[App]: ...

    @abstractmethod
    async def app_in_front(self) -> object: ...

    @abstractmethod
    async def install(self, url: str, seconds: float) -> None: ...

    @abstractmethod
    async def launch(self, app_id: str, arguments: LaunchArguments) -> None: ...

    @abstractmethod
    def safe_link(self, url: str) -> str: ...

    @abstractmethod
    async def open_link(self, url: str, app_id: str | None, wait: bool | None) -> None: ...

    @abstractmethod
    def check_path(self, path: str, *, pulling: bool) -> None: ...

    @abstractmethod
    def recording_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Those of them that are its own, with its defaults."""

    @abstractmethod
    async def press_key(self, key: Key | None, code: int | None, *, long: bool) -> str:
        """Returns what was pressed."""

    @abstractmethod
    async def hide_keyboard(self, keys: Sequence[str] | None) -> None: ...

    @abstractmethod
    async def press_alert_button(self, label: str, *, accept: bool) -> None: ...

    @abstractmethod
    async def read_position(self) -> object: ...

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
        raise unsupported(self.session, "Resetting a permission", "Revoke it with update.")

    async def shake(self) -> None:
        raise unsupported(self.session, "Shaking", "Only an iOS simulator can be shaken.")

    async def clear_keychain(self) -> None:
        raise unsupported(self.session, "Clearing the keychain", "Clear the app's data instead.")

    @abstractmethod
    async def appearance(self) -> str: ...

    @abstractmethod
    async def set_appearance(self, dark: bool | str) -> None:
        """Also takes what `appearance` gave."""

    async def airplane_mode(self) -> bool:
        raise unsupported(self.session, "Airplane mode", "Use the Settings app.")

    async def set_airplane_mode(self, on: bool) -> None:
        raise unsupported(self.session, "Airplane mode", "Use the Settings app.")

    async def open_notifications(self) -> None:
        raise unsupported(self.session, "Opening notifications", "Swipe down from the top edge.")

    def missing(self, argument: str) -> CallError:
        message = f"On {self.session.platform}, '{argument}' is required."
        return CallError(ErrorCode.INVALID_ARGUMENTS, message)


def require_plain_path(path: str, fits: object, example: str) -> None:
    if not fits or ".." in path.split("/"):
        message = f"'remotePath' must name a file as in {example}, and have no '..' in it."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message)
