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
from appium_mcp.cli.run.videos import Video, VideoChoice
from appium_mcp.client.connection import Json
from appium_mcp.evidence import Drawing
from appium_mcp.flows.commands.command import FlowContext, FlowFiles
from appium_mcp.flows.engine import Engine
from appium_mcp.flows.flow import PHONE_LOST, Sighting, Step, StepFailed, StepResult, check_failed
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
_NO_LINE = "no line is wanted in the reply's text"


@dataclass(frozen=True)
class RunSettings:
    env: Mapping[str, str]
    folder: Path
    retries: int
    find_seconds: float
    queue_seconds: float
    label: str
    capabilities: Mapping[str, bool]
    video: VideoChoice = "never"
    files_taken: set[str] = field(default_factory=set)
    passwords: set[str] = field(default_factory=set, repr=False)
    """Of the flows that have ended, since an attempt is sent to the lab before the run ends."""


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

    async def call_aside(tool: str, arguments: Json) -> Result:
        return (await lab.call(tool, arguments | {"sessionId": held.session_id})).as_result()

    async def call(tool: str, arguments: Json) -> Result:
        result = await call_aside(tool, arguments)
        if (tool, arguments.get("action")) == ("appium_app_lifecycle", "activate"):
            launched.add(arguments["id"])
        if engine.result.steps:
            (engine.current.seen if engine.current else attempt.seen_last).add(result)
        return result

    async def gather(failed: StepFailed) -> None:
        """The verdict is settled here, since the run may be stopped during the flow's last hook."""
        attempt.evidence, failed.result.seen = await _evidence(aside)
        attempt.result.failure = failed
        attempt.ending = "lost" if _was_lost(failed, attempt.evidence) else "failed"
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
    aside = FlowPhone(call_aside, held.platform)  # What it sees is no step's.
    stem, udid = Path(case.flow.file).stem, lab.udids.get(held.device, held.device)
    own = dict(zip(OWN_VARIABLES, (stem, udid, str(shard), str(shard + 1)), strict=True))
    variables = Variables({**settings.env, **own}, held.platform, javascript)
    folder = settings.folder / re.sub(r"[^\w-]+", "_", held.device)
    files = FlowFiles(folder, lab.download, lab.upload, settings.files_taken)
    context = FlowContext(phone, variables, files)
    engine = Engine(
        context, max_steps=MAX_STEPS, max_seconds=MAX_SECONDS, on_step=on_step, on_failure=gather
    )
    attempt = Attempt(held.device, engine.result, context.passwords, build)
    video = Video(lab, aside, attempt, settings.video)
    case.attempts.append(attempt)
    try:
        await lab.mark(held, "running", flow.name)
        with suppress(CallError):  # So that no earlier flow's crash is laid at this one's door.
            await aside.read("appium_logs", filter=_NO_LINE)
        await video.start(flow)
        phone.restart_waits()
        if why := build and why_not_for(build, flow, settings.env):
            await fail_for_app(why)
        elif (await engine.play(flow)).failure is None:
            if why := build and why_not_tested(build, flow, settings.env, launched):
                await fail_for_app(why)
            else:
                attempt.ending = "passed"
                await lab.mark(held, "passed", flow.name)
                await _read_log(aside, attempt.evidence)
    finally:
        attempt.seconds = time.monotonic() - attempt.began
        await javascript.close()
    settings.passwords.update(attempt.passwords)
    hide_passwords(case.attempts, settings.passwords)
    await video.finish(files, stem)
    return attempt


def _was_lost(failed: StepFailed, evidence: Evidence) -> bool:
    """Appium outlives a phone that is unplugged, and then fails every command."""
    error = failed.error
    is_silent = not (failed.result.seen.picture or evidence.snapshot or evidence.crashes)
    may_be_lost = error.code in (ErrorCode.DEVICE_ERROR, ErrorCode.TIMEOUT)
    return error.code in (*PHONE_LOST, *LAB_AWAY, *_SHUT_OUT) or (may_be_lost and is_silent)


async def _evidence(phone: FlowPhone) -> tuple[Evidence, Sighting]:
    evidence, seen = Evidence(), Sighting()
    with suppress(CallError):
        seen.add(await phone.read("appium_screenshot", maxWidth=540))
    with suppress(CallError):
        seen.add(snapshot := await phone.read("appium_snapshot"))
        evidence.snapshot = snapshot.text
        if seen.screen and (drawing := Drawing.model_validate_json(seen.screen)).may_hide_text:
            # Only the drawing has lost what a person typed in the live view.
            evidence.snapshot = "\n".join(map(str, drawing.parts))
    evidence.crashes = await _read_log(phone, evidence)
    return evidence, seen


async def _read_log(phone: FlowPhone, evidence: Evidence) -> list[str]:
    """Appium has the lines already, so the phone is not asked. Returns the crashes."""
    with suppress(CallError):
        facts = (await phone.read("appium_logs", filter=_NO_LINE)).facts
        now, lines = time.monotonic(), facts.get("timed_log", ())
        evidence.log = [(now - age, level, text) for age, level, text in lines]
        return facts["crashes"]
    return []
