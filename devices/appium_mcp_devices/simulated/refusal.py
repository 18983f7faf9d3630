"""The W3C errors that a simulated phone answers with."""

from typing import Any

_STATUS = {
    "invalid argument": 400,
    "invalid element state": 400,
    "invalid selector": 400,
    "no such context": 400,
    "invalid session id": 404,
    "no such alert": 404,
    "no such element": 404,
    "stale element reference": 404,
    "unknown command": 404,
    "unknown method": 405,
}


class Refusal(Exception):
    def __init__(self, error: str, message: str) -> None:
        super().__init__(message)
        self.error = error
        self.status = _STATUS.get(error, 500)

    def to_json(self) -> dict[str, Any]:
        return {"error": self.error, "message": str(self), "stacktrace": ""}
