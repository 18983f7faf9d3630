"""Callers, their keys and their teams, managed without a shell on the server."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field

from appium_mcp.client.configurations import configurations
from appium_mcp.rules.services import Services
from appium_mcp.rules.teams import MAX_MEMBERS
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp.toolkit.tool import EMPTY_IS_A_VALUE, Name
from appium_mcp_auth.blocks import caller_id
from appium_mcp_auth.key_record import NewKey
from appium_mcp_auth.keys.issuing import DAY_SECONDS, AdminKeys, PersonalKeys, refuse_misspelt
from appium_mcp_auth.keys.states import Key
from appium_mcp_auth.keys.store import read_last_use
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.paging import page
from appium_mcp_base.times import iso_time
from appium_mcp_devices.lab.pool.records import devices_by_holder, holding_since

Names = Annotated[list[Name], Field(max_length=50)]
Scopes = Annotated[
    Names | None, Field(description="Default: those for using devices"), EMPTY_IS_A_VALUE
]
"""An empty list asks for none, and so must not be taken for the default."""
Days = Annotated[float, Field(gt=0, le=36_500)]
PAGING = ("search", "limit", "offset")

Row = dict[str, Any]


async def key_rows(context: Context, keys: Iterable[Key]) -> list[dict[str, Any]]:
    """Those that work come first."""
    services = context.services
    last_use = await read_last_use(services.store)
    rows = []
    for key in keys:
        row = key.facts(services.clock(), last_use.get(key.record.id))
        row["madeByName"] = row["madeBy"] and await context.name_of(row["madeBy"])
        rows.append({field: value for field, value in row.items() if value is not None})
    return sorted(rows, key=lambda row: row["state"] != "active")


def new_key_reply(context: Context, key: NewKey) -> Result:
    services, record = context.services, key.record
    context.call.notes |= {"key": record.id, "keySubject": record.subject}
    url = services.public_url() + services.settings.endpoint
    return Result.of(
        {
            **record.model_dump(mode="json", exclude={"hash"}, exclude_none=True),
            "token": key.token,
            "note": "The key is shown only now.",
            "clients": configurations(url, key.token, services.auth.config.gateway_header),
        }
    )


class Paged(Arguments):
    search: str | None = Field(None, max_length=200)
    limit: int = Field(100, ge=1, le=500)
    offset: int = Field(0, ge=0)


def page_of(name: str, rows: list[Row], args: Paged, searched: Sequence[str]) -> Row:
    if text := (args.search or "").strip().casefold():
        rows = [
            row for row in rows if any(text in (row.get(at) or "").casefold() for at in searched)
        ]
    shown, others = page(rows, args.offset, args.limit)
    return {name: shown, **others}


class PersonalKeyArguments(Arguments):
    name: Name | None = Field(None, description="Where it will be used")
    days: Days | None = Field(None, description="Until it expires. Default: 30, or the lab's limit")
    scopes: Scopes = None
    kind: Literal["service", "user"] = Field("user", description="service for CI jobs")
    key_id: str = Field("", max_length=200)


async def list_personal_keys(context: Context, _: PersonalKeyArguments) -> Result:
    keys, person = _personal_keys(context.services), context.identity
    return Result.of(
        {
            "keys": await key_rows(context, await keys.of(person)),
            "maxDays": context.services.auth.config.personal_key_days,
            "offeredScopes": keys.offered_scopes(person),
            "usualScopes": keys.usual_scopes(person),
        }
    )


async def create_personal_key(context: Context, args: PersonalKeyArguments) -> Result:
    key = await _personal_keys(context.services).create(
        context.identity, args.name or "", args.days, args.scopes, args.kind
    )
    return new_key_reply(context, key)


async def revoke_personal_key(context: Context, args: PersonalKeyArguments) -> Result:
    await _personal_keys(context.services).revoke(context.identity, args.key_id)
    context.call.notes["key"] = args.key_id
    return Result.of({"id": args.key_id, "state": "revoked"})


def _personal_keys(services: Services) -> PersonalKeys:
    auth = services.auth
    return PersonalKeys(services.store, auth.authenticator.keys, auth.config, services.clock)


PERSONAL_KEYS = Tool(
    "auth_personal_keys",
    "Expiring keys that act as you, for an IDE or a CI job. create shows the secret once.",
    PersonalKeyArguments,
    {
        "list": standalone(list_personal_keys, Access.READ),
        "create": standalone(
            create_personal_key, Access.READ, needs=("name",), takes=("days", "scopes", "kind")
        ),
        "revoke": standalone(revoke_personal_key, Access.READ, needs=("keyId",), destructive=True),
    },
    toolsets=("lab",),
    writes=True,
    listed_to=lambda services, who: who is not None and _personal_keys(services).may_make(who),
)


class KeyArguments(Paged):
    key_id: str = Field("", max_length=200)
    subject: Name | None = Field(None, description="Keys with one subject are one caller")
    kind: Literal["service", "user"] = "service"
    scopes: Scopes = None
    roles: Names | None = None
    name: Name | None = Field(None, description="A note for people")
    days: Days | None = Field(None, description="Until it expires. Default: never")
    overlap_minutes: float = Field(0, ge=0, le=43_200, description="The old secret works this long")


async def list_keys(context: Context, args: KeyArguments) -> Result:
    rows = await key_rows(context, await context.services.auth.authenticator.keys.all())
    page = page_of("keys", rows, args, ("id", "name", "caller", "callerName"))
    return Result.of(page | {"usualScopes": list(context.services.auth.config.default_scopes)})


async def create_key(context: Context, args: KeyArguments) -> Result:
    services = context.services
    refuse_misspelt(args.scopes or (), services.auth.config)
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


async def rotate_key(context: Context, args: KeyArguments) -> Result:
    keys = AdminKeys(context.services.auth.authenticator.keys)
    key = await keys.rotate(context.identity, args.key_id, args.overlap_minutes * 60)
    return new_key_reply(context, key)


async def revoke_key(context: Context, args: KeyArguments) -> Result:
    services, keys = context.services, context.services.auth.authenticator.keys
    if (key := await keys.find(args.key_id)) is None:
        raise CallError(ErrorCode.NOT_FOUND, "No key has that id. The list shows the ids.")
    caller = key.identity.id
    # Read first, since any replica's upkeep may take them as soon as the key is revoked.
    leases = list(services.lab.devices.leases_of(caller))
    await keys.revoke(args.key_id)
    context.call.notes |= {"key": args.key_id, "keySubject": key.record.subject}
    held, released = devices_by_holder(leases).get(caller, []), []
    if await keys.shut_out(holding_since(leases)):
        held, released = [], held
        await services.eviction.evict_revoked()
    outcome = {"id": args.key_id, "state": "revoked", "caller": caller}
    return Result.of({**outcome, "devices": held, "releasedDevices": released})


_on_a_key = partial(standalone, access=Access.ADMIN, needs=("keyId",))

KEYS = Tool(
    "auth_keys",
    "Every API key. create and rotate show the secret once. revoke also ends its links, and the "
    "sessions of a caller who has no other credential.",
    KeyArguments,
    {
        "list": standalone(list_keys, Access.ADMIN, takes=PAGING),
        "create": _on_a_key(
            create_key,
            needs=("keyId", "subject"),
            takes=("kind", "scopes", "roles", "name", "days"),
        ),
        "rotate": _on_a_key(rotate_key, takes=("overlapMinutes",), destructive=True),
        "revoke": _on_a_key(revoke_key, destructive=True),
    },
    toolsets=("lab",),
)


class CallerArguments(Paged):
    caller: str = Field(
        "", max_length=1100, description="key:<subject> or oauth:<issuer>#<subject>"
    )
    reason: str | None = Field(None, max_length=200, description="For admins only")


async def list_callers(context: Context, args: CallerArguments) -> Result:
    services = context.services
    held = devices_by_holder(services.lab.devices.leases)
    rows = await services.auth.authenticator.callers.listing(held)
    return Result.of(page_of("callers", rows, args, ("caller", "name")))


async def block(context: Context, args: CallerArguments) -> Result:
    services, caller = context.services, caller_id(args.caller)
    if caller == context.identity.id:
        raise CallError(
            ErrorCode.NOT_ALLOWED, "You could not undo a block on yourself. Ask another admin."
        )
    context.call.notes["blocked"] = caller
    # Counted first, since any replica's upkeep may take them as soon as the block is stored.
    devices, places = services.eviction.holdings(caller)
    done = await services.auth.authenticator.callers.block(caller, context.identity.id, args.reason)
    await services.eviction.evict(caller)
    outcome = {
        "caller": caller,
        "blocked": True,
        "revokedKeys": done.revoked_keys,
        "releasedDevices": devices,
        "droppedWaiters": places,
    }
    if not (done.known or devices or places):
        outcome["warning"] = "No key or sign-in here has that id. Compare it with the list."
    return Result.of(outcome)


async def unblock(context: Context, args: CallerArguments) -> Result:
    caller = caller_id(args.caller)
    if not await context.services.auth.authenticator.callers.blocks.end(caller):
        raise CallError(ErrorCode.NOT_FOUND, "That caller is not blocked. The list shows who is.")
    context.call.notes["unblocked"] = caller
    return Result.of({"caller": caller, "blocked": False})


CALLERS = Tool(
    "auth_callers",
    "Who has a key or has signed in. block refuses a caller at every door, and ends its sessions, "
    "waits, links and the keys that it made.",
    CallerArguments,
    {
        "list": standalone(list_callers, Access.ADMIN, takes=PAGING),
        "block": standalone(
            block, Access.ADMIN, needs=("caller",), takes=("reason",), destructive=True
        ),
        "unblock": standalone(unblock, Access.ADMIN, needs=("caller",)),
    },
    toolsets=("lab",),
)


class TeamArguments(Arguments):
    name: str | None = None
    members: list[str] | None = Field(
        None, max_length=MAX_MEMBERS, description="All of them: key:…, role:… or oauth:…#…"
    )
    max_sessions: int | None = Field(None, description="For the whole team; 0 is none")
    notify: str | None = Field(
        None, max_length=10_000, description="Apprise URLs for its alerts, or none"
    )


async def list_teams(context: Context, _: TeamArguments) -> Result:
    return Result.of({"teams": [team.shown for team in await context.services.teams.all()]})


async def set_team(context: Context, args: TeamArguments) -> Result:
    teams = context.services.teams
    team = await teams.set(str(args.name), args.members, args.max_sessions, args.notify)
    context.call.notes["team"] = team.name
    return Result.of(team.shown)


async def delete_team(context: Context, args: TeamArguments) -> Result:
    await context.services.teams.delete(str(args.name))
    context.call.notes["team"] = str(args.name)
    return Result.of({"deleted": args.name})


TEAMS = Tool(
    "auth_teams",
    "Teams share builds and runs, and `allow` can name one as team:NAME. set keeps what you omit.",
    TeamArguments,
    {
        "list": standalone(list_teams, Access.ADMIN),
        "set": standalone(
            set_team, Access.ADMIN, needs=("name",), takes=("members", "maxSessions", "notify")
        ),
        "delete": standalone(delete_team, Access.ADMIN, needs=("name",), destructive=True),
    },
    toolsets=("lab",),
)


TOOLS = (PERSONAL_KEYS, KEYS, CALLERS, TEAMS)
