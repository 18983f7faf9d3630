"""A held call, as it is stored and as an approver sees it."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import orjson
from pydantic import BaseModel, ValidationInfo, model_validator

from appium_mcp.rules.approvals.typed_text import without_typed_text
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_base.times import iso_time
from appium_mcp_devices.session_record import SessionRecord

CONFIRMATION_ID = "confirmationId"
LONGEST_TEXT_SHOWN = 50_000
MAX_SHOWN_BYTES = 200_000


@dataclass(frozen=True, slots=True)
class HeldCall:
    """What is asked for. An approval serves no call that differs in any of it."""

    name: str
    """`tool`, `tool.action`, or a WebDriver command."""
    arguments: dict[str, Any]
    session: SessionRecord | None
    affects: dict[str, str] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        asked = [self.name, self.arguments, self.session and self.session.lease_id, self.affects]
        return hashlib.sha256(orjson.dumps(asked, option=orjson.OPT_SORT_KEYS)).hexdigest()

    def shown_arguments(self) -> dict[str, Any]:
        shown = {name: _shown(value) for name, value in self.arguments.items()}
        if len(orjson.dumps(shown)) > MAX_SHOWN_BYTES:
            raise CallError(
                ErrorCode.TOO_LARGE,
                f"This call needs an approval, and its arguments are over {MAX_SHOWN_BYTES:,} "
                "bytes, which is more than a person can check. Send less at a time.",
            )
        return shown


class ApprovalRequest(BaseModel):
    id: str
    caller: str
    caller_name: str
    credential: str
    call: str
    arguments: dict[str, Any]
    affects: dict[str, str]
    held_for: dict[str, bool]
    """The listed operations that it is or would run, and whether each is destructive."""
    lease_id: str | None
    device: str | None
    label: str | None
    asked_at: float
    expires_at: float
    state: Literal["pending", "approved", "denied"] = "pending"
    decided_by: str | None = None
    reason: str | None = None

    @model_validator(mode="after")
    def _hide_typed_text(self, info: ValidationInfo) -> Self:
        if info.mode == "python":  # One that is read from the store has been through this.
            self.arguments = without_typed_text(self.call, self.arguments, self.held_for)
        return self

    def to_json(self) -> dict[str, Any]:
        facts = {
            CONFIRMATION_ID: self.id,
            "state": self.state,
            "caller": self.caller,
            "callerName": self.caller_name,
            "call": self.call,
            "arguments": self.arguments,
            "affects": self.affects or None,
            "heldFor": list(self.held_for),
            "destructive": any(self.held_for.values()),
            "device": self.device,
            "label": self.label,
            "askedAt": iso_time(self.asked_at),
            "expiresAt": iso_time(self.expires_at),
            "decidedBy": self.decided_by,
            "reason": self.reason,
        }
        return {name: value for name, value in facts.items() if value is not None}


class Held(CallError):
    def __init__(self, request: ApprovalRequest, message: str) -> None:
        shown = request.to_json()
        details = {name: shown[name] for name in (CONFIRMATION_ID, "state", "expiresAt")}
        super().__init__(ErrorCode.CONFIRMATION_REQUIRED, message, details=details)
        self.request = request


def credential_of(identity: Identity) -> str:
    """The same for a key and its session tokens, and for a token and those that renew it."""
    if identity.key_id:
        return f"key {identity.key_id}"
    return f"token {identity.id} {identity.oauth_client or ''}"


def brings_an_app(capabilities: object) -> bool:
    """In any of their spellings. A create that does is an install too."""
    if isinstance(capabilities, dict):
        is_named = capabilities.get("app") or capabilities.get("appium:app")
        return bool(is_named) or brings_an_app(list(capabilities.values()))
    return isinstance(capabilities, list) and any(map(brings_an_app, capabilities))


def _shown(value: Any) -> Any:
    """Only a file's content is this long. A flow's text is always shown whole."""
    if isinstance(value, dict):
        return {name: _shown(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_shown, value))
    if isinstance(value, str) and len(value) > LONGEST_TEXT_SHOWN:
        return f"{value[:1000]}… (cut short: {len(value):,} characters in all)"
    return value
