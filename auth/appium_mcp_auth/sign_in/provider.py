"""An OAuth client's requests to its provider: the code flow with PKCE, device codes and refresh."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
from yarl import URL

from appium_mcp_auth.fields import listed
from appium_mcp_auth.oauth.requests import (
    IssuerFault,
    Metadata,
    ask_issuer,
    client_login,
    fetch_metadata,
    published_url,
)
from appium_mcp_auth.sign_in.attempt import Attempt, SignInFailed

USUAL_TOKEN_SECONDS = 300
"""For a provider that does not say how long its token lasts."""
RENEWAL_MARGIN_SECONDS = 360
"""A token has to outlast a create's usual wait in the queue."""

_OPTIONAL_SCOPES = ("profile", "email", "offline_access")


@dataclass(frozen=True, slots=True)
class Registration:
    """A client at a provider, and what it asks for."""

    issuer: str
    client_id: str
    scopes: Sequence[str]
    parameters: Mapping[str, str]
    client_secret: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True, repr=False)
class Tokens:
    access: str
    refresh: str | None
    id_token: str | None
    seconds: float

    @property
    def renew_in(self) -> float:
        return (
            self.seconds - min(RENEWAL_MARGIN_SECONDS, self.seconds / 2)
            if self.refresh
            else self.seconds
        )


class Provider:
    """Every method raises SignInFailed."""

    def __init__(self, client: Registration, metadata: Metadata) -> None:
        self.client = client
        self.metadata = metadata

    @classmethod
    async def discover(cls, client: Registration) -> "Provider":
        try:
            return cls(client, await fetch_metadata(client.issuer))
        except IssuerFault as fault:
            raise _failure(fault) from None

    @property
    def offers_device_codes(self) -> bool:
        return "device_authorization_endpoint" in self.metadata

    def authorization_url(self, attempt: Attempt, redirect_uri: str) -> str:
        query = {
            **self._wanted(),
            "response_type": "code",
            "client_id": self.client.client_id,
            "redirect_uri": redirect_uri,
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": attempt.challenge,
            "code_challenge_method": "S256",
        }
        return str(URL(self._endpoint("authorization_endpoint")).update_query(query))

    async def redeem(self, code: str, attempt: Attempt, redirect_uri: str) -> Tokens:
        return await self._tokens(
            "authorization_code",
            code=code,
            code_verifier=attempt.verifier,
            redirect_uri=redirect_uri,
        )

    async def refresh(self, refresh_token: str) -> Tokens:
        return await self._tokens("refresh_token", refresh_token=refresh_token)

    async def ask_for_device_code(self) -> dict[str, Any]:
        """RFC 8628, section 3.2."""
        return await self._post("device_authorization_endpoint", self._wanted())

    async def redeem_device_code(self, device_code: str) -> Tokens:
        grant = "urn:ietf:params:oauth:grant-type:device_code"
        return await self._tokens(grant, device_code=device_code)

    async def revoke(self, refresh_token: str) -> None:
        """RFC 7009."""
        form = {"token": refresh_token, "token_type_hint": "refresh_token"}
        await self._post("revocation_endpoint", form, ignore_answer=True)

    def _wanted(self) -> dict[str, str]:
        """Cognito refuses a request with a scope that it does not know, such as offline_access."""
        known = listed(self.metadata.get("scopes_supported", _OPTIONAL_SCOPES))
        scopes = ("openid", *filter(known.__contains__, _OPTIONAL_SCOPES), *self.client.scopes)
        return {**self.client.parameters, "scope": " ".join(dict.fromkeys(scopes))}

    async def _tokens(self, grant_type: str, **form: str) -> Tokens:
        if resource := self.client.parameters.get("resource"):  # RFC 8707, section 2.2
            form["resource"] = resource
        answer = await self._post("token_endpoint", {"grant_type": grant_type, **form})
        access, refresh, id_token = (
            text if isinstance(text := answer.get(f"{kind}_token"), str) else None
            for kind in ("access", "refresh", "id")
        )
        if not access or not re.fullmatch(r"[!-~]+", access):
            raise SignInFailed("The identity provider's answer has no access token.")
        seconds = whole_number(answer.get("expires_in")) or USUAL_TOKEN_SECONDS
        return Tokens(access, refresh or form.get("refresh_token"), id_token, seconds)

    async def _post(
        self, endpoint: str, form: Mapping[str, str], *, ignore_answer: bool = False
    ) -> dict[str, Any]:
        client, headers = self.client, {}
        form = {**form, "client_id": client.client_id}
        if client.client_secret:
            ways = listed(self.metadata.get("token_endpoint_auth_methods_supported"))
            if "client_secret_post" in ways and "client_secret_basic" not in ways:
                form["client_secret"] = client.client_secret
            else:
                headers = client_login(client.client_id, client.client_secret)
        url = self._endpoint(endpoint)
        try:
            return await ask_issuer(url, form=form, headers=headers, ignore_answer=ignore_answer)
        except IssuerFault as fault:
            raise _failure(fault) from None

    def _endpoint(self, name: str) -> str:
        if name not in self.metadata:
            raise SignInFailed(f"The identity provider has no {name}.")
        try:
            return published_url(self.metadata, name)
        except IssuerFault as fault:
            raise _failure(fault) from None


def whole_number(value: object) -> int | None:
    """Some providers send their numbers as text."""
    return int(str(value)) if re.fullmatch(r"[0-9]{1,9}", str(value)) else None


def _failure(fault: IssuerFault) -> SignInFailed:
    try:
        answer = orjson.loads(fault.body)
    except ValueError:
        answer = None
    if isinstance(answer, dict) and answer.get("error") and (fault.status or 500) < 500:
        refusal = SignInFailed.refused(answer)
        refusal.outage = fault.status == 429
        return refusal
    return SignInFailed(f"The identity provider cannot be used: {fault}.", outage=True)
