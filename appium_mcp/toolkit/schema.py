"""A tool's JSON schema, flat and plain, because clients drop or garble anything else."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any

from pydantic import Field

from appium_mcp.toolkit.tool import Arguments, Name, Operation, Tool

Schema = dict[str, Any]

SESSION_ID = "sessionId"
# Limits that only guard the server are checked, but would cost every agent tokens to read.
_NOISE = frozenset({"title", "$defs", "maxLength", "minLength", "pattern", "maxProperties"})


class Shared(Arguments):
    """The arguments that the dispatcher handles, so that the handler need not."""

    session_id: str | None = None
    """For the schema alone: the dispatcher has found the session before it parses."""
    observe: bool = Field(False, description="Also return what changed on screen")
    detached: bool = Field(False, alias="async", description="Return a task at once")
    idempotency_key: Name | None = Field(
        None, description="A retry with this key joins the first call"
    )

    @property
    def as_task(self) -> bool:
        return self.detached or self.idempotency_key is not None


def shared_arguments(operation: Operation) -> list[str]:
    return [
        *([SESSION_ID] if operation.on_session else []),
        *(["observe"] if operation.observable else []),
        *(["async", "idempotencyKey"] if operation.as_task else []),
    ]


def input_schema(tool: Tool, actions: Collection[str | None] | None = None) -> Schema:
    """The schema of the given actions, or of all."""
    operations = {
        action: operation
        for action, operation in tool.operations.items()
        if actions is None or action in actions
    }
    own = _plain_schema(tool.arguments)
    properties = dict(own.get("properties", {}))
    required: list[str] = own.get("required", [])
    if None not in operations:
        used = {name for each in operations.values() for name in (*each.needs, *each.takes)}
        properties = {
            "action": {"type": "string", "enum": list(operations)},
            **{name: each for name, each in properties.items() if name in used or name in required},
        }
        required = ["action", *required]
    for operation in operations.values():
        for name in shared_arguments(operation):
            properties.setdefault(name, _plain_schema(Shared)["properties"][name])
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**schema, "required": required} if required else schema


@lru_cache(maxsize=256)
def _plain_schema(model: type[Arguments]) -> Schema:
    full = model.model_json_schema()
    return _plain(full, full.get("$defs", {}))


def _plain(node: Schema, definitions: Schema) -> Schema:
    """Inline references, and describe a union by its first member."""
    node = dict(node)
    if "$ref" in node:
        target = dict(definitions[node.pop("$ref").rpartition("/")[2]])
        target.pop("description", None)
        return _plain({**target, **node}, definitions)
    if members := node.pop("anyOf", None) or node.pop("oneOf", None):
        first = next(member for member in members if member.get("type") != "null")
        return _plain({**first, **node}, definitions)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if not node.get("default"):
        node.pop("default", None)
    if node.get("additionalProperties") is True:
        del node["additionalProperties"]
    for keyword in ("items", "additionalProperties"):
        if isinstance(node.get(keyword), dict):
            node[keyword] = _plain(node[keyword], definitions)
    if "properties" in node:
        node["properties"] = {
            name: _plain(each, definitions) for name, each in node["properties"].items()
        }
    return {keyword: value for keyword, value in node.items() if keyword not in _NOISE}
