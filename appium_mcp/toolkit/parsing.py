"""From the arguments as sent to a handler's model, or to a refusal that names the cause."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pydantic import ValidationError

from appium_mcp.toolkit.schema import SESSION_ID, Schema, Shared, input_schema, shared_arguments
from appium_mcp.toolkit.tool import EMPTY_IS_A_VALUE, Arguments, Tool
from appium_mcp_base.bounded_json import UnreadableJson, load_json
from appium_mcp_base.errors import CallError, ErrorCode

MAX_PROBLEMS_SHOWN = 5
MAX_PROBLEMS_READ = 10_000
"""Pydantic words all of them or none, on the event loop."""
ADDED_BY_CLIENTS = frozenset(
    {
        "wait_for_previous",  # Gemini CLI
        "toolCallId",  # n8n
        "chatInput",  # n8n
        "random_string",  # Cursor, for a tool that needs no argument
        "task_progress",  # Cline
    }
)
# Their schemas admit 0, but no gesture takes no time and key code 0 is no key.
_NEVER_ZERO = frozenset({"duration", "keyCode"})
# A point at (0, 0) is the screen's corner, unless one of these says where in another way.
_POINTS = {
    ("endX", "endY"): ("direction",),
    ("x", "y"): ("elementUUID", "selector", "direction", "scale"),
    ("sourceX", "sourceY"): ("sourceElementUUID", "sourceSelector"),
    ("targetX", "targetY"): ("targetElementUUID", "targetSelector"),
}
_COORDINATES = frozenset(name for point in _POINTS for name in point)
_SELECTORS = ("selector", "sourceSelector", "targetSelector")
_EMPTY: tuple[object, ...] = ("", [], {})


@dataclass(frozen=True, slots=True)
class Parsed:
    arguments: Arguments
    shared: Shared


class Parser:
    """Built once for each action, so that a call does no schema work."""

    def __init__(self, tool: Tool, action: str | None) -> None:
        operation = tool.operations[action]
        properties = input_schema(tool, [action])["properties"]
        self._model = tool.arguments
        self._where = f"{tool.name} {action}" if action else tool.name
        self._needs = operation.needs
        self._on_session = operation.on_session
        self._shared = frozenset(shared_arguments(operation)) - {SESSION_ID}
        self._allowed = frozenset(properties)
        self._of_other_actions = frozenset(input_schema(tool)["properties"]) - self._allowed
        self._containers = frozenset(
            name for name, each in properties.items() if each.get("type") in ("object", "array")
        )
        self._has_action = action is not None
        self._nothing_shared = Shared()
        self.without_fillers = Fillers(tool, action).removed_from

    def parse(self, meant: dict[str, Any]) -> Parsed:
        """`meant` is what `without_fillers` leaves of a call's arguments."""
        given = dict(meant)
        if not self._allowed.issuperset(given):
            raise self._refusal(map(self._unknown, sorted(given.keys() - self._allowed)))
        if missing := [name for name in self._needs if name not in given]:
            raise self._refusal(f"'{name}' is required" for name in missing)
        for name in self._containers.intersection(given):
            given[name] = self._container(name, given[name])
        if self._has_action:
            del given["action"]
        if self._on_session:
            given.pop(SESSION_ID, None)
        shared = {name: given.pop(name) for name in self._shared if name in given}
        try:
            return Parsed(
                self._model.model_validate(given),
                Shared.model_validate(shared) if shared else self._nothing_shared,
            )
        except ValidationError as error:
            if (count := error.error_count()) > MAX_PROBLEMS_READ:
                raise self._refusal([f"{count:,} values are wrong"]) from None
            raise self._refusal(
                f"'{'.'.join(map(str, each['loc']))[:80]}': {_plainly(each['msg'])}"
                if each["loc"]
                else _plainly(each["msg"])
                for each in error.errors(include_input=False, include_url=False)
            ) from None

    def _container(self, name: str, value: object) -> object:
        """An object or an array may come as a JSON string."""
        if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
            return value
        try:
            return load_json(value)
        except UnreadableJson as error:
            raise self._refusal([f"'{name}' {error}"]) from None

    def _unknown(self, name: str) -> str:
        if name in self._of_other_actions:
            takes = ", ".join(sorted(self._allowed - {"action"})) or "nothing else"
            return f"'{name}' belongs to another action (this one takes {takes})"
        return f"'{name[:60]}' is not an argument{nearest(name, self._allowed)}"

    def _refusal(self, problems: Iterable[str]) -> CallError:
        listed = "; ".join(islice(problems, MAX_PROBLEMS_SHOWN))
        return CallError(
            ErrorCode.INVALID_ARGUMENTS,
            f"{self._where}: {listed}.",
            for_agents="Correct it and call again.",
            for_people=f"{listed}. Correct it and try again.",
        )


def nearest(name: str, known: Iterable[str]) -> str:
    """A hint such as " (did you mean 'sessionId'?)", or nothing."""
    by_folded = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name[:60].lower(), by_folded, n=1, cutoff=0.5)
    return f" (did you mean '{by_folded[close[0]]}'?)" if close else ""


def _plainly(message: str) -> str:
    return message.removeprefix("Value error, ").rstrip(".")


class Fillers:
    """For one action of a tool, the values of each argument that can only mean "left out".

    Some model APIs must give every property of a schema, and fill the unused ones with "", 0 or the
    default. Some clients add arguments of their own to every call.
    """

    def __init__(self, tool: Tool, action: str | None) -> None:
        operation, own = tool.operations[action], input_schema(tool, [action])
        needed = {*own.get("required", ()), *operation.needs}
        # What "" or (0, 0) means to a plugin is not known here, so its own checks decide.
        self._is_built_in = "plugins" not in tool.toolsets
        meant_empty = {
            field.alias
            for field in tool.arguments.model_fields.values()
            if EMPTY_IS_A_VALUE in field.metadata
        }
        self._values: dict[str, tuple[object, ...]] = {}
        everything = input_schema(tool)["properties"]
        for name, schema in everything.items():
            if name not in own["properties"]:
                self._values[name] = (*_EMPTY, 0, schema.get("default"))
            elif name in shared_arguments(operation):
                self._values[name] = ("",)
            elif name not in needed and name not in meant_empty:
                self._values[name] = self._meaningless(name, schema)
        self._lists = {name: each for name, each in own["properties"].items() if "items" in each}
        self._added = ADDED_BY_CLIENTS.difference(everything)

    def removed_from(self, sent: Mapping[str, Any]) -> dict[str, Any]:
        meant = {
            name: value
            for name, value in sent.items()
            if value is not None
            and name not in self._added
            and value not in self._values.get(name, ())
        }
        if self._is_built_in:
            if not _COORDINATES.isdisjoint(meant):
                _drop_corners(meant)
            for name in self._lists.keys() & meant.keys():
                meant[name] = _without_empty_fields(meant[name], self._lists[name])
            # A strategy has no empty value, so it is filled with any beside an empty selector.
            if "" in map(sent.get, _SELECTORS) and meant.keys().isdisjoint(_SELECTORS):
                meant.pop("strategy", None)
        return meant

    def _meaningless(self, name: str, schema: Schema) -> tuple[object, ...]:
        refuses_zero = schema.get("minimum", 0) > 0 or schema.get("exclusiveMinimum", -1) >= 0
        zero = (0,) if refuses_zero or (self._is_built_in and name in _NEVER_ZERO) else ()
        if self._is_built_in:
            return (*_EMPTY, *zero)
        takes_text = schema.get("type", "string") == "string" and "" in schema.get("enum", [""])
        return zero if takes_text else ("", *zero)


def _without_empty_fields(value: object, schema: Schema) -> object:
    """The objects in a list, such as W3C actions, are filled in the same way."""
    if isinstance(value, list) and "items" in schema:
        return [_without_empty_fields(each, schema["items"]) for each in value]
    if isinstance(value, dict) and (fields := schema.get("properties")):
        optional = fields.keys() - schema.get("required", ())
        return {
            name: _without_empty_fields(each, fields.get(name, {}))
            for name, each in value.items()
            if not (name in optional and each == "")
        }
    return value


def _drop_corners(meant: dict[str, Any]) -> None:
    for (x, y), other_ways in _POINTS.items():
        is_corner = meant.get(x, 0) == 0 and meant.get(y, 0) == 0
        starts_a_path = x == "x" and "endX" in meant
        if is_corner and not starts_a_path and not meant.keys().isdisjoint(other_ways):
            meant.pop(x, None)
            meant.pop(y, None)
