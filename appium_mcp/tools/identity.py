"""Signing in and out, and asking who one is."""

from contextlib import suppress

from pydantic import Field

from appium_mcp.rules.services import Services
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_base.times import iso_time


class Login(Arguments):
    api_key: str = Field(repr=False, description="ak_<id>_<secret>, or a CI job's JWT")


async def login(context: Context, args: Login) -> Result:
    authenticator = context.services.auth.authenticator
    issued = await authenticator.login(args.api_key, context.call.client_address)
    return Result.of({"sessionToken": issued.token, "expiresAt": iso_time(issued.expires_at)})


async def whoami(context: Context, _: Arguments) -> Result:
    identity = context.identity
    facts = {
        "subject": identity.subject,
        "name": identity.name,
        "kind": identity.kind,
        "scopes": sorted(identity.scopes),
        "roles": sorted(identity.roles),
        "teams": context.owner.teams or None,
        "admin": context.services.auth.is_admin(identity),
        "id": identity.id,
        "credential": identity.method,
        "keyId": identity.key_id,
        "issuer": identity.issuer,
        "expiresAt": identity.expires_at and iso_time(identity.expires_at),
        "secrets": await _secret_names(context) or None,
    }
    return Result.of({name: value for name, value in facts.items() if value is not None})


async def _secret_names(context: Context) -> list[str]:
    """Clients check a credential with whoami, so a key that opens no secret must not fail it."""
    with suppress(CallError):
        return await context.services.secrets.names_for(context.owner)
    return []


async def logout(context: Context, _: Arguments) -> Result:
    if context.identity.method != "session_token":
        raise CallError(
            ErrorCode.NOT_SUPPORTED,
            "Only a session token can be logged out, and this credential still works. "
            "An API key ends with `keys revoke`, and an OAuth token at its issuer.",
        )
    await context.services.auth.authenticator.logout(context.call.credential or "")
    return Result.of({"revoked": True})


def _may_need_login(services: Services, caller: Identity | None) -> bool:
    if caller is None or services.auth.is_admin(caller):
        return True
    return caller.method == "api_key" or (caller.method, caller.kind) == ("oauth", "service")


def _may_need_logout(services: Services, caller: Identity | None) -> bool:
    return caller is None or services.auth.is_admin(caller) or caller.method == "session_token"


TOOLS = (
    Tool(
        "auth_login",
        "Exchange an API key for a short-lived session token.",
        Login,
        standalone(login, Access.ANY_CALLER),
        toolsets=("auth",),
        listed_to=_may_need_login,
    ),
    Tool(
        "auth_whoami",
        "Your subject, scopes, roles and secrets' names.",
        Arguments,
        standalone(whoami, Access.ANY_CALLER),
        toolsets=("auth",),
    ),
    Tool(
        "auth_logout",
        "Revoke the session token that this call presents. Device sessions stay open.",
        Arguments,
        standalone(logout, Access.ANY_CALLER),
        toolsets=("auth",),
        listed_to=_may_need_logout,
    ),
)
