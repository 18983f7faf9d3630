"""The two ways in which a command of the client fails."""

from typing import Any

from appium_mcp_base.errors import CallError


class UsageError(Exception):
    """What was asked for is wrong, and no tool was called."""


class CallFailed(CallError):
    """A tool's error, or one of the same form where it is the network that failed."""

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    def __reduce__(self) -> tuple[Any, ...]:
        """It may be raised in a worker process."""
        return type(self), (self.code, self.message), vars(self)
