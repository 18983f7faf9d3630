"""Job tokens: session tokens that stand in for a CI job's JWT, which may last only minutes."""

import math
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from appium_mcp_auth.blocks import Blocks
from appium_mcp_auth.key_record import sha256_hex
from appium_mcp_auth.keys.tokens import MAX_TOKENS_PER_KEY, TOKEN_PREFIX, SessionToken
from appium_mcp_auth.oauth.claims import identify
from appium_mcp_auth.oauth.issuer import IssuerConfig
from appium_mcp_base.errors import Denial, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_store import Store, key_part

_TOKENS = "auth/job-tokens/"
_BY_CALLER = "auth/job-tokens-by-caller/"


class _Entry(BaseModel, frozen=True):
    caller: str
    claims: dict[str, Any]
    expires_at: float
    blocks: int
    """How often the caller had been blocked, so that a later block ends the token for good."""


class JobTokens:
    """The store has a token's hash and the JWT's claims, which meet the rules at every call."""

    def __init__(
        self,
        store: Store,
        issuers: Sequence[IssuerConfig],
        clock: Callable[[], float],
    ) -> None:
        self._store = store
        self._issuers = issuers
        self._blocks = Blocks(store)
        self._clock = clock

    def lifetime_for(self, issuer: str | None) -> int:
        """In seconds, and 0 where there may be none. Of an issuer's entries, the lowest counts."""
        hours = (each.job_token_hours for each in self._issuers if each.issuer == issuer)
        return min(hours, default=0) * 3600

    async def issue(self, job: Identity, claims: dict[str, Any]) -> SessionToken:
        """`claims` are those of the verified JWT that gave `job`."""
        now, folder, lifetime = self._clock(), _folder_of(job.id), self.lifetime_for(job.issuer)
        if len(expiries := await self._store.scan(folder)) >= MAX_TOKENS_PER_KEY:
            raise Denial(
                ErrorCode.RATE_LIMITED,
                f"These jobs have {MAX_TOKENS_PER_KEY} session tokens, which is the limit.",
                for_agents="End each with auth_logout when its job is done.",
                retry_after_ms=math.ceil((min(map(float, expiries.values())) - now) * 1000),
            )
        token, blocks = TOKEN_PREFIX + secrets.token_urlsafe(32), await self._blocks.find(job.id)
        digest, expires_at = sha256_hex(token), now + lifetime
        entry = _Entry(caller=job.id, claims=claims, expires_at=expires_at, blocks=blocks.count)
        await self._store.commit(
            {_TOKENS + digest: entry.model_dump_json(), folder + digest: str(expires_at)},
            ttl=lifetime,
        )
        return SessionToken(token, expires_at)

    async def identity_by_digest(self, digest: str) -> Identity | None:
        """None if there is no such job token. Raises Denial for one that has ended."""
        if not self._issuers or not (text := await self._store.get(_TOKENS + digest, cached=True)):
            return None
        entry, now = _Entry.model_validate_json(text), self._clock()
        rules = [each for each in self._issuers if each.issuer == entry.claims["iss"]]
        if not self.lifetime_for(entry.claims["iss"]) or entry.expires_at <= now:
            raise _ended()
        job = identify({**entry.claims, "exp": entry.expires_at}, rules, now)
        block = await self._blocks.find(entry.caller)
        # While a block lasts, the caller is told of that instead.
        was_blocked = block.count != entry.blocks and block.since is None
        if was_blocked or (job.id, job.kind) != (entry.caller, "service"):
            raise _ended()
        return replace(job, method="session_token", secret_id=digest)

    async def revoke(self, digest: str) -> None:
        if text := await self._store.get(_TOKENS + digest):
            folder = _folder_of(_Entry.model_validate_json(text).caller)
            await self._store.commit({_TOKENS + digest: None, folder + digest: None})


def _folder_of(caller: str) -> str:
    return f"{_BY_CALLER}{key_part(caller)}/"


def _ended() -> Denial:
    return Denial(
        ErrorCode.INVALID_CREDENTIAL,
        "The job's session token has ended.",
        for_agents="Give auth_login a new token from the CI system.",
    )
