"""What a holder leaves on a phone once the reset has run, and what may be done about it.

The same caller may have the phone with its leftovers. Before a different one gets it they are
erased, and where the lab may not erase them the phone is kept until an admin chooses.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from pydantic import BaseModel

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.webdriver.driver import Guard
from appium_mcp_store import Store, key_part
from appium_mcp_store.records import parse, update

LEFTOVERS = "pool/left/"
CHOICES = "pool/choice/"
EVERYWHERE = "everywhere"
MAX_ITEMS = 2000
SPARED_DATA = "the data that was left by uninstalling "
"""Before an app's id. Android gives that data to the next build that is installed."""
AFTER_BACKUP = "whatever was left after the backup of "
UNKNOWN_HOLDER = "an unknown holder"
"""No caller is this owner, so its leftovers keep a phone from all of them."""

Choice = Literal["erase", "share"]
ChoiceOf = Callable[[str], Choice | None]
"""What an admin has chosen, once and for all, for an app or a lasting change on one phone."""


class AppLeft(BaseModel, frozen=True):
    typed: bool = False
    """Text was entered into it. Taps alone are erased where that is allowed, and keep no phone."""
    build: bool = False
    """The holder installed it over another build."""
    holders_own: bool = False
    """Nobody else's data is in it: the holder installed it, or named it on a listed phone."""


class Leftovers(BaseModel, frozen=True):
    device_key: str
    device: str
    host: str
    platform: Platform
    udid: str | None
    owner: str
    since: float
    apps: dict[str, AppLeft] = {}
    files: dict[str, str | None] = {}
    """By path: the hash of what was there before, since a push that was noted may not have run."""
    lasting: dict[str, None] = {}
    """Changes that no driver can undo, in words for an admin."""
    stuck: dict[str, str] = {}
    """By app or path: why it could not be erased."""

    @property
    def key(self) -> str:
        return LEFTOVERS + self.device_key

    @property
    def items(self) -> list[str]:
        return [*self.files, *self.apps, *self.lasting]

    @property
    def spared_apps(self) -> set[str]:
        return {i.removeprefix(SPARED_DATA) for i in self.lasting if i.startswith(SPARED_DATA)}

    def kind_of(self, item: str) -> Literal["file", "build", "app data", "change"]:
        if app := self.apps.get(item):
            return "build" if app.build else "app data"
        return "file" if item in self.files else "change"

    def adding(self, **more: object) -> "Leftovers":
        return self.model_copy(update={n: getattr(self, n) | each for n, each in more.items()})

    def with_app(self, app_id: str, **facts: bool) -> "Leftovers":
        """A fact that is true stays so."""
        true = {name: True for name, fact in facts.items() if fact}
        return self.adding(apps={app_id: self.apps.get(app_id, AppLeft()).model_copy(update=true)})

    def without(self, items: Iterable[str]) -> "Leftovers":
        gone = set(items)
        return self.model_copy(
            update={
                name: {item: v for item, v in getattr(self, name).items() if item not in gone}
                for name in ("apps", "files", "lasting", "stuck")
            }
        )


@dataclass(frozen=True, slots=True)
class Plan:
    """What must happen before a different caller gets the phone. The rest is shared."""

    erase: tuple[str, ...]
    keeping: tuple[str, ...]
    """These keep the phone for its last holder."""


def is_listed_in(patterns: Iterable[str], app_id: str) -> bool:
    return any(fnmatchcase(app_id, pattern) for pattern in patterns)


def operator_lets_erase(app_id: str, device: Device, choice_of: ChoiceOf) -> bool:
    return is_listed_in(device.clear_data, app_id) or choice_of(app_id) == "erase"


def plan_for(left: Leftovers, device: Device, choice_of: ChoiceOf) -> Plan:
    erase: list[str] = []
    keeping: list[str] = []
    for item in left.items:
        app, is_shared = left.apps.get(item), is_listed_in(device.keep_data, item)
        if choice_of(item) == "share" or (app and is_shared and not app.build):
            continue
        may_erase = item in left.files or (
            app is not None
            and (
                operator_lets_erase(item, device, choice_of) or (app.holders_own and not is_shared)
            )
        )
        if may_erase and item not in left.stuck:
            erase.append(item)
        elif app is None or app.typed or app.build:
            keeping.append(item)
    return Plan(tuple(erase), tuple(keeping))


def choice_key(scope: str, item: str) -> str:
    """`scope` is a device's key, or EVERYWHERE."""
    return f"{CHOICES}{key_part(scope)}/{key_part(item)}"


def choices_on(device_key: str, stored: Callable[[str], str | None]) -> ChoiceOf:
    def choice_of(item: str) -> "Choice | None":  # Unquoted, it would be worked out at every call.
        found = stored(choice_key(device_key, item)) or stored(choice_key(EVERYWHERE, item))
        return "erase" if found == "erase" else "share" if found else None

    return choice_of


@dataclass(frozen=True, slots=True)
class LeftoverRecord:
    """One phone's leftovers in the store, for whoever has its lease."""

    store: Store
    empty: Callable[[], Leftovers]
    """As this holder's would start."""
    device_key: str
    guard: Guard
    choice_of: ChoiceOf

    async def get(self) -> Leftovers:
        stored = await self.store.get(LEFTOVERS + self.device_key, cached=True)
        return parse(Leftovers, stored) or self.empty()

    async def add(self, **more: object) -> None:
        await self._change(lambda left: left.adding(**more))

    async def note_app(self, app_id: str, **facts: bool) -> None:
        await self._change(lambda left: left.with_app(app_id, **facts))

    async def forget(self, *items: str) -> None:
        await self._change(lambda left: left.without(items))

    async def _change(self, edit: Callable[[Leftovers], Leftovers]) -> None:
        def edited(stored: Leftovers | None) -> Leftovers | None:
            after = edit(before := stored or self.empty())
            if len(after.items) > max(MAX_ITEMS, len(before.items)):
                raise CallError(
                    ErrorCode.TOO_LARGE,
                    f"You have left {MAX_ITEMS} files and apps on this phone, which is as many as "
                    "the lab can clean up after. Delete some of the files that you pushed.",
                )
            if len(after.items) > len(before.items) and before.owner != UNKNOWN_HOLDER:
                after = after.model_copy(update={"owner": self.empty().owner})
            return after if after.items else None

        # After the read: a process that has lost the phone must not overwrite the next holder.
        key = LEFTOVERS + self.device_key
        await update(self.store, key, Leftovers, edited, before_commit=self.guard)
