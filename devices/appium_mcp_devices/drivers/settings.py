"""The settings that a holder can change, with how each is read and written."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from appium.webdriver.mobilecommand import MobileCommand

from appium_mcp_devices.drivers.answers import parse_answer
from appium_mcp_devices.drivers.phone import Phone
from appium_mcp_devices.webdriver import Refused
from appium_mcp_devices.webdriver.official import GET_INPUT_METHOD, SET_INPUT_METHOD

_CHARGING_STATES = (2, 5)


@dataclass(frozen=True, slots=True)
class Setting:
    read: Callable[..., Awaitable[Any]] | None
    """None where no driver can tell. It is then put back to what a new device has."""
    write: Callable[..., Awaitable[object]]
    """Both take the phone, and the words that follow the setting's name, such as an app's id."""


def _reads(method: str, *path: str, **arguments: object) -> Callable[[Phone], Awaitable[Any]]:
    async def read(phone: Phone) -> Any:
        found = await phone.wire.mobile(method, arguments, read=True)
        for name in path:
            found = parse_answer(found, dict[str, Any]).get(name)
        return parse_answer(found, bool | int | float | str)

    return read


def _writes(method: str, name: str) -> Callable[[Phone, Any], Awaitable[object]]:
    return lambda phone, value: phone.wire.mobile(method, {name: value})


def _as_new(method: str, **arguments: object) -> Setting:
    return Setting(None, lambda phone, _: phone.wire.mobile(method, arguments))


def _radio(name: str) -> Setting:
    return Setting(_reads("getConnectivity", name, services=name), _writes("setConnectivity", name))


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
    try:
        return await phone.read_permissions(app_id, None, service)
    except Refused:
        return "unset"  # A simulator can set more services than it can read.


async def _allow_motion(phone: Phone, _: object) -> None:
    body = {"settings": {"reduceMotion": False}}
    await phone.wire.execute(MobileCommand.UPDATE_SETTINGS, body)


SETTINGS = {
    # In the order in which they are put back: leaving airplane mode switches the other radios.
    "airplane": _radio("airplaneMode"),
    "wifi": _radio("wifi"),
    "data": _radio("data"),
    "bluetooth": Setting(
        _has_bluetooth_on,
        lambda phone, on: phone.wire.mobile("bluetooth", {"action": "enable" if on else "disable"}),
    ),
    "gps": Setting(_reads("isGpsEnabled"), lambda phone, _: phone.wire.mobile("toggleGps")),
    "dark": Setting(lambda phone: phone.appearance(), lambda phone, to: phone.set_appearance(to)),
    "input method": Setting(
        lambda phone: phone.wire.execute(GET_INPUT_METHOD),
        lambda phone, name: phone.wire.execute(SET_INPUT_METHOD, {"engine": name}),
    ),
    "voiceover": Setting(
        _reads("isVoiceOverEnabled", "enabled"),
        lambda phone, on: phone.wire.mobile("enableVoiceOver" if on else "disableVoiceOver"),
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
        lambda phone, app_id, service, state: phone.wire.mobile(
            "setPermission", {"bundleId": app_id, "access": {service: state}}
        ),
    ),
}
