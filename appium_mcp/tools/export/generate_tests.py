"""appium_generate_tests. In the file that it writes, recorded text only ever becomes a literal."""

import json
import re
from collections.abc import Sequence
from functools import cache, partial
from pprint import pformat
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field
from pydantic.alias_generators import to_camel, to_snake

from appium_mcp.rules.record.trace import Trace
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp.toolkit.tool import invalid
from appium_mcp.tools.export.maestro import MaestroExport
from appium_mcp.tools.export.script import Gap, Line, Script, Secret
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.screen.wording import one_line

if TYPE_CHECKING:
    from jinja2 import Environment

MAX_DESCRIBED_STEPS = 200
_MOST_NAMED = 10
_HOW = (
    "Carry the flow out in a session, with appium_wait wherever something should be asserted, "
    "then call appium_generate_tests with that sessionId."
)
_TEMPLATES = {"pytest": "pytest.py.jinja", "webdriverio": "webdriverio.mjs.jinja"}


class GenerateTests(Arguments):
    format: Literal["pytest", "webdriverio", "maestro", "trace"] = "pytest"
    steps: list[Annotated[str, Field(max_length=2_000)]] | None = Field(
        None, max_length=MAX_DESCRIBED_STEPS, description="The flow in words, for comments"
    )
    partial: bool = Field(False, description="Leave out what cannot be repeated")
    session_id: str | None = Field(None, max_length=256)
    artifact_id: str | None = Field(None, max_length=100, description="A saved trace")


async def generate_tests(context: Context, args: GenerateTests) -> Result:
    try:
        trace = await _trace(context, args)
    except CallError as error:
        # appium-mcp's callers send their steps before they have a session.
        if error.code == ErrorCode.SESSION_REQUIRED and args.steps:
            return _plan(args.steps)
        raise
    if args.format == "trace":
        return Result.of(trace.as_data())
    for step in trace.steps:
        # The first release recorded no typed steps, and the second could repeat fewer.
        step.typed = context.dispatcher.recorded_as(step.tool, step.action).typed_step(step)
    test = MaestroExport(trace) if args.format == "maestro" else Script(trace)
    if test.lines:
        _require_whole(test.gaps, args)
        if isinstance(test, Script):
            return Result(export(test, args.format, args.steps or ()))
        return Result(test.text(args.steps or ()))
    if args.steps:
        return _plan(args.steps)
    raise CallError(ErrorCode.INVALID_ARGUMENTS, f"The session has no steps to export yet. {_HOW}")


def _require_whole(gaps: list[str], args: GenerateTests) -> None:
    """A test that lacks a step may pass for the wrong reason, so only its author may choose one."""
    if gaps and not args.partial:
        named = ", ".join(one_line(gap)[:80] for gap in list(dict.fromkeys(gaps))[:_MOST_NAMED])
        other = ", or try the format `pytest`" if args.format == "maestro" else ""
        raise CallError(
            ErrorCode.NOT_SUPPORTED,
            f"A test in {args.format} cannot repeat these steps: {named}. "
            f"Give `partial: true` to get one with a comment in the place of each{other}.",
        )


async def _trace(context: Context, args: GenerateTests) -> Trace:
    services, owner = context.services, context.owner
    if args.artifact_id is not None:
        if args.session_id is not None:
            raise invalid("Give 'sessionId' or 'artifactId', not both")
        artifact = await services.artifacts.find(owner.id, args.artifact_id)
        return await services.traces.saved.read(artifact)
    try:
        record = await services.lab.ownership.resolve(owner, args.session_id)
    except CallError:
        named = args.session_id
        saved = named and await services.traces.saved.of_session(owner.id, named)
        if not saved:
            raise
        return saved
    return await services.traces.current(record)


def _plan(steps: list[str]) -> Result:
    listed = "\n".join(f"{number}. {one_line(step)}" for number, step in enumerate(steps, 1))
    return Result(f"Nothing is recorded yet. {_HOW}\n{listed}")


def export(script: Script, language: str, intentions: Sequence[str] = ()) -> str:
    """`intentions` are the caller's own words for the flow, which become comments."""
    template = _environment().get_template(_TEMPLATES[language])
    return template.render(
        capabilities=script.capabilities,
        intentions=intentions,
        lines=script.lines,
        called={line.function for line in script.lines if isinstance(line, Line)},
        needed=[each.variable for each in script.secrets.values() if each.default is None],
        builds=[each.variable for each in script.secrets.values() if each.default],
    )


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # Slow to import.

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.tests["gap"] = lambda line: isinstance(line, Gap)
    environment.filters.update(
        python=_python,
        pretty_python=partial(pformat, width=100, sort_dicts=False),
        javascript=_javascript,
        camel=to_camel,
        one_line=one_line,
        only_those_needed=_only_those_needed,
    )
    return environment


def _python(value: object) -> str:
    if not isinstance(value, Secret):
        return repr(value)
    if value.default is None:
        return f"os.environ[{value.variable!r}]"
    return f"os.environ.get({value.variable!r}, {value.default!r})"


def _javascript(value: object) -> str:
    if not isinstance(value, Secret):
        literal = json.dumps(value, ensure_ascii=False)
        return literal.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
    if value.default is None:
        return f"secret({_javascript(value.variable)})"
    return f"process.env[{_javascript(value.variable)}] ?? {_javascript(value.default)}"


def _only_those_needed(functions: str, called: set[str], separator: str) -> str:
    """Those that the test calls and those that they call. Each is defined before its callers."""
    needed, kept = set(called), ""
    for source in reversed(functions.strip().split(separator)):
        name, *its_calls = map(to_snake, re.findall(r"(?<![.\w])(\w+)\(", source))
        if name in needed:
            needed.update(its_calls)
            kept = source + separator + kept
    return kept


GENERATE_TESTS = Tool(
    "appium_generate_tests",
    "Export what a session did, live or ended, as a runnable test: waits become assertions and "
    "passwords come from the environment. Format `trace` gives the steps as JSON.",
    GenerateTests,
    standalone(generate_tests, Access.READ, checks_ownership=True),
    toolsets=("tests",),
)
