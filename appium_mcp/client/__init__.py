"""A lab's client, for Python and for the shell. It imports little, and none of the server."""

from typing import TYPE_CHECKING

from appium_mcp_base.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from appium_mcp.client.connection import Reply
    from appium_mcp.client.errors import CallFailed, UsageError
    from appium_mcp.client.lab import Lab
    from appium_mcp.client.phone import Phone

__all__ = ["CallFailed", "Lab", "Phone", "Reply", "UsageError"]

if not TYPE_CHECKING:
    _HOMES = {
        ".connection": ("Reply",),
        ".errors": ("CallFailed", "UsageError"),
        ".lab": ("Lab",),
        ".phone": ("Phone",),
    }
    __getattr__ = lazy_exports(__name__, _HOMES)
