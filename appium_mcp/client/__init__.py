"""A lab's client, for Python and for the shell. It imports little, and none of the server."""

from typing import TYPE_CHECKING

from appium_mcp_base.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from appium_mcp.client.errors import CallFailed
    from appium_mcp.client.lab import Lab, Phone

__all__ = ["CallFailed", "Lab", "Phone"]

if not TYPE_CHECKING:  # pytest imports this package in every run, for the plugin.
    __getattr__ = lazy_exports(__name__, ".errors", ".lab")
