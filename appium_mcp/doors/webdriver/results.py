"""`lab: result`: a test's verdict, for its session's trace and for the run that it has joined."""

import secrets
from contextlib import suppress
from typing import Any

from appium_mcp.doors.webdriver.policy.commands import RESULT
from appium_mcp.rules.record import Step
from appium_mcp.rules.runs import rows
from appium_mcp.rules.runs.reporting import Report, attempt_in
from appium_mcp.rules.runs.rows import Origin, Run
from appium_mcp.rules.services import Services
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.run_limits import fitted, fitted_name
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import Notes, SessionRecord

_NOTE = "run"
_LONGEST_TEXT = 300
_VERDICTS: dict[str, rows.Verdict] = {
    "running": "pending",
    "passed": "passed",
    "failed": "failed",
    "skipped": "skipped",
    "not run": "not run",
}


async def join_run(
    services: Services, maker: Owner, session: Session, shelf: str, origin: Origin, lane: str
) -> Run:
    run = await services.run_reporting.start(maker, shelf, "suite", origin, is_suite=True)
    await services.run_reporting.report(run, [], session_id=session.id)
    joined = {"id": run.id, "lane": lane, "maker": maker.id, "since": services.clock()}
    await session.notes.put(_NOTE, joined)
    return run


async def mark_result(
    services: Services, call: Call, record: SessionRecord, parameters: dict[str, Any]
) -> None:
    """Once it is answered, it survives a kill."""
    status = parameters.get("status")
    if not isinstance(status, str) or status not in _VERDICTS:
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            "'status' must be passed, failed, skipped or not run, or running as a test begins.",
        )
    call.notes["result"] = status
    step = Step.begun(command=RESULT, result=status)

    async def mark(session: Session) -> tuple[str, str]:
        name = await session.wire.masked(str(parameters.get("name") or ""))
        reason = await session.wire.masked(str(parameters.get("reason") or ""))
        step.test = name[:_LONGEST_TEXT] or None

        async def outcome() -> None:
            if status == "failed":
                raise CallError(ErrorCode.TEST_FAILED, reason[:_LONGEST_TEXT] or "The test failed.")

        with suppress(CallError):  # It is the trace's step that fails, and not this command.
            await services.session_use.recorded(call, session, step, outcome())
        await services.traces.store_steps(session.record)
        return name, reason

    name, reason = await services.session_use.in_turn(call, record, mark)
    notes, owner = Notes(services.store, record.lease_id), services.admission.owner(call)
    joined = await notes.get(_NOTE)
    # Whoever has taken the session over is no part of its run.
    if not joined or joined["maker"] != owner.id or (status == "running" and not name):
        return
    if hidden := await services.traces.hidden_text.mask_for(record):
        name, reason = hidden.text(name), hidden.text(reason)
    run, now = await services.run_reporting.own(owner, joined["id"]), services.clock()
    test, reason, attempt = fitted_name(name or f"session {record.id}"), fitted(reason), None
    if status in ("passed", "failed"):
        seconds = parameters.get("seconds")
        if not (isinstance(seconds, int | float) and 0 <= seconds <= rows.LONGEST_SECONDS):
            seconds = round(max(0, now - joined["since"]), 2)
        facts = {"id": secrets.token_hex(4), "ending": status, "seconds": seconds}
        attempt = attempt_in(record, reason=reason, **facts)
        attempt = await services.run_evidence.with_screen(run, test, attempt, record, step.screen)
    report = Report(test, joined["lane"], _VERDICTS[status], reason, attempt)
    await services.run_reporting.report(run, [report], session_id=record.id)
    await notes.put(_NOTE, joined | {"since": now})
