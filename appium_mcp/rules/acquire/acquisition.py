"""A create, run as a task so that a caller who leaves leaks nothing and one who retries joins."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from appium_mcp.artifacts import Artifacts
from appium_mcp.rules.acquire.orders import DeviceRequest, Orders, Selections
from appium_mcp.rules.acquire.renewals import Renewals
from appium_mcp.rules.acquire.unclaimed import CLAIM_SECONDS, Unclaimed
from appium_mcp.rules.admit.admission import Admission, identity_of
from appium_mcp.rules.tasks.record import Task, fingerprint
from appium_mcp.rules.tasks.runner import Progress, Tasks
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Result
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import Store, StoreUnavailable


@dataclass(frozen=True, slots=True)
class Acquiring:
    task: Task
    joined: bool
    """It is an earlier, identical request's."""
    kept_for_retry: bool = True


class Acquisition:
    def __init__(
        self,
        store: Store,
        admission: Admission,
        lab: Lab,
        tasks: Tasks,
        artifacts: Artifacts,
        clock: Callable[[], float],
    ) -> None:
        self._admission = admission
        self._lab = lab
        self._tasks = tasks
        self.selections = Selections(store)
        self.unclaimed = Unclaimed(store, lab, tasks, clock)
        self.renewals = Renewals(store, lab, tasks, clock)
        self._orders = Orders(admission, lab, artifacts, self.selections)

    async def begin(
        self,
        call: Call,
        request: DeviceRequest,
        describe: Callable[[Session], str],
        lapse_seconds: float | None = None,
    ) -> Acquiring:
        """Joins the queue. `describe` words the task's result for the door that asked.

        With `lapse_seconds`, the place and the session last only while they are renewed.
        """
        order = await self._orders.order_for(identity_of(call), request)
        owner, key, tasks = order.owner, request.idempotency_key, self._tasks
        ending = replace(call)

        async def create(ticket: str, progress: Progress) -> Result:
            if lapse_seconds:
                await self.renewals.begin(owner.id, ticket, lapse_seconds)
            # Nothing may be awaited once the session exists: a failure then would leak it.
            session = await self._lab.create(order, ticket, progress)
            record = session.record
            if order.wanted.device and not request.device:
                used = partial(self.selections.forget, owner, record.platform, order.wanted.device)
                self._lab.replica.spawn_retrying(used)
            ending.session_id, ending.device = record.id, record.device
            facts = {"sessionId": record.id, "device": record.device}
            data = {**facts, "platform": record.platform.value}
            if request.app and record.app_id:
                data["appId"] = record.app_id
            return Result(describe(session), data, verified=True)

        asked = fingerprint(call.tool, call.arguments)
        on_end = partial(self._admission.audit_task_end, ending) if request.detached else None
        run = partial(tasks.run, owner.id, asked, key, create, on_end)
        may_join = request.kept_for_retry and not key
        task = await self.unclaimed.take_over(owner.id, asked) if may_join else None
        joined = task is not None
        if task is None:
            task, joined = await run()
            if task.data and not await self._lab.ownership.find(task.data["sessionId"]):
                # The session that this key made has ended, so its id would be a false success.
                await tasks.free_key(task)
                task, joined = await run()
        if request.detached:
            if joined:
                await self.unclaimed.claim(task)
            await tasks.first_report(task)  # By then it is either queued or starting.
        return Acquiring(task, joined, request.kept_for_retry)

    async def wait(self, call: Call, acquiring: Acquiring, progress: Progress) -> Result:
        """If this is cancelled, the attempt is kept a while for the same request to take over."""
        task = acquiring.task
        try:
            # The first caller's leaving may be noticed only after this one has joined.
            while acquiring.joined and not task.terminal:
                await self.unclaimed.claim(task)
                with suppress(TimeoutError):
                    async with asyncio.timeout(CLAIM_SECONDS / 3):
                        task = await self._tasks.finished(task, progress)
            if acquiring.joined:
                await self.unclaimed.claim(task)
            else:
                task = await self._tasks.finished(task, progress)
        except (asyncio.CancelledError, StoreUnavailable):
            leave = self.unclaimed.leave if acquiring.kept_for_retry else self.unclaimed.give_up
            self._lab.replica.spawn_retrying(partial(leave, task))
            raise
        result = task.outcome()
        if result.data:
            call.session_id, call.device = result.data["sessionId"], result.data["device"]
        return result

    def give_up(self, acquiring: Acquiring) -> None:
        """For a caller who left between getting the session and being told its id."""
        self._lab.replica.spawn_retrying(partial(self.unclaimed.give_up, acquiring.task))

    async def attach(
        self, call: Call, session_id: str, server: str | None, label: str | None
    ) -> SessionRecord:
        """Adopts a session that was started elsewhere."""
        name = self._orders.server_called(server)
        if not any(each.attach and name in (None, each.name) for each in self._lab.devices.servers):
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                "Attaching is off. Ask the operator to set attach = true for the Appium server.",
            )
        record = await self._lab.attach(self._admission.owner(call), session_id, name, label)
        call.session_id, call.device = record.id, record.device
        return record
