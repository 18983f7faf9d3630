"""Devices and the queue as one caller may see them: only an admin sees who holds what."""

import heapq
from collections.abc import Callable
from typing import Any

from appium_mcp.toolkit import CallError, Context
from appium_mcp_base.errors import ErrorCode
from appium_mcp_base.times import iso_time
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.devices import DeviceStatus
from appium_mcp_devices.lab.pool.view import State

MAX_WAITERS_SHOWN = 100
MAX_LEFTOVERS_SHOWN = 50


def visible(context: Context) -> list[tuple[Device, State]]:
    may_see = visibility(context)
    return [each for each in context.services.lab.devices.all() if may_see(each[0])]


def named(context: Context, name: str | None) -> Device:
    """A device that the caller may not use gets the answer for one that does not exist."""
    wanted = (name or "").strip().casefold()
    seen = list(filter(visibility(context), context.services.lab.devices.named(wanted)))
    found = [each for each in seen if each.name.casefold() == wanted] or seen
    if len({each.key for each in found}) != 1:
        raise CallError(
            ErrorCode.NO_MATCHING_DEVICE,
            "No one device has that name or udid.",
            for_agents="List them with `list`.",
            for_people="That device is no longer in the lab.",
        )
    context.call.device = found[0].name
    return found[0]


def visibility(context: Context) -> Callable[[Device], bool]:
    admin, owner = context.services.auth.is_admin(context.identity), context.owner
    held = held_keys(context)
    return lambda device: admin or device.admits(owner.labels) or device.key in held


def held_keys(context: Context) -> set[str]:
    """Of the devices that the caller holds."""
    devices = context.services.lab.devices
    leases = devices.leases_of(context.owner.id)
    return {
        key
        for lease in leases
        if lease.state in ("starting", "active")
        for key in devices.keys_held_by(lease)
    }


async def describe(context: Context, status: DeviceStatus) -> dict[str, Any]:
    device, lease, reason = status.device, status.lease, status.reason
    admin = context.services.auth.is_admin(context.identity)
    if reason and status.state == "quarantined" and not admin:
        reason = reason.partition(": ")[0]  # Appium's words may name the last holder's app.
    view: dict[str, Any] = {
        "name": device.name,
        "platform": device.platform or "any",
        "udid": device.udid,
        "state": status.state,
        "otherUdids": sorted(device.other_udids),
        "model": device.model or device.capabilities.get("deviceName"),
        "platformVersion": device.version,
        "host": device.server.host,
        "reason": reason,
        "tags": sorted(device.tags),
        "simulated": device.server.simulated,
        "draining": status.draining and status.state != "drained",
        "restricted": not device.admits(context.owner.labels),
    }
    name, _, host_name = device.name.partition("@")
    host = device.server.is_joined and context.services.hosts.joined.by_name.get(host_name)
    battery = {"battery": host.report.battery[name]} if host and name in host.report.battery else {}
    mine = _held_by(status, context.owner.id)
    if lease and status.state == "busy" and (mine or admin):
        record = lease.session_id and await context.services.lab.ownership.find(lease.session_id)
        view |= {
            "mine": mine,
            "holder": lease.owner,
            "holderName": await context.name_of(lease.owner),
            "sessionId": lease.session_id,
            "label": record and record.label,
            "since": iso_time(lease.since, "seconds"),
        }
    if status.state == "kept":
        view["keptForYou"] = context.services.lab.devices.is_kept_for(device, context.owner.id)
    if status.state != "busy" and (admin or view.get("keptForYou")):
        view |= await _leftovers(context, device)
    return {name: value for name, value in view.items() if value} | battery


async def _leftovers(context: Context, device: Device) -> dict[str, Any]:
    """What keeps it comes first. The rest is erased before a different caller gets it."""
    found = context.services.lab.devices.leftovers_on(device)
    rows = [
        {"item": item, "kind": left.kind_of(item), "keeps": item in plan.keeping}
        | ({"problem": left.stuck[item]} if item in left.stuck else {})
        for left, plan in found
        for item in (*plan.keeping, *plan.erase)[:MAX_LEFTOVERS_SHOWN]
    ]
    if not rows:
        return {}
    owner = found[0][0].owner
    return {"leftovers": rows, "leftBy": owner, "leftByName": await context.name_of(owner)}


def abilities(status: DeviceStatus, is_kept_for_caller: bool) -> dict[str, bool]:
    """What can be done with it now."""
    device, hooks = status.device, status.device.hooks
    return {
        "create": status.state in ("free", "unknown") or is_kept_for_caller,
        "install": device.may_install,
        **{
            hook: hook in hooks
            for hook in ("boot", "shutdown", "restart", "set_proxy", "clear_proxy")
        },
        "power": not hooks.keys().isdisjoint(("boot", "shutdown", "restart")),
    }


async def queue(context: Context) -> dict[str, Any]:
    lab_queue, admin = context.services.lab.queue, context.services.auth.is_admin(context.identity)
    shown = [each for each in lab_queue.waiters if admin or each.owner == context.owner.id]
    entries = [
        {
            "position": lab_queue.position(waiter.ticket),
            "caller": waiter.owner,
            "callerName": await context.name_of(waiter.owner),
            "taskId": waiter.ticket if waiter.owner == context.owner.id else None,
            "wants": waiter.wanted.device or waiter.wanted.udid or waiter.wanted.platform,
            "label": waiter.label,
            "since": iso_time(waiter.since, "seconds"),
        }
        for waiter in heapq.nsmallest(MAX_WAITERS_SHOWN, shown, key=lambda each: each.place)
    ]
    return {
        "length": len(lab_queue.waiters),
        "waiting": [{name: value for name, value in each.items() if value} for each in entries],
    }


def _held_by(status: DeviceStatus, owner_id: str) -> bool:
    return status.state == "busy" and status.lease is not None and status.lease.owner == owner_id
