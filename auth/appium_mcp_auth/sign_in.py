"""Getting a person's tokens from their identity provider, for the dashboard and for `login`: the
code flow with PKCE, device codes and refresh.
"""

import base64
import hashlib
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from hmac import compare_digest
from typing import Any
from urllib.parse import urlsplit

import orjson
from yarl import URL

from appium_mcp_auth.authorizer import APPROVE_SCOPE
from appium_mcp_auth.config import AuthConfig
from appium_mcp_auth.fields import listed
from appium_mcp_auth.oauth.issuer import IssuerConfig, SignInConfig
from appium_mcp_auth.oauth.requests import (
    IssuerFault,
    Metadata,
    ask_issuer,
    client_login,
    fetch_metadata,
    published_url,
)
from appium_mcp_base.errors import CallError, ErrorCode

MAX_QUOTED_LENGTH = 300

USUAL_TOKEN_SECONDS = 300
"""For a provider that does not say how long its token lasts."""
RENEWAL_MARGIN_SECONDS = 360
"""A token has to outlast a create's usual wait in the queue."""

_OPTIONAL_SCOPES = ("profile", "email", "offline_access")


class SignInFailed(CallError):
    """For the person who tried. It is retryable where the provider gave no answer."""

    def __init__(self, message: str, *, answer: str | None = None, outage: bool = False) -> None:
        code = ErrorCode.UNAVAILABLE if outage else ErrorCode.INVALID_CREDENTIAL
        super().__init__(code, message, retryable=outage)
        self.answer = answer
        """The provider's code, such as `access_denied`."""

    @classmethod
    def refused(cls, answer: Mapping[str, Any], *, outage: bool = False) -> "SignInFailed":
        code = _quoted(answer["error"])
        why = _quoted(answer.get("error_description") or "").rstrip(".")
        message = f"The identity provider answered {code}{why and ': '}{why}."
        return cls(message, answer=code, outage=outage)


def _random() -> str:
    return secrets.token_urlsafe(32)


@dataclass(frozen=True, slots=True, repr=False)
class Attempt:
    state: str = field(default_factory=_random)
    nonce: str = field(default_factory=_random)
    verifier: str = field(default_factory=_random)

    @property
    def challenge(self) -> str:
        """RFC 7636, section 4.2."""
        digest = hashlib.sha256(self.verifier.encode()).digest()
        return base64.urlsafe_b64encode(digest).decode().rstrip("=")

    def is_answered_by(self, query: Mapping[str, str]) -> bool:
        return _same(query.get("state"), self.state)

    def require_own(self, id_claims: Mapping[str, Any]) -> None:
        if not _same(id_claims.get("nonce"), self.nonce):
            raise SignInFailed("The ID token is from another sign-in: its nonce differs.")


def code_in(query: Mapping[str, str], metadata: Mapping[str, Any]) -> str:
    """RFC 9207: an answer from one provider must not be taken to another's token endpoint."""
    always_named = metadata.get("authorization_response_iss_parameter_supported") is True
    if query.get("iss", None if always_named else metadata["issuer"]) != metadata["issuer"]:
        raise SignInFailed("The answer is not from the identity provider that was asked.")
    if "error" in query:
        raise SignInFailed.refused(query)
    if not query.get("code"):
        raise SignInFailed("The identity provider's answer has no code.")
    return query["code"]


def check_id_claims(claims: Mapping[str, Any], issuer: str, client_id: str, now: float) -> None:
    """OpenID Connect Core, section 3.1.3.7, for a token whose signature has been verified."""
    if claims.get("iss") != issuer:
        raise SignInFailed("The ID token is from another issuer.")
    if client_id not in listed(claims.get("aud")) or claims.get("azp", client_id) != client_id:
        raise SignInFailed("The ID token is for another client.")
    if type(claims.get("exp")) not in (int, float) or claims["exp"] <= now:
        raise SignInFailed("The ID token has expired. Check the clock of this lab's server.")


def _same(given: object, expected: str) -> bool:
    return isinstance(given, str) and given.isascii() and compare_digest(given, expected)


def _quoted(text: object) -> str:
    return "".join(filter(str.isprintable, " ".join(str(text)[:MAX_QUOTED_LENGTH].split())))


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
        margin = min(RENEWAL_MARGIN_SECONDS, self.seconds / 2) if self.refresh else 0
        return self.seconds - margin


@dataclass
class Provider:
    """Every method raises SignInFailed."""

    client: Registration
    metadata: Metadata

    @classmethod
    async def discover(cls, client: Registration) -> "Provider":
        with _told():
            return cls(client, await fetch_metadata(client.issuer))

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
        form = {"code": code, "code_verifier": attempt.verifier, "redirect_uri": redirect_uri}
        return await self._tokens("authorization_code", **form)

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
        with _told():
            return await ask_issuer(url, form=form, headers=headers, ignore_answer=ignore_answer)

    def _endpoint(self, name: str) -> str:
        if name not in self.metadata:
            raise SignInFailed(f"The identity provider has no {name}.")
        with _told():
            return published_url(self.metadata, name)


def whole_number(value: object) -> int | None:
    """Some providers send their numbers as text."""
    return int(str(value)) if re.fullmatch(r"[0-9]{1,9}", str(value)) else None


@contextmanager
def _told() -> Iterator[None]:
    try:
        yield
    except IssuerFault as fault:
        with suppress(ValueError):
            answer = orjson.loads(fault.body)
            if isinstance(answer, dict) and answer.get("error") and (fault.status or 500) < 500:
                raise SignInFailed.refused(answer, outage=fault.status == 429) from None
        raise SignInFailed(f"The identity provider cannot be used: {fault}.", outage=True) from None


@dataclass(frozen=True, slots=True)
class Offer:
    name: str
    entry: IssuerConfig
    dashboard: Registration | None
    shell: Registration | None
    shell_redirect_uri: str


def offers_in(config: AuthConfig) -> list[Offer]:
    return [_offer(config, entry, entry.sign_in) for entry in config.oauth if entry.sign_in]


def _offer(config: AuthConfig, entry: IssuerConfig, given: SignInConfig) -> Offer:
    audience = entry.audience[0]
    resource = audience if urlsplit(audience).scheme in ("http", "https") else ""
    parameters = {"resource": resource, **given.parameters}
    parameters = {name: value for name, value in parameters.items() if value}
    scopes = given.scopes or config.as_advertised()
    secret = given.client_secret.get_secret_value() if given.client_secret else None

    # An agent in the shell could use that sign-in to approve its own calls.
    shell_scopes = [scope for scope in scopes if not scope.endswith(APPROVE_SCOPE)]

    dashboard = shell = None
    if given.client_id:
        dashboard = Registration(entry.issuer, given.client_id, scopes, parameters, secret)
    if given.shell_client_id:
        shell = Registration(entry.issuer, given.shell_client_id, shell_scopes, parameters)
    name = given.name or urlsplit(entry.issuer).netloc
    return Offer(name, entry, dashboard, shell, given.shell_redirect_uri)
