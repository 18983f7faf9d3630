"""Phones behind Appium: the WebDriver client, the screen, the inventory, leases and sessions."""

from typing import TYPE_CHECKING

from appium_mcp_base.lazy_exports import lazy_exports

__all__ = ["OwnershipRegistry", "Session"]

if TYPE_CHECKING:
    from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry
    from appium_mcp_devices.session import Session
else:
    __getattr__ = lazy_exports(__name__, ".session", ".lab.sessions.ownership")
