"""Who is calling."""

import re
from dataclasses import dataclass, field
from typing import Literal

TEAM = "team:"


def check_team_name(name: str) -> str:
    """Raises ValueError."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,39}", name := name.strip().casefold()):
        raise ValueError("must be up to 40 letters, digits, dots, hyphens and underscores")
    return name


def check_caller_label(label: str) -> str:
    """As an operator's rules name a caller, a role or a team. Raises ValueError."""
    kind, _, name = (part.strip() for part in label.partition(":"))
    if (kind := kind.lower()) not in ("key", "role", "oauth", "team") or not name:
        raise ValueError(
            "must be key:<subject>, role:<name>, team:<name> or oauth:<issuer>#<subject>"
        )
    return f"{kind}:{check_team_name(name) if kind == 'team' else name}"


@dataclass(frozen=True, slots=True)
class Identity:
    id: str
    """`key:<subject>` or `oauth:<issuer>#<subject>`. Sessions, artifacts and tasks belong to it."""
    subject: str
    kind: Literal["service", "user"]
    method: Literal["api_key", "session_token", "oauth"]
    scopes: frozenset[str]
    roles: frozenset[str]
    key_id: str | None = None
    issuer: str | None = None
    expires_at: float | None = None
    name: str = ""
    """How the caller is shown: a person's name or email, or else the subject. People choose their
    names and two can share one, so nothing is decided by it."""
    oauth_client: str | None = None
    """The application that an OAuth token was issued to, where the token says."""
    issued_at: float | None = field(default=None, compare=False)
    """Of an OAuth token, where it says."""
    secret_id: str | None = field(default=None, compare=False, repr=False)
    """Tells which secret of the key, or which session token, was shown. It proves nothing."""

    def __post_init__(self) -> None:
        if not self.name:
            object.__setattr__(self, "name", self.subject)

    def __hash__(self) -> int:
        return hash(self.id)  # It is looked up several times in each call.

    @property
    def labels(self) -> list[str]:
        """What a team's list of members can name."""
        return [self.id, *(f"role:{role}" for role in self.roles)]

    @property
    def is_personal_key(self) -> bool:
        """A key that a person made to act as them, or a session token for it."""
        return self.key_id is not None and self.issuer is not None
