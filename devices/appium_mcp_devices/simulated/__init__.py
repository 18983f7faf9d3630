"""A simulated phone behind a WebDriver server, for trying the product with no phone attached."""

from appium_mcp_devices.simulated.phone import SimulatedPhone
from appium_mcp_devices.simulated.server import SimulatedAppium

__all__ = ["SimulatedAppium", "SimulatedPhone"]
