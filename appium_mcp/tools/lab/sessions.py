"""select_device and appium_session_management: choosing, taking and giving back a device."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from appium_mcp.artifacts.recordings import saved_recordings
from appium_mcp.rules.acquire.acquisition import MAX_WAIT_SECONDS, DeviceRequest
from appium_mcp.rules.approvals.request import brings_an_app
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp.toolkit.tool import Name
from appium_mcp.tools.lab import handing_over
from appium_mcp.tools.lab.handing_over import MAX_HOLD_SECONDS
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.requested import Requested
from appium_mcp_devices.commands.recording import is_under_way
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import Notes, SessionRecord

MAX_APP_IDS, MAX_TOGETHER = 100, 8
_PLATFORM_NAMES = {Platform.ANDROID: "Android", Platform.IOS: "iOS", Platform.GENERAL: "general"}


class Selection(Arguments):
    platform: Literal["ios", "android"]
    ios_device_type: Literal["simulator", "real"] | None = None
    device_udid: Name | None = None


async def select_device(context: Context, args: Selection) -> Result:
    lab, platform = context.services.lab, Platform(args.platform)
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


class SessionArguments(Arguments):
    platform: Platform | None = None
    device: Annotated[Name | None, Field(description="A device's name, udid or tag")] = None
    together: Annotated[
        list[Name] | None,
        Field(max_length=MAX_TOGETHER, description="Several at once"),
    ] = None
    capabilities: Annotated[dict[str, Any], Field(max_length=200)] | None = None
    app: Annotated[
        str | None, Field(description="To install: an artifact's id or build:APP_ID@TAG")
    ] = None
    app_ids: Annotated[
        list[Name] | None, Field(max_length=MAX_APP_IDS, description="Apps that you will test")
    ] = None
    label: Name | None = None
    wait_seconds: Annotated[
        float, Field(ge=0, le=MAX_WAIT_SECONDS, description="How long to queue for a device")
    ] = 0
    remote_server_url: Annotated[str, Field(max_length=2000)] | None = None
    session_id: str | None = None
    detached: Annotated[bool, Field(alias="async", description="Do not wait")] = False
    idempotency_key: Annotated[
        Name | None, Field(description="A retry with this key joins the first call")
    ] = None
    lapse_seconds: Annotated[
        float | None, Field(ge=10, le=600, description="With async: end it unless renewed")
    ] = None
    to: Annotated[str | None, Field(max_length=600, description="team:NAME or a caller's id")] = (
        None
    )
    hold_seconds: Annotated[
        float | None, Field(ge=1, le=MAX_HOLD_SECONDS, description="Keep it for them, then end it")
    ] = None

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
    )
    describe = partial(_describe, context, requested.note)
    acquiring = await services.acquisition.begin(
        context.call, request, describe, args.lapse_seconds
    )
    if args.detached:
        return services.tasks.show(acquiring.task, idempotent_hit=acquiring.joined)
    context.channel.cancel_on_disconnect = True
    result = await services.acquisition.wait(context.call, acquiring, context.progress)
    # Some clients show nothing but `structuredContent`, so it has the text too.
    return Result(result.text, {"text": result.text, **(result.data or {})}, verified=True)


def _describe(context: Context, note: str | None, session: Session) -> str:
    record = session.record
    leases = context.services.lab.devices.leases_of(record.owner)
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
    await context.services.lab.ownership.choose(context.owner.id, record.id)
    note = " Your key must still pass sessionId." if context.owner.must_name_session else ""
    return Result(f"Session {record.id} is now active.{note}")


async def list_sessions(context: Context, args: SessionArguments) -> Result:
    ownership = context.services.lab.ownership
    records = await ownership.sessions_of(context.owner.id)
    offers = await handing_over.offer_lines(context)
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
    record = await _meant(context, args)
    return await handing_over.hand_over(context, record, args.to, args.hold_seconds)


async def take_over(context: Context, args: SessionArguments) -> Result:
    return await handing_over.take_over(context, args.session_id or "")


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
