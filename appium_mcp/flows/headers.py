"""The keys of a flow's header and of config.yaml.

Maestro passes over any key that it does not know, so a misspelt one silently changes what runs.
"""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from appium_mcp.flows.values import Lowered, Tags, Texts
from appium_mcp.flows.yaml_tree import YamlMapping

HOOKS = ("onFlowStart", "onFlowComplete")
_LIKE_A_HOOK = re.compile(
    r"on_?-?(flow|test|start|fail|error)|before|after|set_?up|tear_?down|hooks"
)


class _Keys(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)


class Header(_Keys):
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


class _Order(_Keys):
    continue_on_failure: bool = True
    flows_order: Texts = []


class _Android(_Keys):
    disable_animations: bool = False


class _Ios(_Android):
    snapshot_key_honor_modal_views: Annotated[bool, AfterValidator(_as_the_agent_reads)] = False


class _Platforms(_Keys):
    android: Annotated[_Android, _MayHaveBlanks] = _Android()
    ios: Annotated[_Ios, _MayHaveBlanks] = _Ios()


class Config(_Keys):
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
