"""From a credential of any kind to an identity."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from appium_mcp_auth.callers import CallerDirectory
from appium_mcp_auth.config import AuthConfig
from appium_mcp_auth.key_record import KEY_PREFIX, sha256_hex
from appium_mcp_auth.keys.store import KeyStore, LastUse
from appium_mcp_auth.keys.tokens import TOKEN_PREFIX, SessionToken, SessionTokens
from appium_mcp_auth.rates import FailureThrottle
from appium_mcp_base.errors import Denial, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_store import Store

if TYPE_CHECKING:
    from appium_mcp_auth.oauth.validator import OAuthValidator

MAX_CREDENTIAL_LENGTH = 32 * 1024

_LOOKS_LIKE_OURS = re.compile(r"(bearer\W?|\W*)(ak|st)_", re.IGNORECASE)


class Authenticator:
    def __init__(
        self, config: AuthConfig, store: Store, clock: Callable[[], float] = time.time
    ) -> None:
        self.keys = KeyStore(store, config, clock)
        self.callers = CallerDirectory(store, self.keys, clock)
        self.failures = FailureThrottle(clock)
        self._argument = config.argument
        self._tokens = SessionTokens(store, self.keys, config, clock)
        self._last_use = LastUse(store, clock)
        self._personal_key_issuers = {e.issuer for e in config.oauth if config.personal_key_days}
        self.oauth: OAuthValidator | None = None
        if config.oauth:
            from appium_mcp_auth.oauth import validator

            self.oauth = validator.OAuthValidator(config.oauth, clock)

    async def authenticate(self, credential: str | None, address: str) -> Identity:
        """Raises Denial, or a retryable CallError while the token's issuer is down."""
        identity = await self._verify(bare_credential(credential), address)
        if identity.key_id is None:
            identity = await self.callers.names.named(identity)
            if identity.kind == "user" and identity.issuer in self._personal_key_issuers:
                await self.keys.sign_ins.note(identity)
        await self.callers.blocks.require_not_blocked(identity)
        if identity.key_id:
            self._last_use.note(identity.key_id)
        return identity

    async def still_works(self, key_id: str | None, secret_id: str) -> bool:
        """Whether the API key or the session token that gave an identity would pass now."""
        try:
            if key_id:
                await self.keys.require_active(key_id)
            key = await self.keys.find(key_id) if key_id else None
            if key is None or key.generation != secret_id:
                await self._tokens.identity_by_digest(secret_id)
        except Denial:
            return False
        return True

    async def may_log_in(self, credential: object) -> Identity | None:
        """Whose API key or JWT this is, if it works and may be exchanged for a session token.

        An opaque token may not, since its issuer could then no longer revoke it.
        """
        token = bare_credential(credential)
        with suppress(Denial):
            if token.startswith(KEY_PREFIX):
                return (await self.keys.match(token))[1]
            if len(token) <= MAX_CREDENTIAL_LENGTH and self.oauth and self.oauth.is_jwt(token):
                identity = self.oauth.recall(token) or await self.oauth.verify(token)
                if identity.kind == "service" and self._tokens.lifetime_for(identity.issuer):
                    return identity
        return None

    async def login(self, api_key: str, address: str) -> SessionToken:
        """A CI job's JWT will do for `api_key`."""
        token = bare_credential(api_key)
        if token.startswith(KEY_PREFIX):
            await self.authenticate(token, address)
            return await self._tokens.issue_for_key(token)
        if self.oauth and self.oauth.is_jwt(token):
            job = await self.authenticate(token, address)
            if await self.may_log_in(token):
                return await self._tokens.issue_for_job(job, await self.oauth.signed_claims(token))
        self.failures.count(address)
        jobs = " or a CI job's JWT" if self.oauth else ""
        raise _invalid(f"Only an API key{jobs} can be exchanged for a session token.")

    async def logout(self, session_token: str) -> None:
        await self._tokens.revoke(sha256_hex(bare_credential(session_token)))

    async def close(self) -> None:
        await self._last_use.flush()
        if self.oauth:
            await self.oauth.close()

    async def _verify(self, token: str, address: str) -> Identity:
        if not token:
            raise Denial(
                ErrorCode.MISSING_CREDENTIAL,
                f"This call needs a credential. Pass an API key, session token or OAuth token as "
                f"`{self._argument}`, or through the gateway as `Authorization: Bearer <token>`.",
            )
        try:
            if len(token) > MAX_CREDENTIAL_LENGTH:
                raise _invalid(f"The credential is over {MAX_CREDENTIAL_LENGTH} characters long.")
            if token.startswith(KEY_PREFIX):
                _, identity = await self.keys.match(token)
            elif token.startswith(TOKEN_PREFIX):
                identity = await self._tokens.identity_by_digest(sha256_hex(token))
            elif self.oauth:
                return self.oauth.recall(token) or await self._ask(self.oauth, token, address)
            else:
                raise _invalid("The credential is neither an API key nor a session token.")
        except Denial as denial:
            if denial.code == ErrorCode.INVALID_CREDENTIAL:
                self.failures.count(address)
            raise
        if identity.is_personal_key and identity.issuer not in self._personal_key_issuers:
            message = "This lab no longer accepts personal keys. Sign in, or ask for another key."
            raise Denial(ErrorCode.INVALID_CREDENTIAL, message, key_id=identity.key_id)
        return identity

    async def _ask(self, oauth: "OAuthValidator", token: str, address: str) -> Identity:
        if not oauth.would_disclose(token):
            return await oauth.verify(token)
        # Counted as a failure while it is open, so that simultaneous attempts are bounded too.
        self.failures.count(address)
        try:
            # A key that lost its prefix is still a secret which no issuer may see.
            pieces = (token, token.partition("_")[2])
            if _LOOKS_LIKE_OURS.match(token) or await self.keys.has_secret(pieces):
                raise _invalid("The credential is a mistyped API key or session token.")
            return await oauth.verify(token)
        finally:
            self.failures.forgive(address)


def bare_credential(credential: object) -> str:
    """People paste the header's value as well as the token."""
    token = credential.strip() if isinstance(credential, str) else ""
    return token[7:].lstrip() if token[:7].lower() == "bearer " else token


def _invalid(why: str) -> Denial:
    return Denial(ErrorCode.INVALID_CREDENTIAL, f"{why} A key reads ak_<id>_<secret>.")
