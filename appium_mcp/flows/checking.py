"""What is wrong with a command's options, in words for the flow's author."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from appium_mcp.flows.expressions import SECRET, expressions_in, is_javascript
from appium_mcp.flows.fake_data import unknown_calls
from appium_mcp.flows.yaml_tree import YamlMapping
from appium_mcp_devices.screen.flow_patterns import PatternBudget

_SECRETS = re.compile(r"(?<![\w.])secrets\.")
NO_JAVASCRIPT = "JavaScript runs only in `appium-mcp-auth run`. Here ${…} takes a variable's name."


def option_problems(
    model: type[BaseModel],
    options: dict[str, Any],
    line: int,
    patterns: PatternBudget | None = None,
) -> Iterator[tuple[int, str]]:
    """Each with its line. A value that is not known until the flow runs is let through."""
    yield from repeated_keys(options)
    try:
        model.model_validate(options, context=patterns)
    except ValidationError as error:
        for each in error.errors(include_url=False):
            is_unknown_yet = isinstance(each["input"], str) and "${" in each["input"]
            if each["type"] == "extra_forbidden" or not is_unknown_yet:
                yield _line_of(options, each["loc"], line), explain(each, model)


def explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    path = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        names = _option_names(model) - {str(error["loc"][-1])}
        return f"it has no option {path}.{suggestion(str(error['loc'][-1]), names)}"
    if error["type"] == "missing":
        return f"it needs {path}."
    if error["input"] is None:
        return f'{path} has no value. For empty text write "", and quote text that starts with #.'
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{path}: {message}." if path else f"{message}."


@cache
def _option_names(model: type[BaseModel]) -> frozenset[str]:
    """Its own, and those of what it holds."""
    schema = model.model_json_schema()
    parts = (schema, *schema.get("$defs", {}).values())
    return frozenset(name for each in parts for name in each.get("properties", ()))


def suggestion(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word[:50], sorted(known), 1)
    return f" Did you mean {close[0]}?" if close else ""


def expression_problems(
    options: dict[str, Any], *, takes_secret: bool, javascript: bool
) -> Iterator[str]:
    for name, value in options.items():
        holds_secrets = name == "env" or (takes_secret and name == "text")
        for each in value.values() if isinstance(value, dict) else [value]:
            if holds_secrets and isinstance(each, str) and SECRET.fullmatch(each):
                continue
            for expression in expressions_in(each):
                if _SECRETS.search(expression):
                    yield "a secret can only be the whole text of inputText, or of a variable."
                elif is_javascript(expression) and not javascript:
                    yield NO_JAVASCRIPT
                else:
                    yield from unknown_calls(expression)


def repeated_keys(value: object) -> Iterator[tuple[int, str]]:
    """YAML keeps only the last, which would drop the steps or the check under the first."""
    if isinstance(value, YamlMapping):
        for key in value.repeated:
            yield value.lines[key], f"{key} is given twice, and only one would count. Keep one."
        for key, each in value.items():
            if key != "env":
                yield from repeated_keys(each)


def _line_of(value: Any, path: tuple[int | str, ...], line: int) -> int:
    for key in path:
        if not isinstance(value, YamlMapping) or key not in value:
            break
        line, value = value.lines.get(str(key), line), value[str(key)]
    return line
