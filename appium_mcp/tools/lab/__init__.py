"""Taking, sharing and giving back devices."""

from appium_mcp.tools.lab import (
    devices,
    history,
    hosts,
    ios_preparation,
    reporting,
    sessions,
    tasks,
)

TOOLS = (
    sessions.SESSION_MANAGEMENT,
    devices.DEVICES,
    history.HISTORY,
    reporting.RUNS,
    hosts.HOSTS,
    devices.SELECT_DEVICE,
    tasks.TASK,
    tasks.APPROVALS,
    ios_preparation.PREPARE_SIMULATOR,
    ios_preparation.PREPARE_REAL_DEVICE,
)
