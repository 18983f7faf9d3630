"""The two ways in which a command of the client fails."""

from typing import Any


class UsageError(Exception):
    """What was asked for is wrong, and no tool was called."""


class CallFailed(Exception):
    """`error` has the form of a tool's error, even where it is the network that failed."""

    def __init__(self, error: dict[str, Any], cause: str = "") -> None:
        super().__init__(error)
        self.error = error
        self.cause = cause or error.get("message", "")
        """The message, less its next step."""
        self.code = str(error["code"])

    def __str__(self) -> str:
        return f"{self.code}: {self.error.get('message', '')}"

    @classmethod
    def of(cls, code: str, message: str, *, retryable: bool = False) -> "CallFailed":
        return cls({"code": code, "message": message, "retryable": retryable})
