"""The settings of a phone that a holder can change, such as dark mode: one record for each.

What its commands leave, how the fence takes them, the reset and the tools all follow from that.
Commands are named as `SentCommand` names them.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.drivers.phone import Phone
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.webdriver import parse_answer, unless_refused
from appium_mcp_devices.webdriver.connection import GET_INPUT_METHOD, SET_INPUT_METHOD

Parameters = Mapping[str, Any]
_Verb = Callable[..., Awaitable[Any]]
_CHARGING_STATES = (2, 5)


@dataclass(frozen=True)
class Setting:
    name: str
    changed_by: str
    """The commands, with spaces between them."""
    read: _Verb | None
    """None where no driver can tell. It is then put back to what a new device has."""
    write: _Verb
    """Both take the phone, and the words that follow the setting's name, such as an app's id."""
    only_if: Callable[[str, Parameters], object] = lambda command, given: True
    """For a command that has other uses too."""
    subjects: Callable[[Parameters], Iterable[str]] | None = None
    """Where a phone has many of it, the words for each one that a command changes."""

    def changes(self, command: str, given: Parameters) -> list[str]:
        """The full names of what one of its commands changes."""
        if not self.only_if(command, given):
            return []
        return [f"{self.name} {s}" for s in self.subjects(given)] if self.subjects else [self.name]


@dataclass(frozen=True)
class Switch:
    """The `mobile:` command that turns a mode on one platform."""

    method: str
    argument: str
    off_and_on: tuple[object, object]
    about: Mapping[str, str] = field(default_factory=dict)
    """The arguments that name the mode, where the command has several."""

    def arguments(self, value: object) -> dict[str, object]:
        return {**self.about, self.argument: value}

    def is_used_by(self, script: str, given: Parameters) -> bool:
        named = [word in str(given.get(name)).lower() for name, word in self.about.items()]
        return script == f"mobile: {self.method}" and all(named or [self.argument in given])


@dataclass(frozen=True, kw_only=True)
class Mode(Setting):
    """One that the tools turn on and off. Its commands do not depend on the app in front."""

    read_by: str
    switches: Mapping[Platform, Switch]
    """On each platform that has it."""

    async def is_on(self, phone: Phone) -> bool | None:
        """None for neither, as Android's `auto` is."""
        assert self.read
        off, on = _switch_of(phone, self.name, self.switches).off_and_on
        return {off: False, on: True}.get(await self.read(phone))

    async def turn(self, phone: Phone, on: bool) -> None:
        await self.write(phone, _switch_of(phone, self.name, self.switches).off_and_on[on])


def _switch_of(phone: Phone, mode: str, switches: Mapping[Platform, Switch]) -> Switch:
    if switch := switches.get(phone.record.platform):
        return switch
    raise phone.unsupported(f"{mode.capitalize()} mode", "Use the Settings app.")


def _reads(method: str, *path: str, **arguments: object) -> _Verb:
    async def read(phone: Phone) -> Any:
        found = await phone.wire.mobile(method, arguments, read=True)
        for name in path:
            found = parse_answer(found, dict[str, Any]).get(name)
        return parse_answer(found, bool | int | float | str)

    return read


def _writes(method: str, name: str) -> _Verb:
    return lambda phone, value: phone.wire.mobile(method, {name: value})


def _sends(method: str, **arguments: object) -> _Verb:
    return lambda phone, _: phone.wire.mobile(method, arguments)


def _either(*, android: _Verb, ios: _Verb) -> _Verb:
    verbs = {Platform.ANDROID: android, Platform.IOS: ios}
    return lambda phone, *words: verbs[phone.record.platform](phone, *words)


def _radio(name: str) -> tuple[str, _Verb, _Verb]:
    """A change of one may switch the others."""
    commands = "setConnectivity network_connection toggle_airplane_mode toggle_wifi toggle_data"
    read = _reads("getConnectivity", name, services=name)
    return commands, read, _writes("setConnectivity", name)


async def _appearance(phone: Phone) -> str:
    found = await phone.wire.mobile("getAppearance", read=True)
    if (style := parse_answer(found, dict[str, str]).get("style", "")) not in ("light", "dark"):
        raise CallError(ErrorCode.NOT_SUPPORTED, "This device does not tell its appearance.")
    return style


def _is_about_the_night(command: str, given: Parameters) -> bool:
    return command != "setUiMode" or str(given.get("mode")).strip("' ").lower() == "night"


def _inner(given: Parameters, name: str) -> Parameters:
    return inner if isinstance(inner := given.get(name), dict) else {}


async def _is_charging(phone: Phone) -> str:
    return "on" if await _reads("batteryInfo", "state")(phone) in _CHARGING_STATES else "off"


async def _battery_percent(phone: Phone) -> int:
    return round(100 * parse_answer(await _reads("batteryInfo", "level")(phone), float))


async def _has_bluetooth_on(phone: Phone) -> bool:
    return "ON" in str(await _reads("deviceInfo", "bluetooth", "state")(phone))


async def _granted(phone: Phone, app_id: str) -> list[str] | None:
    if not await phone.is_installed(app_id):
        return None
    return sorted(await phone.read_permissions(app_id, "granted", None))


async def _grant_exactly(phone: Phone, app_id: str, granted: list[str]) -> None:
    now = set(await _granted(phone, app_id) or ())
    for action, names in (("revoke", now - set(granted)), ("grant", set(granted) - now)):
        if names:
            arguments = {"permissions": sorted(names), "appPackage": app_id, "action": action}
            await phone.wire.mobile("changePermissions", arguments)


async def _access(phone: Phone, app_id: str, service: str) -> object:
    if not await phone.is_installed(app_id):
        return None
    # A simulator can set more services than it can read.
    return await unless_refused(phone.read_permissions(app_id, None, service)) or "unset"


def _mode(
    name: str, changed_by: str, read: _Verb, switches: Mapping[Platform, Switch], **more: Any
) -> Mode:
    def write(phone: Phone, value: object) -> Awaitable[Any]:
        switch = _switch_of(phone, name, switches)
        return phone.wire.mobile(switch.method, switch.arguments(value))

    return Mode(name, changed_by, read, write, switches=switches, **more)


DARK_MODE = _mode(
    "dark",
    "setUiMode setAppearance",
    _either(android=_reads("getUiMode", mode="night"), ios=_appearance),
    {
        Platform.ANDROID: Switch("setUiMode", "value", ("no", "yes"), {"mode": "night"}),
        Platform.IOS: Switch("setAppearance", "style", ("light", "dark")),
    },
    only_if=_is_about_the_night,
    read_by="getUiMode getAppearance",
)
AIRPLANE_MODE = _mode(
    "airplane",
    *_radio("airplaneMode")[:2],
    {Platform.ANDROID: Switch("setConnectivity", "airplaneMode", (False, True))},
    read_by="getConnectivity",
)
MODES = (DARK_MODE, AIRPLANE_MODE)

_ALL = (
    # In the order in which they are put back: leaving airplane mode switches the other radios.
    *MODES,
    Setting("wifi", *_radio("wifi")),
    Setting("data", *_radio("data")),
    Setting(
        "bluetooth",
        "bluetooth",
        _has_bluetooth_on,
        lambda phone, on: phone.wire.mobile("bluetooth", {"action": "enable" if on else "disable"}),
        only_if=lambda _, given: given.get("action") != "unpairAll",
    ),
    Setting(
        "gps", "toggleGps toggle_location_services", _reads("isGpsEnabled"), _sends("toggleGps")
    ),
    Setting(
        "input method",
        "ime/activate ime/deactivate",
        lambda phone: phone.wire.execute(GET_INPUT_METHOD),
        lambda phone, name: phone.wire.execute(SET_INPUT_METHOD, {"engine": name}),
    ),
    Setting(
        "voiceover",
        "enableVoiceOver disableVoiceOver",
        _reads("isVoiceOverEnabled", "enabled"),
        lambda phone, on: phone.wire.mobile("enableVoiceOver" if on else "disableVoiceOver"),
    ),
    Setting(
        "biometrics",
        "enrollBiometric simulator/toggle_touch_id_enrollment",
        _reads("isBiometricEnrolled"),
        _writes("enrollBiometric", "isEnabled"),
    ),
    Setting(
        "contrast",
        "setIncreaseContrast",
        _reads("getIncreaseContrast"),
        _writes("setIncreaseContrast", "increaseContrast"),
    ),
    Setting(
        "text size", "setContentSize", _reads("contentSize"), _writes("setContentSize", "size")
    ),
    # Of the driver's settings, this one changes a simulator itself.
    Setting(
        "reduce motion",
        "settings",
        None,
        lambda phone, _: phone.update_settings({"reduceMotion": False}),
        only_if=lambda _, given: "reduceMotion" in _inner(given, "settings"),
    ),
    Setting("charger", "powerAc power_ac", _is_charging, _writes("powerAc", "state")),
    Setting(
        "battery",
        "powerCapacity power_capacity",
        _battery_percent,
        _writes("powerCapacity", "percent"),
    ),
    Setting("signal", "gsmSignal gsm_signal", None, _sends("gsmSignal", strength=4)),
    Setting("voice", "gsmVoice gsm_voice", None, _sends("gsmVoice", state="on")),
    Setting(
        "network speed", "networkSpeed network_speed", None, _sends("networkSpeed", speed="full")
    ),
    Setting("condition", "enableConditionInducer", None, _sends("disableConditionInducer")),
    Setting("locked", "lock", None, _sends("unlock")),
    Setting(
        "permissions",
        "changePermissions",
        _granted,
        _grant_exactly,
        only_if=lambda _, given: str(given.get("target")).lower() != "appops",
        subjects=lambda given: [given.get("appPackage") or ""],
    ),
    Setting(
        "permission",
        "setPermission",
        _access,
        lambda phone, app_id, service, state: phone.wire.mobile(
            "setPermission", {"bundleId": app_id, "access": {service: state}}
        ),
        subjects=lambda given: [f"{given.get('bundleId')} {s}" for s in _inner(given, "access")],
    ),
)
SETTINGS = {each.name: each for each in _ALL}
CHANGED_BY = {
    command: [each for each in _ALL if command in each.changed_by.split()]
    for setting in _ALL
    for command in setting.changed_by.split()
}
