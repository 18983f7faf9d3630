"""Session tokens: short-lived stand-ins for an API key."""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from hmac import compare_digest

import orjson

from appium_mcp_auth.key_record import sha256_hex
from appium_mcp_auth.keys.store import KeyStore
from appium_mcp_base.errors import Denial, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_store import Store, key_part

TOKEN_PREFIX = "st_"
MAX_TOKENS_PER_KEY = 2000

_TOKENS = "auth/tokens/"
_BY_KEY = "auth/tokens-by-key/"


@dataclass(frozen=True, slots=True)
class SessionToken:
    token: str = field(repr=False)
    expires_at: float


class SessionTokens:
    """The store has only a token's hash, and what it allows is read from its key on every call."""

    def __init__(
        self, store: Store, keys: KeyStore, lifetime: float, clock: Callable[[], float]
    ) -> None:
        self._store = store
        self._keys = keys
        self._lifetime = lifetime
        self._clock = clock

    async def issue(self, api_key: str) -> SessionToken:
        key, identity = await self._keys.match(api_key)
        now = self._clock()
        folder = _folder_of(key.record.id, key.generation)
        expiries = await self._store.scan(folder)
        if len(expiries) >= MAX_TOKENS_PER_KEY:
            raise Denial(
                ErrorCode.RATE_LIMITED,
                f"This key has {MAX_TOKENS_PER_KEY} session tokens, which is the limit.",
                for_agents="Reuse one, end one with auth_logout, or send the key itself.",
                retry_after_ms=math.ceil((min(map(float, expiries.values())) - now) * 1000),
            )
        token = TOKEN_PREFIX + secrets.token_urlsafe(32)
        digest = sha256_hex(token)
        expires_at = min(now + self._lifetime, identity.expires_at or math.inf)
        entry = {"keyId": key.record.id, "generation": key.generation, "expiresAt": expires_at}
        await self._store.commit(
            {_TOKENS + digest: orjson.dumps(entry).decode(), folder + digest: str(expires_at)},
            ttl=expires_at - now,
        )
        return SessionToken(token, expires_at)

    async def verify(self, token: str) -> Identity:
        return await self.identity_by_digest(sha256_hex(token))

    async def identity_by_digest(self, digest: str) -> Identity:
        text = await self._store.get(_TOKENS + digest, cached=True)
        if text is None:
            raise _ended()
        entry, now = orjson.loads(text), self._clock()
        key = await self._keys.find(entry["keyId"])
        if (
            key is None
            or entry["expiresAt"] <= now
            or key.state(now) != "active"
            or not compare_digest(entry["generation"], key.generation)
        ):
            raise _ended(entry["keyId"])
        return key.token_identity(entry["expiresAt"], digest)

    async def revoke(self, token: str) -> None:
        digest = sha256_hex(token)
        if text := await self._store.get(_TOKENS + digest):
            entry = orjson.loads(text)
            folder = _folder_of(entry["keyId"], entry["generation"])
            await self._store.commit({_TOKENS + digest: None, folder + digest: None})


def _folder_of(key_id: str, generation: str) -> str:
    return f"{_BY_KEY}{key_part(key_id)}/{generation[:16]}/"


def _ended(key_id: str | None = None) -> Denial:
    return Denial(
        ErrorCode.INVALID_CREDENTIAL,
        "The session token has expired, was logged out, or its key has changed.",
        for_agents="Get a new one from auth_login.",
        key_id=key_id,
    )
