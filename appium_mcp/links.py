"""Sealed, expiring links: the one way in that is not a tool call."""

import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

import orjson
from aiohttp import web

from appium_mcp_auth.blocks import Blocks
from appium_mcp_base.identity import Identity
from appium_mcp_store import Store

if TYPE_CHECKING:
    from jwcrypto.jwk import JWK

MAX_LINK_SECONDS = 7 * 24 * 3600
MAX_TOKEN_LENGTH = 4096
KEY_SECONDS = 24 * 3600
"""A key seals for this long, and then only opens, until its last link has expired."""

_ALGORITHMS = {"alg": "dir", "enc": "A256GCM"}
_BLOCKS, _KEY, _SECRET = "blocks", "key", "secret"
_REFUSAL = "This link has expired or was changed. Ask for a new one."


class LinkRefused(Exception):
    """The link has expired, was changed, is for another purpose, or has lost its maker."""


class Links:
    """jwcrypto is imported on first use, because it adds much to start-up."""

    def __init__(
        self,
        store: Store,
        clock: Callable[[], float],
        still_works: Callable[[str | None, str], Awaitable[bool]],
    ) -> None:
        """`still_works` takes an identity's `key_id` and `secret_id`."""
        self._still_works = still_works
        self._store = store
        self._clock = clock
        self.blocks = Blocks(store)

    async def seal(self, purpose: str, claims: Mapping[str, str | int | bool], ttl: float) -> str:
        """A token for one segment of a URL, which its bearer can neither read nor change.

        A block on the caller in the claim `owner` ends it for good.
        """
        from jwcrypto.jwe import JWE

        now = self._clock()
        period = int(now // KEY_SECONDS)
        while (key := await self._key(period)) is None:
            new = {_key_name(period): secrets.token_urlsafe(32)}
            lifetime = KEY_SECONDS + MAX_LINK_SECONDS
            await self._store.commit(new, expect=dict.fromkeys(new), ttl=lifetime)
        if "owner" in claims and (count := (await self.blocks.find(str(claims["owner"]))).count):
            claims = {**claims, _BLOCKS: count}
        contents = orjson.dumps([purpose, now + min(ttl, MAX_LINK_SECONDS), dict(claims)])
        sealed = JWE(contents, orjson.dumps({**_ALGORITHMS, "kid": str(period)}).decode())
        sealed.add_recipient(key)
        return sealed.serialize(compact=True)

    async def seal_for(
        self, maker: Identity, purpose: str, claims: Mapping[str, str], ttl: float
    ) -> tuple[str, float]:
        """One that also ends with the maker's API key or session token, and when it expires."""
        now, claims = self._clock(), {**claims, "owner": maker.id}
        until = now + ttl
        if maker.secret_id:
            claims = {**claims, _KEY: maker.key_id or "", _SECRET: maker.secret_id}
            until = min(until, maker.expires_at or until)
        return await self.seal(purpose, claims, until - now), until

    async def open(self, purpose: str, token: str) -> dict[str, Any]:
        """The claims that were sealed for this purpose. Raises LinkRefused."""
        from jwcrypto.common import JWException
        from jwcrypto.jwe import JWE

        if len(token) > MAX_TOKEN_LENGTH or token.count(".") != 4 or "{" in token:
            raise LinkRefused
        now, sealed = self._clock(), JWE(algs=list(_ALGORITHMS.values()))
        try:
            sealed.deserialize(token)
            period = int(sealed.jose_header["kid"])
            recent = abs(now - period * KEY_SECONDS) <= KEY_SECONDS + MAX_LINK_SECONDS
            if not recent or (key := await self._key(period)) is None:
                raise LinkRefused
            sealed.decrypt(key)
        except (JWException, ArithmeticError, LookupError, RuntimeError, TypeError, ValueError):
            raise LinkRefused from None
        sealed_for, expires_at, claims = orjson.loads(sealed.payload)
        if sealed_for != purpose or expires_at <= now:
            raise LinkRefused
        if "owner" in claims:
            block = await self.blocks.find(claims["owner"])
            if block.since is not None or block.count != claims.pop(_BLOCKS, 0):
                raise LinkRefused
        key_id, secret_id = claims.pop(_KEY, None), claims.pop(_SECRET, None)
        if secret_id and not await self._still_works(key_id or None, secret_id):
            raise LinkRefused
        return dict(claims)

    async def _key(self, period: int) -> "JWK | None":
        from jwcrypto.jwk import JWK

        secret = await self._store.get(_key_name(period))
        return None if secret is None else JWK(kty="oct", k=secret)


def refusal_page() -> web.Response:
    """One answer for every link that cannot be opened, so that it tells a guesser nothing."""
    return web.Response(status=404, text=_REFUSAL + "\n", headers={"Cache-Control": "no-store"})


def _key_name(period: int) -> str:
    return f"link-keys/{period}"
