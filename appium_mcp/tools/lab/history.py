"""appium_history: searching past and present sessions, as JSON or CSV, and reading one. Its views
of runs and tests are in `runs`.

Of another's steps, an admin sees only the outline.
"""

import asyncio
import csv
import io
import re
from contextlib import suppress
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from appium_mcp.artifacts.service import saved_recordings
from appium_mcp.rules.history.entry import Entry, Outcome
from appium_mcp.rules.history.keys import ID_PATTERN, Window
from appium_mcp.rules.history.service import Query
from appium_mcp.rules.record import Step
from appium_mcp.rules.record.trace import StepCounts
from appium_mcp.toolkit import Access, Arguments, Context, Image, Result, Tool, standalone
from appium_mcp.toolkit.tool import invalid
from appium_mcp.tools.lab import runs
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.times import iso_time, parse_time
from appium_mcp_devices.lab.sessions.ownership import DELETED, DETACHED, HANDED_OVER, not_owner

USUAL_ROWS, MAX_ROWS = 20, 200
USUAL_STEPS = 100
_FILTERS = frozenset(("device", "caller", "label", "since", "until", "failed", "outcome", "format"))
_OUTCOMES = ("outcome", "flaky", "failed")

Text = Annotated[str, Field(max_length=1000)]
COLUMNS = (
    *("startedAt", "endedAt", "heldSeconds", "waitedSeconds", "callerName", "caller", "label"),
    *("device", "platform", "host", "outcome", "failed", "result", "ended"),
    *("steps", "failures", "refused", "sessionId", "id"),
)
ROWS_AT_ONCE = 500
MAX_PAGES = 200
# Where a spreadsheet may begin a cell: it also splits at semicolons and tabs in some locales.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")
MAX_LINKS = 100
_FOR_ANY_READER = dict.fromkeys((DELETED, DETACHED), "its holder gave it back")
_FOR_ANY_READER[HANDED_OVER] = "its holder handed it over"
_FOR_ADMINS = {"at", "tool", "action", "read", "count", "result", "refused", "inner"}
_FOR_OWNERS = _FOR_ADMINS | {"command", "arguments", "error", "artifacts", "screen", "test"}
_IN_BRIEF: dict[str, Any] = dict.fromkeys(
    ("app_id", "text", "withheld", "secret_name", "then_keys", "strokes", "fingers"), True
) | {"target": {"element", "name"}}


class HistoryArguments(Arguments):
    view: Literal["sessions", "runs", "tests"] = "sessions"
    run_id: Text | None = None
    test: Text | None = None
    team: Text | None = None
    outcome: Text | None = Field(None, description="Also held")
    flaky: bool = False
    evidence: bool = False
    device: Text | None = None
    caller: Text | None = Field(None, description="Name or id")
    label: Text | None = None
    since: Text | None = Field(None, description="ISO time, or 2h, 7d ago")
    until: Text | None = None
    failed: bool = False
    format: Literal["json", "csv"] = "json"
    limit: int | None = Field(None, ge=1, le=2000)
    cursor: str | None = Field(None, max_length=80)
    id: Text | None = Field(None, description="A row's, for its steps")
    session_id: str | None = Field(None, max_length=256)
    screen: Text | None = Field(None, description="A failed step's")


async def history(context: Context, args: HistoryArguments) -> Result:
    if args.view != "sessions" or args.run_id or args.test or args.flaky or args.team:
        return Result.of(await _of_runs(context, args))
    if args.outcome == runs.HELD:
        _only(args, "the sessions that are held", "outcome")
        return Result.of(await runs.held_sessions(context))
    if args.evidence:
        raise invalid("'evidence' needs 'runId' and 'test'")
    if not (args.id or args.session_id):
        return await _search(context, args)
    entry = await _meant(context, args)
    if filters := sorted(_FILTERS.intersection(args.model_dump(exclude_defaults=True))):
        raise invalid(f"'{filters[0]}' is for a search, and does not go with one session's id")
    if args.screen:
        return await failure_screen(context, entry, args.screen)
    if args.cursor and not (args.cursor.isascii() and args.cursor.isdigit()):
        raise _bad_cursor()
    before = int(args.cursor) if args.cursor else None
    return await session_steps(context, entry, before, args.limit or USUAL_STEPS)


def _run_named(id_or_url: str) -> str:
    """JUnit's links, and the page's own address, name a test after the run."""
    return id_or_url.strip().partition("?")[0].rpartition("/runs/")[2] or id_or_url.strip()


async def _of_runs(context: Context, args: HistoryArguments) -> runs.Json:
    if args.cursor and not re.fullmatch("[0-9a-f]+", args.cursor):
        raise _bad_cursor()
    if sum(map(bool, (args.outcome, args.flaky, args.failed))) > 1:
        raise invalid("Give only one of 'outcome', 'flaky' and 'failed'")
    outcome = "flaky" if args.flaky else "failed" if args.failed else args.outcome or None
    query, run_id = _query(context, args), _run_named(args.run_id or "")
    window = Window(args.limit or USUAL_ROWS, args.cursor or None, query.since, query.until)
    if run_id and args.test:
        _only(args, "one test of a run", "run_id", "test", "device", "evidence")
        return await runs.one_result(
            context, run_id, args.test, query.device, with_links=args.evidence
        )
    if run_id:
        _only(args, "one run", "run_id", *_OUTCOMES)
        return await runs.one_run(context, run_id, outcome, window)
    if args.test:
        _only(args, "a test's history", "test", "team", "since", "until")
        return await runs.results_of_test(context, args.team, args.test, window)
    if args.view == "tests" or (args.flaky and args.view != "runs"):
        _only(args, "the view of tests", "team", "since", "until", *_OUTCOMES)
        return await runs.list_tests(context, args.team, outcome, window)
    _only(args, "the view of runs", "team", "label", "since", "until", *_OUTCOMES)
    return await runs.list_runs(context, args.team, outcome, query.label, window)


def _only(args: HistoryArguments, asked: str, *taken: str) -> None:
    given = args.model_dump(exclude_defaults=True).keys()
    if others := sorted(given - {"view", "limit", "cursor", *taken}):
        raise invalid(
            f"'{HistoryArguments.model_fields[others[0]].alias}' does not go with {asked}"
        )


async def _search(context: Context, args: HistoryArguments) -> Result:
    if args.screen:
        raise invalid("'screen' needs the session's 'id' or 'sessionId'")
    if args.cursor and not re.fullmatch(ID_PATTERN, args.cursor):
        raise _bad_cursor()
    runs.require_one_of((*get_args(Outcome), runs.HELD), args.outcome)
    history, query = context.services.history, _query(context, args)
    if query.only_of is None:
        context.call.notes["shown"] = "every caller"
    if args.format == "csv":
        return await export_csv(context, query, args.cursor or None)
    page = await history.search(query, args.cursor or None, min(args.limit or USUAL_ROWS, MAX_ROWS))
    now = context.services.clock()
    reply: dict[str, Any] = {
        "sessions": [row_of(entry, now) for entry in page.rows],
        "of": "you" if query.only_of else "every caller",
        "keptDays": history.days,
    }
    if page.next_cursor:
        reply["nextCursor"] = page.next_cursor
    if page.by_whole_label:
        reply["note"] = "Only that whole label was searched. Add * for labels that contain it."
    if page.searched_back_to:
        reply["searchedBackTo"] = iso_time(page.searched_back_to)
    return Result.of(reply)


async def _meant(context: Context, args: HistoryArguments) -> Entry:
    """Another's entry and an unknown one get the same answer."""
    history, caller = context.services.history, context.owner.id
    if args.session_id:
        if args.id:
            raise invalid("Give 'id' or 'sessionId', not both")
        if entry := await history.of_session(caller, args.session_id):
            return entry
        raise not_owner()
    entry = await history.with_id(args.id) if args.id and re.match(ID_PATTERN, args.id) else None
    if entry and (entry.session.owner == caller or context.is_admin):
        return entry
    raise CallError(
        ErrorCode.NOT_FOUND,
        f"Your history has no entry with that id. It is kept for {history.days:g} days.",
        for_agents="Search it with appium_history.",
    )


def _query(context: Context, args: HistoryArguments) -> Query:
    now = context.services.clock()
    since, until = parse_time("since", args.since, now), parse_time("until", args.until, now)
    if since is not None and until is not None and since > until:
        raise invalid("'since' is later than 'until'")
    caller, device, label = (
        (each or "").strip() or None for each in (args.caller, args.device, args.label)
    )
    only_of = None if context.is_admin else context.owner.id
    return Query(
        only_of, caller, device, label, since or 0, until, args.failed, args.outcome or None
    )


def _bad_cursor() -> CallError:
    return invalid("'cursor' must be the 'nextCursor' of the same call's last reply")


async def export_csv(context: Context, query: Query, cursor: str | None) -> Result:
    file, rows = io.StringIO(), 0
    writer = csv.writer(file)
    writer.writerow(COLUMNS)
    for _ in range(MAX_PAGES):
        page = await context.services.history.search(query, cursor, ROWS_AT_ONCE)
        for entry in page.rows:
            row = row_of(entry, context.services.clock())
            writer.writerow(_cell(row.get(name)) for name in COLUMNS)
        rows += len(page.rows)
        if (cursor := page.next_cursor) is None:
            break
        await asyncio.sleep(0)  # SQLite answers without letting callers in.
    # Without the byte-order mark, Excel does not take it for UTF-8.
    artifact_id, url = await context.keep_file("history.csv", file.getvalue().encode("utf-8-sig"))
    reply: dict[str, Any] = {"rows": rows, "artifactId": artifact_id, "downloadUrl": url}
    return Result.of(reply | ({"nextCursor": cursor} if cursor else {}))


def _cell(value: object) -> object:
    """An apostrophe makes a spreadsheet show what follows as text."""
    if isinstance(value, bool):
        return str(value).lower()
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value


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
    runs.require_screens(context)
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
    return step.as_data(include=dict.fromkeys(fields, True) | {"typed": _IN_BRIEF})


def _for_admin(step: Step) -> dict[str, Any]:
    """A message may quote the screen, and a refused command's name is the caller's own text."""
    fields = _FOR_ADMINS if step.error else _FOR_ADMINS | {"command"}
    shown = step.as_data(include=fields)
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


def row_of(entry: Entry, now: float) -> dict[str, Any]:
    session, counts = entry.session, entry.counts or StepCounts()
    row = {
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
        "ended": _FOR_ANY_READER.get(entry.ended or "", entry.ended),
        "outcome": entry.outcome,
        "failed": entry.failed,
        "result": counts.result,
        "steps": counts.steps,
        "failures": counts.failures,
        "refused": counts.refused,
    }
    return {name: value for name, value in row.items() if value is not None}


HISTORY = Tool(
    "appium_history",
    "Sessions, runs or tests, newest first. With id or sessionId, a session's steps. With runId, "
    "its tests; add test for why that failed.",
    HistoryArguments,
    standalone(history, Access.READ, checks_ownership=True),
    toolsets=("lab",),
    listed_to=lambda _, caller: caller is not None,  # An unknown caller's 40 places are taken.
)
