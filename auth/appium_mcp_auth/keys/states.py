"""A key's state: active, paused, expired or revoked. It follows from what is saved under its id."""

from dataclasses import dataclass, field, replace
from hmac import compare_digest
from typing import Any, Literal, Self

from appium_mcp_auth.fields import Record
from appium_mcp_auth.key_record import KeyRecord, sha256_hex
from appium_mcp_base.errors import Denial, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_base.times import iso_time

KeyState = Literal["active", "paused", "expired", "revoked"]
TRUSTED_DAYS = 14
"""A provider tells nobody that a person has left. It only stops giving them tokens."""


class Person(Record):
    """Whom a personal key acts as."""

    issuer: str
    subject: str
    name: str


class SavedEntry(Record):
    record: KeyRecord | None = None
    """None where the entry only revokes a key from the environment."""
    issued_at: float | None = None
    revoked_at: float | None = None
    previous_hash: str | None = None
    previous_until: float = 0
    made_by: tuple[str, ...] = ()
    """The caller who was shown the secret, and then whoever made that caller's key, and so on."""
    previous_made_by: tuple[str, ...] = ()
    person: Person | None = None


@dataclass(frozen=True, slots=True)
class Key:
    """A record with its entry, and everything about it that a call needs, worked out once."""

    record: KeyRecord
    entry: SavedEntry = field(repr=False)
    identity: Identity
    generation: str = field(repr=False)
    """Changes with every new secret, which ends the session tokens made under the old one."""
    pauses_at: float | None = None
    """Of a personal key, unless its maker signs in before then. `pausing` sets it."""

    @classmethod
    def of(cls, record: KeyRecord, entry: SavedEntry) -> Self:
        generation = sha256_hex(f"{record.hash} {entry.issued_at}")
        identity = Identity(
            id=f"key:{record.subject}",
            subject=record.subject,
            kind=record.kind,
            method="api_key",
            scopes=frozenset(record.scopes),
            roles=frozenset(record.roles),
            key_id=record.id,
            expires_at=record.expires_at.timestamp() if record.expires_at else None,
            secret_id=generation,
        )
        if person := entry.person:
            identity = replace(
                identity,
                id=f"oauth:{person.issuer}#{person.subject}",
                issuer=person.issuer,
                name=person.name,
            )
        return cls(record, entry, identity, generation)

    @property
    def source(self) -> Literal["saved", "environment"]:
        return "saved" if self.entry.record else "environment"

    @property
    def makers(self) -> tuple[str, ...]:
        """The callers whose block ends it."""
        return (self.identity.id,) if self.entry.person else self.entry.made_by

    def facts(self, now: float, last_used: float | None) -> dict[str, Any]:
        """As lists show it, without its hash."""
        return {
            **self.record.model_dump(mode="json", exclude={"hash"}),
            **({"roles": sorted(self.identity.roles)} if self.entry.person else {}),
            "caller": self.identity.id,
            "callerName": self.identity.name,
            "personal": self.entry.person is not None,
            "madeBy": next(iter(self.entry.made_by), None),
            "state": self.state(now),
            "source": self.source,
            "lastUsedAt": last_used and iso_time(last_used),
        }

    def state(self, now: float) -> KeyState:
        if self.entry.revoked_at is not None:
            return "revoked"
        expires_at = self.identity.expires_at
        if expires_at is not None and expires_at <= now:
            return "expired"
        return "paused" if self.pauses_at is not None and self.pauses_at <= now else "active"

    def has_ended(self, now: float) -> bool:
        return self.state(now) in ("expired", "revoked")

    def verify(self, digest: str, now: float) -> Identity:
        """Only a caller who knows the secret learns why a key no longer works."""
        identity = self.identity
        if not compare_digest(digest, self.record.hash):
            if not compare_digest(digest, self.entry.previous_hash or ""):
                raise unknown_key(self.record.id)
            until = self.entry.previous_until
            if until <= now:
                raise self._ended(f"got a new secret, and this one ended at {iso_time(until)}")
            identity = replace(identity, expires_at=min(until, identity.expires_at or until))
        self.require_active(now)
        return identity

    def require_active(self, now: float) -> None:
        match self.state(now):
            case "revoked":
                raise self._ended("was revoked")
            case "expired":
                raise self._ended(f"expired at {iso_time(self.identity.expires_at or 0)}")
            case "paused":
                message = (
                    f"The API key {self.record.id} is paused, because its maker has not signed in "
                    f"for {TRUSTED_DAYS} days. Sign in at the dashboard, and it works again."
                )
                raise Denial(ErrorCode.INVALID_CREDENTIAL, message, key_id=self.record.id)

    def _ended(self, how: str) -> Denial:
        renew = "Make a new one in the dashboard"
        next_step = renew if self.entry.person else "Ask the operator for a new one"
        message = f"The API key {self.record.id} {how}. {next_step}."
        return Denial(ErrorCode.INVALID_CREDENTIAL, message, key_id=self.record.id)


def unknown_key(key_id: str | None = None) -> Denial:
    return Denial(
        ErrorCode.INVALID_CREDENTIAL,
        "The API key is not valid. Send the whole ak_<id>_<secret> that `keygen` printed.",
        key_id=key_id,
    )
