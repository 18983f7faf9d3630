"""Plays a flow: its hooks, blocks, conditions and retries. `commands` has all the rest."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from appium_mcp.flows.checking import explain
from appium_mcp.flows.commands import COMMANDS, control, files, screen, text
from appium_mcp.flows.commands.command import FlowContext, Options
from appium_mcp.flows.flow import (
    Flow,
    FlowResult,
    LimitReached,
    ParsedCommand,
    StepFailed,
    StepResult,
    Unconfirmed,
    bad_value,
)
from appium_mcp_base.errors import CallError, ErrorCode

MAX_RETRIES = 3
_SELECTORS = ("visible", "notVisible", "element", "from")
_Options = TypeVar("_Options", bound=Options)


@dataclass
class Engine:
    """For one run of one flow. `result` has what is done so far, even if the run is cancelled."""

    context: FlowContext
    max_steps: int
    max_seconds: float
    on_step: Callable[[ParsedCommand], None]
    on_failure: Callable[[StepFailed], Awaitable[None]] | None = None
    """It is awaited while the screen is still as the failing step left it."""
    result: FlowResult = field(default_factory=FlowResult)
    current: StepResult | None = None
    """The innermost step that is being played."""
    _steps_taken: int = 0
    _forgiving: int = 0
    _looked_at: StepFailed | None = None

    async def play(self, flow: Flow) -> FlowResult:
        self.context.phone.web_views.are_searched = flow.reads_web_views
        header = flow.failed_header("env")
        try:
            async with asyncio.timeout(self.max_seconds):
                await self.context.phone.forget_crashes()
                await self._flow(flow, 0)
                await self._require_no_crash()
        except StepFailed as failed:
            self.result.failure = failed
        except CallError as error:
            self.result.failure = StepFailed(header, error)
        except TimeoutError:
            late = f"The flow was stopped after {self.max_seconds:g} s. Split it, or end its loop."
            unfinished = [each for each in self.result.steps if each.status == "unfinished"]
            for each in unfinished:
                each.status = "failed"
            last = [header, *unfinished][-1]
            last.message = late
            self.result.failure = StepFailed(last, LimitReached(ErrorCode.TIMEOUT, late))
        if self.result.failure:
            await self._look_at(self.result.failure)
        await self._end_recording()
        return self.result

    async def _require_no_crash(self) -> None:
        """One that no later step was there to see is the last step's."""
        try:
            await self.context.phone.require_no_crash()
        except CallError as error:
            last = self.result.steps[-1]
            last.status, last.message = "failed", error.message
            raise StepFailed(last, error) from None

    async def _end_recording(self) -> None:
        """Maestro ends a recording with its flow."""
        try:
            await files.stop_recording(self.context)
        except CallError as error:
            steps = (each.step for each in reversed(self.result.steps))
            start = next(each for each in steps if each.command == "startRecording")
            ending = ParsedCommand("stopRecording", {}, "stopRecording", start.file, start.line)
            lost = f"The recording was lost. {error.message}"
            self.result.steps.append(StepResult(ending, 0, "warned", message=lost))

    async def _flow(self, flow: Flow, depth: int) -> None:
        async with self.context.variables.scope(flow.env):
            try:
                await self._steps([*flow.on_start, *flow.steps], depth)
            except StepFailed as failed:
                if not self._forgiving:
                    await self._look_at(failed)
                if not failed.ends_everything:
                    self._forgiving += 1
                    with suppress(StepFailed):  # The first failure is the one to tell.
                        self.context.phone.restart_waits()
                        await self._steps(flow.on_complete, depth)
                    self._forgiving -= 1
                raise
            await self._steps(flow.on_complete, depth)

    async def _look_at(self, failed: StepFailed) -> None:
        if self.on_failure and failed is not self._looked_at:
            self._looked_at = failed
            await self.on_failure(failed)

    async def _steps(self, steps: list[ParsedCommand], depth: int) -> None:
        for step in steps:
            await self._step(step, depth)

    async def _step(self, step: ParsedCommand, depth: int) -> None:
        result, outer = StepResult(step, depth), self.current
        self.result.steps.append(result)
        self.current = result
        self.on_step(step)
        optional, forgiving = False, self._forgiving
        try:
            await self._count_step()
            optional = await self._is_optional(step)
            self._forgiving += optional
            remark = await self._command(step, result)
            if result.status == "unfinished":
                result.status = "warned" if isinstance(remark, Unconfirmed) else "passed"
            result.message = "\n".join(filter(None, [remark, *self.context.variables.logged]))
        except (CallError, StepFailed) as error:
            failed = error if isinstance(error, StepFailed) else StepFailed(result, error)
            result.message = failed.error.message if failed.result is result else ""
            result.status = "warned" if optional and not failed.is_final else "failed"
            if result.status == "failed":
                raise failed from None
        finally:
            self._forgiving, result.seconds = forgiving, time.monotonic() - result.began
            self.current = outer
            self.context.variables.logged.clear()

    async def _count_step(self) -> None:
        self._steps_taken += 1
        if self._steps_taken > self.max_steps:
            message = f"The flow was stopped after {self.max_steps:,} steps. End its loop sooner."
            raise LimitReached(ErrorCode.TOO_LARGE, message)
        await asyncio.sleep(0)  # A loop may hold no step that waits.

    async def _is_optional(self, step: ParsedCommand) -> bool:
        """Maestro also takes it from the selector that the command looks for."""
        holders = [step.options, *(step.options.get(key) for key in _SELECTORS)]
        flags = [each.get("optional") for each in holders if isinstance(each, dict)]
        for flag in filter(None, flags):
            if (await self._options(Options, {"optional": flag})).optional:
                return True
        return False

    async def _command(self, step: ParsedCommand, result: StepResult) -> str | None:
        if step.command == "inputText" and (
            secret := self.context.variables.secret(step.options["text"])
        ):
            named = await self._options(text.InputText, {**step.options, "text": ""})
            await text.focus_named_field(self.context, named)
            return await text.type_into_focus(self.context, secret=secret.name)
        if not await self._holds(step.options.get("when")):
            result.status = "skipped"
            return None
        command = COMMANDS[step.command]
        options = await self._options(command.options, step.options)
        if command.action:
            self.context.step = step
            return await command.action(self.context, options)
        async with self.context.variables.scope(step.options.get("env", {})):
            if isinstance(options, control.Repeat):
                await self._repeat(step, options, result)
            elif isinstance(options, control.Retry):
                return await self._retry(step, options, result)
            elif step.body:
                await self._flow(step.body, result.depth + 1)
            else:  # An evalScript ran as its options were filled in.
                if step.script:
                    script = Path(step.folder or "", step.options["file"])
                    await self.context.variables.run_script(step.script, script.parent.absolute())
                self.context.phone.restart_waits()
        return None

    async def _repeat(
        self, step: ParsedCommand, options: control.Repeat, result: StepResult
    ) -> None:
        assert step.body
        turns = 0
        while turns != options.times and await self._holds(step.options.get("while")):
            await self._count_step()
            await self._flow(step.body, result.depth + 1)
            turns += 1
        if not turns:
            result.status = "skipped"

    async def _retry(
        self, step: ParsedCommand, options: control.Retry, result: StepResult
    ) -> str | None:
        assert step.body
        for _ in range(min(options.max_retries, MAX_RETRIES)):
            self._forgiving += 1
            try:
                await self._flow(step.body, result.depth + 1)
                break
            except StepFailed as failed:
                if failed.is_final:
                    raise
                result.retried = True
            finally:
                self._forgiving -= 1
        else:
            await self._flow(step.body, result.depth + 1)
        return Unconfirmed("It passed only when it was tried again.") if result.retried else None

    async def _holds(self, given: dict[str, Any] | None) -> bool:
        if given is None:
            return True
        phone, condition = self.context.phone, await self._options(control.Condition, given)
        if condition.true is not None:
            control.require_a_question(given["true"])
        return (
            condition.platform in (None, phone.platform)
            and (condition.true is None or control.is_true(condition.true))
            and (not condition.visible or await screen.is_so(phone, condition.visible, "visible"))
            and (
                not condition.not_visible
                or await screen.is_so(phone, condition.not_visible, "gone")
            )
        )

    async def _options(self, model: type[_Options], given: dict[str, Any]) -> _Options:
        try:
            return model.model_validate(await self.context.variables.filled(given))
        except ValidationError as error:
            problem = explain(error.errors()[0], model)
            raise bad_value(f"With its variables filled in, {problem}") from None
