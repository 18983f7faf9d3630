"""appium_history's views of runs and tests."""

from collections.abc import Iterable, Mapping
from typing import Any

from appium_mcp.rules.history.keys import Window
from appium_mcp.rules.runs import facts, rows
from appium_mcp.rules.runs.rows import Attempt, Case, Run, Test
from appium_mcp.rules.teams import made_for
from appium_mcp.toolkit import Context
from appium_mcp.toolkit.tool import invalid
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import TEAM
from appium_mcp_base.paging import Page
from appium_mcp_base.times import iso_time
from appium_mcp_devices.session_record import StartedBuild

Json = dict[str, Any]
HELD = "held"
HOLDS = "held-for-tests/"
"""By a session that is held, the id of the case whose failure it shows."""
SCREEN_TOOLS = ("appium_snapshot", "appium_screenshot")
_OF_RUNS = ("running", "failed", "interrupted", "flaky", "passed", "skipped", HELD)
_OF_TESTS = ("failed", "flaky", "skipped", "passed")
# These keep a failure's facts within about 1,500 tokens.
_LINES, _LINE_BYTES, _PHONES, _ATTEMPTS = 6, 70, 5, 3


async def list_runs(
    context: Context, team: str | None, outcome: str | None, label: str | None, window: Window
) -> Json:
    require_one_of(_OF_RUNS, outcome)
    search, shelves = context.services.run_search, _shelves(context, team)
    holds = await _holds(context)
    if outcome == HELD:
        held = await search.stored_runs(sorted({case.run_id for case, _ in holds}, reverse=True))
        wanted = (r for r in held if r.shelf in shelves and label in (None, r.origin.label))
        page = Page(list(wanted), None)
    else:
        page = await search.runs(shelves, outcome, label, window)
    runs = [_run(context, run, holds) for run in page.rows]
    return _page("runs", runs, page) | {"teams": context.owner.teams, "keptDays": search.days}


async def list_tests(
    context: Context, team: str | None, outcome: str | None, window: Window
) -> Json:
    require_one_of(_OF_TESTS, outcome)
    page = await context.services.run_search.tests(_shelves(context, team), outcome, window)
    return _page("tests", map(_test, page.rows), page)


async def results_of_test(context: Context, team: str | None, test: str, window: Window) -> Json:
    search = context.services.run_search
    page = await search.results(_shelves(context, team), test, window)
    runs = {run.id: run for run in await search.stored_runs({each.run_id for each in page.rows})}
    results = (
        _case(run, case, []) | _seen(run) | _given(team=_team(run.shelf))
        for case in page.rows
        if (run := runs.get(case.run_id))
    )
    return _page("results", results, page)


async def held_sessions(context: Context) -> Json:
    """Every one that the caller may take, with its run where the caller may read that."""
    of_tests = {each["sessionId"]: each | {"runId": c.run_id} for c, each in await _holds(context)}
    return {"sessions": [of_tests.get(key, each) for key, each in _on_hold(context).items()]}


async def one_run(context: Context, run_id: str, outcome: str | None, window: Window) -> Json:
    require_one_of((*_OF_TESTS, "not run", HELD), outcome)
    search = context.services.run_search
    run, holds = await search.run(context.owner, run_id), await _holds(context)
    if outcome == HELD:
        page = Page([case for case, _ in holds if case.run_id == run.id], None)
    else:
        verdict = next((each for each in rows.VERDICTS if each == outcome), None)
        page = await search.cases_of(run, verdict, window)
    tests = (_case(run, case, holds) for case in page.rows)
    return {"run": _run(context, run, holds)} | _page("tests", tests, page)


async def one_result(
    context: Context, run_id: str, test: str, device: str | None, *, with_links: bool
) -> Json:
    """Without a device, that of the lane where it went worst."""
    services, owner = context.services, context.owner
    run = await services.run_search.run(owner, run_id)
    lanes = await services.run_search.lanes_of(run.id, test)
    meant = [each for each in lanes if device in (None, each.lane)]
    meant += [each for each in lanes if each.last and each.last.device == device]
    if not meant:
        raise CallError(
            ErrorCode.NOT_FOUND,
            f"That run has no test of that name{' on that device' if lanes else ''}.",
            for_agents="Its runId alone lists its tests.",
        )
    case, holds = meant[0], await _holds(context)
    shown = case.attempts if with_links else case.attempts[-_ATTEMPTS:]
    attempts = [_attempt(each, case, is_whole=with_links) for each in shown]
    if with_links:
        require_screens(context)
        for row, each in zip(attempts, shown, strict=True):
            row |= await services.run_evidence.links(context.identity, owner, run, each)
    own_holds = [each for each in holds if with_links or each[0].id == case.id]
    reply: Json = {"run": _run(context, run, own_holds), "result": _case(run, case, holds)}
    failures = [each for each in case.attempts if each.ending == "failed"]
    reply["attempts"] = attempts
    if failures and case.verdict != "passed":
        reply["facts"] = await _facts(context, run, case, lanes, failures[-1])
    return reply


def require_screens(context: Context) -> None:
    """So that history is no way round an operator who keeps this caller from the screen."""
    needed = [context.dispatcher.permission(tool, None) for tool in SCREEN_TOOLS]
    context.services.admission.require(context.identity, needed)


def require_one_of(outcomes: tuple[str, ...], outcome: str | None) -> None:
    if outcome and outcome not in outcomes:
        raise invalid(f"Here 'outcome' must be one of {', '.join(outcomes)}")


async def _facts(
    context: Context, run: Run, case: Case, lanes: list[Case], failed: Attempt
) -> Json:
    search, evidence = context.services.run_search, context.services.run_evidence
    spread = await facts.spread_of(search, run, lanes, failed)
    found = _given(
        failedOn=_phones(spread.failed),
        passedOn=_phones(spread.passed),
        onlyOnDevice=spread.only_device,
        onlyOnOs=spread.only_os,
    )
    if turn := await facts.turn_of(search, run, case, failed):
        found["comparedOn"] = turn.on
        for name, each in (("lastPassed", turn.last_passed), ("firstFailed", turn.first_failed)):
            if each and each.last and (its_run := await search.stored_run(each.run_id)):
                where = _given(device=each.last.device, build=_build(each.last.build))
                found[name] = _seen(its_run) | where
    try:
        require_screens(context)
    except CallError:
        return found
    if not ((trace := await evidence.trace_of(run, failed)) and trace.failure):
        return found
    step = trace.failed_step
    found |= _given(
        step=step and step.where and _short(f"{step.where}: {step.title}", 2 * _LINE_BYTES),
        crashes=[_short(each, 3 * _LINE_BYTES) for each in trace.failure.crashes[:1]],
        nearest=[_short(each) for each in trace.failure.nearest[:3]],
    )
    # A flaky test's own pass is the nearest one.
    passed = case.last if case.verdict == "flaky" else turn and turn.last_passed.last
    then = await evidence.trace_of(run, passed) if passed else None
    if passed and then and (lines := facts.difference(trace, then)):
        more = sum(len(each[_LINES:]) for each in lines.values())
        found["screen"] = {name: list(map(_short, each[:_LINES])) for name, each in lines.items()}
        found["screen"] |= {"passedOn": passed.device} | _given(more=more or None)
    return found


def _on_hold(context: Context) -> dict[str, Json]:
    return {
        lease.session_id: {
            "sessionId": lease.session_id,
            "device": lease.device,
            "until": iso_time(lease.offer.until, "seconds"),
        }
        for lease in context.lab.offers_to(context.owner)
        if lease.session_id and lease.offer and lease.offer.is_hold
    }


async def _holds(context: Context) -> list[tuple[Case, Json]]:
    """Those of the caller's runs whose phones it may take."""
    services, holds = context.services, []
    for session_id, held in _on_hold(context).items():
        case_id = await services.store.get(HOLDS + rows.digest(session_id))
        for case in await services.run_search.cases([case_id] if case_id else []):
            run = await services.run_search.stored_run(case.run_id)
            if run and run.shelf in context.owner.shelves:
                holds.append((case, held | {"test": case.test}))
    return holds


def _shelves(context: Context, team: str | None) -> list[str]:
    return [made_for(context.owner, team)] if team else context.owner.shelves


def _run(context: Context, run: Run, holds: list[tuple[Case, Json]]) -> Json:
    counts: dict[str, int] = {}
    for verdict in filter(run.counts.__contains__, rows.VERDICTS):
        shown = _verdict(run, verdict)
        counts[shown] = counts.get(shown, 0) + run.counts[verdict]
    return _given(
        runId=run.id,
        url=run.url(context.services.public_url()),
        label=run.origin.label,
        team=_team(run.shelf),
        caller=run.maker,
        callerName=run.maker_name,
        startedAt=iso_time(run.started_at, "seconds"),
        seconds=round(run.updated_at - run.started_at, 1),
        outcome=run.outcome,
        builds=[_build(each) for each in run.builds],
        commit=run.origin.commit,
        branch=run.origin.branch,
        ciUrl=run.origin.ci_url,
        held=[held for case, held in holds if case.run_id == run.id],
    ) | {"counts": counts}


def _case(run: Run, case: Case, holds: list[tuple[Case, Json]]) -> Json:
    last = case.last
    return _given(
        test=case.test,
        lane=case.lane,
        device=last.device if last else case.lane,
        os=last and facts.os_of(last),
        verdict=_verdict(run, case.verdict),
        reason=case.reason,
        seconds=round(sum(each.seconds for each in case.attempts), 2),
        tries=case.tries,
        build=last and _build(last.build),
        held=next((held for each, held in holds if each.id == case.id), None),
    )


def _attempt(attempt: Attempt, case: Case, *, is_whole: bool) -> Json:
    is_told = not is_whole and attempt.reason == case.reason
    reason = attempt.reason if is_whole else _short(attempt.reason)
    known = attempt.model_dump(include={"device", "ending", "seconds"})
    return known | _given(reason=None if is_told else reason)


def _test(test: Test) -> Json:
    latest = test.recent[0]
    return _given(
        test=test.name,
        team=_team(test.shelf),
        outcome=latest.worst,
        runId=latest.run_id,
        at=iso_time(rows.start_of(latest.run_id), "seconds"),
        seconds=test.seconds,
        runs=len(test.recent),
        flakyRuns=sum(each.was_flaky for each in test.recent),
        failedRuns=sum("failed" in each.verdicts for each in test.recent),
        recent=[each.worst for each in test.recent],
    )


def _seen(run: Run) -> Json:
    at, origin = iso_time(run.started_at, "seconds"), run.origin
    return _given(runId=run.id, at=at, commit=origin.commit, branch=origin.branch)


def _verdict(run: Run, verdict: rows.Verdict) -> str:
    return "not run" if verdict == "pending" and run.state != "running" else verdict


def _build(build: StartedBuild | None) -> Json | None:
    if build is None:
        return None
    return _given(artifactId=build.artifact_id, appId=build.app_id, version=build.version)


def _phones(attempts: Mapping[str, Attempt]) -> list[str]:
    named = [_short(f"{name} ({facts.os_of(each)})") for name, each in sorted(attempts.items())]
    return named[:_PHONES] + ([f"and {len(named) - _PHONES} more"] if named[_PHONES:] else [])


def _team(shelf: str) -> str | None:
    return shelf.removeprefix(TEAM) if shelf.startswith(TEAM) else None


def _page(name: str, shown: Iterable[Json], page: Page[Any]) -> Json:
    return {name: list(shown)} | _given(nextCursor=page.next_cursor)


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, "", [])}


def _short(text: str, most: int = _LINE_BYTES) -> str:
    """In bytes, which is nearer than characters to what a text in any script costs in tokens."""
    encoded = text.encode()
    return text if len(encoded) <= most else encoded[:most].decode(errors="ignore") + "…"
