"""Taking, sharing and giving back devices."""

from appium_mcp.tools.lab.devices import DEVICES
from appium_mcp.tools.lab.history import HISTORY
from appium_mcp.tools.lab.hosts import HOSTS
from appium_mcp.tools.lab.ios_preparation import PREPARE_REAL_DEVICE, PREPARE_SIMULATOR
from appium_mcp.tools.lab.selection import SELECT_DEVICE
from appium_mcp.tools.lab.sessions import SESSION_MANAGEMENT
from appium_mcp.tools.lab.tasks import APPROVALS, TASK

TOOLS = (
    SESSION_MANAGEMENT,
    DEVICES,
    HISTORY,
    HOSTS,
    SELECT_DEVICE,
    TASK,
    APPROVALS,
    PREPARE_SIMULATOR,
    PREPARE_REAL_DEVICE,
)
