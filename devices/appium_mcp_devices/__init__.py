"""Phones behind Appium: the WebDriver client, the screen, the inventory, leases and sessions."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appium_mcp_devices.errors import DeviceError
    from appium_mcp_devices.lab.sessions.ownership import OwnershipRegistry
    from appium_mcp_devices.owner import Owner
    from appium_mcp_devices.session import Session

__all__ = ["DeviceError", "Owner", "OwnershipRegistry", "Session"]

_HOMES = {
    "DeviceError": "errors",
    "Owner": "owner",
    "OwnershipRegistry": "lab.sessions.ownership",
    "Session": "session",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imported on first use, so that commands which need one module do not load them all."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
