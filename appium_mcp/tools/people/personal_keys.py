"""auth_personal_keys"""

from typing import Literal

from pydantic import Field

from appium_mcp.rules.services import Services
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp.tools.people.listings import (
    Days,
    Label,
    Scopes,
    key_rows,
    new_key_reply,
    refusals_as_errors,
)
from appium_mcp_auth.keys.issuing import PersonalKeys


class PersonalKeyArguments(Arguments):
    name: Label | None = Field(None, description="Where it will be used")
    days: Days | None = Field(None, description="Until it expires. Default: 30, or the lab's limit")
    scopes: Scopes = None
    kind: Literal["service", "user"] = Field("user", description="service for CI jobs")
    key_id: str = Field("", max_length=200)


async def list_keys(context: Context, _: PersonalKeyArguments) -> Result:
    keys, person = _keys(context.services), context.identity
    return Result.of(
        {
            "keys": await key_rows(context, await keys.of(person)),
            "maxDays": context.services.auth.config.personal_key_days,
            "offeredScopes": keys.offered_scopes(person),
            "usualScopes": keys.usual_scopes(person),
        }
    )


async def create(context: Context, args: PersonalKeyArguments) -> Result:
    with refusals_as_errors():
        key = await _keys(context.services).create(
            context.identity, args.name or "", args.days, args.scopes, args.kind
        )
    return new_key_reply(context, key)


async def revoke(context: Context, args: PersonalKeyArguments) -> Result:
    with refusals_as_errors():
        await _keys(context.services).revoke(context.identity, args.key_id)
    context.call.notes["key"] = args.key_id
    return Result.of({"id": args.key_id, "state": "revoked"})


def _keys(services: Services) -> PersonalKeys:
    auth = services.auth
    return PersonalKeys(services.store, auth.authenticator.keys, auth.config, services.clock)


PERSONAL_KEYS = Tool(
    "auth_personal_keys",
    "Expiring keys that act as you, for an IDE or a CI job. create shows the secret once.",
    PersonalKeyArguments,
    {
        "list": standalone(list_keys, Access.READ),
        "create": standalone(
            create, Access.READ, needs=("name",), takes=("days", "scopes", "kind")
        ),
        "revoke": standalone(revoke, Access.READ, needs=("keyId",), destructive=True),
    },
    toolsets=("lab",),
    writes=True,
    listed_to=lambda services, who: who is not None and _keys(services).may_make(who),
)
