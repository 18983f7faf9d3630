"""One call as plugins see it, whichever door it came by."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from appium_mcp_base.identity import Identity


class Access(StrEnum):
    """What a caller needs in order to make a call."""

    ANY_CALLER = "any caller"
    READ = "read"
    USE = "use"
    ADMIN = "admin"
    APPROVE = "approve"
    ADB = "adb"


@dataclass(slots=True)
class Call:
    tool: str
    action: str | None
    access: Access
    arguments: dict[str, Any] = field(repr=False)
    """As they were sent, less the credential. They are checked after `before_call`."""
    credential: str | None = field(repr=False)
    client_address: str
    request_id: str
    traceparent: str | None = None
    identity: Identity | None = None
    """Set by the auth plugin. None for a public tool."""
    session_id: str | None = None
    device: str | None = None
    """With `session_id`, set once the session is known to be the caller's."""
    notes: dict[str, str] = field(default_factory=dict)
    """Further facts for the audit line, such as whose device an admin released."""
    admitted: bool = False
    """Set by the auth plugin once credential, rate and scopes have passed."""
    in_trace: bool = False
    """Set once it is a step of its session's trace."""
