"""hand_over and take_over, of appium_session_management."""

from functools import partial

from appium_mcp.toolkit import Context, Result
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import check_caller_label
from appium_mcp_base.times import iso_time
from appium_mcp_devices.commands.apps import opened_apps
from appium_mcp_devices.lab.pool.records import Offer
from appium_mcp_devices.session_record import SessionRecord

OFFER_SECONDS = 15 * 60
MAX_HOLD_SECONDS = 3600


async def hand_over(
    context: Context, record: SessionRecord, to: str | None, hold_seconds: float | None
) -> Result:
    lab = context.services.lab
    if not to:
        if hold_seconds:
            raise CallError(ErrorCode.INVALID_ARGUMENTS, "'holdSeconds' needs 'to'.")
        await lab.offer(context.owner, record, None)
        return Result(f"Session {record.id} is on offer to nobody.")
    try:
        label = check_caller_label(to)
    except ValueError as error:
        raise CallError(ErrorCode.INVALID_ARGUMENTS, f"'to' {error}.") from None
    until = context.services.clock() + (hold_seconds or OFFER_SECONDS)
    await lab.offer(context.owner, record, Offer(to=label, until=until, is_hold=bool(hold_seconds)))
    context.call.notes["offeredTo"] = label
    then = "ends if nobody has taken it" if hold_seconds else "stays yours until it is taken"
    when = iso_time(until, "seconds")
    told = f"Session {record.id} is on offer to {label} until {when}, and {then}."
    return Result(told, {"text": told, "sessionId": record.id, "to": label, "until": when})


async def take_over(context: Context, session_id: str) -> Result:
    context.services.admission.require_session_tool(context.call)
    prepare = partial(_prepare, context)
    record = await context.services.lab.take_over(context.owner, session_id.strip(), prepare)
    context.call.session_id, context.call.device = record.id, record.device
    told = f"Session {record.id} on {record.device} is now yours, as it stands."
    facts = {"sessionId": record.id, "device": record.device, "platform": record.platform}
    return Result(told, {"text": told, **facts})


async def _prepare(context: Context, old: SessionRecord, new: SessionRecord) -> None:
    """The taker sees all that is on the phone, so it must be allowed all that was done there."""
    services = context.services
    session = await services.lab.peek(old)
    if fence := services.admission.fence_of(context.identity):
        fence.require_phone(old.platform)
        for app_id in await opened_apps(session):
            fence.require(app_id)
    await services.secrets.require_all_typed(session.notes, context.owner)
    context.call.notes["takenFrom"] = old.owner
    await services.traces.store_steps(old)
    await services.traces.hidden_text.carry_over(old, new)


async def offer_lines(context: Context) -> list[str]:
    return [
        f"On offer to you until {iso_time(lease.offer.until, 'seconds')}: "
        f"sessionId={lease.session_id}, deviceName={lease.device}, "
        f"from={await context.name_of(lease.owner) or lease.owner}"
        for lease in context.services.lab.offers_to(context.owner)
        if lease.offer
    ]
