"""One attempt at one flow on a phone that is held, and the evidence of its failure."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from appium_mcp.cli.run.builds import Build, why_not_for, why_not_tested
from appium_mcp.cli.run.lab_client import HeldPhone, LabClient
from appium_mcp.cli.run.results import LAB_AWAY, Attempt, Case, Evidence, hide_passwords
from appium_mcp.client.connection import Json
from appium_mcp.flows.commands.command import FlowContext, FlowFiles
from appium_mcp.flows.engine import Engine
from appium_mcp.flows.flow import PHONE_LOST, Step, StepFailed, StepResult, check_failed
from appium_mcp.flows.javascript import JavaScript
from appium_mcp.flows.phone import FlowPhone
from appium_mcp.flows.variables import Variables
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Result

MAX_STEPS = 50_000
MAX_SECONDS = 3600
OWN_VARIABLES = (
    "MAESTRO_FILENAME",
    "MAESTRO_DEVICE_UDID",
    "MAESTRO_SHARD_INDEX",
    "MAESTRO_SHARD_ID",
)
_SHUT_OUT = (ErrorCode.CALLER_BLOCKED, ErrorCode.INVALID_CREDENTIAL, ErrorCode.MISSING_CREDENTIAL)
_LOG_LINES = 60
_NO_LINE = "the log before this flow is not wanted"


@dataclass(frozen=True)
class RunSettings:
    env: Mapping[str, str]
    folder: Path
    retries: int
    find_seconds: float
    queue_seconds: float
    label: str
    capabilities: Mapping[str, bool]
    files_taken: set[str] = field(default_factory=set)


async def attempt_flow(
    lab: LabClient,
    held: HeldPhone,
    case: Case,
    build: Build | None,
    settings: RunSettings,
    shard: int,
    on_step: Callable[[Step], None],
) -> Attempt:
    """It is among the case's attempts from the start, so that an interrupted one is reported."""

    async def call(tool: str, arguments: Json) -> Result:
        reply = await lab.call(tool, arguments | {"sessionId": held.session_id})
        if (tool, arguments.get("action")) == ("appium_app_lifecycle", "activate"):
            launched.add(arguments["id"])
        return reply.as_result()

    async def gather(failed: StepFailed) -> None:
        """The verdict is settled here, since the run may be stopped during the flow's last hook."""
        attempt.evidence, attempt.result.failure = await _evidence(phone), failed
        attempt.ending = "lost" if _was_lost(failed.error, attempt.evidence) else "failed"
        if case.verdict == "failed":
            # Neither the step's title nor the message, which may have a password in them.
            step = failed.result.step
            reason = f"{step.where}: {step.command}, {failed.error.code}"
            await lab.mark(held, "failed", flow.name, reason)

    async def fail_for_app(why: str) -> None:
        header = StepResult(Step("appId", {}, "The flow's appId", flow.file, 1), 0, "failed")
        await gather(StepFailed(header, check_failed(why)))

    flow = case.flow
    launched: set[str] = set()
    phone, javascript = FlowPhone(call, held.platform, settings.find_seconds), JavaScript()
    stem, udid = Path(case.flow.file).stem, lab.udids.get(held.device, held.device)
    own = dict(zip(OWN_VARIABLES, (stem, udid, str(shard), str(shard + 1)), strict=True))
    variables = Variables({**settings.env, **own}, held.platform, javascript)
    folder = settings.folder / re.sub(r"[^\w-]+", "_", held.device)
    context = FlowContext(
        phone, variables, FlowFiles(folder, lab.download, lab.upload, settings.files_taken)
    )
    engine = Engine(
        context, max_steps=MAX_STEPS, max_seconds=MAX_SECONDS, on_step=on_step, on_failure=gather
    )
    attempt = Attempt(held.device, engine.result, context.pictures, context.passwords, build)
    began = time.monotonic()
    case.attempts.append(attempt)
    try:
        await lab.mark(held, "running", flow.name)
        with suppress(CallError):  # So that no earlier flow's crash is laid at this one's door.
            await phone.read("appium_logs", filter=_NO_LINE)
        phone.restart_waits()
        if why := build and why_not_for(build, flow, settings.env):
            await fail_for_app(why)
        elif (await engine.play(flow)).failure is None:
            if why := build and why_not_tested(build, flow, settings.env, launched):
                await fail_for_app(why)
            else:
                attempt.ending = "passed"
                await lab.mark(held, "passed", flow.name, seconds=time.monotonic() - began)
    finally:
        attempt.seconds = time.monotonic() - began
        await javascript.close()
    hide_passwords(case.attempts)
    return attempt


def _was_lost(error: CallError, evidence: Evidence) -> bool:
    """Appium outlives a phone that is unplugged, and then fails every command."""
    is_silent = not evidence.picture and not evidence.snapshot and not evidence.crashes
    may_be_lost = error.code in (ErrorCode.DEVICE_ERROR, ErrorCode.TIMEOUT)
    return error.code in (*PHONE_LOST, *LAB_AWAY, *_SHUT_OUT) or (may_be_lost and is_silent)


async def _evidence(phone: FlowPhone) -> Evidence:
    evidence = Evidence()
    with suppress(CallError):
        evidence.picture = (await phone.read("appium_screenshot", maxWidth=540)).image
    with suppress(CallError):
        evidence.snapshot = (await phone.read("appium_snapshot")).text
    with suppress(CallError):
        logged = (await phone.read("appium_logs", maxLines=_LOG_LINES)).facts
        evidence.crashes, evidence.log = logged["crashes"], logged["log"]
    return evidence
