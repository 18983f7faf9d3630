"""One attempt at one flow on a phone that is held, and the evidence of its failure."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from appium_mcp.cli.run.lab_client import HeldPhone, LabClient
from appium_mcp.cli.run.passwords import hide_passwords
from appium_mcp.cli.run.results import Attempt, Case, Evidence
from appium_mcp.client.connection import Json
from appium_mcp.flows.actions.context import FlowContext, FlowFiles
from appium_mcp.flows.engine import Engine
from appium_mcp.flows.flow import Step
from appium_mcp.flows.javascript import JavaScript
from appium_mcp.flows.outcomes import PHONE_LOST, StepFailed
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
    settings: RunSettings,
    shard: int,
    on_step: Callable[[Step], None],
) -> Attempt:
    """It is among the case's attempts from the start, so that an interrupted one is reported."""

    async def call(tool: str, arguments: Json) -> Result:
        return await lab.call(tool, arguments | {"sessionId": held.session_id})

    async def gather(failed: StepFailed) -> None:
        attempt.evidence = await _evidence(phone)
        is_last_try = case.count("failed") >= settings.retries
        if is_last_try and not _was_lost(failed.error, attempt.evidence):
            # Neither the step's title nor the message, which may have a password in them.
            step = failed.result.step
            await lab.mark(held, "failed", f"{step.where}: {step.command}, {failed.error.code}")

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
    attempt, began = (
        Attempt(held.device, engine.result, pictures=context.pictures, passwords=context.passwords),
        time.monotonic(),
    )
    case.attempts.append(attempt)
    try:
        with suppress(CallError):  # So that no earlier flow's crash is laid at this one's door.
            await phone.read("appium_logs", filter=_NO_LINE)
        phone.restart_waits()
        failure = (await engine.play(case.flow)).failure
    finally:
        attempt.seconds = time.monotonic() - began
        await javascript.close()
    if failure is None:
        attempt.ending = "passed"
        await lab.mark(held, "passed")
    else:
        attempt.ending = "lost" if _was_lost(failure.error, attempt.evidence) else "failed"
    hide_passwords(case.attempts)
    return attempt


def _was_lost(error: CallError, evidence: Evidence) -> bool:
    """Appium outlives a phone that is unplugged, and then fails every command."""
    is_silent = not evidence.picture and not evidence.snapshot and not evidence.crashes
    may_be_lost = error.code in (ErrorCode.DEVICE_ERROR, ErrorCode.TIMEOUT)
    return error.code in PHONE_LOST or (may_be_lost and is_silent)


async def _evidence(phone: FlowPhone) -> Evidence:
    evidence = Evidence()
    with suppress(CallError):
        evidence.picture = (await phone.read("appium_screenshot", maxWidth=540)).image
    with suppress(CallError):
        evidence.snapshot = (await phone.read("appium_snapshot")).text
    with suppress(CallError):
        lines = (await phone.read("appium_logs", maxLines=_LOG_LINES)).text.splitlines()
        while lines and lines[0].startswith("CRASH of "):
            evidence.crashes.append(lines.pop(0))
        evidence.log = "\n".join(lines)
    return evidence
