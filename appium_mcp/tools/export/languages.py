"""Writes a script out as a file that runs by itself. Recorded text only ever becomes a literal."""

import json
import re
from collections.abc import Sequence
from functools import cache, partial
from pprint import pformat

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic.alias_generators import to_camel, to_snake

from appium_mcp.tools.export.script import Gap, Line, Script, Secret
from appium_mcp_devices.screen.wording import one_line

_TEMPLATES = {"pytest": "pytest.py.jinja", "webdriverio": "webdriverio.mjs.jinja"}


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
def _environment() -> Environment:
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
