"""appium_task"""

import asyncio
from contextlib import suppress

from appium_mcp.rules.approvals.service import ID_PREFIX
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp.tools.lab.session_arguments import Name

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
    lab = context.services.lab
    request = await context.services.approvals.own_request(context.call, request_id)
    for lease in lab.devices.leases_of(context.owner.id):
        if lease.ticket == request.lease_id and lease.session_id:
            lab.activity.note_use(lease.session_id)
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
