"""Verifies OAuth tokens: a JWT against its issuer's keys, any other by introspection."""

import asyncio
import math
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jwt
import orjson
import structlog
from jwt.utils import base64url_decode

from appium_mcp_auth.fields import listed
from appium_mcp_auth.key_record import sha256_hex
from appium_mcp_auth.oauth.claims import Claims, identify, refused
from appium_mcp_auth.oauth.issuer import Introspection, IssuerConfig
from appium_mcp_auth.oauth.requests import (
    RETRY_SECONDS,
    IssuerFault,
    ask_issuer,
    client_login,
    fetch_metadata,
    issuer_unavailable,
    published_url,
)
from appium_mcp_base.identity import Identity

Jwk = dict[str, Any]

REFRESH_SECONDS = 5 * 60
REFRESH_PATIENCE_SECONDS = 1
MAX_STALE_SECONDS = 6 * 60 * 60
UNKNOWN_KEY_COOLDOWN_SECONDS = 5
MAX_KEYS = 100


ALGORITHMS = (
    *("RS256", "RS384", "RS512"),
    *("PS256", "PS384", "PS512"),
    *("ES256", "ES384", "ES512"),
    "EdDSA",
)
JWT_CACHE_SECONDS = 60
INTROSPECTION_CACHE_SECONDS = 10
MAX_CACHED_TOKENS = 10_000

_JWT = re.compile(r"(e[wy][\w-]+)\.([\w-]*)\.[\w-]*", re.ASCII)  # A JSON object comes first.
_BEARER_TOKEN = re.compile(r"[\w.~+/-]+=*", re.ASCII)  # RFC 6750, section 2.1

MAX_OPEN_QUESTIONS = 256

log = structlog.get_logger(__name__)


@dataclass
class SigningKeys:
    """An issuer's public keys, kept through its rotations and outages.

    One fetch at a time, at a bounded rate, and none holds up a token whose key is fresh.
    """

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


class Introspector:
    """Asks the issuer about an opaque token (RFC 7662). Calls with one token share one question."""

    def __init__(self, issuer: str, endpoint: Introspection, clock: Callable[[], float]) -> None:
        self.issuer = issuer
        self._url = endpoint.url
        self._clock = clock
        self._headers = client_login(endpoint.client_id, endpoint.client_secret.get_secret_value())
        self._questions: dict[str, asyncio.Task[Claims | None]] = {}
        self._failed_at = -math.inf

    def is_asking_about(self, token: str) -> bool:
        return token in self._questions

    async def claims(self, token: str) -> Claims:
        if token not in self._questions:
            resting = self._clock() - self._failed_at < RETRY_SECONDS
            if resting or len(self._questions) >= MAX_OPEN_QUESTIONS:
                raise issuer_unavailable()
            self._questions[token] = asyncio.create_task(self._ask(token))
        answer = await asyncio.shield(self._questions[token])
        if answer is None:
            raise issuer_unavailable()
        if answer.get("active") is not True:
            raise refused("is not active: it is unknown, expired or revoked")
        if answer.get("iss", self.issuer) != self.issuer:
            raise refused("is from an issuer that this server does not accept")
        if str(answer.get("token_type", "bearer")).lower() not in ("bearer", "access_token"):
            raise refused("is not a bearer access token", "Send the access token.")
        # A client that acts for itself has no subject but its own id.
        return {"sub": answer.get("client_id"), **answer}

    async def close(self) -> None:
        questions = list(self._questions.values())
        for question in questions:
            question.cancel()
        await asyncio.gather(*questions, return_exceptions=True)

    async def _ask(self, token: str) -> Claims | None:
        form = {"token": token, "token_type_hint": "access_token"}
        try:
            return await ask_issuer(self._url, form=form, headers=self._headers)
        except IssuerFault as fault:
            log.warning("Introspection failed", issuer=self.issuer, cause=str(fault))
            # Some issuers answer so to a token that they dislike, which is no outage for others.
            if fault.status in (400, 413):
                return {"active": False}
            self._failed_at = self._clock()
            return None
        finally:
            del self._questions[token]


class OAuthValidator:
    def __init__(
        self, issuers: Sequence[IssuerConfig], clock: Callable[[], float] = time.time
    ) -> None:
        self._clock = clock
        self._verified: OrderedDict[str, tuple[Identity, float]] = OrderedDict()
        self._entries: dict[str, list[IssuerConfig]] = {}
        self._introspector: Introspector | None = None
        for entry in issuers:
            self._entries.setdefault(entry.issuer, []).append(entry)
            if entry.introspection:
                self._introspector = Introspector(entry.issuer, entry.introspection, clock)
        self._signing_keys = {
            issuer: SigningKeys(issuer, entries[0].jwks_uri, clock, self._verified.clear)
            for issuer, entries in self._entries.items()
        }

    def recall(self, token: str) -> Identity | None:
        """The identity of a token that was verified a moment ago."""
        verified = self._verified.get(sha256_hex(token))
        return verified[0] if verified and self._clock() < verified[1] else None

    def is_jwt(self, token: str) -> bool:
        return _JWT.fullmatch(token) is not None

    def would_disclose(self, token: str) -> bool:
        """Whether `verify` would now send this token to an issuer."""
        introspector = self._introspector_for(token)
        return introspector is not None and not introspector.is_asking_about(token)

    async def verify(self, token: str) -> Identity:
        """Raises Denial for a bad token, and `unavailable` for one that cannot be judged now."""
        if introspector := self._introspector_for(token):
            claims = await introspector.claims(token)
            issuer, lifetime = introspector.issuer, INTROSPECTION_CACHE_SECONDS
        else:
            claims = await self.signed_claims(token)
            issuer, lifetime = claims["iss"], JWT_CACHE_SECONDS
        now = self._clock()
        identity = identify(claims, self._entries[issuer], now)
        until = min(now + lifetime, identity.expires_at or now + lifetime)
        self._verified[sha256_hex(token)] = (identity, until)
        if len(self._verified) > MAX_CACHED_TOKENS:
            self._verified.popitem(last=False)
        return identity

    async def close(self) -> None:
        for keys in self._signing_keys.values():
            await keys.close()
        if self._introspector:
            await self._introspector.close()

    def _introspector_for(self, token: str) -> Introspector | None:
        opaque = _BEARER_TOKEN.fullmatch(token) and not _JWT.fullmatch(token)
        return self._introspector if opaque else None

    async def signed_claims(self, token: str) -> dict[str, Any]:
        """Of a JWT that a configured issuer signed. Its audience and times are not yet checked."""
        header, claims = _read_unverified(token)
        algorithm, kid, issuer = header.get("alg"), header.get("kid"), claims.get("iss")
        if algorithm not in ALGORITHMS:
            raise refused("is not signed with an accepted algorithm", "Use RS256 or ES256.")
        if not (isinstance(issuer, str) and issuer in self._entries):
            raise refused(
                "is from an issuer that this server does not accept",
                "Its `iss` must equal a configured issuer, to the last slash.",
            )
        keys = self._signing_keys[issuer]
        signed = _is_signed_by(await keys.find(kid), token, algorithm)
        if not signed and kid is None:  # Without key ids, this is how a rotation shows.
            signed = _is_signed_by(await keys.seek(None), token, algorithm)
        if not signed:
            raise refused("is not signed by its issuer")
        if claims.get("exp") is None:
            raise refused("has no expiry", "Have the issuer set `exp`.")
        return claims


def _read_unverified(token: str) -> tuple[dict[str, Any], dict[str, Any]]:
    if parts := _JWT.fullmatch(token):
        try:
            header, claims = (orjson.loads(base64url_decode(part)) for part in parts.groups())
        except ValueError:
            pass
        else:
            if isinstance(header, dict) and isinstance(claims, dict):
                return header, claims
    raise refused(
        "is not a JWT",
        "Send an API key, a session token, or an access token issued for this server's audience.",
    )


def _is_signed_by(keys: list[Jwk], token: str, algorithm: str) -> bool:
    verifier = jwt.PyJWS(options={"verify_signature": True, "enforce_minimum_key_length": True})
    for key in keys:
        if key.get("alg", algorithm) != algorithm:
            continue
        try:
            verifier.decode(token, jwt.PyJWK(key, algorithm).key, algorithms=[algorithm])
        except (jwt.PyJWTError, ValueError, TypeError, KeyError, RecursionError):
            continue
        return True
    return False
