"""A tool's JSON schema, flat and plain, because clients drop or garble anything else."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any

from appium_mcp.toolkit.tool import Arguments, Operation, Tool

Schema = dict[str, Any]

SESSION_ID = "sessionId"
OBSERVE = "observe"
ASYNC = "async"
IDEMPOTENCY_KEY = "idempotencyKey"

_SHARED: dict[str, Schema] = {
    SESSION_ID: {"type": "string"},
    OBSERVE: {"type": "boolean", "description": "Also return what changed on screen"},
    ASYNC: {"type": "boolean", "description": "Return a task at once"},
    IDEMPOTENCY_KEY: {
        "type": "string",
        "description": "A retry with this key joins the first call",
    },
}
# Limits that only guard the server are checked, but would cost every agent tokens to read.
_NOISE = frozenset({"title", "$defs", "maxLength", "minLength", "pattern", "maxProperties"})


def shared_arguments(operation: Operation) -> list[str]:
    """The arguments that the dispatcher handles, so that the handler need not."""
    return [
        *([SESSION_ID] if operation.on_session else []),
        *([OBSERVE] if operation.observable else []),
        *([ASYNC, IDEMPOTENCY_KEY] if operation.as_task else []),
    ]


def input_schema(tool: Tool, actions: Collection[str | None] | None = None) -> Schema:
    """The schema of the given actions, or of all."""
    operations = {
        action: operation
        for action, operation in tool.operations.items()
        if actions is None or action in actions
    }
    full = _full_schema(tool.arguments)
    own = _plain(full, full.get("$defs", {}))
    properties: Schema = own.get("properties", {})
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
            properties.setdefault(name, _SHARED[name])
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**schema, "required": required} if required else schema


@lru_cache(maxsize=256)
def _full_schema(model: type[Arguments]) -> Schema:
    return model.model_json_schema()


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
