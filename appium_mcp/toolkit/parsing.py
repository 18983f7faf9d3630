"""From the arguments as sent to a handler's model, or to a refusal that names the cause."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, ValidationError

from appium_mcp.toolkit.arguments import Arguments
from appium_mcp.toolkit.fillers import Fillers
from appium_mcp.toolkit.schema import SESSION_ID, input_schema, shared_arguments
from appium_mcp.toolkit.tool import Tool
from appium_mcp_base.bounded_json import UnreadableJson, load_json
from appium_mcp_base.errors import CallError, ErrorCode

MAX_PROBLEMS_SHOWN = 5
MAX_PROBLEMS_READ = 10_000
"""Pydantic words all of them or none, on the event loop."""


class Shared(Arguments):
    observe: bool = False
    detached: Annotated[bool, Field(alias="async")] = False
    idempotency_key: Annotated[str | None, Field(min_length=1, max_length=200)] = None

    @property
    def as_task(self) -> bool:
        return self.detached or self.idempotency_key is not None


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
        listed = "; ".join(
            each for each, _ in zip(problems, range(MAX_PROBLEMS_SHOWN), strict=False)
        )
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
