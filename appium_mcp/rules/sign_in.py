"""Signing a browser in at its provider, and lending its pages the access token.

The refresh token never leaves the server. Until the provider has answered, all that is known of an
attempt is sealed in the browser's cookie, so a stranger who starts one stores nothing here.
"""

import asyncio
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import asdict
from typing import Any

import structlog
from pydantic import BaseModel, Field

from appium_mcp.links import BearersTexts, LinkRefused
from appium_mcp.rules.services import Services
from appium_mcp_auth.key_record import sha256_hex
from appium_mcp_auth.oauth.claims import shown_name
from appium_mcp_auth.sign_in import (
    Attempt,
    Provider,
    Registration,
    SignInFailed,
    Tokens,
    check_id_claims,
    code_in,
    offers_in,
)
from appium_mcp_base.call import Access, Call
from appium_mcp_base.errors import CallError
from appium_mcp_base.http.conventions import SIGN_IN_PATH
from appium_mcp_base.http.edge import request_id
from appium_mcp_base.identity import Identity

ATTEMPT_SECONDS = 15 * 60
SIGN_IN_SECONDS = 12 * 3600
METADATA_SECONDS = 5 * 60
RETRY_SECONDS = 2

_PURPOSE = "sign-in"
_USED = "sign-ins-used/"
NOT_THIS_BROWSERS = (
    "This sign-in has been used already, has expired, or was started in another browser."
)

log = structlog.get_logger()


class SignIn(BaseModel, frozen=True):
    issuer: str
    client_id: str
    caller: str
    access_token: str = Field(repr=False)
    refresh_token: str | None = Field(repr=False)
    renew_at: float
    expires_at: float
    ends_at: float
    """When the person must go to the provider again, whatever its refresh token allows."""


class SingleSignOn:
    """Its methods raise CallError and StoreUnavailable."""

    def __init__(self, services: Services) -> None:
        self.offers = offers_in(services.auth.config)
        self._services = services
        self._clock = services.clock
        self._kept = BearersTexts(services.store, "sign-ins/")
        self._discovered: dict[tuple[str, str], tuple[Provider | SignInFailed, float]] = {}
        self._discovering = asyncio.Lock()

    async def begin(self, client: Registration) -> tuple[str, Attempt, str]:
        """Where to send the browser, the attempt, and the attempt sealed for its cookie."""
        attempt = Attempt()
        url = (await self._provider(client)).authorization_url(attempt, self._redirect_uri())
        claims = {**asdict(attempt), "issuer": client.issuer, "client": client.client_id}
        return url, attempt, await self._services.links.seal(_PURPOSE, claims, ATTEMPT_SECONDS)

    async def finish(self, sealed: str, query: Mapping[str, str], address: str) -> str:
        """The cookie's value for the new sign-in. Success and failure are both audited."""
        call = Call("sign_in", None, Access.ANY_CALLER, {}, None, address, request_id())
        try:
            secret = await self._finish(sealed, query, call)
        except CallError as error:
            if isinstance(error, SignInFailed):
                call.notes["cause"] = error.answer or error.message
            await self._services.auth.after_call(call, error)
            raise
        call.admitted = True
        await self._services.auth.after_call(call, None)
        return secret

    async def current(self, secret: str) -> SignIn | None:
        """With its access token renewed if that is due. None once the sign-in has ended."""
        sign_in = await self._find(secret)
        if sign_in is None or self._clock() < sign_in.renew_at:
            return sign_in
        # A page that leaves must not lose the new refresh token, since the old one is spent.
        return await asyncio.shield(self._services.lab.replica.spawn(self._renew(secret)))

    async def forget(self, secret: str) -> SignIn | None:
        """Without telling the provider, where a newer sign-in may stand on the same grant."""
        async with self._lock(secret):
            if sign_in := await self._find(secret):
                await self._kept.remove(secret)
            return sign_in

    async def end(self, secret: str) -> None:
        if (sign_in := await self.forget(secret)) and sign_in.refresh_token:
            with suppress(SignInFailed):  # Its only copy is gone, whatever the provider says.
                provider = await self._provider(self._client(sign_in.issuer, sign_in.client_id))
                await provider.revoke(sign_in.refresh_token)

    async def learn_name(self, access_token: str, id_token: str, address: str) -> None:
        """For `login`, since many providers put a person's name only in the ID token."""
        identity = await self._services.auth.identify(
            access_token, address, "sign_in", request_id()
        )
        for offer in self.offers:
            if offer.shell and offer.shell.issuer == identity.issuer and identity.key_id is None:
                claims = await self._id_claims(id_token, offer.shell)
                if identity.subject in (claims.get(offer.entry.subject_claim), claims.get("sub")):
                    await self._keep_name(identity, claims)
                return

    async def _finish(self, sealed: str, query: Mapping[str, str], call: Call) -> str:
        services = self._services
        try:
            claims = await services.links.open(_PURPOSE, sealed)
        except LinkRefused:
            raise SignInFailed(NOT_THIS_BROWSERS) from None
        attempt = Attempt(claims["state"], claims["nonce"], claims["verifier"])
        if not attempt.is_answered_by(query) or await services.store.get(_USED + attempt.state):
            raise SignInFailed(NOT_THIS_BROWSERS)
        client = self._client(claims["issuer"], claims["client"])
        provider = await self._provider(client)
        tokens = await self._redeem(provider, code_in(query, provider.metadata), attempt, call)
        id_claims = await self._id_claims(tokens.id_token, client)
        attempt.require_own(id_claims)
        identity = await services.auth.authenticator.authenticate(
            tokens.access, call.client_address
        )
        if identity.issuer != client.issuer or identity.method != "oauth":
            raise SignInFailed("The access token is not from the identity provider that was asked.")
        used = {_USED + attempt.state: "1"}
        if not await services.store.commit(used, expect=dict.fromkeys(used), ttl=ATTEMPT_SECONDS):
            raise SignInFailed(NOT_THIS_BROWSERS)
        call.identity = identity
        await self._keep_name(identity, id_claims)
        return await self._keep(
            SignIn(
                issuer=client.issuer,
                client_id=client.client_id,
                caller=identity.id,
                ends_at=self._clock() + SIGN_IN_SECONDS,
                **self._held(tokens),
            )
        )

    async def _redeem(self, provider: Provider, code: str, attempt: Attempt, call: Call) -> Tokens:
        """It counts as a failure until it works, so made-up codes cannot flood the provider."""
        failures = self._services.auth.authenticator.failures
        failures.count(call.client_address)
        tokens = await provider.redeem(code, attempt, self._redirect_uri())
        failures.forgive(call.client_address)
        return tokens

    async def _renew(self, secret: str) -> SignIn | None:
        async with self._lock(secret):
            old = await self._find(secret)
            if old is None or self._clock() < old.renew_at:
                return old
            try:
                if not old.refresh_token:
                    raise SignInFailed("The identity provider gave no refresh token.")
                provider = await self._provider(self._client(old.issuer, old.client_id))
                tokens = await provider.refresh(old.refresh_token)
            except SignInFailed as failed:
                if failed.retryable:
                    if self._clock() < old.expires_at:
                        return old
                    raise
                cause = failed.answer or failed.message
                log.info("a sign-in has ended", caller=old.caller, cause=cause)
                await self._kept.remove(secret)
                return None
            renewed = old.model_copy(update=self._held(tokens))
            await self._keep(renewed, secret)
            return renewed

    async def _find(self, secret: str) -> SignIn | None:
        stored = await self._kept.get(secret)
        sign_in = SignIn.model_validate_json(stored) if stored else None
        return sign_in if sign_in and self._clock() < sign_in.ends_at else None

    async def _keep(self, sign_in: SignIn, secret: str | None = None) -> str:
        seconds = sign_in.ends_at - self._clock()
        return await self._kept.put(sign_in.model_dump_json(), seconds, secret)

    def _lock(self, secret: str) -> AbstractAsyncContextManager[object]:
        """Providers end a sign-in whose refresh token is used twice, as two tabs would."""
        return self._services.store.lock(f"sign-in-{sha256_hex(secret)}")

    def _held(self, tokens: Tokens) -> dict[str, Any]:
        return {
            "access_token": tokens.access,
            "refresh_token": tokens.refresh,
            "renew_at": self._clock() + tokens.renew_in,
            "expires_at": self._clock() + tokens.seconds,
        }

    async def _id_claims(self, id_token: str | None, client: Registration) -> dict[str, Any]:
        validator = self._services.auth.authenticator.oauth
        if not id_token or not validator:
            raise SignInFailed("The identity provider sent no ID token. Allow the scope openid.")
        try:
            claims = await validator.signed_claims(id_token)
        except CallError as error:
            message = error.message.replace("OAuth token", "ID token")
            raise SignInFailed(message, outage=error.retryable) from None
        check_id_claims(claims, client.issuer, client.client_id, self._clock())
        return claims

    async def _keep_name(self, identity: Identity, id_claims: Mapping[str, Any]) -> None:
        if name := shown_name(id_claims):
            await self._services.auth.authenticator.callers.names.keep(identity.id, name)

    def _client(self, issuer: str, client_id: str) -> Registration:
        for client in (offer.dashboard for offer in self.offers):
            if client and (client.issuer, client.client_id) == (issuer, client_id):
                return client
        raise SignInFailed("This lab no longer offers that identity provider.")

    async def _provider(self, client: Registration) -> Provider:
        """Anyone can start a sign-in, so the provider is asked at a bounded rate."""
        key = (client.issuer, client.client_id)
        async with self._discovering:
            if key not in self._discovered or self._discovered[key][1] <= self._clock():
                try:
                    provider = await Provider.discover(client)
                    self._discovered[key] = provider, self._clock() + METADATA_SECONDS
                except SignInFailed as failed:
                    self._discovered[key] = failed, self._clock() + RETRY_SECONDS
        if isinstance(found := self._discovered[key][0], SignInFailed):
            raise SignInFailed(str(found), outage=True)
        return found

    def _redirect_uri(self) -> str:
        return f"{self._services.public_url()}{SIGN_IN_PATH}callback"
