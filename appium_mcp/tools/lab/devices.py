"""appium_devices and select_device. `device_views` has what a caller sees of a device."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Literal

from appium_mcp.artifacts.service import save_recording
from appium_mcp.rules.link_grants import LiveGrants, mint_webdriver_link
from appium_mcp.rules.teams import made_for
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, on_session, standalone
from appium_mcp.toolkit.tool import Name
from appium_mcp.tools.lab import device_views as views
from appium_mcp.tools.lab.device_views import POWER_CHANGES, DeviceArguments, list_devices
from appium_mcp.tools.lab.sessions import with_recording
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import TEAM
from appium_mcp_base.times import iso_time, parse_time
from appium_mcp_devices.commands.recording import is_under_way
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.lab.pool.reservations import Reservation
from appium_mcp_devices.lab.reserving import Booking
from appium_mcp_devices.lab.sessions import cleaning, power_and_proxy
from appium_mcp_devices.lab.sessions.cleaning import Scope
from appium_mcp_devices.lab.usage import DAYS_KEPT
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Outcome


async def get(context: Context, args: DeviceArguments) -> Result:
    """With a `sessionId` that has ended, the dispatcher fails the call with the reason."""
    return Result.of(await _view(context, views.named(context, args.device)))


async def live_view(context: Context, args: DeviceArguments) -> Result:
    """It does not wait for the session's turn, so a stuck job's screen can be seen."""
    record = await context.services.session_use.find(context.call, args.session_id)
    context.call.notes["link"] = "control" if args.control else "view"
    grants = LiveGrants(context.services, context.dispatcher.permission)
    url, expires_at = await grants.mint(context.call, record, control=args.control)
    return Result.of({"url": url, "control": args.control, "expiresAt": iso_time(expires_at)})


async def webdriver_link(context: Context, args: DeviceArguments) -> Result:
    context.call.notes["link"] = "webdriver"
    url, expires_at = await mint_webdriver_link(context.services, context.call)
    note = "An Appium client's server URL. Whoever has it can do what you can, so keep it private."
    return Result.of({"url": url, "expiresAt": iso_time(expires_at), "note": note})


async def set_proxy(context: Context, session: Session, args: DeviceArguments) -> Result:
    host, _, port = args.proxy.partition(":")
    outcome = await power_and_proxy.set_proxy(context.lab, session, host, int(port))
    return _done(f"The proxy is set to {args.proxy}", outcome)


async def clear_proxy(context: Context, session: Session, args: DeviceArguments) -> Result:
    return _done("The proxy is cleared", await power_and_proxy.clear_proxy(context.lab, session))


async def power(context: Context, session: Session, args: DeviceArguments) -> Result:
    change = args.state_among(POWER_CHANGES) or "restart"
    cuts_recording = (
        change != "boot"
        and change in session.device.hooks
        and not session.record.attached
        and await is_under_way(session.notes)
    )
    video = await save_recording(context.services.artifacts, session) if cuts_recording else None
    outcome = await power_and_proxy.power(context.lab, session, change)
    now = "shut down" if change == "shutdown" else "up, under the same sessionId"
    result = _done(f"The device is {now}", outcome)
    if cuts_recording:
        return await with_recording(context, result, session.record.owner, video)
    return result


async def release(context: Context, args: DeviceArguments) -> Result:
    device = views.named(context, args.device)
    if lease := await context.lab.devices.release(device, args.reason):
        context.call.session_id = lease.session_id
        context.call.notes["releasedFrom"] = lease.owner
    return Result.of(await _view(context, device))


async def holder(context: Context, args: DeviceArguments) -> dict[str, str]:
    lease = context.lab.devices.status(views.named(context, args.device)).lease
    return {"holder": lease.owner, "since": iso_time(lease.since)} if lease else {}


async def drain(context: Context, args: DeviceArguments) -> Result:
    device = views.named(context, args.device)
    await context.lab.devices.drain(device, args.reason)
    return Result.of(await _view(context, device))


async def enable(context: Context, args: DeviceArguments) -> Result:
    device = views.named(context, args.device)
    await context.lab.devices.enable(device, skip_check=args.force)
    view = await _view(context, device)
    if view["state"] == "quarantined":
        view["note"] = "It is being checked, and returns if it passes."
    return Result.of(view)


async def clean(context: Context, args: DeviceArguments) -> Result:
    device = views.named(context, args.device)
    scope: Scope = "everywhere" if args.everywhere else "always" if args.always else "once"
    context.call.notes["choice"] = f"{'share' if args.share else 'erase'} {scope}"
    await (cleaning.share if args.share else cleaning.erase_all)(context.lab, device, scope)
    view = await _view(context, device)
    remaining = [item["item"] for item in view.get("leftovers", ()) if item["keeps"]]
    if remaining:
        view["note"] = (
            f"It is still kept, since this could not be erased: {'; '.join(remaining[:10])}. "
            "Remove that on the phone, or accept it, and then clean with share."
        )
    return Result.of(view)


async def last_holder(context: Context, args: DeviceArguments) -> dict[str, str]:
    found = context.lab.devices.leftovers_on(views.named(context, args.device))
    return {"leftBy": ", ".join(left.owner for left, _ in found)} if found else {}


async def forget_choices(context: Context, args: DeviceArguments) -> Result:
    device = views.named(context, args.device)
    await cleaning.forget_choices(context.lab, device, everywhere=args.everywhere)
    return Result.of(await _view(context, device))


async def drop_waiters(context: Context, args: DeviceArguments) -> Result:
    why = f" ({args.reason})" if args.reason else ""
    dropped = await context.lab.queue.drop(f"an admin removed you{why}", args.caller)
    context.call.notes["droppedFrom"] = args.caller or "every caller"
    return Result.of({"dropped": dropped, "queue": await views.queue(context)})


async def usage(context: Context, args: DeviceArguments) -> Result:
    callers = [
        {
            "caller": each.owner,
            **({"callerName": name} if (name := await context.name_of(each.owner)) else {}),
            "sessions": each.sessions,
            "heldSeconds": round(each.held_seconds),
            "waitedSeconds": round(each.waited_seconds),
        }
        for each in await context.lab.usage.by_owner()
    ]
    return Result.of({"days": DAYS_KEPT, "callers": callers})


async def reserve(context: Context, args: DeviceArguments) -> Result:
    owner, now = context.owner, context.services.clock()
    if not (args.device or args.platform):
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "reserve needs `platform` or `device`.")
    holder = made_for(owner, args.team) if args.team else owner.id
    device = args.device and args.device.strip()
    wanted = DeviceFilter(labels=owner.labels, platform=args.platform, device=device)
    booking = Booking(
        holder=holder,
        wanted=_open_to_every_member(context, wanted, holder) if args.team else wanted,
        count=args.count,
        start=parse_time("from", args.start, now, is_ahead=True) or now,
        until=parse_time("until", args.until, now, is_ahead=True) or now,
        reason=args.reason,
    )
    made = await context.lab.reserving.book(owner, booking)
    context.call.notes |= {"reservation": made.id, "reservedFor": made.holder}
    return Result.of(await _reservation_view(context, made))


def _open_to_every_member(context: Context, wanted: DeviceFilter, shelf: str) -> DeviceFilter:
    team = context.services.teams.by_name[shelf.removeprefix(TEAM)]
    members = [frozenset((shelf, each)) for each in team.members]
    suitable = [d for d in context.lab.view.candidates(wanted) if d.allow or d.host_allow]
    closed = (each.key for each in suitable if not all(map(each.admits, members)))
    return wanted.model_copy(update={"passed_over": frozenset(closed)})


async def list_reservations(context: Context, _: DeviceArguments) -> Result:
    found = sorted(context.lab.reserving.all, key=lambda each: (each.start, each.id))
    rows = [await _reservation_view(context, each) for each in found]
    return Result.of({"reservations": [r for r in rows if r["devices"] or "reservationId" in r]})


async def cancel_reservation(context: Context, args: DeviceArguments) -> Result:
    """Somebody else's gets the same answer as one that does not exist."""
    found = context.lab.view.reservations.by_id.get((args.reservation_id or "").strip())
    if not found or not _is_theirs(context, found):
        message = "You have no reservation with that id. It may have ended or lapsed."
        raise CallError(ErrorCode.NOT_FOUND, message, for_agents="`reservations` lists yours.")
    await context.lab.reserving.cancel(found)
    context.call.notes |= {"reservation": found.id, "reservedFor": found.holder}
    return Result("The reservation is cancelled.")


def _is_theirs(context: Context, reservation: Reservation) -> bool:
    is_own = not context.owner.labels.isdisjoint((reservation.holder, reservation.made_by))
    return is_own or context.is_admin


async def _reservation_view(context: Context, reservation: Reservation) -> dict[str, Any]:
    """Others learn when a phone that they may use is taken, and not by whom."""
    index, may_see = context.lab.view.index, views.visibility(context)

    def names(keys: Iterable[str]) -> list[str]:
        phones = (next(filter(may_see, index.with_key(key)), None) for key in keys)
        return sorted(each.name for each in phones if each)

    shown: dict[str, Any] = {
        "devices": names(reservation.phones),
        "from": iso_time(reservation.start, "seconds"),
        "until": iso_time(reservation.until, "seconds"),
    }
    if _is_theirs(context, reservation):
        shown |= {"reservationId": reservation.id, "for": reservation.holder}
        shown |= {"madeBy": await context.name_of(reservation.made_by) or reservation.made_by}
        shown |= {"reason": reservation.reason} if reservation.reason else {}
        if unwell := names(context.lab.reserving.out_of_service(reservation)):
            shown["outOfServiceNow"] = unwell
    return shown


async def _view(context: Context, device: Device) -> dict[str, Any]:
    status = context.lab.devices.status(device)
    view = await views.describe(context, status)
    choices = context.lab.devices.choices_for(device)
    if choices and context.is_admin:
        view["choices"] = choices
    if view.get("mine") and context.lab.devices.is_awaited(device):
        view["awaited"] = True
    is_set_aside = "keptForYou" in view or (status.state == "reserved" and "reservedForYou" in view)
    return {**view, "capabilities": views.abilities(status, is_set_aside)}


def _done(what: str, outcome: Outcome[str]) -> Result:
    verdict = "read back" if outcome.verified else "it could not be checked"
    return Result(f"{what}: {verdict}.", verified=outcome.verified)


_FILTERS = ("platform", "device", "state", "search", "mine", "limit", "offset")
_DEVICE = ("device",)
_for_admins = partial(standalone, access=Access.ADMIN, needs=_DEVICE)

DEVICES = Tool(
    name="appium_devices",
    description="The lab's devices, queue and reservations. For the one you hold: live_view (a "
    "link for a person), proxy, power. For an admin: release, drain, enable, clean (a kept one), "
    "drop_waiters, usage.",
    arguments=DeviceArguments,
    does={
        "list": standalone(list_devices, Access.READ, takes=_FILTERS),
        "get": standalone(get, Access.READ, needs=_DEVICE, takes=("sessionId",)),
        "live_view": standalone(live_view, Access.READ, takes=("sessionId", "control")),
        "webdriver_link": standalone(webdriver_link, Access.READ),
        "reserve": standalone(
            reserve,
            Access.USE,
            needs=("until",),
            takes=("device", "platform", "count", "from", "team", "reason"),
        ),
        "reservations": standalone(list_reservations, Access.READ),
        "cancel_reservation": standalone(
            cancel_reservation, Access.USE, needs=("reservationId",), destructive=True
        ),
        "set_proxy": on_session(set_proxy, Access.USE, needs=("proxy",), as_task=True),
        "clear_proxy": on_session(clear_proxy, Access.USE, as_task=True),
        "power": on_session(power, Access.USE, takes=("state",), as_task=True, destructive=True),
        "release": _for_admins(release, takes=("reason",), destructive=True, affects=holder),
        "drain": _for_admins(drain, takes=("reason",)),
        "enable": _for_admins(enable, takes=("force",)),
        "clean": _for_admins(
            clean, takes=("share", "always", "everywhere"), destructive=True, affects=last_holder
        ),
        "forget_choices": _for_admins(forget_choices, takes=("everywhere",)),
        "drop_waiters": _for_admins(
            drop_waiters, needs=(), takes=("caller", "reason"), destructive=True
        ),
        "usage": _for_admins(usage, needs=()),
    },
    toolsets=("core", "lab"),
)


class Selection(Arguments):
    platform: Literal["ios", "android"]
    ios_device_type: Literal["simulator", "real"] | None = None
    device_udid: Name | None = None


async def select_device(context: Context, args: Selection) -> Result:
    lab, platform = context.lab, Platform(args.platform)
    wanted = DeviceFilter(labels=context.owner.labels, platform=platform, device=args.device_udid)
    kind = args.ios_device_type if platform is Platform.IOS else None
    by_key = {
        device.key: device
        for device in sorted(lab.devices.matching(wanted), key=lambda each: each.name, reverse=True)
        if device.udid and kind in (None, "simulator" if device.is_ios_simulator else "real")
    }
    devices = sorted(by_key.values(), key=lambda device: device.name)
    if not devices:
        raise lab.devices.nothing_suits(wanted)
    if len(devices) > 1:
        return Result(f"{_listing(devices, platform)}\nCall select_device again with deviceUdid.")
    (device,) = devices
    await context.services.acquisition.selections.remember(context.owner, platform, device.name)
    return Result.of(
        {
            "message": f"Selected {device.name}. Create a session with these capabilities.",
            "platform": args.platform,
            "capabilities": {"appium:udid": device.udid},
        }
    )


def _listing(devices: list[Device], platform: Platform) -> str:
    """The numbered lines are appium-mcp's, since clients such as AppClaw parse them."""
    if platform is Platform.IOS:
        return "\n".join(f"{n}. {each.name} ({each.udid})" for n, each in enumerate(devices, 1))
    lines = [f"{n}. {each.udid}" for n, each in enumerate(devices, 1)]
    if named := [f"{each.name} ({each.udid})" for each in devices if each.name != each.udid]:
        lines.append(f"Their names: {', '.join(named)}.")
    return "\n".join(lines)


SELECT_DEVICE = Tool(
    name="select_device",
    description="Choose the device that your next create uses. It reserves nothing.",
    arguments=Selection,
    does=standalone(select_device, Access.USE),
    toolsets=("lab",),
)
