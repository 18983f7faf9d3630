"""From the claims of a genuine token to an identity, whichever provider shaped them."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from typing import Any

from appium_mcp_auth.fields import MAX_NAME_LENGTH
from appium_mcp_auth.oauth.issuer import IssuerConfig, claim_text
from appium_mcp_base.errors import Denial, ErrorCode
from appium_mcp_base.identity import Identity

Claims = Mapping[str, Any]

CLOCK_SKEW_SECONDS = 60
MAX_SHOWN_NAME_LENGTH = 100
_LAST_TIME = 253_402_300_799  # The end of the year 9999.
_SCOPE_CLAIMS = ("scope", "scp", "permissions")
_ROLE_CLAIMS = ("roles",)
_NAME_CLAIMS = ("name", "email", "preferred_username")
_CLIENT_CLAIMS = ("client_id", "azp", "cid")
_MACHINE_CLAIMS = ("run_id", "pipeline_id", "clientHost")  # GitHub, GitLab, Keycloak


def refused(why: str, next_step: str = "Sign in again.") -> Denial:
    return Denial(ErrorCode.INVALID_CREDENTIAL, f"The OAuth token {why}. {next_step}")


def identify(claims: Claims, entries: Sequence[IssuerConfig], now: float) -> Identity:
    """`entries` are those of the token's issuer; the first that admits it gives its rights."""
    expires_at = _check_times(claims, now)
    if claims.get("token_use", "access") != "access" or claims.get("typ") in ("ID", "Refresh"):
        raise refused("is not an access token", "Send the access token.")
    if "cnf" in claims:  # RFC 7800: it is good only with a proof, which nothing here checks.
        raise refused("is bound to a key of its holder", "Ask for a plain bearer token.")
    audiences = _audiences(claims)
    addressed = [entry for entry in entries if not audiences.isdisjoint(entry.audience)]
    if not addressed:
        raise refused("is for another audience", f"Ask for one for {entries[0].audience[0]}.")
    for entry in addressed:
        if _unmet_condition(claims, entry) is None:
            return _identity(claims, entry, expires_at)
    raise refused(
        f"does not meet this server's condition on `{_unmet_condition(claims, addressed[0])}`",
        "Ask the operator to admit it.",
    )


def _check_times(claims: Claims, now: float) -> float | None:
    expires_at, not_before = claims.get("exp"), claims.get("nbf")
    for moment in (expires_at, not_before):
        if moment is not None and not _is_time(moment):
            raise refused("has an `exp` or `nbf` that is not a time")
    if expires_at is not None and expires_at <= now:
        raise refused("has expired", "Refresh it, or sign in again.")
    if not_before is not None and not_before > now + CLOCK_SKEW_SECONDS:
        raise refused("is not valid yet", "Check the clocks of this server and the issuer.")
    return expires_at


def _is_time(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _LAST_TIME


def _audiences(claims: Claims) -> set[str]:
    # Cognito's access tokens name their client in place of an audience.
    cognito = "aud" not in claims and claims.get("token_use") == "access"
    return set(_texts(claims.get("client_id" if cognito else "aud")))


def _unmet_condition(claims: Claims, entry: IssuerConfig) -> str | None:
    for name, patterns in entry.require.items():
        values = _texts(_find(claims, name))
        if not any(_matches(value, pattern) for value in values for pattern in patterns):
            return name
    return None


def _matches(value: str, pattern: str) -> bool:
    """Only `*` is special, since names such as `dependabot[bot]` hold brackets."""
    return fnmatch.fnmatchcase(value, re.sub(r"[\[?]", r"[\g<0>]", pattern))


def _identity(claims: Claims, entry: IssuerConfig, expires_at: float | None) -> Identity:
    subject = claim_text(_find(claims, entry.subject_claim))
    if not (isinstance(subject, str) and 0 < len(subject) <= MAX_NAME_LENGTH):
        raise refused(f"has no usable `{entry.subject_claim}` claim", "Check `subjectClaim`.")
    scopes = _gather(claims, entry.scope_claim, () if entry.is_ci else _SCOPE_CLAIMS)
    roles = _gather(claims, entry.roles_claim, () if entry.is_ci else _ROLE_CLAIMS, split=False)
    return Identity(
        id=f"oauth:{entry.issuer}#{subject}",
        subject=subject,
        kind=entry.kind or ("service" if entry.is_ci or _is_machine(claims) else "user"),
        method="oauth",
        scopes=scopes.union(entry.grant.scopes),
        roles=roles.union(entry.grant.roles),
        issuer=entry.issuer,
        expires_at=expires_at,
        issued_at=claims["iat"] if _is_time(claims.get("iat")) else None,
        name=shown_name(claims),
        oauth_client=next(iter(_texts([claims.get(name) for name in _CLIENT_CLAIMS])), None),
    )


def shown_name(claims: Claims) -> str:
    """One line without control or direction characters, or empty where no claim names anyone."""
    for claim in _NAME_CLAIMS:
        if isinstance(text := claims.get(claim), str):
            words = " ".join(text[: 4 * MAX_SHOWN_NAME_LENGTH].split())
            if name := "".join(filter(str.isprintable, words))[:MAX_SHOWN_NAME_LENGTH].strip():
                return name
    return ""


def _is_machine(claims: Claims) -> bool:
    return (
        any(name in claims and claims[name] == claims.get("sub") for name in _CLIENT_CLAIMS)
        or any(name in claims for name in _MACHINE_CLAIMS)
        or claims.get("gty") == "client-credentials"  # Auth0
        or claims.get("idtyp") == "app"  # Entra ID
    )


def _gather(
    claims: Claims, configured: str | None, usual: Sequence[str], *, split: bool = True
) -> frozenset[str]:
    """A role is never split, or a group called "not admin" would hold the role "admin"."""
    names = [configured] if configured else usual
    texts = [text for name in names for text in _texts(_find(claims, name))]
    return frozenset(" ".join(texts).split() if split else texts)


def _find(claims: object, name: str) -> object:
    """A name is tried whole before it is taken as a path, since URLs and client ids hold dots."""
    if not isinstance(claims, Mapping):
        return None
    if name in claims:
        return claims[name]
    for key, inner in claims.items():
        if name.startswith(f"{key}.") and (found := _find(inner, name[len(key) + 1 :])) is not None:
            return found
    return None


def _texts(value: object) -> list[str]:
    values = map(claim_text, value if isinstance(value, list) else [value])
    return [text for text in values if isinstance(text, str)]
