"""The device's log."""

import asyncio

from pydantic import Field

from appium_mcp.rules.record.drawings import timed_lines
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, on_session
from appium_mcp_base.errors import CallError
from appium_mcp_base.result import Facts
from appium_mcp_base.workers import by_size
from appium_mcp_devices.commands.installs import brought_apps
from appium_mcp_devices.commands.logs import LEVELS, LINES, Crash, Level, new_log
from appium_mcp_devices.session import Session

MAX_LINES = 1000
MAX_LINE_CHARACTERS = 1000
MAX_REPLY_CHARACTERS = 40_000
MAX_CRASHES = 10

_NO_REPORTS = (
    " No crash report came. A real iPhone gives them only from iOS 18 on, and while the operator "
    "runs the driver's tunnel; otherwise a crash shows only if the log has it."
)


class LogArguments(Arguments):
    filter: str | None = Field(
        None, max_length=200, description="Only lines with this text, in any case"
    )
    level: Level = Field("info", description="The lowest shown")
    max_lines: int = Field(100, ge=1, le=MAX_LINES)


async def read_log(context: Context, session: Session, args: LogArguments) -> Result:
    log = await new_log(session)
    levels, wanted = LEVELS[LEVELS.index(args.level) :], (args.filter or "").casefold()

    def matches() -> list[str]:
        at_level = (line.text for line in log.lines if line.level in levels)
        return [text for text in at_level if wanted in text.casefold()]

    matching = await by_size(len(log.lines), matches, LINES)
    shown = _newest(matching, args.max_lines)
    summary = f"{len(log.lines)} new lines, {len(matching)} match."
    if len(shown) < len(matching):
        summary += f" These are the last {len(shown)}; {await _keep_all(context, matching)}."
    seeks_a_crash = "crash" in wanted or args.level == "error"
    if log.may_lack_reports and seeks_a_crash:
        summary += _NO_REPORTS
    crashes, told = await _call_outs(session, log.crashes), "\n".join([summary, *shown])
    facts = Facts(new_lines=len(log.lines), crashes=crashes, log=told)
    if context.channel.wants_screens:
        typed = await context.services.traces.hidden_text.mask_for(session.record)
        asked_at = context.channel.arrived_at
        facts["timed_log"] = await asyncio.to_thread(timed_lines, log.lines, typed, asked_at)
        facts["crashes"] = list(map(typed.text, crashes)) if typed else crashes
    return Result("\n".join([*crashes, told]), facts=facts)


def _newest(lines: list[str], count: int) -> list[str]:
    shown, room = [], MAX_REPLY_CHARACTERS
    for line in reversed(lines[-count:]):
        cut = _shortened(line)
        if (room := room - len(cut) - 1) < 0:
            break
        shown.append(cut)
    return shown[::-1]


async def _keep_all(context: Context, lines: list[str]) -> str:
    """Appium will not hand these lines out again."""
    data = await by_size(
        len(lines), lambda: b"".join(f"{each}\n".encode() for each in lines), LINES
    )
    try:
        artifact = await context.services.artifacts.save(context.owner.id, "device.log", data)
    except CallError:
        return "the others could not be kept as an artifact"
    context.step.artifacts += (artifact.id,)
    return f"all are in {artifact.id}"


async def _call_outs(session: Session, crashes: list[Crash]) -> list[str]:
    if not crashes:
        return []
    own = {session.record.app_id, *await brought_apps(session)}
    own_first = sorted(crashes, key=lambda crash: crash.app not in own)[:MAX_CRASHES]
    return [
        _shortened(f"CRASH of {each.app}{' (your app)' if each.app in own else ''}: {each.cause}")
        for each in own_first
    ]


def _shortened(line: str) -> str:
    return line if len(line) <= MAX_LINE_CHARACTERS else f"{line[:MAX_LINE_CHARACTERS]}…"


LOGS = Tool(
    "appium_logs",
    "The device log (logcat, syslog) since the last read. Crashes come first, whatever the filter.",
    LogArguments,
    on_session(read_log, Access.READ),
    toolsets=("device",),
)
