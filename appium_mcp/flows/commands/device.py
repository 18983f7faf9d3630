"""The phone's position, orientation and modes."""

import asyncio
import math
from functools import partial
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field

from appium_mcp.flows import values
from appium_mcp.flows.commands.command import Command, FlowContext, Options
from appium_mcp.flows.flow import Unconfirmed, check_failed, not_done, together
from appium_mcp.rules.record import typed_steps as typed

_CONTROL = "appium_mobile_device_control"
_SET_AIRPLANE, _SET_DARK = f"{_CONTROL}.set_airplane_mode", f"{_CONTROL}.set_dark_mode"
_METRES_IN_A_DEGREE = 111_195
_MOST_FIXES_IN_A_LEG = 50


class SetLocation(Options):
    latitude: values.Latitude
    longitude: values.Longitude


async def set_location(context: FlowContext, options: SetLocation) -> str | None:
    return await _move(context, options.latitude, options.longitude)


def _place(did: typed.SetLocation) -> dict[str, float]:
    return {"latitude": did.latitude, "longitude": did.longitude}


class Travel(Options):
    points: list[values.Place]
    speed: Annotated[float, Field(gt=0)] = 4


async def travel(context: FlowContext, options: Travel) -> str | None:
    remarks = {await _move(context, *place) for place in options.points[:1]}
    for (north, east), (to_north, to_east) in pairwise(options.points):
        up, across = to_north - north, to_east - east
        metres = math.hypot(up, across * math.cos(math.radians(north))) * _METRES_IN_A_DEGREE
        seconds = metres / options.speed
        fixes = min(max(int(seconds), 1), _MOST_FIXES_IN_A_LEG)
        for fix in range(1, fixes + 1):
            await asyncio.sleep(seconds / fixes)
            remarks.add(await _move(context, north + up * fix / fixes, east + across * fix / fixes))
    return together(remarks)


async def _move(context: FlowContext, north: float, east: float) -> str | None:
    return await context.phone.do_checked(
        "appium_geolocation", action="set", latitude=north, longitude=east
    )


class SetOrientation(Options):
    short = "orientation"
    orientation: values.Orientation


async def set_orientation(context: FlowContext, options: SetOrientation) -> str | None:
    if options.orientation == "UPSIDEDOWN":
        raise not_done("The lab cannot turn a phone upside down.")
    way = "LANDSCAPE" if options.orientation.startswith("LANDSCAPE") else "PORTRAIT"
    if remark := await context.phone.do_checked(
        "appium_orientation", action="set", orientation=way
    ):
        return remark
    if options.orientation == "LANDSCAPERIGHT":
        return Unconfirmed(f"It was turned to {way.lower()}, but the driver chooses which way up.")
    return None


def _way_up(did: typed.Rotate) -> str:
    return "LANDSCAPE_LEFT" if did.orientation == "LANDSCAPE" else "PORTRAIT"


class SetMode(Options):
    short = "value"
    value: Annotated[Literal["enabled", "disabled"], values.Lowered]


async def set_mode(context: FlowContext, options: Options) -> str | None:
    mode = "dark_mode" if "Dark" in context.step.command else "airplane_mode"
    if mode == "airplane_mode" and context.phone.platform == "ios":
        raise not_done("No driver can set an iPhone's airplane mode.")
    if isinstance(options, SetMode):
        on = options.value == "enabled"
    else:
        on = not await _is_on(context, mode)
    return await context.phone.do_checked(_CONTROL, action=f"set_{mode}", on=on)


def _recorded_mode(mode: str, did: typed.TypedStep) -> str | None:
    if not isinstance(did, typed.SetMode) or did.mode != mode:
        return None
    return "enabled" if did.on else "disabled"


async def assert_appearance(context: FlowContext, options: Options) -> None:
    is_dark = await _is_on(context, "dark_mode")
    if is_dark != (context.step.command == "assertDarkMode"):
        raise check_failed(f"The phone is in {'dark' if is_dark else 'light'} mode.")


async def _is_on(context: FlowContext, mode: str) -> bool:
    reply = await context.phone.read("appium_mobile_device_info", action=mode)
    return bool(reply.data and reply.data["on"])


COMMANDS = {
    "setLocation": Command(
        SetLocation, set_location, ["appium_geolocation.set"], repeats={typed.SetLocation: _place}
    ),
    "travel": Command(Travel, travel, ["appium_geolocation.set"]),
    "setOrientation": Command(
        SetOrientation, set_orientation, ["appium_orientation.set"], repeats={typed.Rotate: _way_up}
    ),
    "setAirplaneMode": Command(
        SetMode,
        set_mode,
        [_SET_AIRPLANE],
        repeats={typed.SetMode: partial(_recorded_mode, "airplane")},
    ),
    "toggleAirplaneMode": Command(Options, set_mode, [_SET_AIRPLANE]),
    "setDarkMode": Command(
        SetMode, set_mode, [_SET_DARK], repeats={typed.SetMode: partial(_recorded_mode, "dark")}
    ),
    "toggleDarkMode": Command(Options, set_mode, [_SET_DARK]),
    "assertDarkMode": Command(Options, assert_appearance),
    "assertLightMode": Command(Options, assert_appearance),
}
