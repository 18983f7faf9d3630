"""The commands that ask the operator's vision model about the screen."""

from appium_mcp.flows.commands.command import Command, FlowContext, Options
from appium_mcp.flows.flow import check_failed
from appium_mcp.flows.variables import AI_OUTPUT
from appium_mcp_base.errors import CallError, ErrorCode

_NO_DEFECTS = "No text or control is cut off, overlaps another, or is plainly out of place."


class AssertWithAi(Options):
    short = "assertion"
    assertion: str


async def assert_with_ai(context: FlowContext, options: Options) -> str:
    claim = options.assertion if isinstance(options, AssertWithAi) else _NO_DEFECTS
    holds, reason = await _ask(context, "check", claim)
    if not holds:
        raise check_failed(f"The vision model says that it is not so: {reason}")
    return f"On the vision model's word: {reason}"


class ExtractWithAi(Options):
    short = "query"
    query: str
    output_variable: str = AI_OUTPUT


async def extract_text(context: FlowContext, options: ExtractWithAi) -> None:
    is_there, text = await _ask(context, "extract_text", options.query)
    if not is_there:
        raise check_failed(f"The vision model did not find it: {text}")
    context.variables.define(options.output_variable, text)


async def _ask(context: FlowContext, action: str, instruction: str) -> tuple[bool, str]:
    await context.phone.settle(3000)
    try:
        reply = await context.phone.read("appium_ai", action=action, instruction=instruction)
    except CallError as error:
        if error.code == ErrorCode.UNAVAILABLE:  # It is the model that is away, not the phone.
            raise check_failed(error.message) from None
        raise
    answer = reply.data or {}
    return bool(answer["yes"]), str(answer["answer"])


COMMANDS = {
    "assertWithAI": Command(AssertWithAi, assert_with_ai),
    "assertNoDefectsWithAI": Command(Options, assert_with_ai),
    "extractTextWithAI": Command(ExtractWithAi, extract_text),
}
