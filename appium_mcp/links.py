"""Sealed, expiring links, which are the one way in that is not a tool call, and other sealed texts.

jwcrypto is imported on first use, because it adds much to start-up.
"""

import secrets
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import orjson
from aiohttp import web

from appium_mcp_auth.blocks import Blocks
from appium_mcp_auth.key_record import sha256_hex
from appium_mcp_base.identity import TEAM, Identity
from appium_mcp_store import Store

MAX_LINK_SECONDS = 7 * 24 * 3600
MAX_TOKEN_LENGTH = 4096
KEY_SECONDS = 24 * 3600
"""A key seals for this long, and then only opens, until its last link has expired."""

_ALGORITHMS = {"alg": "dir", "enc": "A256GCM"}
_BLOCKS, _KEY, _SECRET, _MEMBER = "blocks", "key", "secret", "member"
_REFUSAL = "This link has expired or was changed. Ask for a new one."


class LinkRefused(Exception):
    """The link has expired, was changed, is for another purpose, or has lost its maker."""


@dataclass
class Links:
    store: Store
    clock: Callable[[], float]
    still_works: Callable[[str | None, str], Awaitable[bool]]
    """It takes an identity's `key_id` and `secret_id`."""
    member_among: Callable[[str, Iterable[str]], Awaitable[str | None]]

    def __post_init__(self) -> None:
        self.blocks = Blocks(self.store)

    async def seal(self, purpose: str, claims: Mapping[str, str | int | bool], ttl: float) -> str:
        """A token for one segment of a URL, which its bearer can neither read nor change.

        A block on the caller in the claim `owner` ends it for good.
        """
        now = self.clock()
        period = int(now // KEY_SECONDS)
        while (key := await self.store.get(_key_name(period))) is None:
            new = {_key_name(period): secrets.token_urlsafe(32)}
            lifetime = KEY_SECONDS + MAX_LINK_SECONDS
            await self.store.commit(new, expect=dict.fromkeys(new), ttl=lifetime)
        if "owner" in claims and (count := (await self.blocks.find(str(claims["owner"]))).count):
            claims = {**claims, _BLOCKS: count}
        contents = orjson.dumps([purpose, now + min(ttl, MAX_LINK_SECONDS), dict(claims)])
        return encrypt(contents.decode(), key, kid=str(period))

    async def seal_for(
        self, maker: Identity, purpose: str, claims: Mapping[str, str], ttl: float
    ) -> tuple[str, float]:
        """One that also ends with the maker's API key or session token, and when it expires.

        Where the claim `shelf` is a team's, it ends when its maker leaves that team.
        """
        now, claims = self.clock(), {**claims, "owner": maker.id}
        if (shelf := claims.get("shelf", "")).startswith(TEAM):
            claims = {**claims, _MEMBER: await self.member_among(shelf, maker.labels) or ""}
        until = now + ttl
        if maker.secret_id:
            claims = {**claims, _KEY: maker.key_id or "", _SECRET: maker.secret_id}
            until = min(until, maker.expires_at or until)
        return await self.seal(purpose, claims, until - now), until

    async def open(self, purpose: str, token: str) -> dict[str, Any]:
        """The claims that were sealed for this purpose. Raises LinkRefused."""
        from jwcrypto.common import JWException, base64url_decode

        if len(token) > MAX_TOKEN_LENGTH or token.count(".") != 4 or "{" in token:
            raise LinkRefused
        now = self.clock()
        try:
            period = int(orjson.loads(base64url_decode(token.partition(".")[0]))["kid"])
            recent = abs(now - period * KEY_SECONDS) <= KEY_SECONDS + MAX_LINK_SECONDS
            if not recent or (key := await self.store.get(_key_name(period))) is None:
                raise LinkRefused
            contents = decrypt(token, key)
        except (JWException, ArithmeticError, LookupError, RuntimeError, TypeError, ValueError):
            raise LinkRefused from None
        sealed_for, expires_at, claims = orjson.loads(contents)
        if sealed_for != purpose or expires_at <= now:
            raise LinkRefused
        if "owner" in claims:
            block = await self.blocks.find(claims["owner"])
            if block.since is not None or block.count != claims.pop(_BLOCKS, 0):
                raise LinkRefused
        key_id, secret_id = claims.pop(_KEY, None), claims.pop(_SECRET, None)
        if secret_id and not await self.still_works(key_id or None, secret_id):
            raise LinkRefused
        if _MEMBER in claims and not await self.member_among(claims["shelf"], [claims[_MEMBER]]):
            raise LinkRefused
        return dict(claims)


def refusal_page() -> web.Response:
    """One answer for every link that cannot be opened, so that it tells a guesser nothing."""
    return web.Response(status=404, text=_REFUSAL + "\n", headers={"Cache-Control": "no-store"})


def _key_name(period: int) -> str:
    return f"link-keys/{period}"


@dataclass
class BearersTexts:
    """Texts that the store holds but cannot read. Each is found and opened by a key that only its
    bearer has, in a cookie or a link."""

    store: Store
    folder: str

    async def put(self, text: str, seconds: float, key: str | None = None) -> str:
        """Gives the key, which is a new one unless a text is being replaced."""
        key = key or secrets.token_urlsafe(32)
        changes = {self.folder + sha256_hex(key): encrypt(text, key)}
        await self.store.commit(changes, ttl=max(1, seconds))
        return key

    async def get(self, key: str) -> str | None:
        stored = await self.store.get(self.folder + sha256_hex(key))
        return None if stored is None else decrypt(stored, key)

    async def remove(self, key: str) -> None:
        await self.store.commit({self.folder + sha256_hex(key): None})


def encrypt(text: str, key: str, **header: str) -> str:
    """A key is 32 bytes, in base64url."""
    from jwcrypto.jwe import JWE
    from jwcrypto.jwk import JWK

    encrypted = JWE(text, orjson.dumps({**_ALGORITHMS, **header}).decode())
    encrypted.add_recipient(JWK(kty="oct", k=key))
    return encrypted.serialize(compact=True)


def decrypt(stored: str, key: str) -> str:
    """Raises JWException for another key, or for a text that was changed."""
    from jwcrypto.jwe import JWE
    from jwcrypto.jwk import JWK

    encrypted = JWE(algs=list(_ALGORITHMS.values()))
    encrypted.deserialize(stored, JWK(kty="oct", k=key))
    return bytes(encrypted.payload).decode()
