"""The phones attached to this host, as `adb`, `simctl` and `devicectl` list them."""

from appium_mcp_devices.inventory.discovery.source import DiscoveredInventory

__all__ = ["DiscoveredInventory"]
