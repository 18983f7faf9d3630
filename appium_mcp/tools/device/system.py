"""The device itself: its lock, facts, position and driver settings."""

from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

from appium.webdriver.mobilecommand import MobileCommand
from pydantic import Field

from appium_mcp.rules.record.typed_steps import DriverSettings
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, on_session
from appium_mcp.tools.device import recorded_steps
from appium_mcp.tools.device.replies import checked, checked_below, platform_name, unchecked
from appium_mcp_devices.capabilities.settings import check_settings
from appium_mcp_devices.commands import facts, keys_and_lock, location, modes
from appium_mcp_devices.commands.answers import parse_answer
from appium_mcp_devices.commands.mobile import Place
from appium_mcp_devices.session import Session

MAX_LOCK_SECONDS = 600


class ControlArguments(Arguments):
    seconds: Annotated[
        int | None, Field(ge=1, le=MAX_LOCK_SECONDS, description="lock: unlock after this long")
    ] = None
    on: bool | None = None


class InfoArguments(Arguments):
    format: Annotated[str | None, Field(max_length=100, description="time: e.g. YYYY-MM-DD")] = None


class PlaceArguments(Arguments):
    latitude: Annotated[float | None, Field(ge=-90, le=90)] = None
    longitude: Annotated[float | None, Field(ge=-180, le=180)] = None
    altitude: Annotated[float | None, Field(ge=-20_000, le=100_000, description="Android")] = None


class SettingsArguments(Arguments):
    settings: dict[str, Any] | None = None


async def lock(context: Context, session: Session, args: ControlArguments) -> Result:
    outcome = await keys_and_lock.lock(session, args.seconds)
    how_long = f" for {args.seconds} s, then unlocked" if args.seconds else ""
    return checked_below(f"Device locked{how_long}.", outcome)


async def unlock(context: Context, session: Session, args: ControlArguments) -> Result:
    return checked_below("Device unlocked.", await keys_and_lock.unlock(session))


async def shake(context: Context, session: Session, args: ControlArguments) -> Result:
    await keys_and_lock.shake(session)
    return unchecked("Device shaken.")


async def open_notifications(context: Context, session: Session, args: ControlArguments) -> Result:
    await keys_and_lock.open_notifications(session)
    return unchecked("Successfully opened notifications.")


async def clear_keychain(context: Context, session: Session, args: ControlArguments) -> Result:
    await keys_and_lock.clear_keychain(session)
    return unchecked("Keychain cleared.")


async def set_mode(
    mode: modes.Mode, context: Context, session: Session, args: ControlArguments
) -> Result:
    outcome = await modes.switch(session, mode, bool(args.on))
    return checked(f"Turned {mode} mode {'on' if args.on else 'off'}.", outcome)


async def read_mode(
    mode: modes.Mode, context: Context, session: Session, args: InfoArguments
) -> Result:
    return Result.of({"on": await modes.is_on(session, mode)})


async def info(context: Context, session: Session, args: InfoArguments) -> Result:
    return Result.of(await facts.device_info(session))


async def battery(context: Context, session: Session, args: InfoArguments) -> Result:
    found = await facts.battery(session)
    level = "unknown" if found.percent is None else f"{found.percent}%"
    return Result.of({"platform": platform_name(session), "level": level, "state": found.state})


async def time(context: Context, session: Session, args: InfoArguments) -> Result:
    return Result(await facts.device_time(session, args.format))


async def get_place(context: Context, session: Session, args: PlaceArguments) -> Result:
    place = await location.read(session)
    return Result(f"Geolocation: {_pairs(place)}." if place else "No simulated location is set.")


async def set_place(context: Context, session: Session, args: PlaceArguments) -> Result:
    place, outcome = await location.move(session, Place(**args.model_dump()))
    return checked_below(f"Successfully set geolocation to {_pairs(place)}.", outcome)


async def reset_place(context: Context, session: Session, args: PlaceArguments) -> Result:
    return checked_below("Successfully reset geolocation.", await location.reset(session))


def _pairs(place: Place) -> str:
    known = {name: value for name, value in asdict(place).items() if value is not None}
    return ", ".join(f"{name}={value:.12g}" for name, value in known.items())


async def get_settings(context: Context, session: Session, args: SettingsArguments) -> Result:
    settings = await session.driver.execute(MobileCommand.GET_SETTINGS)
    return Result.of(parse_answer(settings, dict[str, Any]))


async def update_settings(context: Context, session: Session, args: SettingsArguments) -> Result:
    settings = args.settings or {}
    check_settings(settings)
    context.step["typed"] = DriverSettings(settings=settings)
    await session.driver.execute(MobileCommand.UPDATE_SETTINGS, {"settings": settings})
    return Result(f"Successfully updated driver settings: {', '.join(settings) or 'none'}.")


CONTROL = Tool(
    "appium_mobile_device_control",
    "Lock, unlock or set dark mode. Android: notifications, airplane mode. iOS simulators: shake, "
    "keychain.",
    ControlArguments,
    {
        "lock": on_session(
            lock, Access.USE, takes=("seconds",), recorded=recorded_steps.mobile("lock", "seconds")
        ),
        "unlock": on_session(unlock, Access.USE, recorded=recorded_steps.mobile("unlock")),
        "shake": on_session(shake, Access.USE, recorded=recorded_steps.mobile("shake")),
        "open_notifications": on_session(
            open_notifications, Access.USE, recorded=recorded_steps.mobile("openNotifications")
        ),
        "set_dark_mode": on_session(
            partial(set_mode, "dark"),
            Access.USE,
            needs=("on",),
            recorded=recorded_steps.mode("dark"),
        ),
        "set_airplane_mode": on_session(
            partial(set_mode, "airplane"),
            Access.USE,
            needs=("on",),
            recorded=recorded_steps.mode("airplane"),
        ),
        "clear_keychain": on_session(
            clear_keychain,
            Access.USE,
            recorded=recorded_steps.mobile("clearKeychains"),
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
        "dark_mode": on_session(partial(read_mode, "dark"), Access.READ),
        "airplane_mode": on_session(partial(read_mode, "airplane"), Access.READ),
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
            recorded=recorded_steps.SET_LOCATION,
        ),
        "reset": on_session(
            reset_place, Access.USE, recorded=recorded_steps.mobile("resetGeolocation")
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
