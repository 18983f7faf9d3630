"""A session that is known to be the caller's."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from appium_mcp_devices.drivers import Driver, Phone, driver_for
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.leftovers import LeftoverRecord
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.screen.model import Element, Screen
from appium_mcp_devices.screen.sources.nodes import Tree
from appium_mcp_devices.session_record import Notes, SessionRecord
from appium_mcp_devices.sight import Sight
from appium_mcp_devices.webdriver import WebDriver, unless_refused


@dataclass(frozen=True, slots=True)
class Opened:
    """How a session began on Appium. Both sets of capabilities are flattened."""

    driver_id: str
    asked: dict[str, Any]
    answered: dict[str, Any] = field(default_factory=dict)
    was_warm: bool = False

    @property
    def capabilities(self) -> dict[str, Any]:
        return self.asked | self.answered


@dataclass(frozen=True, slots=True)
class Session:
    record: SessionRecord
    device: Device
    wire: WebDriver
    """What carries its commands. They are sent through `driver`."""
    notes: Notes
    leftovers: LeftoverRecord
    sight: Sight
    pause: Callable[[float], Awaitable[None]] = asyncio.sleep
    """Sleeps between two looks at the screen. A person in the live view may act meanwhile."""
    is_patient: bool = True
    """It waits for the screen to settle, which a person who is watching it does for themselves."""
    opened: Opened | None = None
    """Only the session that a create returns has it: no driver gives its first answer again."""
    on_screen: Callable[[Screen, Sequence[Element]], None] = lambda screen, targets: None
    """It is told of each screen that is read, and again of one with the targets found on it."""

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def platform(self) -> Platform:
        return self.record.platform

    @property
    def driver(self) -> Driver:
        """The platform's own, whichever context the session is in."""
        return driver_for(self.record)(self.wire, self.record, self.device)

    @property
    def phone(self) -> Phone:
        """The same driver, for what a browser cannot do."""
        return self.require_phone()

    def require_phone(self) -> Phone:
        if not isinstance(driver := self.driver, Phone):
            raise driver.unsupported("That", "Create an android or ios session.")
        return driver

    def driver_showing(self, tree: Tree) -> Driver:
        """A page source tells which context it came from, which saves asking."""
        return driver_for(self.record, tree.dialect)(self.wire, self.record, self.device)

    async def driver_in_context(self) -> Driver:
        """Asked each time, since an attached session can be switched from elsewhere."""
        native = self.driver
        page = driver_for(self.record, "web")(self.wire, self.record, self.device)
        if not isinstance(native, Phone):
            return page if await unless_refused(page.window()) else native
        context = await unless_refused(native.context()) or ""
        return page if context.startswith(("WEBVIEW", "CHROMIUM")) else native
