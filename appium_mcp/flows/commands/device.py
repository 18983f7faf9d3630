"""The phone's position, orientation and modes."""

import asyncio
import math
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field

from appium_mcp.flows import values
from appium_mcp.flows.commands.command import Command, FlowContext, Options
from appium_mcp.flows.flow import Unconfirmed, check_failed, not_done, together
from appium_mcp.rules.record import typed_steps as typed

_CONTROL = "appium_mobile_device_control"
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


def _mode_commands(mode: str) -> dict[str, Command]:
    """Maestro's pair, such as setDarkMode and toggleDarkMode."""

    async def turn(context: FlowContext, options: Options) -> str | None:
        if mode == "airplane" and context.phone.platform == "ios":
            raise not_done("No driver can set an iPhone's airplane mode.")
        if isinstance(options, SetMode):
            on = options.value == "enabled"
        else:
            on = not await _is_on(context, mode)
        return await context.phone.do_checked(_CONTROL, action=f"set_{mode}_mode", on=on)

    def value(did: typed.SetMode) -> str | None:
        return ("enabled" if did.on else "disabled") if did.mode == mode else None

    calls = [f"{_CONTROL}.set_{mode}_mode"]
    return {
        f"set{mode.title()}Mode": Command(SetMode, turn, calls, repeats={typed.SetMode: value}),
        f"toggle{mode.title()}Mode": Command(Options, turn, calls),
    }


async def assert_appearance(context: FlowContext, options: Options) -> None:
    is_dark = await _is_on(context, "dark")
    if is_dark != (context.step.command == "assertDarkMode"):
        raise check_failed(f"The phone is in {'dark' if is_dark else 'light'} mode.")


async def _is_on(context: FlowContext, mode: str) -> bool:
    reply = await context.phone.read("appium_mobile_device_info", action=f"{mode}_mode")
    return bool(reply.data and reply.data["on"])


COMMANDS = {
    "setLocation": Command(
        SetLocation, set_location, ["appium_geolocation.set"], repeats={typed.SetLocation: _place}
    ),
    "travel": Command(Travel, travel, ["appium_geolocation.set"]),
    "setOrientation": Command(
        SetOrientation, set_orientation, ["appium_orientation.set"], repeats={typed.Rotate: _way_up}
    ),
    **_mode_commands("airplane"),
    **_mode_commands("dark"),
    "assertDarkMode": Command(Options, assert_appearance),
    "assertLightMode": Command(Options, assert_appearance),
}
