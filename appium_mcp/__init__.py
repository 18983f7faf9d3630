"""An MCP server that lets many callers share Android and iOS devices through Appium."""

from typing import TYPE_CHECKING

from appium_mcp_base.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from appium_mcp.server.server import build_authenticated_server, create_server
    from appium_mcp.toolkit import Arguments, Context, Plugin, Result, Tool, on_session, standalone

__all__ = [
    "Arguments",
    "Context",
    "Plugin",
    "Result",
    "Tool",
    "build_authenticated_server",
    "create_server",
    "on_session",
    "standalone",
]

if not TYPE_CHECKING:  # Every command imports this package, and most need no server.
    __getattr__ = lazy_exports(__name__, ".toolkit", ".server.server")
