"""Devices and the queue as one caller may see them: only an admin sees who holds what."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AfterValidator, Field

from appium_mcp.toolkit import Arguments, Context, Result
from appium_mcp.toolkit.tool import Name
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.paging import page
from appium_mcp_base.times import iso_time
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.devices import DeviceStatus
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.pool.view import State
from appium_mcp_devices.lab.sessions.power_and_proxy import PowerChange
from appium_mcp_devices.platforms import Platform

POWER_CHANGES: tuple[PowerChange, ...] = get_args(PowerChange)
DEVICE_STATES: tuple[State, ...] = get_args(State)

T = TypeVar("T", bound=str)
Row = tuple[Device, State]
Condition = Callable[[Row], bool]

# So that a person finds a device by the words on its card in the dashboard.
_SHOWN_AS = {
    "busy": "in use",
    "general": "browser",
    **dict.fromkeys(("kept", "quarantined", "drained", "unavailable"), "out of use"),
}
MAX_WAITERS_SHOWN = 100
MAX_LEFTOVERS_SHOWN = 50


def _host_and_port(text: str) -> str:
    """It begins with a letter or a digit, so that a hook cannot take it for an option."""
    found = re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]{0,252}:([1-9][0-9]{0,4})", text)
    if not found or int(found[1]) > 65535:
        raise ValueError("must be host:port, such as proxy.example.com:8888")
    return text


class DeviceArguments(Arguments):
    device: Name | None = None
    platform: Platform | None = None
    proxy: Annotated[str, AfterValidator(_host_and_port), Field(description="host:port")] = ""
    state: Literal[PowerChange, State] | None = None
    search: Name | None = None
    mine: bool = False
    limit: int = Field(0, ge=0)
    offset: int = Field(0, ge=0)
    caller: Annotated[str, Field(min_length=1, max_length=3000)] | None = None
    reason: Name | None = None
    force: bool = Field(False, description="enable: skip the check")
    share: bool = Field(False, description="clean: accept, do not erase")
    always: bool = Field(False, description="clean: remember it for this device")
    everywhere: bool = Field(False, description="clean: and for all")
    control: bool = Field(False, description="live_view: allow input")
    session_id: str | None = None
    count: int = Field(1, ge=1)
    start: Name | None = Field(None, alias="from", description="ISO time, or 2h from now")
    until: Name | None = None
    team: Name | None = None
    reservation_id: Name | None = None

    def state_among(self, allowed: tuple[T, ...]) -> T | None:
        """`state` is a filter for list, and what to do for power."""
        found = next((each for each in allowed if each == self.state), None)
        if self.state and not found:
            problem = f"For this action 'state' is one of {', '.join(allowed)}."
            raise CallError(ErrorCode.INVALID_ARGUMENTS, f"{problem} Correct it and call again.")
        return found


async def list_devices(context: Context, args: DeviceArguments) -> Result:
    if context.is_admin:
        context.call.notes["shown"] = "every holder"
    wanted = _Listing(context, *_conditions(context, args))
    if args.search or args.device or args.mine:  # These tell apart devices that are alike.
        shown, others = page(list(wanted), args.offset, args.limit)
    else:
        places, others = page(range(wanted.states().total()), args.offset, args.limit)
        shown = list(islice(wanted, places[0], places[-1] + 1)) if places else []
    statuses = [context.lab.devices.status(each) for each, _ in shown]
    reply: dict[str, Any] = {"devices": [await describe(context, each) for each in statuses]}
    if args.limit or args.offset:
        reply |= others
        reply["states"] = dict(_Listing(context).states())
    if args.limit or args.mine:
        for view, status in zip(reply["devices"], statuses, strict=True):
            if view.get("mine") and status.lease:
                view.update(await _time_left(context, status.lease))
    return Result.of(reply | {"queue": await queue(context)})


async def _time_left(context: Context, lease: Lease) -> dict[str, int]:
    """In seconds and not as times, since the reader's clock may be wrong."""
    if lease.session_id is None:
        return {}
    services, now = context.services, context.services.clock()
    idle = now - max(lease.since, await services.lab.activity.last_use(lease.session_id))
    seconds = {
        "idleSeconds": idle,
        "idlesOutInSeconds": services.settings.idle_timeout_ms / 1000 - idle,
        "expiresInSeconds": services.settings.max_session_ms / 1000 - (now - lease.since),
    }
    return {name: max(0, round(value)) for name, value in seconds.items()}


def _conditions(context: Context, args: DeviceArguments) -> Iterator[Condition]:
    if state := args.state_among(DEVICE_STATES):
        yield lambda row: row[1] == state
    if args.platform:
        yield lambda row: row[0].platform in (None, args.platform)
    if args.mine:
        held = held_keys(context)
        yield lambda row: row[0].key in held
    if args.device:
        may_see = visibility(context)
        devices, name = context.lab.devices, args.device.strip()
        found = list(filter(may_see, (*devices.named(name), *devices.tagged(name))))
        exact = [each for each in found if each.name.casefold() == name.casefold()]
        keys = {each.key for each in exact or found}
        yield lambda row: row[0].key in keys
    if args.search:
        text, holders = args.search.strip().casefold(), _holders(context)
        holders |= {key: f"{holders.get(key, '')} yours" for key in held_keys(context)}
        yield lambda row: text in _words(row, holders.get(row[0].key))


def _holders(context: Context) -> dict[str, str]:
    """By device key. Only an admin may find a device by who holds it."""
    if not context.is_admin:
        return {}
    leases = context.lab.devices.leases
    return {each.device_key: each.owner for each in leases if each.state == "active"}


def _words(row: Row, holder: str | None) -> str:
    device, state = row
    facts = (device.name, device.udid, device.platform, device.model, device.version)
    shown = (_SHOWN_AS.get(state), _SHOWN_AS.get(device.platform or ""))
    simulated = "simulated" if device.server.simulated else None
    words = (*facts, *device.tags, device.server.host, state, holder, *shown, simulated)
    return " ".join(filter(None, words)).casefold()


class _Listing:
    """The phones that the caller sees and that meet the conditions, each once and in order."""

    def __init__(self, context: Context, *conditions: Condition) -> None:
        may_see = visibility(context)
        self._conditions = (*conditions, lambda row: may_see(row[0]))
        self._devices = context.lab.devices
        self._apart = self._devices.apart(held_keys(context))

    def __iter__(self) -> Iterator[Row]:
        apart, keys = self._apart_by_key(), {each.key for each in self._apart}
        for row in self._passing(self._devices.all()):
            if shown := apart.pop(row[0].key, None) if row[0].key in keys else row:
                yield shown

    def states(self) -> Counter[State]:
        """Without a look at every device, so no condition may tell apart those that are alike."""
        states = Counter(state for _, state in self._apart_by_key().values())
        for device, state, number in self._devices.alike(but_for=set(self._apart)):
            if any(self._passing([(device, state)])):
                states[state] += number
        return states

    def _passing(self, rows: Iterable[Row]) -> Iterable[Row]:
        for condition in self._conditions:
            rows = filter(condition, rows)
        return rows

    def _apart_by_key(self) -> dict[str, Row]:
        """A phone that is listed under two servers shows as the first, unless that one is down."""
        by_key: dict[str, Row] = {}
        for row in self._passing(self._apart.items()):
            first = by_key.setdefault(row[0].key, row)
            if first[1] == "unavailable" != row[1]:
                by_key[row[0].key] = row
        return by_key


def named(context: Context, name: str | None) -> Device:
    """A device that the caller may not use gets the answer for one that does not exist."""
    wanted = (name or "").strip().casefold()
    seen = list(filter(visibility(context), context.lab.devices.named(wanted)))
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
    admin, owner = context.is_admin, context.owner
    held = held_keys(context)
    return lambda device: admin or device.admits(owner.labels) or device.key in held


def held_keys(context: Context) -> set[str]:
    """Of the devices that the caller holds."""
    devices = context.lab.devices
    return {
        key
        for lease in devices.leases_of(context.owner.id)
        if lease.state in ("starting", "active")
        for key in devices.keys_held_by(lease)
    }


async def describe(context: Context, status: DeviceStatus) -> dict[str, Any]:
    device, lease, reason = status.device, status.lease, status.reason
    admin = context.is_admin
    if lease and status.state == "quarantined" and not admin:
        reason = lease.public_reason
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
        "outOfReach": status.state == "busy"
        and context.lab.view.servers.answers(device.server) is False,
        "restricted": not device.admits(context.owner.labels),
    }
    mine = status.state == "busy" and lease is not None and lease.owner == context.owner.id
    is_teammates = bool(lease and set(lease.teams) & set(context.owner.teams))
    is_on_offer = lease in context.lab.offers_to(context.owner)
    if lease and status.state == "busy" and (mine or admin or is_teammates or is_on_offer):
        record = lease.session_id and await context.lab.ownership.find(lease.session_id)
        view |= {
            "mine": mine,
            "holder": lease.owner,
            "holderName": await context.name_of(lease.owner),
            "sessionId": (mine or admin or is_on_offer) and lease.session_id,
            "onOfferToYou": is_on_offer,
            "offeredTo": (mine or admin) and lease.offer and lease.offer.to,
            "label": record and record.label,
            "since": iso_time(lease.since, "seconds"),
        }
    if status.state == "kept":
        view["keptForYou"] = context.lab.devices.is_kept_for(device, context.owner.id)
    if status.state != "busy" and (admin or view.get("keptForYou")):
        view |= await _leftovers(context, device)
    view |= _reserved(context, status, is_mine=mine)
    view["suspect"] = (await context.services.suspects.all()).get(device.name)
    reading = context.lab.view.health.get(device.key)
    return {name: value for name, value in view.items() if value} | (
        reading.health.shown if reading else {}
    )


def _reserved(context: Context, status: DeviceStatus, *, is_mine: bool) -> dict[str, Any]:
    table = context.lab.view.reservations
    if not (in_force := table.on(status.device.key)):
        return {}
    return {
        "reservedUntil": iso_time(in_force[0].until, "seconds"),
        "reservedForYou": in_force[0].holder in context.owner.labels,
        "warning": is_mine and status.lease and table.warning_for(status.lease),
    }


async def _leftovers(context: Context, device: Device) -> dict[str, Any]:
    """What keeps it comes first. The rest is erased before a different caller gets it."""
    found = context.lab.devices.leftovers_on(device)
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


def abilities(status: DeviceStatus, is_set_aside: bool) -> dict[str, bool]:
    """What can be done with it now."""
    device, hooks = status.device, status.device.hooks
    return {
        "create": status.state in ("free", "unknown") or is_set_aside,
        "install": device.may_install,
        **{
            hook: hook in hooks
            for hook in ("boot", "shutdown", "restart", "set_proxy", "clear_proxy")
        },
        "power": not hooks.keys().isdisjoint(("boot", "shutdown", "restart")),
    }


async def queue(context: Context) -> dict[str, Any]:
    lab_queue, admin = context.lab.queue, context.is_admin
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
