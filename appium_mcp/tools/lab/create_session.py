"""appium_session_management create: its arguments as a request, and the session as text."""

from dataclasses import replace
from functools import partial

from appium_mcp.rules.acquire.orders import DeviceRequest
from appium_mcp.toolkit import Context, Result
from appium_mcp.tools.lab.session_arguments import SessionArguments
from appium_mcp_devices.capabilities.requested import Requested
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session

_PLATFORM_NAMES = {Platform.ANDROID: "Android", Platform.IOS: "iOS", Platform.GENERAL: "general"}


async def create(context: Context, args: SessionArguments) -> Result:
    context.services.admission.require_session_tool(context.call)
    services, requested = context.services, Requested.from_caller(args.capabilities or {})
    request = DeviceRequest(
        replace(requested, apps_under_test=tuple(args.app_ids or ())),
        platform=args.platform,
        device=args.device,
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
