"""An API key: the token that a client holds, and the record that a server keeps."""

import hashlib
import re
import secrets
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, PrivateAttr, model_validator

from appium_mcp_auth.fields import AnyCase, Moment, Name, Names, Record, Scopes, matching

KEY_PREFIX = "ak_"
MIN_SECRET_LENGTH = 16
MAX_SECRET_LENGTH = 1024
MAX_ID_LENGTH = 128

_ID = rf"[!-9;-^`-~]{{1,{MAX_ID_LENGTH}}}"  # Printable ASCII but for the two separators.
_ID_RULE = f"an id is 1 to {MAX_ID_LENGTH} ASCII characters without underscore, colon or space"
_HASH = matching("[0-9a-f]{64}", "expected the 64 hex digits of the secret's SHA-256")
_TOKEN = re.compile(rf"{KEY_PREFIX}({_ID})[_:](.+)")


def sha256_hex(text: str) -> str:
    """The `hash` of a key record, from the secret alone."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def split_key(token: str) -> tuple[str, str] | None:
    """The id and secret of `ak_<id>_<secret>` or `ak_<id>:<secret>`."""
    match = _TOKEN.fullmatch(token)
    return (match[1], match[2]) if match else None


def is_key_id(text: str) -> bool:
    return re.fullmatch(_ID, text) is not None


class KeyRecord(Record):
    """Give `hash`, or `secret`, which is hashed and not kept."""

    id: Annotated[Name, matching(_ID, _ID_RULE)]
    hash: Annotated[str, AnyCase, _HASH] = Field(repr=False)
    subject: Name
    kind: Annotated[Literal["service", "user"], AnyCase] = "service"
    scopes: Scopes
    roles: Names = ()
    name: str | None = None
    expires_at: Moment | None = None
    _short_secret: bool = PrivateAttr(default=False)

    @model_validator(mode="wrap")
    @classmethod
    def _hash_secret(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(data, dict):
            return validate(data)
        fields = {name: value for name, value in data.items() if value is not None}
        secret = fields.pop("secret", None)
        if secret is None:
            return validate(fields)
        secret = secret.strip() if isinstance(secret, str) else ""
        if not (0 < len(secret) <= MAX_SECRET_LENGTH and secret.isprintable()):
            raise ValueError(f"a secret is one line of 1 to {MAX_SECRET_LENGTH} characters")
        if str(fields.setdefault("hash", sha256_hex(secret))).lower() != sha256_hex(secret):
            raise ValueError("hash and secret disagree; give one of them")
        record = validate(fields)
        record._short_secret = len(secret) < MIN_SECRET_LENGTH
        return record

    @property
    def has_short_secret(self) -> bool:
        """Known only of a record that was given its secret."""
        return self._short_secret

    def to_json(self) -> dict[str, Any]:
        """As APPIUM_MCP_AUTH_API_KEYS takes it."""
        omitted = set() if self.roles else {"roles"}
        return self.model_dump(mode="json", exclude=omitted, exclude_none=True)


@dataclass(frozen=True, slots=True)
class NewKey:
    token: str = field(repr=False)
    record: KeyRecord


def new_key(*, secret: str | None = None, **fields: Any) -> NewKey:
    """Make a key from the fields of a record, with a random secret unless one is given."""
    secret = secrets.token_urlsafe(32) if secret is None else secret.strip()
    record = KeyRecord.model_validate({**fields, "secret": secret})
    return NewKey(f"{KEY_PREFIX}{record.id}_{secret}", record)
