"""What a tool is made of, and how a call reaches one."""

from appium_mcp.rules.record import Recorded
from appium_mcp.toolkit.context import Context
from appium_mcp.toolkit.tool import Arguments, Operation, Plugin, Tool, on_session, standalone
from appium_mcp_base.call import Access
from appium_mcp_base.errors import CallError
from appium_mcp_base.result import Image, Result

__all__ = [
    "Access",
    "Arguments",
    "CallError",
    "Context",
    "Image",
    "Operation",
    "Plugin",
    "Recorded",
    "Result",
    "Tool",
    "on_session",
    "standalone",
]
