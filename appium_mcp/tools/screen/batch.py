"""appium_batch: a flow in one call, each step through the dispatcher like any other call."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, on_session
from appium_mcp.toolkit.tool import invalid
from appium_mcp_base.bounded_json import MAX_VALUES, load_json
from appium_mcp_base.errors import CallError
from appium_mcp_devices.session import Session

NAME = "appium_batch"
MAX_STEPS = 50
MAX_STEP_CHARACTERS = 20_000
_GIVE_AN_ID = ("appium_find_element", "appium_get_active_element")


def _from_json(value: object) -> object:
    return load_json(value, MAX_VALUES // MAX_STEPS) if isinstance(value, str) else value or {}


class BatchedCall(Arguments):
    tool: str = Field(min_length=1, max_length=100)
    arguments: Annotated[dict[str, Any], BeforeValidator(_from_json), Field(default_factory=dict)]


class Batch(Arguments):
    steps: list[BatchedCall] = Field(min_length=1, max_length=MAX_STEPS)

    def planned_calls(self) -> Iterable[tuple[str, dict[str, Any]]]:
        return ((step.tool, step.arguments) for step in self.steps)


async def batch(context: Context, session: Session, args: Batch) -> Result:
    for index, step in enumerate(args.steps):
        if step.tool == NAME:
            raise invalid(f"steps[{index}] is a batch, and batches do not nest")
    lines: list[str] = []
    image = None
    for index, step in enumerate(args.steps):
        context.progress(f"Step {index + 1} of {len(args.steps)}")
        try:
            result = await context.call_tool(step.tool, step.arguments)
        except CallError as error:
            raise _stopped(error, index, args.steps, lines) from None
        if result.image and image:
            lines.append("(an earlier image is left out: a batch returns its last)")
        image = result.image or image
        lines.append(f"[{index}] {_brief(step, result)}")
    return Result("\n".join(lines), image=image)


def _brief(step: BatchedCall, result: Result) -> str:
    """An id costs some 25 tokens, and is only wanted from the steps that exist to give one."""
    has_idle_id = "element_id" in result.facts and step.tool not in _GIVE_AN_ID
    text = result.text.partition("\n")[2] if has_idle_id else result.text
    if len(text) > MAX_STEP_CHARACTERS:
        text = f"{text[:MAX_STEP_CHARACTERS]}\n(cut short: call it outside a batch for the rest)"
    return f"{step.tool}\n{text}" if "\n" in text and step.tool not in _GIVE_AN_ID else text


def _stopped(error: CallError, index: int, steps: list[BatchedCall], done: list[str]) -> CallError:
    skipped = len(steps) - index - 1
    return CallError(
        error.code,
        f"steps[{index}] ({steps[index].tool}) failed, with {index} done and {skipped} skipped. "
        + error.message,
        # Sending the batch again would repeat the steps that were done.
        retryable=error.retryable and index == 0,
        retry_after_ms=error.retry_after_ms,
        details={**error.details, "index": index, "done": done, "skipped": skipped},
    )


BATCH = Tool(
    NAME,
    "Run session tools in order on one session; stops at the first failure and gives its index. "
    "Target by ref or by strategy+selector.",
    Batch,
    on_session(batch, Access.READ, observable=True),
    toolsets=("core", "screen"),
    writes=True,
)
