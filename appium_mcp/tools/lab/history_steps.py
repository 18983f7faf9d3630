"""A session in appium_history: its row, and its steps, of which an admin sees only the outline."""

from contextlib import suppress
from typing import Any

from appium_mcp.artifacts.recordings import saved_recordings
from appium_mcp.rules.history import Entry
from appium_mcp.rules.record import Step
from appium_mcp.rules.record.counts import StepCounts
from appium_mcp.toolkit import CallError, Context, Image, Result
from appium_mcp_base.errors import ErrorCode
from appium_mcp_base.times import iso_time
from appium_mcp_devices.lab.sessions.ownership import GIVEN_BACK

MAX_LINKS = 100
_FOR_ADMINS = {"at", "tool", "action", "read", "count", "result", "refused", "inner"}
_FOR_OWNERS = _FOR_ADMINS | {
    *("command", "arguments", "error", "element", "name", "app", "text", "secret", "secret_name"),
    *("keys", "strokes", "artifacts", "screen", "test"),
}


async def session_steps(context: Context, entry: Entry, before: int | None, limit: int) -> Result:
    """The last `limit` steps before the one numbered `before`, in order."""
    services = context.services
    steps = await services.history.steps_of(entry)
    end = len(steps) if before is None else min(before, len(steps))
    shown = steps[max(0, end - limit) : end]
    reply: dict[str, Any] = {"session": row_of(entry, services.clock())}
    if entry.session.owner == context.owner.id:
        screens = await services.failure_screens.ids_of(entry.session)
        reply["steps"] = [_for_owner(step, screens) for step in shown]
        reply["files"] = await _files(context, entry, shown)
    else:
        context.call.notes["shown"] = f"the tools used in {entry.id}"
        reply["steps"] = [_for_admin(step) for step in shown]
    if (lost := reply["session"]["steps"] - sum(step.count for step in steps)) > 0:
        reply["stepsNotKept"] = lost
    if end > limit:
        reply["nextCursor"] = str(end - limit)
    return Result.of(reply)


async def failure_screen(context: Context, entry: Entry, screen_id: str) -> Result:
    if entry.session.owner != context.owner.id:
        raise CallError(ErrorCode.NOT_ALLOWED, "Only a session's owner sees its screens.")
    # So that history is no way round an operator who keeps this caller from the screen.
    tools = ("appium_snapshot", "appium_screenshot")
    context.services.admission.require(
        context.identity, [context.dispatcher.permission(tool, None) for tool in tools]
    )
    screen = await context.services.failure_screens.read(entry.session, screen_id)
    if screen is None:
        raise CallError(
            ErrorCode.NOT_FOUND,
            "That screen is not kept, as later ones take its place. Pass a failed step's 'screen'.",
        )
    reply = {"snapshot": screen.snapshot}
    if screen.withheld:
        reply["note"] = "No picture was kept, because it might have shown a secret."
    elif screen.picture is None:
        reply["note"] = "The device gave no picture in time."
    image = Image(screen.picture, "image/jpeg") if screen.picture else None
    return Result(Result.of(reply).text, reply, image)


def _for_owner(step: Step, screens: list[str]) -> dict[str, Any]:
    fields = _FOR_OWNERS if step.screen in screens else _FOR_OWNERS - {"screen"}
    return step.model_dump(mode="json", by_alias=True, exclude_defaults=True, include=fields)


def _for_admin(step: Step) -> dict[str, Any]:
    """A message may quote the screen, and a refused command's name is the caller's own text."""
    fields = _FOR_ADMINS if step.error else _FOR_ADMINS | {"command"}
    shown = step.model_dump(mode="json", by_alias=True, exclude_defaults=True, include=fields)
    return shown | ({"error": {"code": step.error.code}} if step.error else {})


async def _files(context: Context, entry: Entry, steps: list[Step]) -> list[dict[str, Any]]:
    """What the steps and the session's end produced, as far as it is still among the artifacts."""
    services, session = context.services, entry.session
    artifacts, owner = services.artifacts, session.owner
    if not services.auth.may_call(context.identity, "appium_artifacts", "get", context.call.access):
        return []
    ids = [each for step in steps for each in step.artifacts][-MAX_LINKS:]
    ids += await saved_recordings(artifacts, owner, session.id)
    if trace := await services.traces.saved.file_of(owner, session.id):
        ids.append(trace.id)
    files = []
    for artifact_id in ids:
        with suppress(CallError):  # It has expired, or was deleted.
            artifact = await artifacts.find(owner, artifact_id)
            url = await artifacts.link_to(context.identity, artifact)
            facts = {"artifactId": artifact.id, "name": artifact.name, "size": artifact.size}
            files.append(facts | {"downloadUrl": url})
    return files


def every_field(entry: Entry, now: float) -> dict[str, Any]:
    session, counts = entry.session, entry.counts or StepCounts()
    return {
        "id": entry.id,
        "sessionId": session.id,
        "label": session.label,
        "caller": session.owner,
        "callerName": entry.caller_name,
        "device": session.device,
        "platform": session.platform.value,
        "host": entry.host,
        "startedAt": iso_time(session.created_at),
        "endedAt": entry.ended_at and iso_time(entry.ended_at),
        "heldSeconds": round(max(0, (entry.ended_at or now) - session.created_at), 1),
        "waitedSeconds": round(session.waited_seconds, 1),
        "ended": "its holder gave it back" if entry.ended in GIVEN_BACK else entry.ended,
        "outcome": entry.outcome,
        "failed": entry.failed,
        "result": counts.result,
        "steps": counts.steps,
        "failures": counts.failures,
        "refused": counts.refused,
    }


def row_of(entry: Entry, now: float) -> dict[str, Any]:
    return {name: value for name, value in every_field(entry, now).items() if value is not None}
