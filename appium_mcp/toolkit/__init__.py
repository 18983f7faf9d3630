"""What a tool is made of."""

from appium_mcp.toolkit.arguments import Arguments
from appium_mcp.toolkit.context import Context
from appium_mcp.toolkit.result import Image, Result
from appium_mcp.toolkit.tool import Operation, Tool, on_session, standalone
from appium_mcp_auth.call import Access, CallError

__all__ = [
    "Access",
    "Arguments",
    "CallError",
    "Context",
    "Image",
    "Operation",
    "Result",
    "Tool",
    "on_session",
    "standalone",
]
