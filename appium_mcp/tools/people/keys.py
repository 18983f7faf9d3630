"""auth_keys"""

from typing import Literal

from pydantic import Field

from appium_mcp.toolkit import Access, CallError, Context, Result, Tool, standalone
from appium_mcp.tools.people.listings import (
    PAGING,
    Days,
    Label,
    Labels,
    Paged,
    Scopes,
    key_rows,
    new_key_reply,
    page_of,
    refusals_as_errors,
)
from appium_mcp_auth.keys.issuing import DAY_SECONDS, AdminKeys
from appium_mcp_base.errors import ErrorCode
from appium_mcp_base.times import iso_time
from appium_mcp_devices.lab.pool.records import devices_by_holder, holding_since


class KeyArguments(Paged):
    key_id: str = Field("", max_length=200)
    subject: Label | None = Field(None, description="Keys with one subject are one caller")
    kind: Literal["service", "user"] = "service"
    scopes: Scopes = None
    roles: Labels | None = None
    name: Label | None = Field(None, description="A note for people")
    days: Days | None = Field(None, description="Until it expires. Default: never")
    overlap_minutes: float = Field(0, ge=0, le=43_200, description="The old secret works this long")


async def list_keys(context: Context, args: KeyArguments) -> Result:
    rows = await key_rows(context, await context.services.auth.authenticator.keys.all())
    page = page_of("keys", rows, args, ("id", "name", "caller", "callerName"))
    return Result.of(page | {"usualScopes": list(context.services.auth.config.default_scopes)})


async def create(context: Context, args: KeyArguments) -> Result:
    services = context.services
    with refusals_as_errors():
        key = await AdminKeys(services.auth.authenticator.keys).create(
            context.identity,
            id=args.key_id,
            subject=args.subject,
            kind=args.kind,
            scopes=services.auth.config.default_scopes if args.scopes is None else args.scopes,
            roles=args.roles,
            name=args.name,
            expires_at=args.days and iso_time(services.clock() + args.days * DAY_SECONDS),
        )
    return new_key_reply(context, key)


async def rotate(context: Context, args: KeyArguments) -> Result:
    keys = AdminKeys(context.services.auth.authenticator.keys)
    with refusals_as_errors():
        key = await keys.rotate(context.identity, args.key_id, args.overlap_minutes * 60)
    return new_key_reply(context, key)


async def revoke(context: Context, args: KeyArguments) -> Result:
    services, keys = context.services, context.services.auth.authenticator.keys
    if (key := await keys.find(args.key_id)) is None:
        raise CallError(ErrorCode.NOT_FOUND, "No key has that id. The list shows the ids.")
    caller = key.identity.id
    # Read first, since any replica's upkeep may take them as soon as the key is revoked.
    leases = list(services.lab.devices.leases_of(caller))
    with refusals_as_errors():
        await keys.revoke(args.key_id)
    context.call.notes |= {"key": args.key_id, "keySubject": key.record.subject}
    held, released = devices_by_holder(leases).get(caller, []), []
    if await keys.shut_out(holding_since(leases)):
        held, released = [], held
        await services.eviction.evict_revoked()
    outcome = {"id": args.key_id, "state": "revoked", "caller": caller}
    return Result.of({**outcome, "devices": held, "releasedDevices": released})


_ID = ("keyId",)

KEYS = Tool(
    "auth_keys",
    "Every API key. create and rotate show the secret once. revoke also ends its links, and the "
    "sessions of a caller who has no other credential.",
    KeyArguments,
    {
        "list": standalone(list_keys, Access.ADMIN, takes=PAGING),
        "create": standalone(
            create,
            Access.ADMIN,
            needs=(*_ID, "subject"),
            takes=("kind", "scopes", "roles", "name", "days"),
        ),
        "rotate": standalone(
            rotate, Access.ADMIN, needs=_ID, takes=("overlapMinutes",), destructive=True
        ),
        "revoke": standalone(revoke, Access.ADMIN, needs=_ID, destructive=True),
    },
    toolsets=("lab",),
)
