"""What a device says about itself."""

from dataclasses import dataclass
from typing import Any

from appium_mcp_devices.commands.outcomes import is_android
from appium_mcp_devices.session import Session

_ANDROID_BATTERY = {2: "charging", 3: "discharging", 4: "not charging", 5: "full"}
_IOS_BATTERY = {1: "unplugged", 2: "charging", 3: "full"}


@dataclass(frozen=True, slots=True)
class Battery:
    percent: int | None
    """None on a simulator, which has no battery."""
    state: str


async def device_info(session: Session) -> dict[str, Any]:
    is_android(session, "Device information")
    return dict(await session.driver.mobile("deviceInfo", read=True))


async def battery(session: Session) -> Battery:
    states = _ANDROID_BATTERY if is_android(session, "The battery's state") else _IOS_BATTERY
    found = await session.driver.mobile("batteryInfo", read=True)
    level = found.get("level", -1)
    return Battery(
        round(level * 100) if level >= 0 else None, states.get(found["state"], "unknown")
    )


async def device_time(session: Session, pattern: str | None) -> str:
    is_android(session, "The device's time")
    return str(await session.driver.mobile("getDeviceTime", {"format": pattern}, read=True))
