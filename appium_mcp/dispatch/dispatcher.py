"""authenticate → rate → scope → arguments → the caller's own session → run → audit"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import structlog

from appium_mcp.dispatch.catalogue import Catalogue, Route
from appium_mcp.dispatch.failures import as_call_error
from appium_mcp.services import Services
from appium_mcp.tasks.record import fingerprint
from appium_mcp.tasks.runner import Progress
from appium_mcp.toolkit.context import Channel, Context
from appium_mcp.toolkit.parsing import Parsed
from appium_mcp.toolkit.result import Result
from appium_mcp.toolkit.schema import SESSION_ID
from appium_mcp_auth.call import Access, Call, CallError
from appium_mcp_auth.hooks import Hooks
from appium_mcp_devices.interaction import what_changed
from appium_mcp_devices.lab.sessions.ownership import not_owner
from appium_mcp_devices.session import Session

log = structlog.get_logger()


class Dispatcher:
    def __init__(self, catalogue: Catalogue, plugins: Sequence[Hooks], services: Services) -> None:
        self.catalogue = catalogue
        self._plugins = plugins
        self._services = services
        self._lab = services.lab
        self._session_id_args = frozenset((SESSION_ID, *services.auth.config.session_id_args))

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
            action, access = route.action, route.operation.access
        else:
            name = name if name in self.catalogue else "unknown"
            action, access = None, Access.ANY_CALLER
        call = Call(
            name, action, access, arguments, credential, channel.client_address, channel.request_id
        )
        channel.call = channel.call or call
        begun, failure = 0, None
        try:
            for plugin in self._plugins:
                begun += 1
                await plugin.before_call(call)
            if isinstance(route, CallError):
                raise route
            return await self._run(route, Context(call, channel, self._services, self), held)
        except asyncio.CancelledError as error:
            failure = as_call_error(error, call.request_id)
            raise
        except Exception as error:
            failure = as_call_error(error, call.request_id)
            raise failure from None
        finally:
            for plugin in reversed(self._plugins[:begun]):
                try:
                    await plugin.after_call(call, failure)
                except Exception:
                    log.exception("after_call failed", requestId=call.request_id)

    async def _run(self, route: Route, context: Context, held: Session | None) -> Result:
        operation, call = route.operation, context.call
        if route.switched_off:
            raise CallError("not_allowed", route.switched_off)
        if not operation.checks_ownership:
            await self._check_named_sessions(context, held, skip=operation.on_session and not held)
        parsed = route.parser.parse(call.arguments)
        if held and (not operation.on_session or parsed.shared.as_task):
            raise CallError(
                "not_allowed",
                f"{call.tool} cannot be a step like this: a step acts on the session, and at once. "
                "Call it by itself.",
            )
        if held:
            # A long batch must not go on after its session has ended.
            await self._lab.ownership.resolve(context.owner, held.id)
            return await self._in_session(route, context, held, parsed)
        if not operation.on_session:
            return await operation.handler(context, parsed.arguments)
        if parsed.shared.as_task:
            return await self._as_task(route, context, parsed)
        async with self._lab.sessions.use(context.owner, parsed.session_id) as session:
            return await self._in_session(route, context, session, parsed)

    async def _check_named_sessions(
        self, context: Context, held: Session | None, skip: bool
    ) -> None:
        """Every session id in the arguments must be the caller's, in a plugin's tool too.

        `skip` leaves out `sessionId`, which is checked when its session is taken.
        """
        arguments = context.call.arguments
        for name in self._session_id_args.intersection(arguments):
            if arguments[name] is None or (skip and name == SESSION_ID):
                continue
            if not isinstance(arguments[name], str):
                raise not_owner()
            record = await self._lab.ownership.resolve(context.owner, arguments[name])
            context.call.session_id, context.call.device = record.id, record.device
            if held and record.id != held.id:
                raise CallError("invalid_arguments", "All steps run on one session. Leave it out.")

    async def _in_session(
        self, route: Route, context: Context, session: Session, parsed: Parsed
    ) -> Result:
        context.session = session
        context.call.session_id, context.call.device = session.id, session.device.name
        result: Result = await route.operation.handler(context, session, parsed.arguments)
        if parsed.shared.observe:
            result = replace(
                result, text=f"{result.text}\n{await what_changed(session)}", data=None
            )
        return result

    async def _as_task(self, route: Route, context: Context, parsed: Parsed) -> Result:
        call, tasks, shared = context.call, self._services.tasks, parsed.shared
        record = await self._lab.ownership.resolve(context.owner, parsed.session_id)
        call.session_id, call.device = record.id, record.device

        async def work(task_id: str, progress: Progress) -> Result:
            detached = replace(context, channel=replace(context.channel, on_progress=progress))
            async with self._lab.sessions.use(context.owner, record.id) as session:
                return await self._in_session(route, detached, session, parsed)

        asked = fingerprint(call.tool, {**call.arguments, SESSION_ID: record.id})
        task, hit = await tasks.run(context.owner.id, asked, shared.idempotency_key, work)
        if shared.detached:
            return tasks.show(task, idempotent_hit=hit)
        return (await tasks.finished(task, context.progress)).outcome()
