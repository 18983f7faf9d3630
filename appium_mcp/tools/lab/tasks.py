"""appium_task and appium_approvals: calls that are still running, or that wait for a person."""

import asyncio
from contextlib import suppress
from functools import partial

from pydantic import Field

from appium_mcp.rules.approvals.request import CONFIRMATION_ID, credential_of
from appium_mcp.rules.approvals.service import ID_PREFIX, Decision
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp.toolkit.tool import Name

CANCEL_WAIT_SECONDS = 5


class TaskArguments(Arguments):
    task_id: Name


async def get(context: Context, args: TaskArguments) -> Result:
    if args.task_id.startswith(ID_PREFIX):
        return await _approval(context, args.task_id)
    tasks = context.services.tasks
    return tasks.show(await tasks.get(context.owner.id, args.task_id))


async def _approval(context: Context, request_id: str) -> Result:
    """A caller who is waiting for a person has not left its session idle."""
    request = await context.services.approvals.own_request(context.call, request_id)
    for lease in context.lab.devices.leases_of(context.owner.id):
        if lease.ticket == request.lease_id and lease.session_id:
            context.lab.activity.note_use(lease.session_id)
    state = {"status": request.state, "terminal": request.state != "pending"}
    return Result.of({"taskId": request.id, **state})


async def cancel(context: Context, args: TaskArguments) -> Result:
    tasks = context.services.tasks
    task = await tasks.get(context.owner.id, args.task_id)
    await tasks.cancel(task)
    with suppress(TimeoutError):
        async with asyncio.timeout(CANCEL_WAIT_SECONDS):
            task = await tasks.finished(task)
    return tasks.show(task)


async def renew(context: Context, args: TaskArguments) -> Result:
    await context.services.acquisition.renewals.renew(context.owner.id, args.task_id)
    return Result("Renewed.")


TASK = Tool(
    name="appium_task",
    description="Get, cancel or renew a task that a call with async=true started.",
    arguments=TaskArguments,
    does={
        "get": standalone(get, Access.READ),
        "cancel": standalone(cancel, Access.USE),
        "renew": standalone(renew, Access.USE),
    },
    toolsets=("lab",),
)


class ApprovalArguments(Arguments):
    confirmation_id: str = Field("", max_length=100)
    reason: str | None = Field(None, max_length=500, description="Told to the caller")


async def list_requests(context: Context, _: ApprovalArguments) -> Result:
    own = credential_of(context.identity)
    requests = [
        {**request.to_json(), "mayApprove": request.credential != own}
        for request in await context.services.approvals.requests()
    ]
    return Result.of({"approvals": requests})


async def decide(decision: Decision, context: Context, args: ApprovalArguments) -> Result:
    approvals, request_id = context.services.approvals, args.confirmation_id.strip()
    request = await approvals.decide(context.call, request_id, decision, args.reason)
    return Result.of(request.to_json())


APPROVALS = Tool(
    "appium_approvals",
    "Other credentials' calls that wait for a person. Approve one only when your user says so.",
    ApprovalArguments,
    {
        "list": standalone(list_requests, Access.APPROVE),
        "approve": standalone(
            partial(decide, "approved"), Access.APPROVE, needs=(CONFIRMATION_ID,)
        ),
        "deny": standalone(
            partial(decide, "denied"), Access.APPROVE, needs=(CONFIRMATION_ID,), takes=("reason",)
        ),
    },
    toolsets=("core", "lab", "auth"),
    listed_to=lambda services, caller: caller is not None and services.approvals.are_used,
)
