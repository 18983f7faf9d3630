"""Conditions, scripts, and the blocks that hold other commands."""

from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from appium_mcp.flows import values
from appium_mcp.flows.commands.command import Command, FlowContext, Options
from appium_mcp.flows.flow import bad_value, check_failed
from appium_mcp.flows.values import Count
from appium_mcp.flows.variables import is_always_true
from appium_mcp_devices.screen.flow_selectors import FlowSelector


class Condition(Options):
    platform: values.PlatformName | None = None
    visible: FlowSelector | None = None
    not_visible: FlowSelector | None = None
    true: str | None = None

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.platform or self.visible or self.not_visible or self.true is not None):
            raise ValueError("give platform, visible, notVisible or true")
        return self


class AssertTrue(Options):
    short = "condition"
    condition: str


async def assert_true(context: FlowContext, options: AssertTrue) -> None:
    require_a_question(context.step.options["condition"])
    if not is_true(options.condition):
        raise check_failed("The condition is not true.")


def require_a_question(written: str) -> None:
    if is_always_true(written):
        raise bad_value("This could never be false. Put the whole condition in one ${…}.")


def is_true(value: str) -> bool:
    with suppress(ValueError):
        return float(value) != 0 and value.strip() != "NaN"
    return value.strip().lower() not in ("", "false", "undefined", "null")


class EvalScript(Options):
    short = "script"
    script: str


class RunScript(Options):
    short = "file"
    file: str
    env: dict[str, str] = Field(default_factory=dict)
    when: Condition | None = None


class Block(Options):
    short = "file"
    file: str | None = None
    commands: list[Any] | None = None
    env: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.file is None) == (self.commands is None):
            raise ValueError("give either file or commands")
        return self


class RunFlow(Block):
    when: Condition | None = None


class Retry(Block):
    max_retries: Count = 1


class Repeat(Options):
    commands: list[Any]
    times: Count | None = None
    condition: Annotated[Condition | None, Field(alias="while")] = None


COMMANDS = {
    "assertTrue": Command(AssertTrue, assert_true),
    "evalScript": Command(EvalScript, None),
    "runScript": Command(RunScript, None, needs_files=True),
    "runFlow": Command(RunFlow, None),
    "retry": Command(Retry, None),
    "repeat": Command(Repeat, None),
}
