"""A session that is known to be the caller's."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.leftovers import LeftoverRecord
from appium_mcp_devices.notes import Notes
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.sight import Sight
from appium_mcp_devices.webdriver import WebDriver


class SessionRecord(BaseModel, frozen=True):
    """The part that is stored."""

    id: str
    driver_id: str
    """Appium's id for it, which is `id` until the device is restarted."""
    owner: str
    device: str
    device_key: str
    lease_id: str
    platform: Platform
    automation: str
    created_at: float
    owner_name: str | None = None
    """None where an earlier release started it."""
    label: str | None = None
    attached: bool = False
    app_id: str | None = None
    """The package or bundle id that the session started with."""
    app_activity: str | None = None
    """On Android, the activity with which the driver started that app."""
    started_with: dict[str, str | bool | int | float] = {}
    """The capabilities that an exported test needs, to begin as this session did."""
    agent_app_id: str | None = None
    """On iOS, WebDriverAgent's bundle id, which signing may have changed."""
    mjpeg_port: int | None = None
    waited_seconds: float = 0
    powered_off: bool = False


@dataclass(frozen=True, slots=True)
class Opened:
    """How a session began on Appium. Both sets of capabilities are flattened."""

    driver_id: str
    asked: dict[str, Any]
    answered: dict[str, Any] = field(default_factory=dict)

    @property
    def capabilities(self) -> dict[str, Any]:
        return self.asked | self.answered


@dataclass(frozen=True, slots=True)
class Session:
    record: SessionRecord
    device: Device
    driver: WebDriver
    notes: Notes
    leftovers: LeftoverRecord
    sight: Sight
    pause: Callable[[float], Awaitable[None]] = asyncio.sleep
    """Sleeps between two looks at the screen. A person in the live view may act meanwhile."""
    is_patient: bool = True
    """It waits for the screen to settle, which a person who is watching it does for themselves."""
    opened: Opened | None = None
    """Only the session that a create returns has it: no driver gives its first answer again."""

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def platform(self) -> Platform:
        return self.record.platform
