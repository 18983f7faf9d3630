"""Tools that work on a device as a whole, and not on one element of its screen."""

from appium_mcp.tools.artifacts import ARTIFACTS
from appium_mcp.tools.device import apps, capture, display, files, keys, logs, permissions, system

TOOLS = (
    capture.SCREENSHOT,
    display.WINDOW_SIZE,
    display.ALERT,
    apps.APP_LIFECYCLE,
    permissions.PERMISSIONS,
    display.ORIENTATION,
    display.CONTEXT,
    keys.PRESS_KEY,
    keys.KEYBOARD,
    keys.CLIPBOARD,
    system.CONTROL,
    system.INFO,
    system.GEOLOCATION,
    system.DRIVER_SETTINGS,
    logs.LOGS,
    capture.RECORDING,
    files.FILE,
    ARTIFACTS,
)
