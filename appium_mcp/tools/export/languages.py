"""Writes a script out as a file that runs by itself. Recorded text only ever becomes a literal."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pprint import pformat

from pydantic.alias_generators import to_camel

from appium_mcp.tools.export import pytest_parts, webdriverio_parts
from appium_mcp.tools.export.script import Gap, Line, Script, Secret
from appium_mcp_devices.screen.wording import one_line


@dataclass(frozen=True, slots=True)
class Language:
    head: str
    """With `$capabilities` to fill in."""
    functions: Mapping[str, str]
    opening: str
    closing: str
    comment: str
    indent: str
    gap: str
    """Between two functions."""
    call: Callable[[Line], str]
    literal: Callable[[object], str]
    run: str


def _python_call(line: Line) -> str:
    return f"{line.function}({', '.join(['driver', *map(_python_value, line.arguments)])})"


def _python_value(value: object) -> str:
    if not isinstance(value, Secret):
        return repr(value)
    if value.default is None:
        return f"os.environ[{value.variable!r}]"
    return f"os.environ.get({value.variable!r}, {value.default!r})"


def _javascript_call(line: Line) -> str:
    return f"await {to_camel(line.function)}({', '.join(map(_javascript_value, line.arguments))});"


def _javascript_value(value: object) -> str:
    if not isinstance(value, Secret):
        return _json(value)
    if value.default is None:
        return f"secret({_json(value.variable)})"
    return f"process.env[{_json(value.variable)}] ?? {_json(value.default)}"


def _json(value: object) -> str:
    return (
        json.dumps(value, ensure_ascii=False)
        .replace("\u2028", "\\u2028")
        .replace("\u2029", "\\u2029")
    )


LANGUAGES = {
    "pytest": Language(
        pytest_parts.HEAD,
        pytest_parts.FUNCTIONS,
        opening="def test_flow(driver):",
        closing="",
        comment="#",
        indent="    ",
        gap="\n\n\n",
        call=_python_call,
        literal=partial(pformat, width=100, sort_dicts=False),
        run="pip install pytest appium-python-client; pytest test_flow.py",
    ),
    "webdriverio": Language(
        webdriverio_parts.HEAD,
        webdriverio_parts.FUNCTIONS,
        opening="test('flow', async () => {",
        closing="});",
        comment="//",
        indent="  ",
        gap="\n\n",
        call=_javascript_call,
        literal=_json,
        run="npm install webdriverio; node --test flow.spec.mjs",
    ),
}


def export(script: Script, language: Language, intentions: Sequence[str] = ()) -> str:
    """`intentions` are the caller's own words for the flow, which become comments."""
    notes = [
        f"Run: {language.run}",
        "APPIUM_URL names the Appium server, and APPIUM_CAPABILITIES (JSON) the device.",
        "APPIUM_MCP_TOKEN, if it is set, is sent to that server as a bearer token.",
    ]
    if needed := [each.variable for each in script.secrets.values() if each.default is None]:
        notes.append(f"What was not recorded comes from {', '.join(needed)}.")
    if builds := [each.variable for each in script.secrets.values() if each.default]:
        notes.append(f"Only a lab knows an artifact's id. Elsewhere set {', '.join(builds)}.")
    if any(isinstance(line, Line) and line.function == "touch" for line in script.lines):
        notes.append("Points and drags suit a screen of the size that they were recorded on.")

    body = [f"{language.comment} {one_line(intention)}" for intention in intentions]
    body += (
        f"{language.comment} Left out: {one_line(line.what)}"
        if isinstance(line, Gap)
        else language.call(line)
        for line in script.lines
    )
    test = [language.opening, *(language.indent + line for line in body), language.closing]
    used = {line.function for line in script.lines if isinstance(line, Line)}
    return language.gap.join(
        [
            "".join(f"{language.comment} {note}\n" for note in notes)
            + language.head.replace(
                "$capabilities", language.literal(script.capabilities)
            ).rstrip(),
            *_functions(language, used),
            "\n".join(test).rstrip() + "\n",
        ]
    )


def _functions(language: Language, used: set[str]) -> list[str]:
    """Those that the test calls and those that they call. Each is defined before its callers."""
    for name, source in reversed(list(language.functions.items())):
        if name in used:
            called = set(re.findall(r"(?<![.\w])(\w+)\(", source))
            used = used | {f for f in language.functions if f in called or to_camel(f) in called}
    return [source.strip() for name, source in language.functions.items() if name in used]
