"""reserve, reservations and cancel_reservation, of appium_devices."""

from typing import Any

from appium_mcp.rules.teams import made_for
from appium_mcp.toolkit import Context, Result
from appium_mcp.tools.lab.device_views import DeviceArguments, visibility
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.times import iso_time, parse_time
from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.lab.pool.reservations import Reservation
from appium_mcp_devices.lab.reserving import Booking


async def reserve(context: Context, args: DeviceArguments) -> Result:
    owner, now = context.owner, context.services.clock()
    if not (args.device or args.platform):
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "reserve needs `platform` or `device`.")
    booking = Booking(
        holder=made_for(owner, args.team) if args.team else owner.id,
        wanted=DeviceFilter(
            labels=owner.labels, platform=args.platform, device=args.device and args.device.strip()
        ),
        count=args.count,
        start=parse_time("from", args.start, now, is_ahead=True) or now,
        until=parse_time("until", args.until, now, is_ahead=True) or now,
        reason=args.reason,
    )
    made = await context.services.lab.reserving.book(owner, booking)
    context.call.notes |= {"reservation": made.id, "reservedFor": made.holder}
    return Result.of(await _shown(context, made))


async def list_reservations(context: Context, _: DeviceArguments) -> Result:
    found = sorted(context.services.lab.reserving.all, key=lambda each: (each.start, each.id))
    rows = [await _shown(context, each) for each in found]
    return Result.of({"reservations": [r for r in rows if r["devices"] or "reservationId" in r]})


async def cancel(context: Context, args: DeviceArguments) -> Result:
    """Somebody else's gets the same answer as one that does not exist."""
    lab = context.services.lab
    found = lab.view.reservations.by_id.get((args.reservation_id or "").strip())
    if not found or not _is_theirs(context, found):
        message = "You have no reservation with that id. It may have ended or lapsed."
        raise CallError(ErrorCode.NOT_FOUND, message, for_agents="`reservations` lists yours.")
    await lab.reserving.cancel(found)
    context.call.notes |= {"reservation": found.id, "reservedFor": found.holder}
    return Result("The reservation is cancelled.")


def _is_theirs(context: Context, reservation: Reservation) -> bool:
    is_own = not context.owner.labels.isdisjoint((reservation.holder, reservation.made_by))
    return is_own or context.is_admin


async def _shown(context: Context, reservation: Reservation) -> dict[str, Any]:
    """Others learn when a phone that they may use is taken, and not by whom."""
    index, may_see = context.services.lab.view.index, visibility(context)
    phones = (next(filter(may_see, index.with_key(key)), None) for key in reservation.phones)
    shown: dict[str, Any] = {
        "devices": sorted(each.name for each in phones if each),
        "from": iso_time(reservation.start, "seconds"),
        "until": iso_time(reservation.until, "seconds"),
    }
    if _is_theirs(context, reservation):
        shown |= {"reservationId": reservation.id, "for": reservation.holder}
        shown |= {"madeBy": await context.name_of(reservation.made_by) or reservation.made_by}
        shown |= {"reason": reservation.reason} if reservation.reason else {}
    return shown
