"""appium_history: searching past and present sessions, and reading one."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from appium_mcp.rules.history import Entry, Query
from appium_mcp.rules.history.keys import ID_PATTERN
from appium_mcp.toolkit import Access, Arguments, CallError, Context, Result, Tool, standalone
from appium_mcp.tools.lab.history_csv import export_csv
from appium_mcp.tools.lab.history_steps import failure_screen, row_of, session_steps
from appium_mcp.tools.screen.targeting import invalid
from appium_mcp_base.errors import ErrorCode
from appium_mcp_base.times import iso_time
from appium_mcp_devices.lab.sessions.ownership import not_owner

USUAL_ROWS, MAX_ROWS = 20, 200
USUAL_STEPS = 100
_AGO = re.compile(r"(\d{1,6})\s*([mhd])")
_SECONDS_IN = {"m": 60, "h": 3600, "d": 24 * 3600}
_FILTERS = frozenset(("device", "caller", "label", "since", "until", "failed", "format"))

Text = Annotated[str, Field(max_length=1000)]


class HistoryArguments(Arguments):
    device: Text | None = None
    caller: Annotated[Text | None, Field(description="Name or id")] = None
    label: Text | None = None
    since: Annotated[Text | None, Field(description="ISO time, or 2h, 7d ago")] = None
    until: Text | None = None
    failed: bool = False
    format: Literal["json", "csv"] = "json"
    limit: Annotated[int | None, Field(ge=1, le=2000)] = None
    cursor: Annotated[str | None, Field(max_length=40)] = None
    id: Annotated[Text | None, Field(description="A row's, for its steps")] = None
    session_id: Annotated[str | None, Field(max_length=256)] = None
    screen: Annotated[Text | None, Field(description="A failed step's")] = None


async def history(context: Context, args: HistoryArguments) -> Result:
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


async def _search(context: Context, args: HistoryArguments) -> Result:
    if args.screen:
        raise invalid("'screen' needs the session's 'id' or 'sessionId'")
    if args.cursor and not re.fullmatch(ID_PATTERN, args.cursor):
        raise _bad_cursor()
    history, query = context.services.history, _query(context, args)
    if query.only_of is None:
        context.call.notes["shown"] = "every caller"
    if args.format == "csv":
        return await export_csv(context, query, args.cursor or None)
    page = await history.search(query, args.cursor or None, min(args.limit or USUAL_ROWS, MAX_ROWS))
    now = context.services.clock()
    reply: dict[str, Any] = {
        "sessions": [row_of(entry, now) for entry in page.entries],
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
    if entry and (entry.session.owner == caller or _is_admin(context)):
        return entry
    raise CallError(
        ErrorCode.NOT_FOUND,
        f"Your history has no entry with that id. It is kept for {history.days:g} days.",
        for_agents="Search it with appium_history.",
    )


def _query(context: Context, args: HistoryArguments) -> Query:
    now = context.services.clock()
    since, until = _time("since", args.since, now), _time("until", args.until, now)
    if since is not None and until is not None and since > until:
        raise invalid("'since' is later than 'until'")
    caller, device, label = (
        (each or "").strip() or None for each in (args.caller, args.device, args.label)
    )
    only_of = None if _is_admin(context) else context.owner.id
    return Query(only_of, caller, device, label, since or 0, until, args.failed)


def _time(name: str, given: str | None, now: float) -> float | None:
    """A time without a zone is in UTC. A date alone covers its whole day."""
    text = (given or "").strip().removesuffix(" ago")
    if not text:
        return None
    if ago := _AGO.fullmatch(text.lower()):
        return now - int(ago[1]) * _SECONDS_IN[ago[2]]
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise invalid(
            f"'{name}' must be like 2026-03-01, 2026-03-01T14:30:00Z, or 30m, 2h or 7d ago"
        ) from None
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    is_date = len(text) <= len("2026-03-01")
    return seconds + _SECONDS_IN["d"] if is_date and name == "until" else seconds


def _is_admin(context: Context) -> bool:
    return context.services.admission.is_admin(context.identity)


def _bad_cursor() -> CallError:
    return invalid("'cursor' must be the 'nextCursor' of the same call's last reply")


HISTORY = Tool(
    "appium_history",
    "Past and present sessions, newest first. With id or sessionId, one session's steps.",
    HistoryArguments,
    standalone(history, Access.READ, checks_ownership=True),
    toolsets=("lab",),
    listed_to=lambda _, caller: caller is not None,  # An unknown caller's 40 places are taken.
)
