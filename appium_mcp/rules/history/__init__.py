"""The lasting record of every session: who had which device, when, and how it went."""

from appium_mcp.rules.history.entry import Entry
from appium_mcp.rules.history.service import History, Query

__all__ = ["Entry", "History", "Query"]
