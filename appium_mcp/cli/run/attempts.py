"""Taking a phone for flows, and one attempt at one of them, with its evidence and its video."""

import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from appium_mcp.cli.run.builds import apps_under_test, why_not_for, why_not_tested
from appium_mcp.cli.run.lab_client import HeldPhone
from appium_mcp.cli.run.options import RunContext
from appium_mcp.cli.run.planning import Wanted
from appium_mcp.cli.run.results import LAB_AWAY, Attempt, Case, hide_passwords
from appium_mcp.client.connection import Json
from appium_mcp.client.terminal import note
from appium_mcp.evidence import Drawing
from appium_mcp.flows.commands.command import FlowContext, FlowFiles
from appium_mcp.flows.commands.files import RECORDING, path_inside, save_file
from appium_mcp.flows.engine import Engine
from appium_mcp.flows.flow import PHONE_LOST, Flow, Sighting, StepFailed, check_failed
from appium_mcp.flows.javascript import JavaScript
from appium_mcp.flows.phone import FlowPhone
from appium_mcp.flows.variables import Variables
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.result import Result

MAX_STEPS = 50_000
MAX_SECONDS = 3600
OWN_VARIABLES = [f"MAESTRO_{n}" for n in ("FILENAME", "DEVICE_UDID", "SHARD_INDEX", "SHARD_ID")]
_MOST_APP_IDS = 100
_SHUT_OUT = (ErrorCode.CALLER_BLOCKED, ErrorCode.INVALID_CREDENTIAL, ErrorCode.MISSING_CREDENTIAL)
_NO_LINE = "no line is wanted in the reply's text"
_VIDEO_OPTIONS = {"timeLimit": 1800, "videoType": "libx264", "pixelFormat": "yuv420p"}
"""No browser plays what iOS records by default."""


@asynccontextmanager
async def taking(
    run: RunContext, wanted: Wanted, flows: list[Flow], seconds: float
) -> AsyncIterator[HeldPhone]:
    """Naming the flows' apps lets the lab erase what they type, and so lend the phone on."""
    build = run.builds.get(wanted.platform)
    arguments = {
        "platform": wanted.platform,
        "device": wanted.device,
        "app": build and build.artifact_id,
        "appIds": apps_under_test(flows, run.options.variables)[:_MOST_APP_IDS],
        "label": run.options.label,
        "capabilities": dict(run.capabilities),
    }
    given = {name: value for name, value in arguments.items() if value}
    async with run.lab.phone(given, seconds, partial(run.progress.queued, str(wanted))) as held:
        if build:
            build.app_id = build.app_id or held.app_id
        yield held


async def attempt_flow(run: RunContext, held: HeldPhone, case: Case, shard: int) -> Attempt:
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
        failed.result.seen = await _look_at_failure(aside, attempt)
        attempt.result.failure = failed
        attempt.ending = "lost" if _was_lost(failed, attempt) else "failed"
        if case.verdict == "failed":
            # Neither the step's title nor the message, which may have a password in them.
            step = failed.result.step
            await lab.mark(
                held, "failed", flow.name, f"{step.where}: {step.command}, {failed.error.code}"
            )

    lab, env, flow, launched = run.lab, run.options.variables, case.flow, set[str]()
    build = run.builds.get(held.platform)
    phone, javascript = FlowPhone(call, held.platform, run.options.find_seconds), JavaScript()
    aside = FlowPhone(call_aside, held.platform)  # What it sees is no step's.
    stem, udid = Path(flow.file).stem, lab.udids.get(held.device, held.device)
    own = dict(zip(OWN_VARIABLES, (stem, udid, str(shard), str(shard + 1)), strict=True))
    folder = run.folder / re.sub(r"[^\w-]+", "_", held.device)
    files = FlowFiles(folder, lab.download, lab.upload, run.files_taken)
    context = FlowContext(phone, Variables(env | own, held.platform, javascript), files)
    on_step = partial(run.progress.step, held.device, case)
    engine = Engine(context, MAX_STEPS, MAX_SECONDS, on_step, on_failure=gather)
    attempt = Attempt(held.device, held.session_id, engine.result, context.passwords, build)
    case.attempts.append(attempt)
    try:
        await lab.mark(held, "running", flow.name)
        with suppress(CallError):  # So that no earlier flow's crash is laid at this one's door.
            await aside.read("appium_logs", filter=_NO_LINE)
        if run.options.video != "never":
            await _start_video(aside, attempt, flow)
        phone.restart_waits()
        other_app = build and why_not_for(build, flow, env)
        if not other_app and (await engine.play(flow)).failure is None:
            other_app = build and why_not_tested(build, flow, env, launched)
        if other_app:
            await gather(StepFailed(flow.failed_header("appId"), check_failed(other_app)))
        elif attempt.result.failure is None:
            attempt.ending = "passed"
            await lab.mark(held, "passed", flow.name)
            await _read_log(aside, attempt)
    finally:
        attempt.seconds = time.monotonic() - attempt.began
        await javascript.close()
    run.passwords.update(attempt.passwords)
    hide_passwords(case.attempts, run.passwords)
    if attempt.video_at is not None and attempt.ending != "lost":
        await _finish_video(run, aside, attempt, files, stem)
    run.progress.attempted(case)
    return attempt


def _was_lost(failed: StepFailed, attempt: Attempt) -> bool:
    """Appium outlives a phone that is unplugged, and then fails every command."""
    error = failed.error
    is_silent = not (failed.result.seen.picture or attempt.snapshot or attempt.crashes)
    may_be_lost = error.code in (ErrorCode.DEVICE_ERROR, ErrorCode.TIMEOUT)
    return error.code in (*PHONE_LOST, *LAB_AWAY, *_SHUT_OUT) or (may_be_lost and is_silent)


async def _look_at_failure(phone: FlowPhone, attempt: Attempt) -> Sighting:
    seen, snapshot = Sighting(), ""
    with suppress(CallError):
        seen.add(await phone.read("appium_screenshot", maxWidth=540))
    with suppress(CallError):
        seen.add(reply := await phone.read("appium_snapshot"))
        snapshot = reply.text
        if seen.screen and (drawing := Drawing.model_validate_json(seen.screen)).may_hide_text:
            # Only the drawing has lost what a person typed in the live view.
            snapshot = "\n".join(map(str, drawing.parts))
    attempt.snapshot, attempt.crashes = snapshot, await _read_log(phone, attempt)
    return seen


async def _read_log(phone: FlowPhone, attempt: Attempt) -> list[str]:
    """Appium has the lines already, so the phone is not asked. Returns the crashes."""
    with suppress(CallError):
        # Counted from the answer, a slow one would move each line into the next step.
        asked_at = time.monotonic() - attempt.began
        facts = (await phone.read("appium_logs", filter=_NO_LINE)).facts
        lines = facts.get("timed_log", ())
        attempt.log = [(round(asked_at - age, 3), level, text) for age, level, text in lines]
        return facts["crashes"]
    return []


async def _start_video(phone: FlowPhone, attempt: Attempt, flow: Flow) -> None:
    """A video that fails costs the attempt nothing but a remark."""
    if any(step.command == "startRecording" for step in flow.every_step()):
        note(f"{flow.name} makes its own recording, so --video makes none of it.")
        return
    try:
        await phone.read(RECORDING, action="start", forceRestart=True, **_VIDEO_OPTIONS)
        attempt.video_at = round(time.monotonic() - attempt.began, 3)
    except CallError as error:
        note(f"{attempt.device} records no video. {error.message}")


async def _finish_video(
    run: RunContext, phone: FlowPhone, attempt: Attempt, files: FlowFiles, name: str
) -> None:
    try:
        kept = (await phone.read(RECORDING, action="stop")).data or {}
        if run.options.video == "always" or attempt.ending != "passed":
            path = path_inside(files, name, ".mp4")
            save_file(files, path, await files.download(kept["url"]))
            attempt.video = files.saved[path]
    except CallError as error:
        note(f"The video of {name} on {attempt.device} was lost. {error.message}")
        return
    with suppress(CallError):  # Or a night's videos would fill the caller's space.
        await run.lab.ask("appium_artifacts", action="delete", artifactId=kept["artifactId"])
