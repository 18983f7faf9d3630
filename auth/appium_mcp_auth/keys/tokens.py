"""Session tokens: short-lived stand-ins for an API key, or for a CI job's JWT.

The store has only a token's hash. What it allows is worked out at every call, from its key or from
the JWT's claims.
"""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from hmac import compare_digest
from typing import Any

from pydantic import BaseModel

from appium_mcp_auth.blocks import Blocks
from appium_mcp_auth.config import AuthConfig
from appium_mcp_auth.fields import Record
from appium_mcp_auth.key_record import sha256_hex
from appium_mcp_auth.keys.store import KeyStore
from appium_mcp_auth.oauth.claims import identify
from appium_mcp_base.errors import Denial, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_store import Store, key_part

TOKEN_PREFIX = "st_"
MAX_TOKENS_PER_KEY = 2000

_OF_KEYS, _BY_KEY = "auth/tokens/", "auth/tokens-by-key/"
_OF_JOBS, _BY_CALLER = "auth/job-tokens/", "auth/job-tokens-by-caller/"


@dataclass(frozen=True, slots=True)
class SessionToken:
    token: str = field(repr=False)
    expires_at: float


class _OfKey(Record):
    key_id: str
    generation: str
    expires_at: float

    @property
    def folder(self) -> str:
        return f"{_BY_KEY}{key_part(self.key_id)}/{self.generation[:16]}/"


class _OfJob(BaseModel, frozen=True):
    caller: str
    claims: dict[str, Any]
    expires_at: float
    blocks: int
    """How often the caller had been blocked, so that a later block ends the token for good."""

    @property
    def folder(self) -> str:
        return f"{_BY_CALLER}{key_part(self.caller)}/"


@dataclass
class SessionTokens:
    store: Store
    keys: KeyStore
    config: AuthConfig
    clock: Callable[[], float]

    def lifetime_for(self, issuer: str | None) -> int:
        """In seconds, and 0 where there may be none. Of an issuer's entries, the lowest counts."""
        hours = (each.job_token_hours for each in self.config.oauth if each.issuer == issuer)
        return min(hours, default=0) * 3600

    async def issue_for_key(self, api_key: str) -> SessionToken:
        key, identity = await self.keys.match(api_key)
        until = min(
            self.clock() + self.config.session_ttl_ms / 1000, identity.expires_at or math.inf
        )
        entry = _OfKey(key_id=key.record.id, generation=key.generation, expires_at=until)
        advice = "Reuse one, end one with auth_logout, or send the key itself."
        return await self._issue(_OF_KEYS, entry, "This key has", advice)

    async def issue_for_job(self, job: Identity, claims: dict[str, Any]) -> SessionToken:
        """`claims` are those of the verified JWT that gave `job`."""
        block = await Blocks(self.store).find(job.id)
        until = self.clock() + self.lifetime_for(job.issuer)
        entry = _OfJob(caller=job.id, claims=claims, expires_at=until, blocks=block.count)
        advice = "End each with auth_logout when its job is done."
        return await self._issue(_OF_JOBS, entry, "These jobs have", advice)

    async def identity_by_digest(self, digest: str) -> Identity:
        """Raises Denial."""
        if self.config.oauth and (text := await self.store.get(_OF_JOBS + digest, cached=True)):
            identity = await self._job(_OfJob.model_validate_json(text))
            return _as_token(identity, digest, identity.expires_at)
        if (text := await self.store.get(_OF_KEYS + digest, cached=True)) is None:
            raise _ended()
        entry, now = _of_key(text), self.clock()
        key, until = await self.keys.find(entry.key_id), entry.expires_at
        if (
            key is None
            or until <= now
            or key.state(now) != "active"
            or not compare_digest(entry.generation, key.generation)
        ):
            raise _ended(entry.key_id)
        return _as_token(key.identity, digest, until)

    async def revoke(self, digest: str) -> None:
        for place, kind in ((_OF_KEYS + digest, _OfKey), (_OF_JOBS + digest, _OfJob)):
            if text := await self.store.get(place):
                listed_at = kind.model_validate_json(text).folder + digest
                await self.store.commit({place: None, listed_at: None})

    async def _issue(
        self, folder: str, entry: _OfKey | _OfJob, who_has: str, advice: str
    ) -> SessionToken:
        now, expiries = self.clock(), await self.store.scan(entry.folder)
        if len(expiries) >= MAX_TOKENS_PER_KEY:
            raise Denial(
                ErrorCode.RATE_LIMITED,
                f"{who_has} {MAX_TOKENS_PER_KEY} session tokens, which is the limit.",
                for_agents=advice,
                retry_after_ms=math.ceil((min(map(float, expiries.values())) - now) * 1000),
            )
        token, until = TOKEN_PREFIX + secrets.token_urlsafe(32), entry.expires_at
        digest = sha256_hex(token)
        changes = {folder + digest: entry.model_dump_json(), entry.folder + digest: str(until)}
        await self.store.commit(changes, ttl=until - now)
        return SessionToken(token, until)

    async def _job(self, entry: _OfJob) -> Identity:
        issuer, now = entry.claims["iss"], self.clock()
        if self.lifetime_for(issuer) and entry.expires_at > now:
            rules = [each for each in self.config.oauth if each.issuer == issuer]
            job = identify({**entry.claims, "exp": entry.expires_at}, rules, now)
            block = await Blocks(self.store).find(entry.caller)
            # While a block lasts, the caller is told of that instead.
            was_blocked = block.count != entry.blocks and block.since is None
            if not was_blocked and (job.id, job.kind) == (entry.caller, "service"):
                return job
        raise Denial(
            ErrorCode.INVALID_CREDENTIAL,
            "The job's session token has ended.",
            for_agents="Give auth_login a new token from the CI system.",
        )


_of_key = lru_cache(maxsize=4096)(_OfKey.model_validate_json)


@lru_cache(maxsize=4096)
def _as_token(identity: Identity, digest: str, expires_at: float | None) -> Identity:
    return replace(identity, method="session_token", secret_id=digest, expires_at=expires_at)


def _ended(key_id: str | None = None) -> Denial:
    return Denial(
        ErrorCode.INVALID_CREDENTIAL,
        "The session token has expired, was logged out, or its key has changed.",
        for_agents="Get a new one from auth_login.",
        key_id=key_id,
    )
