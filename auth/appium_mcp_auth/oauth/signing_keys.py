"""An issuer's public keys, kept through its rotations and outages."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import structlog

from appium_mcp_auth.fields import listed
from appium_mcp_auth.oauth.requests import (
    RETRY_SECONDS,
    IssuerFault,
    ask_issuer,
    fetch_metadata,
    issuer_unavailable,
    published_url,
)

Jwk = dict[str, Any]

REFRESH_SECONDS = 5 * 60
REFRESH_PATIENCE_SECONDS = 1
MAX_STALE_SECONDS = 6 * 60 * 60
UNKNOWN_KEY_COOLDOWN_SECONDS = 5
MAX_KEYS = 100

log = structlog.get_logger(__name__)


@dataclass
class SigningKeys:
    """One fetch at a time, at a bounded rate, and none holds up a token whose key is fresh."""

    issuer: str
    jwks_uri: str | None
    clock: Callable[[], float]
    on_change: Callable[[], None]

    def __post_init__(self) -> None:
        self._keys: list[Jwk] = []
        self._fetched_at = -math.inf
        self._failed_at = -math.inf
        self._sought_at = -math.inf
        self._fetch: asyncio.Task[None] | None = None

    async def find(self, kid: str | None) -> list[Jwk]:
        """The keys that may have signed a token. Raises `unavailable` when nobody can tell."""
        age = self.clock() - self._fetched_at
        if not self._matching(kid):
            return await self.seek(kid)
        if age > REFRESH_SECONDS:
            fetch = self._refresh()
            if fetch and age > 2 * REFRESH_SECONDS and not self._failing:
                # After a quiet spell the key may have been withdrawn long ago.
                await asyncio.wait([fetch], timeout=REFRESH_PATIENCE_SECONDS)
        return self._matching(kid)

    async def seek(self, kid: str | None) -> list[Jwk]:
        """As `find`, after a fetch if one is due: the issuer may have a key that is new to us."""
        now = self.clock()
        if self._fetch or self._failing or now - self._sought_at >= UNKNOWN_KEY_COOLDOWN_SECONDS:
            if self._keys and not self._fetch:
                self._sought_at = now
            if fetch := self._refresh():
                await asyncio.wait([fetch])
        keys = self._matching(kid)
        if not keys and self._failing:
            raise issuer_unavailable()
        return keys

    async def close(self) -> None:
        if fetch := self._fetch:
            fetch.cancel()
            await asyncio.wait([fetch])

    @property
    def _failing(self) -> bool:
        return self._failed_at > -math.inf

    def _matching(self, kid: str | None) -> list[Jwk]:
        if self.clock() - self._fetched_at > MAX_STALE_SECONDS:
            return []
        return [key for key in self._keys if kid is None or key.get("kid") == kid]

    def _refresh(self) -> asyncio.Task[None] | None:
        if self._fetch is None and self.clock() - self._failed_at >= RETRY_SECONDS:
            self._fetch = asyncio.create_task(self._load())
        return self._fetch

    async def _load(self) -> None:
        try:
            keys = await fetch_keys(self.issuer, self.jwks_uri)
        except IssuerFault as fault:
            self._failed_at = self.clock()
            log.warning("An issuer's keys cannot be fetched", issuer=self.issuer, cause=str(fault))
        else:
            self._fetched_at, self._failed_at = self.clock(), -math.inf
            if keys != self._keys:
                self._keys = keys
                self.on_change()
        finally:
            self._fetch = None


async def fetch_keys(issuer: str, jwks_uri: str | None) -> list[Jwk]:
    """Raises IssuerFault unless the issuer publishes a signing key."""
    url = jwks_uri or published_url(await fetch_metadata(issuer), "jwks_uri")
    published = (await ask_issuer(url)).get("keys")
    keys = list(filter(_can_verify, published)) if isinstance(published, list) else []
    if not 0 < len(keys) <= MAX_KEYS:
        raise IssuerFault(f"{url} lists {len(keys)} public signing keys; expected 1 to {MAX_KEYS}")
    return keys


def _can_verify(key: object) -> bool:
    return (
        isinstance(key, dict)
        and key.get("kty") in ("RSA", "EC", "OKP")
        and "d" not in key  # With the private half published, anyone could sign.
        and key.get("use", "sig") == "sig"
        and "verify" in listed(key.get("key_ops", "verify"))
    )
