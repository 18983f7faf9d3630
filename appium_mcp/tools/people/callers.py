"""auth_callers"""

from pydantic import Field

from appium_mcp.toolkit import Access, CallError, Context, Result, Tool, standalone
from appium_mcp.tools.people.listings import PAGING, Paged, page_of
from appium_mcp_auth.blocks import caller_id
from appium_mcp_base.errors import ErrorCode
from appium_mcp_devices.lab.pool.records import devices_by_holder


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
