"""appium_devices list: filters and pages."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AfterValidator, Field

from appium_mcp.toolkit import Arguments, CallError, Context, Result
from appium_mcp.tools.lab import device_views as views
from appium_mcp.tools.lab.session_arguments import Name
from appium_mcp_base.errors import ErrorCode
from appium_mcp_base.paging import page
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.pool.records import Lease
from appium_mcp_devices.lab.pool.view import State
from appium_mcp_devices.lab.sessions.power_and_proxy import PowerChange
from appium_mcp_devices.platforms import Platform

POWER_CHANGES: tuple[PowerChange, ...] = get_args(PowerChange)
DEVICE_STATES: tuple[State, ...] = get_args(State)

T = TypeVar("T", bound=str)
Row = tuple[Device, State]

# So that a person finds a device by the words on its card in the dashboard.
_SHOWN_AS = {
    "busy": "in use",
    "general": "browser",
    **dict.fromkeys(("kept", "quarantined", "drained", "unavailable"), "out of use"),
}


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
    limit: Annotated[int, Field(ge=0)] = 0
    offset: Annotated[int, Field(ge=0)] = 0
    caller: Annotated[str, Field(min_length=1, max_length=3000)] | None = None
    reason: Name | None = None
    force: Annotated[bool, Field(description="enable: skip the check")] = False
    share: Annotated[bool, Field(description="clean: accept, do not erase")] = False
    always: Annotated[bool, Field(description="clean: remember it for this device")] = False
    everywhere: Annotated[bool, Field(description="clean: and for all")] = False
    control: Annotated[bool, Field(description="live_view: allow input")] = False
    session_id: str | None = None

    def state_among(self, allowed: tuple[T, ...]) -> T | None:
        """`state` is a filter for list, and what to do for power."""
        found = next((each for each in allowed if each == self.state), None)
        if self.state and not found:
            problem = f"For this action 'state' is one of {', '.join(allowed)}."
            raise CallError(ErrorCode.INVALID_ARGUMENTS, f"{problem} Correct it and call again.")
        return found


async def list_devices(context: Context, args: DeviceArguments) -> Result:
    if context.services.auth.is_admin(context.identity):
        context.call.notes["shown"] = "every holder"
    visible = views.visible(context)
    found = _each_phone_once(_filtered(context, args, visible))
    shown, others = page(found, args.offset, args.limit)
    statuses = [context.services.lab.devices.status(each) for each, _ in shown]
    reply: dict[str, Any] = {"devices": [await views.describe(context, each) for each in statuses]}
    if args.limit or args.offset:
        reply |= others
        reply["states"] = dict(Counter(state for _, state in _each_phone_once(visible)))
    if args.limit or args.mine:
        for view, status in zip(reply["devices"], statuses, strict=True):
            if view.get("mine") and status.lease:
                view.update(await _time_left(context, status.lease))
    return Result.of(reply | {"queue": await views.queue(context)})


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


def _filtered(context: Context, args: DeviceArguments, rows: list[Row]) -> list[Row]:
    if state := args.state_among(DEVICE_STATES):
        rows = [row for row in rows if row[1] == state]
    if args.platform:
        rows = [row for row in rows if row[0].platform in (None, args.platform)]
    if args.mine:
        held = views.held_keys(context)
        rows = [row for row in rows if row[0].key in held]
    if args.device:
        may_see = views.visibility(context)
        devices, name = context.services.lab.devices, args.device.strip()
        found = list(filter(may_see, (*devices.named(name), *devices.tagged(name))))
        exact = [each for each in found if each.name.casefold() == name.casefold()]
        keys = {each.key for each in exact or found}
        rows = [row for row in rows if row[0].key in keys]
    if args.search:
        text, holders = args.search.strip().casefold(), _holders(context)
        holders |= {key: f"{holders.get(key, '')} yours" for key in views.held_keys(context)}
        rows = [row for row in rows if text in _words(row, holders.get(row[0].key))]
    return rows


def _holders(context: Context) -> dict[str, str]:
    """By device key. Only an admin may find a device by who holds it."""
    if not context.services.auth.is_admin(context.identity):
        return {}
    leases = context.services.lab.devices.leases
    return {each.device_key: each.owner for each in leases if each.state == "active"}


def _words(row: Row, holder: str | None) -> str:
    device, state = row
    facts = (device.name, device.udid, device.platform, device.model, device.version)
    shown = (_SHOWN_AS.get(state), _SHOWN_AS.get(device.platform or ""))
    simulated = "simulated" if device.server.simulated else None
    words = (*facts, *device.tags, device.server.host, state, holder, *shown, simulated)
    return " ".join(filter(None, words)).casefold()


def _each_phone_once(rows: Iterable[Row]) -> list[Row]:
    """A phone that is listed under two servers shows as the first, unless that one is down."""
    by_key: dict[str, Row] = {}
    for row in rows:
        first = by_key.setdefault(row[0].key, row)
        if first[1] == "unavailable" != row[1]:
            by_key[row[0].key] = row
    return list(by_key.values())
