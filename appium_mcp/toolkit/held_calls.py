"""Which tool calls need an approval. A step's is asked for the batch or flow that it is part of."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from appium_mcp.rules.approvals.request import CONFIRMATION_ID, HeldCall
from appium_mcp.rules.approvals.service import operation_name
from appium_mcp.rules.services import Services
from appium_mcp.toolkit.catalogue import Catalogue, Route
from appium_mcp.toolkit.context import Context
from appium_mcp.toolkit.schema import SESSION_ID
from appium_mcp.toolkit.tool import Arguments, Tool
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Result
from appium_mcp_devices.session_record import SessionRecord


class HeldCalls:
    def __init__(self, catalogue: Catalogue, services: Services) -> None:
        self._catalogue = catalogue
        self._approvals = services.approvals
        self._use = services.session_use

    def with_id_argument(self, listed: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A listing in which the tools that can be held take a confirmation's id."""
        if not self._approvals.are_used:
            return listed
        can_be_held = {
            tool.name
            for tool in self._catalogue.tools
            if _calls_others(tool) or any(self._listed(tool.name, each) for each in tool.operations)
        }
        return [_taking_an_id(tool) if tool["name"] in can_be_held else tool for tool in listed]

    async def guard(
        self,
        route: Route,
        context: Context,
        arguments: Arguments,
        named: SessionRecord | None,
        given_id: str | None,
        run: Callable[[SessionRecord | None], Awaitable[Result]],
    ) -> Result:
        """Runs the call unless it has to wait for a person. `run` is given its session."""
        call, channel = context.call, context.channel
        held_for = self._listed(call.tool, call.action)
        if channel.by_link or call is not channel.call:
            if held_for.keys() - channel.approved.keys():
                channel.steps_held_for = held_for
                raise _stopped(held_for, by_link=channel.by_link)
            return await run(named)

        if has_steps := _calls_others(route.tool):
            held_for |= await asyncio.to_thread(self._listed_steps, arguments)
        record = named or await self._default_session(route, context)
        affects = route.operation.affects if held_for else None
        held = _held_call(context, record, await affects(context, arguments) if affects else {})
        if held_for or has_steps or given_id:
            channel.approved = await self._approvals.require(call, held, held_for, given_id)
        try:
            return await run(record)
        except CallError as error:
            if error.code != ErrorCode.CONFIRMATION_REQUIRED or not channel.steps_held_for:
                raise
            held_for = {**held_for, **channel.approved, **channel.steps_held_for}
            how = await self._approvals.hold(call, held, held_for, None)
            raise CallError(
                error.code,
                f"{error.message} {how.cause}",
                for_agents=f"{how.for_agents} It then starts again from its first step.".lstrip(),
                details={**error.details, **how.details},
            ) from None

    def _listed(self, tool: str, action: object) -> dict[str, bool]:
        route = self._catalogue.find(tool, action)
        return self._approvals.listed(route.permission) if isinstance(route, Route) else {}

    def _listed_steps(self, arguments: Arguments) -> dict[str, bool]:
        """It may have to read a flow, which takes a while."""
        found: dict[str, bool] = {}
        for tool, given in arguments.planned_calls():
            found |= self._listed(tool, given.get("action"))
            route = self._catalogue.find(tool, given.get("action"))
            if isinstance(route, Route) and _calls_others(route.tool):
                with suppress(CallError):  # The step itself will say what is wrong with it.
                    found |= self._listed_steps(
                        route.parser.parse(route.parser.without_fillers(given)).arguments
                    )
        return found

    async def _default_session(self, route: Route, context: Context) -> SessionRecord | None:
        """An approval is for one session, though the caller's default may change."""
        operation = route.operation
        is_implied = SESSION_ID in operation.takes and self._listed(route.tool.name, route.action)
        if operation.on_session or is_implied:
            return await self._use.find(context.call, None)
        return None


def without_confirmation(arguments: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
    """The arguments less a confirmation's id, and that id. A batch may have it in a step."""
    rest = dict(arguments)
    given = rest.pop(CONFIRMATION_ID, None)
    if isinstance(steps := rest.get("steps"), list):
        rest["steps"] = []
        for step in steps:
            if isinstance(step, dict) and isinstance(step.get("arguments"), dict):
                own = dict(step["arguments"])
                given, step = own.pop(CONFIRMATION_ID, None) or given, {**step, "arguments": own}
            rest["steps"].append(step)
    return rest, (str(given).strip() or None) if given else None


def _calls_others(tool: Tool) -> bool:
    return tool.arguments.planned_calls is not Arguments.planned_calls


def _held_call(context: Context, record: SessionRecord | None, affects: dict[str, str]) -> HeldCall:
    call = context.call
    told_apart = {"action" if call.action else None, SESSION_ID if record else None}
    arguments = {name: value for name, value in call.arguments.items() if name not in told_apart}
    return HeldCall(operation_name(call.tool, call.action), arguments, record, affects)


def _stopped(held_for: dict[str, bool], *, by_link: bool) -> CallError:
    if by_link:
        message = "The operator wants a person to approve this, which a link cannot ask for."
        return CallError(ErrorCode.NOT_ALLOWED, message)
    return CallError(ErrorCode.CONFIRMATION_REQUIRED, f"{' and '.join(held_for)} was not run.")


def _taking_an_id(tool: dict[str, Any]) -> dict[str, Any]:
    schema = tool["inputSchema"]
    argument = {"type": "string", "description": "From confirmation_required, once approved"}
    properties = {**schema["properties"], CONFIRMATION_ID: argument}
    return {**tool, "inputSchema": {**schema, "properties": properties}}
