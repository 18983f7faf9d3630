"""The device itself: its lock, facts, position and driver settings."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from pydantic import Field

from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.toolkit import (
    Access,
    Arguments,
    Context,
    Operation,
    Recorded,
    Result,
    Tool,
    on_session,
)
from appium_mcp.tools.device.replies import checked, checked_below, platform_name, unchecked
from appium_mcp_devices.capabilities.allowed import check_settings
from appium_mcp_devices.cleanup.settings import restore_position
from appium_mcp_devices.drivers.phone import Phone, Place
from appium_mcp_devices.drivers.settings import MODES, Mode
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import EffectAbsent, Outcome, Verdict, expect, read_back
from appium_mcp_devices.webdriver import where_supported

MAX_LOCK_SECONDS = 600

_SAME_PLACE_DEGREES = 1e-4
"""About 11 m: an emulator rounds a position on its way to the simulated receiver."""


class ControlArguments(Arguments):
    seconds: int | None = Field(
        None, ge=1, le=MAX_LOCK_SECONDS, description="lock: unlock after this long"
    )
    on: bool | None = None


class InfoArguments(Arguments):
    format: str | None = Field(None, max_length=100, description="time: e.g. YYYY-MM-DD")


class PlaceArguments(Arguments):
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    altitude: float | None = Field(None, ge=-20_000, le=100_000, description="Android")


class SettingsArguments(Arguments):
    settings: dict[str, Any] | None = None


async def lock(context: Context, session: Session, args: ControlArguments) -> Result:
    await session.phone.lock(args.seconds)
    if args.seconds:
        return unchecked(f"Device locked for {args.seconds} s, then unlocked.")
    not_locked = "The screen is not locked. The device may have no lock screen."
    return checked_below("Device locked.", await expect(session.phone.is_locked, True, not_locked))


async def unlock(context: Context, session: Session, args: ControlArguments) -> Result:
    await session.phone.unlock()
    locked = "The screen is still locked. Ask the operator to take its passcode off."
    return checked_below("Device unlocked.", await expect(session.phone.is_locked, False, locked))


def _sending(verb: Callable[[Phone], Awaitable[None]], method: str, told: str) -> Operation:
    """For what takes no argument, and has no effect that a driver can read back."""

    async def send(context: Context, session: Session, args: ControlArguments) -> Result:
        await verb(session.phone)
        return unchecked(told)

    return on_session(send, Access.USE, recorded=Recorded.as_mobile_command(method))


async def read_mode(mode: Mode, context: Context, session: Session, args: InfoArguments) -> Result:
    return Result.of({"on": bool(await mode.is_on(session.phone))})


def _setting(mode: Mode) -> Operation:
    async def turn(context: Context, session: Session, args: ControlArguments) -> Result:
        is_on, on, name = partial(mode.is_on, session.phone), bool(args.on), f"{mode.name} mode"
        await is_on()  # A device that cannot tell is refused before anything changes.
        await mode.turn(session.phone, on)
        unchanged = f"The change was accepted, but {name} is as it was. The device may forbid it."
        outcome: Outcome[bool | None] = await expect(is_on, on, unchanged)
        return checked(f"Turned {name} {'on' if on else 'off'}.", outcome)

    recorded = Recorded.as_step(typed.SetMode, "on", mode=mode.name)
    return on_session(turn, Access.USE, needs=("on",), recorded=recorded)


async def info(context: Context, session: Session, args: InfoArguments) -> Result:
    return Result.of(await session.phone.info())


async def battery(context: Context, session: Session, args: InfoArguments) -> Result:
    found = await session.phone.battery()
    level = "unknown" if found.percent is None else f"{found.percent}%"
    return Result.of({"platform": platform_name(session), "level": level, "state": found.state})


async def time(context: Context, session: Session, args: InfoArguments) -> Result:
    return Result(await session.phone.time(args.format))


async def get_place(context: Context, session: Session, args: PlaceArguments) -> Result:
    if (place := await session.phone.position()) is None:
        return Result("No simulated location is set.")
    return Result(f"Geolocation: {_pairs(place)}.", facts={"latitude": place.latitude})


async def set_place(context: Context, session: Session, args: PlaceArguments) -> Result:
    phone, outcome = session.phone, None
    with where_supported():
        place = await phone.set_position(Place(**args.model_dump()))
    check = partial(read_back, phone.position, partial(_compared, place), _elsewhere)
    if phone.reports_late_position:
        # Appium's service feeds the position every two seconds, so it gets twice the usual time.
        with suppress(EffectAbsent):
            outcome = await check()
    line = f"Successfully set geolocation to {_pairs(place)}."
    return checked_below(line, outcome or await check())


async def reset_place(context: Context, session: Session, args: PlaceArguments) -> Result:
    """Android goes on giving its last fix until it has a true one, so there it is unchecked."""
    await restore_position(session)
    if session.phone.reports_late_position:
        return unchecked("Successfully reset geolocation.")
    outcome = await read_back(session.phone.position, lambda at: Verdict.of(not at), _elsewhere)
    return checked_below("Successfully reset geolocation.", outcome)


def _compared(asked: Place, found: Place | None) -> Verdict:
    if found is None:
        return Verdict.DIFFERENT
    east = abs(asked.longitude - found.longitude)
    apart = max(abs(asked.latitude - found.latitude), min(east, 360 - east))
    if apart > _SAME_PLACE_DEGREES:
        return Verdict.DIFFERENT
    return Verdict.FORMATTED if apart else Verdict.AS_ASKED


def _elsewhere(found: Place | None) -> str:
    reads = f"{found.latitude:g}, {found.longitude:g}" if found else "no position"
    return (
        f"The change was accepted, but the device reads {reads}. Read it again with get; on "
        "Android, location must be on and Appium Settings must be the mock location app."
    )


def _pairs(place: Place) -> str:
    known = {name: value for name, value in asdict(place).items() if value is not None}
    return ", ".join(f"{name}={value:.12g}" for name, value in known.items())


async def get_settings(context: Context, session: Session, args: SettingsArguments) -> Result:
    return Result.of(await session.driver.settings())


async def update_settings(context: Context, session: Session, args: SettingsArguments) -> Result:
    settings = args.settings or {}
    check_settings(settings)
    context.step.typed = typed.DriverSettings(settings=settings)
    await session.driver.update_settings(settings)
    return Result(f"Successfully updated driver settings: {', '.join(settings) or 'none'}.")


CONTROL = Tool(
    "appium_mobile_device_control",
    "Lock, unlock or set dark mode. Android: notifications, airplane mode. iOS simulators: shake, "
    "keychain.",
    ControlArguments,
    {
        "lock": on_session(
            lock,
            Access.USE,
            takes=("seconds",),
            recorded=Recorded.as_mobile_command("lock", "seconds"),
        ),
        "unlock": on_session(unlock, Access.USE, recorded=Recorded.as_mobile_command("unlock")),
        "shake": _sending(lambda phone: phone.shake(), "shake", "Device shaken."),
        "open_notifications": _sending(
            lambda phone: phone.open_notifications(),
            "openNotifications",
            "Successfully opened notifications.",
        ),
        **{f"set_{mode.name}_mode": _setting(mode) for mode in MODES},
        "clear_keychain": replace(
            _sending(lambda phone: phone.clear_keychain(), "clearKeychains", "Keychain cleared."),
            destructive=True,
        ),
    },
    toolsets=("device",),
)

INFO = Tool(
    "appium_mobile_device_info",
    "The device's details, battery, time or modes.",
    InfoArguments,
    {
        "info": on_session(info, Access.READ),
        "battery": on_session(battery, Access.READ),
        "time": on_session(time, Access.READ, takes=("format",)),
        **{
            f"{mode.name}_mode": on_session(partial(read_mode, mode), Access.READ) for mode in MODES
        },
    },
    toolsets=("device",),
)

GEOLOCATION = Tool(
    "appium_geolocation",
    "Read, simulate or reset the device's position.",
    PlaceArguments,
    {
        "get": on_session(get_place, Access.READ),
        "set": on_session(
            set_place,
            Access.USE,
            needs=("latitude", "longitude"),
            takes=("altitude",),
            recorded=Recorded.as_step(typed.SetLocation, "latitude", "longitude", "altitude"),
        ),
        "reset": on_session(
            reset_place, Access.USE, recorded=Recorded.as_mobile_command("resetGeolocation")
        ),
    },
    toolsets=("device",),
)

DRIVER_SETTINGS = Tool(
    "appium_driver_settings",
    "Read or change the Appium driver's settings, such as waitForIdleTimeout.",
    SettingsArguments,
    {
        "get": on_session(get_settings, Access.READ),
        "update": on_session(update_settings, Access.USE, needs=("settings",)),
    },
    toolsets=("device",),
)
