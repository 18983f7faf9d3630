"""A tool call: admitted, given the caller's own session, its arguments parsed, and run."""

from dataclasses import replace
from functools import partial
from typing import Any

from appium_mcp.rules.admission import Permission
from appium_mcp.rules.record import BY_NAME_ONLY, Recorded
from appium_mcp.rules.record.drawings import Glimpse
from appium_mcp.rules.services import Services
from appium_mcp.rules.tasks import Progress, fingerprint
from appium_mcp.toolkit.catalogue import Catalogue, Route
from appium_mcp.toolkit.context import Channel, Context
from appium_mcp.toolkit.held_calls import HeldCalls, without_confirmation
from appium_mcp.toolkit.parsing import Parsed
from appium_mcp.toolkit.schema import SESSION_ID
from appium_mcp_base.call import Access, Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Result
from appium_mcp_devices.fence import note_of_leaving
from appium_mcp_devices.interaction.settling import what_changed
from appium_mcp_devices.screen.flow_selectors import STRATEGY
from appium_mcp_devices.screen.rendering import NO_CHANGE
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord


class Dispatcher:
    def __init__(self, catalogue: Catalogue, services: Services) -> None:
        self.catalogue = catalogue
        self.services = services
        self._use = services.session_use
        self.held_calls = HeldCalls(catalogue, services)
        # `sessionId` comes last, because the last one that is given is the session of the call.
        others = set(services.auth.config.session_id_args) - {SESSION_ID}
        self._session_id_args = (*sorted(others), SESSION_ID)

    async def call(
        self,
        name: str,
        arguments: dict[str, Any],
        credential: str | None,
        channel: Channel,
        *,
        held: Session | None = None,
    ) -> Result:
        """Raises CallError. `held` is the session of the call that this one is a step of."""
        route = self.catalogue.find(name, arguments.get("action"))
        if isinstance(route, Route):
            action, access, switched_off = route.action, route.operation.access, route.switched_off
        else:
            name = name if name in self.catalogue else "unknown"
            action, access, switched_off = None, Access.ANY_CALLER, None
        call = Call(
            name,
            action,
            access,
            arguments,
            credential,
            channel.client_address,
            channel.request_id,
            channel.traceparent,
        )
        channel.call = channel.call or call
        run = partial(self._run, route, Context(call, channel, self.services, self, held), held)
        try:
            return await self.services.admission.admit(call, run, switched_off)
        except CallError as error:
            if self.catalogue.acts_on_session(name, action):
                meant = held.id if held else arguments.get(SESSION_ID)
                await self._use.note_refusal(
                    call, meant, error, is_inner=held is not None, by_hand=channel.by_hand
                )
            raise

    def permission(self, tool: str, action: str | None) -> Permission:
        """What a call of one of the server's own tools would need."""
        route = self.catalogue.find(tool, action)
        assert isinstance(route, Route)
        return route.permission

    def recorded_as(self, tool: str, action: str | None) -> Recorded:
        route = self.catalogue.find(tool, action)
        return route.operation.recorded if isinstance(route, Route) else BY_NAME_ONLY

    async def _run(
        self, route: Route | CallError, context: Context, held: Session | None
    ) -> Result:
        if isinstance(route, CallError):
            raise route
        call, given_id = context.call, None
        can_be_held = self.services.approvals.are_used and route.operation.access != Access.APPROVE
        if can_be_held:
            call.arguments, given_id = without_confirmation(call.arguments)
        call.arguments = route.parser.without_fillers(call.arguments)
        named = None if route.operation.checks_ownership else await self._named_session(call)
        parsed = route.parser.parse(call.arguments)
        if not can_be_held:
            return await self._start(route, context, parsed, held, named)
        start = partial(self._start, route, context, parsed, held)
        return await self.held_calls.guard(route, context, parsed.arguments, named, given_id, start)

    async def _start(
        self,
        route: Route,
        context: Context,
        parsed: Parsed,
        held: Session | None,
        named: SessionRecord | None,
    ) -> Result:
        call, operation = context.call, route.operation
        handle = partial(self._handle, route, context, parsed)
        if held:
            _check_step(route, parsed, held, named)
            return await self._use.as_step(call, held, handle)
        if not operation.on_session:
            return await operation.handler(context, parsed.arguments)
        record = named or await self._use.find(call, None)
        if parsed.shared.as_task:
            return await self._as_task(route, context, record, parsed)
        result = await self._use.in_turn(call, record, handle, context.channel.start_by)
        warning = self.services.lab.reserving.warning_due(record)
        return _with_warning(result, warning) if warning else result

    async def _named_session(self, call: Call) -> SessionRecord | None:
        """Every session id in the arguments must be the caller's, in a plugin's tool too."""
        record = None
        for name in self._session_id_args:
            if (session_id := call.arguments.get(name)) is None:
                continue
            if not isinstance(session_id, str):
                message = f"{call.tool}: '{name}' must be a string."
                raise CallError(ErrorCode.INVALID_ARGUMENTS, message)
            record = await self._use.find(call, session_id)
        return record

    async def _handle(
        self, route: Route, context: Context, parsed: Parsed, session: Session
    ) -> Result:
        exchanges = context.channel.exchanges
        if exchanges is not None and context.call is context.channel.call:  # Its steps inherit it.
            session = replace(session, wire=session.wire.recorded(exchanges, session.device.udid))
        if not context.channel.wants_screens or context.call is not context.channel.call:
            return await self._perform(route, context, parsed, session)
        glimpse = Glimpse(session, self.services.traces.hidden_text)
        watched = replace(session, on_screen=glimpse.saw)
        return await glimpse.told_with(self._perform(route, context, parsed, watched))

    async def _perform(
        self, route: Route, context: Context, parsed: Parsed, session: Session
    ) -> Result:
        is_step = context.session is not None
        context.session, call = session, context.call
        changes_before = session.wire.changes_sent
        work = route.operation.handler(context, session, parsed.arguments)
        # A flow that `run` plays polls with a strategy of its own, and marks its result at the end.
        is_inner = is_step or call.arguments.get("strategy") == STRATEGY
        result: Result = await self._use.recorded(
            call,
            session,
            context.step,
            work,
            route.operation.recorded,
            is_inner=is_inner,
            by_hand=context.channel.by_hand,
        )
        has_acted = session.wire.changes_sent != changes_before
        if (
            has_acted
            and call is context.channel.call
            and (outside := await note_of_leaving(session))
        ):
            return _with_warning(result, outside.message)
        if not parsed.shared.observe:
            return result
        try:
            changes = await self._use.as_step(call, session, what_changed)
        except CallError as error:  # The action has happened, so it must not be told as a failure.
            changes = f"(done, but the screen could not be read: {error.code}; take a snapshot)"
        facts = result.facts | {"changed_nothing": changes == NO_CHANGE}
        return replace(result, text=f"{result.text}\n{changes}", data=None, facts=facts)

    async def _as_task(
        self, route: Route, context: Context, record: SessionRecord, parsed: Parsed
    ) -> Result:
        call, tasks, shared = context.call, self.services.tasks, parsed.shared

        async def work(task_id: str, progress: Progress) -> Result:
            detached = replace(context, channel=replace(context.channel, on_progress=progress))
            handle = partial(self._handle, route, detached, parsed)
            return await self._use.in_turn(call, record, handle)

        asked = fingerprint(call.tool, {**call.arguments, SESSION_ID: record.id})
        on_end = partial(self.services.admission.audit_task_end, call) if shared.detached else None
        task, hit = await tasks.run(context.owner.id, asked, shared.idempotency_key, work, on_end)
        if shared.detached:
            return tasks.show(task, idempotent_hit=hit)
        return (await tasks.finished(task, context.progress)).outcome()


def _with_warning(result: Result, warning: str) -> Result:
    data = result.data and {**result.data, "warning": warning}
    is_json = data and result.text.startswith("{")
    text = Result.of(data or {}).text if is_json else f"{result.text}\n{warning}"
    return replace(result, text=text, data=data, warning=warning)


def _check_step(route: Route, parsed: Parsed, held: Session, named: SessionRecord | None) -> None:
    if not route.operation.on_session or parsed.shared.as_task:
        raise CallError(
            ErrorCode.NOT_ALLOWED,
            f"A step acts on the session, and at once. Call {route.tool.name} by itself.",
        )
    if named and named.id != held.id:
        message = "Steps share one session. Leave sessionId out."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message)
