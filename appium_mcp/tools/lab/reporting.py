"""appium_runs, by which `run` and the pytest plugin report. Agents read runs in appium_history."""

from typing import Annotated

from pydantic import Field

from appium_mcp.artifacts.ledger import new_id
from appium_mcp.evidence import Ending
from appium_mcp.rules.runs import rows
from appium_mcp.rules.runs.reporting import Report, attempt_in
from appium_mcp.rules.runs.rows import Attempt, Branch, CiUrl, Commit, Origin, Run, Verdict
from appium_mcp.rules.teams import made_for
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp.toolkit.tool import Name
from appium_mcp.tools.lab.runs import HOLDS
from appium_mcp.tools.lab.sessions import MAX_HOLD_SECONDS
from appium_mcp_base.run_limits import LONGEST_NAME, LONGEST_REASON, RESULTS_AT_ONCE
from appium_mcp_devices.lab.sessions.ownership import not_owner
from appium_mcp_devices.session_record import Notes

_TestName = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]
_Reason = Annotated[str, Field(max_length=LONGEST_REASON)]


class AttemptArguments(Arguments):
    id: str = Field(min_length=1, max_length=40, description="Sent twice, it counts once")
    session_id: str = Field(max_length=256)
    ending: Ending
    seconds: float = Field(0, ge=0, le=rows.LONGEST_SECONDS)
    reason: _Reason = ""
    has_evidence: bool = False
    has_video: bool = False


class ResultArguments(Arguments):
    test: _TestName
    lane: _TestName
    verdict: Verdict = "pending"
    reason: _Reason = ""
    attempt: AttemptArguments | None = None
    held: bool = Field(False, description="Its last session was left on hold")


class RunArguments(Arguments):
    key: Name | None = Field(None, description="Workers that share one share the run")
    label: Name | None = None
    team: Name | None = None
    commit: Commit | None = None
    branch: Branch | None = None
    ci_url: CiUrl | None = None
    run_id: Name | None = None
    results: tuple[ResultArguments, ...] = Field((), max_length=RESULTS_AT_ONCE)
    ended: bool = False


async def start(context: Context, args: RunArguments) -> Result:
    shelf = made_for(context.owner, args.team)
    origin = Origin(**args.model_dump(include=set(Origin.model_fields)))
    run = await context.services.run_reporting.start(context.owner, shelf, str(args.key), origin)
    url = run.url(context.services.public_url())
    return Result.of({"runId": run.id, "url": url, "readBy": shelf})


async def report(context: Context, args: RunArguments) -> Result:
    services = context.services
    run = await services.run_reporting.own(context.owner, str(args.run_id))
    reports = [
        Report(each.test, each.lane, each.verdict, each.reason, await _attempt(context, run, each))
        for each in args.results
    ]
    cases = await services.run_reporting.report(run, reports, has_ended=args.ended)
    uploads: dict[str, dict[str, str]] = {}
    for result, case in zip(args.results, cases, strict=True):
        if result.held and case.last:
            hold = {HOLDS + rows.digest(case.last.session_id): case.id}
            await services.store.commit(hold, ttl=MAX_HOLD_SECONDS)
        if (told := result.attempt) is None:
            continue
        for kept in case.attempts:
            if kept.id == told.id and (told.has_evidence or told.has_video):
                uploads[told.id] = await services.run_evidence.upload_links(
                    context.identity, run, kept
                )
    return Result.of({"runId": run.id, "uploads": uploads})


async def _attempt(context: Context, run: Run, result: ResultArguments) -> Attempt | None:
    if (told := result.attempt) is None:
        return None
    services = context.services
    if (entry := await services.history.of_session(context.owner.id, told.session_id)) is None:
        raise not_owner()
    session, files = entry.session, dict[str, object]()
    if told.has_evidence:
        files["evidence"] = new_id()
    if told.has_video:
        typed = await services.secrets.rules_of_typed(Notes(services.store, session.lease_id))
        # Asked afterwards, since the notes go with the lease.
        held = await services.lab.ownership.find(session.id)
        is_known = held and held.lease_id == session.lease_id
        files |= {"video": new_id(), "secrets": typed if is_known else None}
    facts = told.model_dump(include={"id", "ending", "seconds", "reason"})
    attempt = attempt_in(session, **facts, **files)
    if told.ending != "failed" or told.has_evidence:
        return attempt
    marks = [step for step in await services.history.steps_of(entry) if step.result]
    screen_id = marks[-1].screen if marks else None
    return await services.run_evidence.with_screen(run, result.test, attempt, session, screen_id)


RUNS = Tool(
    "appium_runs",
    "For test runners: start a run, and report its results. A report with none keeps it alive. "
    "PUT each attempt's files to the links in 'uploads'.",
    RunArguments,
    {
        "start": standalone(
            start, Access.USE, needs=("key",), takes=("label", "team", "commit", "branch", "ciUrl")
        ),
        "report": standalone(report, Access.USE, needs=("runId",), takes=("results", "ended")),
    },
    toolsets=("lab",),
    listed_to=lambda *_: False,
)
