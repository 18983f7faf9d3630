"""A task as it is stored, and as callers see it."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import orjson
from pydantic import BaseModel

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Facts, Result
from appium_mcp_store import key_part

Status = Literal[
    "running", "success", "success_unverified", "failed", "failed_silent", "timeout", "cancelled"
]
_STATUS_OF_CODE: dict[str, Status] = {
    ErrorCode.EFFECT_ABSENT: "failed_silent",
    ErrorCode.TIMEOUT: "timeout",
    ErrorCode.CANCELLED: "cancelled",
}


class Task(BaseModel, frozen=True):
    id: str
    owner: str
    fingerprint: str
    replica: str
    idempotency_key: str | None = None
    status: Status = "running"
    finished_at: float | None = None
    text: str = ""
    data: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    error_for_people: str = ""

    @property
    def key(self) -> str:
        return task_key(self.owner, self.id)

    @property
    def terminal(self) -> bool:
        return self.status != "running"

    def ending_in(self, outcome: Result | CallError, now: float) -> "Task":
        if isinstance(outcome, CallError):
            status = _STATUS_OF_CODE.get(outcome.code, "failed")
            ending: dict[str, Any] = {
                "error": outcome.to_json(),
                "error_for_people": outcome.for_people,
            }
        else:
            status = "success" if outcome.verified else "success_unverified"
            ending = {"text": outcome.text, "data": outcome.data and dict(outcome.data)}
        return self.model_copy(update={"status": status, "finished_at": now, **ending})

    def outcome(self) -> Result:
        """What the call would have answered, had it waited."""
        if self.error is None:
            return Result(self.text, self.data, verified=self.status == "success")
        error = CallError.from_json(self.error)
        error.for_people = self.error_for_people or error.for_people
        raise error

    def shown(self, queue_position: int | None, *, idempotent_hit: bool = False) -> Result:
        view: dict[str, Any] = {
            "taskId": self.id,
            "status": "queued" if queue_position and not self.terminal else self.status,
            "terminal": self.terminal,
            "idempotentHit": idempotent_hit,
        }
        if self.error:
            view["result"] = {"error": self.error}
        elif self.terminal:
            view["result"] = {"text": self.text, **(self.data or {})}
        elif queue_position:
            view["queuePosition"] = queue_position
        facts = Facts(for_people=self.error_for_people) if self.error_for_people else Facts()
        return replace(Result.of(view), facts=facts)


def task_key(owner_id: str, task_id: str) -> str:
    return f"task/{key_part(owner_id)}/{key_part(task_id)}"


def fingerprint(tool: str, arguments: Mapping[str, Any]) -> str:
    """Equal for two calls that ask for the same thing, however long each would wait for it."""
    asked = {
        name: value
        for name, value in arguments.items()
        if name not in ("async", "idempotencyKey", "waitSeconds") and value is not None
    }
    return hashlib.sha256(orjson.dumps([tool, asked], option=orjson.OPT_SORT_KEYS)).hexdigest()
