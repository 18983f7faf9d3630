"""The server's own tools, in the order in which they are listed."""

from appium_mcp.tools import device, identity, lab, screen

TOOLS = (*lab.TOOLS, *screen.TOOLS, *device.TOOLS, *identity.TOOLS)
