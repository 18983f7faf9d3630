"""Looking at a session's screen and acting on it."""

from appium_mcp_devices.interaction.finding import driver_element_id
from appium_mcp_devices.interaction.settling import what_changed

__all__ = ["driver_element_id", "what_changed"]
