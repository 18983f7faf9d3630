"""Tools that work on a device as a whole, and not on one element of its screen."""

from appium_mcp.tools.device.apps import APP_LIFECYCLE
from appium_mcp.tools.device.capture import RECORDING, SCREENSHOT
from appium_mcp.tools.device.display import ALERT, CONTEXT, ORIENTATION, WINDOW_SIZE
from appium_mcp.tools.device.files import ARTIFACTS, FILE
from appium_mcp.tools.device.keys import CLIPBOARD, KEYBOARD, PRESS_KEY
from appium_mcp.tools.device.logs import LOGS
from appium_mcp.tools.device.permissions import PERMISSIONS
from appium_mcp.tools.device.system import CONTROL, DRIVER_SETTINGS, GEOLOCATION, INFO

TOOLS = (
    SCREENSHOT,
    WINDOW_SIZE,
    ALERT,
    APP_LIFECYCLE,
    PERMISSIONS,
    ORIENTATION,
    CONTEXT,
    PRESS_KEY,
    KEYBOARD,
    CLIPBOARD,
    CONTROL,
    INFO,
    GEOLOCATION,
    DRIVER_SETTINGS,
    LOGS,
    RECORDING,
    FILE,
    ARTIFACTS,
)
