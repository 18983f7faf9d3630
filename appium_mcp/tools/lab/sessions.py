"""appium_session_management: taking a device, handing it over and giving it back."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from appium_mcp.artifacts.service import saved_recordings
from appium_mcp.rules.acquire.acquisition import MAX_WAIT_SECONDS, DeviceRequest
from appium_mcp.rules.approvals.request import brings_an_app
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp.toolkit.tool import Name
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import check_caller_label
from appium_mcp_base.times import iso_time
from appium_mcp_devices.capabilities.requested import Requested
from appium_mcp_devices.commands.apps import opened_apps
from appium_mcp_devices.commands.recording import is_under_way
from appium_mcp_devices.lab.pool.records import Offer
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import Notes, SessionRecord

MAX_APP_IDS, MAX_TOGETHER = 100, 8
OFFER_SECONDS, MAX_HOLD_SECONDS = 15 * 60, 3600
_PLATFORM_NAMES = {Platform.ANDROID: "Android", Platform.IOS: "iOS", Platform.GENERAL: "general"}


class SessionArguments(Arguments):
    platform: Platform | None = None
    device: Name | None = Field(None, description="A device's name, udid or tag")
    together: list[Name] | None = Field(
        None, max_length=MAX_TOGETHER, description="Several at once"
    )
    capabilities: Annotated[dict[str, Any], Field(max_length=200)] | None = None
    app: str | None = Field(None, description="To install: an artifact's id or build:APP_ID@TAG")
    app_ids: list[Name] | None = Field(
        None, max_length=MAX_APP_IDS, description="Apps that you will test"
    )
    label: Name | None = None
    wait_seconds: float = Field(
        0, ge=0, le=MAX_WAIT_SECONDS, description="How long to queue for a device"
    )
    remote_server_url: Annotated[str, Field(max_length=2000)] | None = None
    session_id: str | None = None
    detached: bool = Field(False, alias="async", description="Do not wait")
    idempotency_key: Name | None = Field(
        None, description="A retry with this key joins the first call"
    )
    lapse_seconds: float | None = Field(
        None, ge=10, le=600, description="With async: end it unless renewed"
    )
    to: str | None = Field(None, max_length=600, description="team:NAME or a caller's id")
    hold_seconds: float | None = Field(
        None, ge=1, le=MAX_HOLD_SECONDS, description="Keep it for them, then end it"
    )

    @model_validator(mode="after")
    def _can_be_renewed(self) -> Self:
        if self.lapse_seconds and not self.detached:
            raise ValueError("lapseSeconds needs async, whose task appium_task renews")
        if self.lapse_seconds and self.together:
            raise ValueError("lapseSeconds is for one device, so leave it out with together")
        return self

    def planned_calls(self) -> Iterator[tuple[str, dict[str, Any]]]:
        if self.app or brings_an_app(self.capabilities):
            yield "appium_app_lifecycle", {"action": "install"}


async def create(context: Context, args: SessionArguments) -> Result:
    context.services.admission.require_session_tool(context.call)
    services, requested = context.services, Requested.from_caller(args.capabilities or {})
    request = DeviceRequest(
        replace(requested, apps_under_test=tuple(args.app_ids or ())),
        platform=args.platform,
        device=args.device,
        together=args.together or (),
        server=args.remote_server_url,
        app=args.app,
        label=args.label,
        wait_seconds=args.wait_seconds,
        idempotency_key=args.idempotency_key,
        detached=args.detached,
        lapse_seconds=args.lapse_seconds,
    )
    describe = partial(_describe, context, requested.note)
    context.channel.cancel_on_disconnect = not args.detached
    result = await services.acquisition.create(context.call, request, describe, context.progress)
    if args.detached:
        return result
    # Some clients show nothing but `structuredContent`, so it has the text too.
    return Result(result.text, {"text": result.text, **(result.data or {})}, verified=True)


def _describe(context: Context, note: str | None, session: Session) -> str:
    record = session.record
    leases = context.lab.devices.leases_of(record.owner)
    lines = (
        f"{record.platform.upper()} session created successfully with ID: {record.id}",
        f"Platform: {_PLATFORM_NAMES[record.platform]}",
        f"Automation: {record.automation or 'WebDriver'}",
        f"Device: {record.device}{' (simulated)' if session.device.server.simulated else ''}",
        f"Active sessions: {sum(each.state == 'active' for each in leases)}",
        *filter(None, [note]),
    )
    return "\n".join(lines)


async def attach(context: Context, args: SessionArguments) -> Result:
    context.services.admission.require_session_tool(context.call)
    services, session_id = context.services, args.session_id or ""
    record = await services.acquisition.attach(
        context.call, session_id, args.remote_server_url, args.label
    )
    count = await services.lab.ownership.count(record.owner)
    return Result(
        f"Attached to existing session {record.id}. Active sessions: {count}\n"
        "Commands sent straight to Appium do not count as activity, so this hold can idle out "
        f"under a suite. To share a session, point it at {services.public_url()}/wd/hub."
    )


async def detach(context: Context, args: SessionArguments) -> Result:
    record = await _meant(context, args)
    if not record.attached:
        raise CallError(ErrorCode.NOT_ALLOWED, "This session was created here. Delete it instead.")
    done = f"Session {record.id} detached successfully."
    return await _give_back(context, record, done, detach=True)


async def delete(context: Context, args: SessionArguments) -> Result:
    record = await _meant(context, args)
    which = f"Session {record.id}" if args.session_id else "Active session"
    done = f"{which} deleted successfully."
    return await _give_back(context, record, done, detach=False, waits=not args.detached)


async def _give_back(
    context: Context, record: SessionRecord, done: str, *, detach: bool, waits: bool = True
) -> Result:
    services = context.services
    saved = partial(saved_recordings, services.artifacts, record.owner, record.id)
    was_recording = await is_under_way(Notes(services.store, record.lease_id))
    earlier = await saved() if was_recording else set()
    clean = await services.lab.give_back(
        context.owner, record, detach=detach, waits=waits or was_recording
    )
    result = Result(done if clean else done + _CHECKING, facts={"is_unchecked": not clean})
    if not was_recording:
        return result
    return await with_recording(
        context, result, record.owner, min(await saved() - earlier, default=None)
    )


async def with_recording(
    context: Context, result: Result, owner_id: str, artifact_id: str | None
) -> Result:
    if artifact_id is None:
        lost = "The recording that was under way could not be saved."
        return replace(result, text=f"{result.text}\n{lost}")
    artifacts = context.services.artifacts
    url = await artifacts.link_to(context.identity, await artifacts.find(owner_id, artifact_id))
    text = f"{result.text}\nScreen recording saved to: {url}\nIt is {artifact_id}."
    data = {"text": text, "url": url, "artifactId": artifact_id}
    return replace(result, text=text, data=data)


async def select(context: Context, args: SessionArguments) -> Result:
    record = await _meant(context, args)
    await context.lab.ownership.choose(context.owner.id, record.id)
    note = " Your key must still pass sessionId." if context.owner.must_name_session else ""
    return Result(f"Session {record.id} is now active.{note}")


async def list_sessions(context: Context, args: SessionArguments) -> Result:
    ownership = context.lab.ownership
    records = await ownership.sessions_of(context.owner.id)
    offers = await _offer_lines(context)
    if not records:
        return Result("\n".join(["No active sessions found.", *offers]))
    ids = [record.id for record in records]
    active = await ownership.chosen(context.owner.id) or (ids[0] if len(ids) == 1 else None)
    lines = [f"Active session: {active if active in ids else 'none'}"]
    for number, record in enumerate(records, 1):
        facts = {
            "ownership": "attached" if record.attached else "owned",
            "platform": record.platform,
            "automationName": record.automation,
            "deviceName": record.device,
            "label": record.label and " ".join(record.label.split()),
        }
        lines += (
            f"{number}. sessionId={record.id}{' (active)' if record.id == active else ''}",
            "   " + ", ".join(f"{name}={value}" for name, value in facts.items() if value),
        )
    return Result("\n".join(lines + offers))


async def hand_over(context: Context, args: SessionArguments) -> Result:
    lab, record = context.lab, await _meant(context, args)
    to, hold_seconds = args.to, args.hold_seconds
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
    if label not in context.owner.labels:  # Which callers and teams there are is not its to learn.
        told += " That name was not checked."
    return Result(told, {"text": told, "sessionId": record.id, "to": label, "until": when})


async def take_over(context: Context, args: SessionArguments) -> Result:
    context.services.admission.require_session_tool(context.call)
    session_id, prepare = (args.session_id or "").strip(), partial(_prepare_for_taker, context)
    record = await context.lab.take_over(context.owner, session_id, prepare)
    context.call.session_id, context.call.device = record.id, record.device
    told = f"Session {record.id} on {record.device} is now yours, as it stands."
    facts = {"sessionId": record.id, "device": record.device, "platform": record.platform}
    return Result(told, {"text": told, **facts})


async def _prepare_for_taker(context: Context, old: SessionRecord, new: SessionRecord) -> None:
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


async def _offer_lines(context: Context) -> list[str]:
    return [
        f"On offer to you until {iso_time(lease.offer.until, 'seconds')}: "
        f"sessionId={lease.session_id}, deviceName={lease.device}, "
        f"from={await context.name_of(lease.owner) or lease.owner}"
        for lease in context.lab.offers_to(context.owner)
        if lease.offer
    ]


async def _meant(context: Context, args: SessionArguments) -> SessionRecord:
    return await context.services.session_use.find(context.call, args.session_id)


_CHECKING = " Its device is not confirmed clean, so it stays out of the pool until it is checked."
_ID = ("sessionId",)
_CREATE = (
    "platform device together capabilities app appIds label waitSeconds remoteServerUrl "
    "async idempotencyKey lapseSeconds"
)

SESSION_MANAGEMENT = Tool(
    name="appium_session_management",
    description="create takes a device for you alone and gives its sessionId; delete gives it "
    "back. select sets your default session. attach and detach borrow one started elsewhere. "
    "hand_over offers yours to others, who take_over it as it stands.",
    arguments=SessionArguments,
    does={
        "create": standalone(create, Access.USE, takes=_CREATE.split()),
        "attach": standalone(
            attach,
            Access.USE,
            needs=_ID,
            # appium-mcp needs capabilities here; this server asks Appium for them instead.
            takes=("remoteServerUrl", "label", "platform", "capabilities"),
            checks_ownership=True,
        ),
        "detach": standalone(detach, Access.USE, takes=_ID, destructive=True),
        "delete": standalone(delete, Access.USE, takes=(*_ID, "async"), destructive=True),
        "hand_over": standalone(hand_over, Access.USE, takes=(*_ID, "to", "holdSeconds")),
        "take_over": standalone(take_over, Access.USE, needs=_ID, checks_ownership=True),
        "list": standalone(list_sessions, Access.READ),
        "select": standalone(select, Access.READ, needs=_ID),
    },
    toolsets=("core", "lab"),
)
