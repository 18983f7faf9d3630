"""appium_hosts"""

from functools import partial
from typing import Any

from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp.toolkit.tool import Name
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.times import iso_time
from appium_mcp_devices.inventory.entries import joined_host
from appium_mcp_devices.joined_hosts import JoinedHost


class HostArguments(Arguments):
    host: Name | None = None
    reason: Name | None = None


async def list_hosts(context: Context, args: HostArguments) -> Result:
    hosts = context.services.hosts.joined.by_name
    views = [_view(hosts[name]) for name in sorted(hosts)]
    for view in views:
        if name := await context.name_of(view["owner"]):
            view["ownerName"] = name
    return Result.of({"hosts": views})


async def forget(context: Context, args: HostArguments) -> Result:
    name, hosts = _named(context, args), context.services.hosts
    active = (lease for lease in context.lab.devices.leases if lease.state == "active")
    if any(lease.host == joined_host(name) for lease in active):
        raise CallError(ErrorCode.DEVICE_BUSY, "It has sessions. Drain it, or release them first.")
    await hosts.drains.forget(name)
    await hosts.joined.forget(name)
    return Result.of({"forgotten": name}, verified=True)


async def set_drained(drained: bool, context: Context, args: HostArguments) -> Result:
    name, hosts = _named(context, args), context.services.hosts
    reason = args.reason or "An admin drained its host."
    await hosts.drains.change(name, reason if drained else None)
    return Result.of(_view(hosts.joined.by_name[name]))


def _named(context: Context, args: HostArguments) -> str:
    name = (args.host or "").strip().lower().removesuffix(".joined")
    if name not in context.services.hosts.joined.by_name:
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            "No host of that name has joined.",
            for_agents="See `list`.",
            for_people="That host is no longer in the lab.",
        )
    context.call.notes["host"] = name
    return name


def _view(host: JoinedHost) -> dict[str, Any]:
    report = host.report
    return {
        "name": report.name,
        "connected": host.link is not None,
        "version": report.version,
        "system": report.system,
        "devices": [f"{each.name}@{report.name}" for each in report.devices],
        "lastContact": iso_time(host.seen_at, "seconds"),
        "owner": host.owner,
        **({"drained": host.drained} if host.drained else {}),
    }


_HOST = ("host",)

HOSTS = Tool(
    "appium_hosts",
    "The hosts that have joined the lab. drain lends out none of a host's phones until enable. "
    "forget removes it, and frees its name.",
    HostArguments,
    {
        "list": standalone(list_hosts, Access.ADMIN),
        "drain": standalone(
            partial(set_drained, True), Access.ADMIN, needs=_HOST, takes=("reason",)
        ),
        "enable": standalone(partial(set_drained, False), Access.ADMIN, needs=_HOST),
        "forget": standalone(forget, Access.ADMIN, needs=_HOST, destructive=True),
    },
    toolsets=("lab",),
)
