"""A well-formed call of every action of every tool, derived from the records alone."""

from appium_mcp.toolkit.schema import input_schema
from appium_mcp.tools import TOOLS

OPERATIONS = [(tool, action) for tool in TOOLS for action in tool.operations]

# Only where a value of the right type would not do.
_LIKELY = {
    "proxy": "proxy.example.com:8888",
    "id": "com.example.demo",
    "url": "demo://home",
    "remotePath": "/sdcard/note.txt",
    "payloadBase64": "aGk=",
    "device": "android-0",
    "flow": "- assertVisible: Sign in",
    "steps": [{"tool": "appium_get_window_size"}],
    "actions": [{"type": "none", "id": "idle", "actions": [{"type": "pause", "duration": 1}]}],
}


def label(tool, action):
    return f"{tool.name}.{action}" if action else tool.name


def schema_of(tool, action):
    return input_schema(tool, [action])


def smallest_call(tool, action):
    schema = schema_of(tool, action)
    names = [*schema.get("required", ()), *tool.operations[action].needs]
    return {name: _LIKELY.get(name) or _example(schema["properties"][name]) for name in names}


def _example(schema):
    if "enum" in schema:
        return schema["enum"][0]
    return {
        "string": "text",
        "integer": schema.get("minimum", 1),
        "number": schema.get("minimum", 1),
        "boolean": True,
        "array": [],
        "object": {},
    }[schema["type"]]
