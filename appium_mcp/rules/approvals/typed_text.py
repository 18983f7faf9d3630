"""Keeping what a held batch or flow would type from approvers, since it may be a password."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import yaml

from appium_mcp_base.record_mask import BULLET
from appium_mcp_devices.screen.wording import names_a_password

_TYPES, _BATCH, _FLOW = "appium_set_value", "appium_batch", "appium_flow"
_HIDDEN = BULLET * 3
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MOST_TOKENS = 20_000


def without_typed_text(
    tool: str, arguments: dict[str, Any], held_for: Collection[str]
) -> dict[str, Any]:
    """Where the operator holds typing itself, the text is what the approver has to judge."""
    is_judged = any(name in held_for for name in (_TYPES, _BATCH, _FLOW))
    return arguments if is_judged else _hide_in(tool, arguments)


def _hide_in(tool: object, arguments: dict[str, Any]) -> dict[str, Any]:
    shown = dict(arguments)
    if tool == _TYPES and shown.get("text"):
        shown["text"] = _HIDDEN
    elif tool == _BATCH and isinstance(steps := shown.get("steps"), list):
        shown["steps"] = list(map(_hide_in_step, steps))
    elif tool == _FLOW:
        if isinstance(flow := shown.get("flow"), str):
            shown["flow"] = _hide_in_flow(flow)
        if isinstance(env := shown.get("env"), dict):
            shown["env"] = {n: _HIDDEN if names_a_password(n) else v for n, v in env.items()}
    return shown


def _hide_in_step(step: object) -> object:
    if isinstance(step, dict) and isinstance(step.get("arguments"), dict):
        return {**step, "arguments": _hide_in(step.get("tool"), step["arguments"])}
    return step


def _hide_in_flow(flow: str) -> str:
    flow, pieces, shown_to = flow.removeprefix("\ufeff"), [], 0
    with suppress(yaml.YAMLError):  # Such a flow runs no step.
        for start, end in _typed_in(flow):
            ending = "\n" if flow[start:end].endswith("\n") else ""
            pieces += [flow[shown_to:start], _HIDDEN, ending]
            shown_to = end
    return "".join([*pieces, flow[shown_to:]])


def _typed_in(flow: str) -> Iterator[tuple[int, int]]:
    """By tokens, so that only a value is hidden. One with an anchor or a script does more than
    get typed, and stays."""
    key, is_value, options_depth, depth = "", False, None, 0
    tokens = zip(range(_MOST_TOKENS), yaml.scan(flow, _LOADER), strict=False)
    for _, token in tokens:
        if token.__class__.__name__.endswith(("MappingStartToken", "SequenceStartToken")):
            depth += 1
            if is_value and key == "inputText":
                options_depth = depth
        elif token.__class__.__name__.endswith("EndToken"):
            options_depth, depth = None if options_depth == depth else options_depth, depth - 1
        elif isinstance(token, yaml.ScalarToken) and not is_value:
            key = token.value
        elif isinstance(token, yaml.ScalarToken) and "${" not in token.value:
            is_option = key == "text" and options_depth == depth
            if key == "inputText" or is_option or names_a_password(key):
                yield token.start_mark.index, token.end_mark.index
        is_value = isinstance(token, yaml.ValueToken)
