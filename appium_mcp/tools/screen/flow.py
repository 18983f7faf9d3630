"""appium_flow: a flow's text in one call, each step through the dispatcher like any other call."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from appium_mcp.flows.commands import planned_calls
from appium_mcp.flows.commands.command import FlowContext
from appium_mcp.flows.engine import Engine
from appium_mcp.flows.flow import Flow, FlowResult, StepFailed
from appium_mcp.flows.phone import FlowPhone
from appium_mcp.flows.reader import read_flow_text
from appium_mcp.flows.variables import Variables, unset_variables
from appium_mcp.flows.yaml_tree import FlowError
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, on_session
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.session import Session

MAX_FLOW_CHARACTERS = 50_000
MAX_STEPS = 500
MAX_SECONDS = 600
_MOST_REMARKS = 10


class PlayFlow(Arguments):
    flow: str = Field(min_length=1, max_length=MAX_FLOW_CHARACTERS, repr=False)
    env: Annotated[
        dict[str, str | int] | None,
        WithJsonSchema({"type": "object"}),
        Field(max_length=200, repr=False, description="Values for ${NAME}"),
    ] = None

    def planned_calls(self) -> Iterator[tuple[str, dict[str, Any]]]:
        with suppress(FlowError):
            for name in sorted(planned_calls(read_flow_text(self.flow, "any.app"))):
                tool, _, action = name.partition(".")
                yield tool, {"action": action}


async def play_flow(context: Context, session: Session, args: PlayFlow) -> Result:
    env = {name: str(value) for name, value in (args.env or {}).items()}
    try:
        flow = await asyncio.to_thread(_checked, args.flow, session.record.app_id, set(env))
    except FlowError as error:
        problems = "\n".join(error.problems[:_MOST_REMARKS])
        raise CallError(ErrorCode.INVALID_ARGUMENTS, f"Nothing was done.\n{problems}") from None
    platform = session.platform.value
    played = FlowContext(FlowPhone(context.call_tool, platform), Variables(env, platform))
    engine = Engine(
        played, MAX_STEPS, MAX_SECONDS, lambda at: context.progress(f"Line {at.line}: {at.command}")
    )
    result = await engine.play(flow)
    if result.failure:
        raise _stopped(result, result.failure)
    warned = [each for each in result.steps if each.status == "warned"][:_MOST_REMARKS]
    remarks = (f"Line {each.step.line} ({each.step.command}): {each.message}" for each in warned)
    text = "\n".join([f"The flow passed: {_done(result)} step(s) done.", *remarks])
    return Result(text, image=played.last_picture)


def _checked(text: str, app_id: str | None, given: set[str]) -> Flow:
    flow = read_flow_text(text, app_id)
    if problems := list(unset_variables(flow, given)):
        raise FlowError(*problems)
    return flow


def _done(result: FlowResult) -> int:
    return sum(each.status in ("passed", "warned") for each in result.steps)


def _stopped(result: FlowResult, failure: StepFailed) -> CallError:
    """Never retryable: sending the flow again would repeat the steps that were done."""
    step, error, done = failure.result.step, failure.error, _done(result)
    return CallError(
        error.code,
        f"Line {step.line} ({step.command}) failed, with {done} step(s) done. {error.message}",
        details={**error.details, "line": step.line, "done": done},
    )


FLOW = Tool(
    "appium_flow",
    "Replay a flow in Maestro's YAML, such as an exported sign-in. No JavaScript or other files.",
    PlayFlow,
    on_session(play_flow, Access.READ, observable=True),
    toolsets=("tests",),
    writes=True,
)
