"""What a phone says of its own state, and when that keeps it from being lent."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from appium_mcp_base.waiting import within
from appium_mcp_devices.adb.server import AdbFailed, AdbServer
from appium_mcp_devices.inventory.discovery.android import is_over_network
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.platforms import Platform

Ailment = Literal["unreachable", "battery", "heat", "storage"]
LOW_PERCENT, CHARGED_PERCENT = 10, 15
HOT_CELSIUS, COOLED_CELSIUS = 48, 44
FULL_MEGABYTES = 300

_ADB_SECONDS, _AT_ONCE = 5, 8
_BATTERY_FACT = re.compile(r"^\s*(level|scale|temperature|present): (\w+)", re.MULTILINE)
_FREE_KILOBYTES = re.compile(r"\s\d+\s+\d+\s+(\d+)\s+\d+% /data")
_GONE = re.compile(r"device ('.*' )?not found|device (offline|unauthorized)")


class Health(BaseModel, frozen=True):
    """None is unknown, which withholds nothing."""

    battery: Annotated[int, Field(ge=0, le=100)] | None = None
    celsius: Annotated[int, Field(ge=-50, le=150)] | None = None
    is_throttled: bool = False
    """iOS gives no temperature, and says only that it is slowing down to cool."""
    free_megabytes: Annotated[int, Field(ge=0, le=2**30)] | None = None
    connection: Literal["usb", "network", "emulator", "lost"] | None = None
    """Known through adb alone."""

    def ailment(self, before: Ailment | None) -> Ailment | None:
        """A phone that was withheld has to be well clear of the limit, or it would flap."""
        lowest = CHARGED_PERCENT if before == "battery" else LOW_PERCENT
        hottest = COOLED_CELSIUS if before == "heat" else HOT_CELSIUS
        if self.connection == "lost":
            return "unreachable"
        if self.battery is not None and self.battery < lowest:
            return "battery"
        if self.is_throttled or (self.celsius or 0) > hottest:
            return "heat"
        is_full = self.free_megabytes is not None and self.free_megabytes < FULL_MEGABYTES
        return "storage" if is_full else None

    def explain(self, ailment: Ailment) -> str:
        return {
            "unreachable": "adb has lost it. It returns when it is plugged in again.",
            "battery": f"Its battery is at {self.battery}%. It returns at {CHARGED_PERCENT}%.",
            "heat": "It is too hot. It returns when it has cooled.",
            "storage": f"It has {self.free_megabytes} MB free. It returns at {FULL_MEGABYTES} MB.",
        }[ailment]

    @property
    def shown(self) -> dict[str, object]:
        facts = {
            "battery": self.battery,
            "temperatureC": self.celsius,
            "freeStorageMb": self.free_megabytes,
            "connection": self.connection,
        }
        return {name: value for name, value in facts.items() if value is not None}


async def read_through_adb(
    devices: Iterable[Device], environment: Mapping[str, str]
) -> dict[Device, Health]:
    """Of those that are attached to this machine, and that answer.

    It asks adb's server. The program `adb` would start one, and end one of another version.
    """
    readings = {}
    attached = (
        each
        for each in devices
        if each.platform is Platform.ANDROID and each.server.is_on_this_host
        if each.udid and not (each.problem or each.server.simulated or each.server.host_name)
    )

    async def work_through() -> None:
        for device in attached:
            with suppress(AdbFailed, TimeoutError, ValueError):
                readings[device] = await _read(AdbServer.of(device, environment))

    await asyncio.gather(*(work_through() for _ in range(_AT_ONCE)))
    return readings


async def _read(adb: AdbServer) -> Health:
    try:
        answer = await within(adb.ask("exec:dumpsys battery; df -k /data"), _ADB_SECONDS)
    except AdbFailed as failure:
        if _GONE.search(str(failure)):
            return Health(connection="lost")
        raise
    printed = answer.decode(errors="replace")
    facts = dict(reversed(_BATTERY_FACT.findall(printed)))
    # A board or a phone that runs with its battery taken out reports a level of 0. After a test's
    # `dumpsys battery set`, the figures are made up, and stay so until a reset.
    is_real = facts.get("present") != "false" and "UPDATES STOPPED" not in printed
    numbers = {name: int(text) for name, text in facts.items() if is_real and text.isdecimal()}
    level, scale, tenths = map(numbers.get, ("level", "scale", "temperature"))
    free = _FREE_KILOBYTES.search(printed)
    wired: Literal["emulator", "usb"] = "emulator" if adb.serial.startswith("emulator-") else "usb"
    return Health(
        battery=min(100, 100 * level // scale) if level is not None and scale else None,
        celsius=round(tenths / 10) if tenths else None,
        free_megabytes=int(free[1]) // 1024 if free else None,
        connection="network" if is_over_network(adb.serial) else wired,
    )
