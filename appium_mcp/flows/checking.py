"""What is wrong with a command's options, a header or config.yaml, in words for the flow's author.

Maestro passes over any key that it does not know, so a misspelt one silently changes what runs.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from appium_mcp.flows.fake_data import unknown_calls
from appium_mcp.flows.values import Lowered, Tags, Texts
from appium_mcp.flows.variables import NO_JAVASCRIPT, SECRET, expressions_in, is_javascript
from appium_mcp.flows.yaml_tree import YamlList, YamlMapping
from appium_mcp_devices.screen.flow_patterns import PatternBudget

_SECRETS = re.compile(r"(?<![\w.])secrets\.")
HOOKS = ("onFlowStart", "onFlowComplete")
_LIKE_A_HOOK = re.compile(
    r"on_?-?(flow|test|start|fail|error)|before|after|set_?up|tear_?down|hooks"
)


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
                yield line_of(options, each["loc"], line), explain(each, model)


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


def line_of(value: Any, path: Iterable[object], line: int) -> int:
    """Of the last of these keys, or of a list's item, that is there. With none, it is `line`."""
    for key in path:
        if isinstance(value, YamlList) and key in value:
            return value.lines[value.index(key)]
        if not isinstance(value, YamlMapping) or key not in value:
            break
        line, value = value.lines.get(str(key), line), value[str(key)]
    return line


class Keys(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, defer_build=True
    )


class Header(Keys):
    model_config = ConfigDict(extra="ignore")

    app_id: str | None = None
    url: str | None = None
    name: str | None = None
    tags: Tags = []
    env: dict[str, str] = {}
    properties: dict[str, str] = {}
    js_engine: Annotated[Literal["graaljs"], Lowered] = "graaljs"
    android_web_view_hierarchy: Annotated[Literal["devtools"], Lowered] | None = None


def _as_the_agent_reads(honours_modals: bool) -> bool:
    if honours_modals:
        raise ValueError("WebDriverAgent always reads as with false. Delete this line")
    return honours_modals


def _without_blanks(given: Any) -> object:
    """A key with nothing under it, as when its lines are commented out, says nothing."""
    if not isinstance(given, dict):
        return given
    return {name: value for name, value in given.items() if value is not None}


_MayHaveBlanks = BeforeValidator(_without_blanks)


class _Order(Keys):
    continue_on_failure: bool = True
    flows_order: Texts = []


class _Android(Keys):
    disable_animations: bool = False


class _Ios(_Android):
    snapshot_key_honor_modal_views: Annotated[bool, AfterValidator(_as_the_agent_reads)] = False


class _Platforms(Keys):
    android: Annotated[_Android, _MayHaveBlanks] = _Android()
    ios: Annotated[_Ios, _MayHaveBlanks] = _Ios()


class Config(Keys):
    model_config = ConfigDict(extra="ignore")

    flows: Texts = ["*"]
    include_tags: Tags = []
    exclude_tags: Tags = []
    execution_order: Annotated[_Order, _MayHaveBlanks] = _Order()
    platform: Annotated[_Platforms, _MayHaveBlanks] = _Platforms()
    test_output_dir: Annotated[str, Field(min_length=1)] | None = None


def keys_of(model: type[BaseModel]) -> list[str]:
    return [str(field.alias) for field in model.model_fields.values()]


_IN_A_HEADER = {
    **{key: key for key in (*keys_of(Header), *HOOKS)},
    **dict.fromkeys(("includeTags", "excludeTags"), "tags, or to put it in config.yaml"),
    **dict.fromkeys(("bundleId", "packageName"), "appId"),
    **dict.fromkeys(("environment", "variables"), "env"),
    **dict.fromkeys(("skip", "disabled"), "a tag, for --exclude-tags"),
}
_IN_A_CONFIG = {
    **{key: key for key in keys_of(Config)},
    **{key: f"to put {key} under executionOrder" for key in keys_of(_Order)},
    **{key: f"to put {key} under platform" for key in (*keys_of(_Platforms), *keys_of(_Ios))},
    **{key: f"to put {key} in a flow's header" for key in HOOKS},
    **dict.fromkeys(("include", "includeFlows"), "includeTags, or flows"),
    **dict.fromkeys(("exclude", "excludeFlows", "ignore"), "excludeTags, or a ! under flows"),
}


def mistaken_header_keys(header: YamlMapping) -> Iterator[tuple[int, str]]:
    """Each with its line. Any other key is the author's own, as `description` is."""
    for key, value in header.items():
        meant = _meant(key, _IN_A_HEADER)
        if not meant and isinstance(value, list | dict) and _LIKE_A_HOOK.match(key.lower()):
            meant = " or ".join(HOOKS)
        if meant and meant != key:
            yield header.lines[key], f"{key} is not a key of a header. Did you mean {meant}?"


def mistaken_config_keys(config: YamlMapping) -> Iterator[tuple[int, str]]:
    for key in config:
        if (meant := _meant(key, _IN_A_CONFIG)) and meant != key:
            yield config.lines[key], f"{key} is not a key of this file. Did you mean {meant}?"


def _meant(key: str, known: Mapping[str, str]) -> str | None:
    by_letters = {name.lower(): meant for name, meant in known.items()}
    letters = re.sub(r"[\W_]", "", key[:50].lower())
    swapped = [each for each in by_letters if sorted(each) == sorted(letters)]
    close = get_close_matches(letters, by_letters, 1, cutoff=0.8) or swapped
    return by_letters[close[0]] if close else None
