"""A phone's settings: each is read before a holder first changes it, and put back afterwards."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from appium.webdriver.mobilecommand import MobileCommand

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.commands import display, location
from appium_mcp_devices.commands.answers import parse_answer
from appium_mcp_devices.commands.apps.lifecycle import is_installed
from appium_mcp_devices.commands.mobile import MobilePlatform, require_mobile
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Verdict, read_back
from appium_mcp_devices.webdriver import Refused
from appium_mcp_devices.webdriver.official import GET_INPUT_METHOD, SET_INPUT_METHOD

_NOTE = "modes-at-first"
_CHARGING_STATES = (2, 5)


@dataclass(frozen=True, slots=True)
class Setting:
    read: Callable[..., Awaitable[Any]] | None
    """None where no driver can tell. It is then put back to what a new device has."""
    write: Callable[..., Awaitable[object]]
    """Both take the session, and the words that follow the setting's name, such as an app's id."""


def _reads(method: str, *path: str, **arguments: object) -> Callable[[Session], Awaitable[Any]]:
    async def read(session: Session) -> Any:
        found = await session.driver.mobile(method, arguments, read=True)
        for name in path:
            found = parse_answer(found, dict[str, Any]).get(name)
        return parse_answer(found, bool | int | float | str)

    return read


def _writes(method: str, name: str) -> Callable[[Session, Any], Awaitable[object]]:
    return lambda session, value: session.driver.mobile(method, {name: value})


def _as_new(method: str, **arguments: object) -> Setting:
    return Setting(None, lambda session, _: session.driver.mobile(method, arguments))


def _radio(name: str) -> Setting:
    return Setting(_reads("getConnectivity", name, services=name), _writes("setConnectivity", name))


async def _is_charging(session: Session) -> str:
    return "on" if await _reads("batteryInfo", "state")(session) in _CHARGING_STATES else "off"


async def _battery_percent(session: Session) -> int:
    return round(100 * parse_answer(await _reads("batteryInfo", "level")(session), float))


async def _has_bluetooth_on(session: Session) -> bool:
    return "ON" in str(await _reads("deviceInfo", "bluetooth", "state")(session))


async def _granted(session: Session, app_id: str) -> list[str] | None:
    if not await is_installed(session, app_id):
        return None
    return sorted(await _phone(session).read_permissions(app_id, "granted", None))


async def _grant_exactly(session: Session, app_id: str, granted: list[str]) -> None:
    now = set(await _granted(session, app_id) or ())
    for action, names in (("revoke", now - set(granted)), ("grant", set(granted) - now)):
        if names:
            arguments = {"permissions": sorted(names), "appPackage": app_id, "action": action}
            await session.driver.mobile("changePermissions", arguments)


async def _access(session: Session, app_id: str, service: str) -> object:
    if not await is_installed(session, app_id):
        return None
    try:
        return await _phone(session).read_permissions(app_id, None, service)
    except Refused:
        return "unset"  # A simulator can set more services than it can read.


async def _allow_motion(session: Session, _: object) -> None:
    body = {"settings": {"reduceMotion": False}}
    await session.driver.execute(MobileCommand.UPDATE_SETTINGS, body)


def _phone(session: Session) -> MobilePlatform:
    return require_mobile(session, "Putting a setting back")


SETTINGS = {
    # In the order in which they are put back: leaving airplane mode switches the other radios.
    "airplane": _radio("airplaneMode"),
    "wifi": _radio("wifi"),
    "data": _radio("data"),
    "bluetooth": Setting(
        _has_bluetooth_on,
        lambda s, on: s.driver.mobile("bluetooth", {"action": "enable" if on else "disable"}),
    ),
    "gps": Setting(_reads("isGpsEnabled"), lambda s, _: s.driver.mobile("toggleGps")),
    "dark": Setting(lambda s: _phone(s).appearance(), lambda s, to: _phone(s).set_appearance(to)),
    "input method": Setting(
        lambda s: s.driver.execute(GET_INPUT_METHOD),
        lambda s, name: s.driver.execute(SET_INPUT_METHOD, {"engine": name}),
    ),
    "voiceover": Setting(
        _reads("isVoiceOverEnabled", "enabled"),
        lambda s, on: s.driver.mobile("enableVoiceOver" if on else "disableVoiceOver"),
    ),
    "biometrics": Setting(_reads("isBiometricEnrolled"), _writes("enrollBiometric", "isEnabled")),
    "contrast": Setting(
        _reads("getIncreaseContrast"), _writes("setIncreaseContrast", "increaseContrast")
    ),
    "text size": Setting(_reads("contentSize"), _writes("setContentSize", "size")),
    "reduce motion": Setting(None, _allow_motion),
    "charger": Setting(_is_charging, _writes("powerAc", "state")),
    "battery": Setting(_battery_percent, _writes("powerCapacity", "percent")),
    "signal": _as_new("gsmSignal", strength=4),
    "voice": _as_new("gsmVoice", state="on"),
    "network speed": _as_new("networkSpeed", speed="full"),
    "condition": _as_new("disableConditionInducer"),
    "locked": _as_new("unlock"),
    "permissions": Setting(_granted, _grant_exactly),
    "permission": Setting(
        _access,
        lambda s, app_id, service, state: s.driver.mobile(
            "setPermission", {"bundleId": app_id, "access": {service: state}}
        ),
    ),
}


def _split(name: str) -> tuple[str, list[str]]:
    first, *words = name.split(" ")
    return (name, []) if name in SETTINGS else (first, words)


async def note_first(session: Session, names: Iterable[str]) -> list[str]:
    """Before a change. Returns those that cannot be read, and so could not be put back."""
    unreadable = []
    for name in names:
        if name == "permissions ":  # The driver then takes the session's own app.
            name += session.record.app_id or ""
        try:
            await _note_first(session, name)
        except CallError as error:
            if error.code == ErrorCode.SESSION_ENDED or error.retryable:
                raise
            unreadable.append(name)
    return unreadable


async def _note_first(session: Session, name: str) -> None:
    # These two have reset steps of their own, which an inventory can leave out.
    if name == "location":
        return await location.note_moved(session)
    if name == "orientation":
        with suppress(Refused):
            await display.note_orientation_once(session)
        return None
    if name not in (first := await session.notes.get(_NOTE) or {}):
        kind, words = _split(name)
        read = SETTINGS[kind].read
        await session.notes.put(_NOTE, first | {name: read and await read(session, *words)})
    return None


async def restore(session: Session) -> None:
    """Raises if one stays as the holder left it."""
    first, order = await session.notes.get(_NOTE) or {}, list(SETTINGS)
    for name in sorted(first, key=lambda each: order.index(_split(each)[0])):
        kind, words = _split(name)
        await _restore(session, name, SETTINGS[kind], words, first[name])


async def _restore(
    session: Session, name: str, setting: Setting, words: list[str], first: object
) -> None:
    if setting.read is None:
        with suppress(Refused):  # Then it refused the holder's change too, or has a passcode.
            await setting.write(session, first)
        return
    read = partial(setting.read, session, *words)

    def judge(found: object) -> Verdict:
        return Verdict.of(found == first or None in (found, first))  # None: its app has gone.

    if judge(await read()) is Verdict.DIFFERENT:
        await setting.write(session, *words, first)
        await read_back(read, judge, lambda _: f"The setting '{name}' was not put back.")
