"""One JSON line for each decision: who, what, which device and why. Arguments are never in it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import orjson

from appium_mcp_auth.blocks import CallerBlocked
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, Denial, ErrorCode

MAX_REASON_LENGTH = 300

_POLICY_CODES = frozenset(
    [ErrorCode.NOT_SESSION_OWNER, ErrorCode.SESSION_QUOTA_EXCEEDED, ErrorCode.NOT_ALLOWED]
)
_FORMAT = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z


@dataclass
class AuditLog:
    write: Callable[[bytes], object]
    clock: Callable[[], float] = time.time

    def record(self, call: Call, error: CallError | None) -> None:
        denied = error is not None and (
            not call.admitted or isinstance(error, Denial) or error.code in _POLICY_CODES
        )
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(self.clock(), UTC),
            "event": "audit",
            "decision": "deny" if denied else "allow",
            "tool": call.tool,
            "address": call.client_address,
            "requestId": call.request_id,
        }
        if call.action:
            line["action"] = call.action
        if identity := call.identity:
            line["caller"] = identity.id
            line["subject"] = identity.subject
            line["credential"] = identity.method
            if identity.key_id:
                line["keyId"] = identity.key_id
        if call.session_id:
            line["sessionId"] = call.session_id
        if call.device:
            line["device"] = call.device
        if error:
            line["code"] = error.code
        # Only our own messages: those of a tool may quote what the caller typed.
        if isinstance(error, Denial):
            line["reason"] = error.message[:MAX_REASON_LENGTH]
            if error.key_id:
                line["keyId"] = error.key_id
        if isinstance(error, CallerBlocked):
            line["caller"] = error.caller
        if call.notes:
            line["notes"] = call.notes
        self.write(orjson.dumps(line, option=_FORMAT))
