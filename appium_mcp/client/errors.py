"""The two ways in which a command of the client fails."""

from typing import Any


class UsageError(Exception):
    """The command line is wrong, and no tool was called."""


class CallFailed(Exception):
    """`error` has the form of a tool's error, even where it is the network that failed."""

    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(error)
        self.error = error

    @classmethod
    def of(cls, code: str, message: str, *, retryable: bool = False) -> "CallFailed":
        return cls({"code": code, "message": message, "retryable": retryable})
