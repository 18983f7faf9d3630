"""docs/tools.md, generated from the tools' records."""

from collections.abc import Iterator, Sequence

from appium_mcp.toolkit.schema import Schema, input_schema
from appium_mcp.toolkit.tool import Tool
from appium_mcp.tools import TOOLS

_PREFACE = """\
# Tools

`make docs` generates this page from the tools' records. [Results and errors](results.md) describes
what they answer, and [credentials](credentials.md) what each access level requires.

Arguments in **bold** are required. Without the gateway, every tool also takes `authToken`.
"""


def render(tools: Sequence[Tool]) -> str:
    toolsets = dict.fromkeys(name for tool in tools for name in tool.toolsets)
    lines = [_PREFACE, "| toolset | tools |", "|---|---|"]
    for name in toolsets:
        members = (f"[{tool.name}](#{tool.name})" for tool in tools if name in tool.toolsets)
        lines.append(f"| `{name}` | {', '.join(members)} |")
    for tool in tools:
        lines += _section(tool)
    return "\n".join(lines) + "\n"


def _section(tool: Tool) -> Iterator[str]:
    yield f"\n## {tool.name}\n\n{tool.description}\n"
    if None in tool.operations:
        yield f"Access: {tool.operations[None].access}."
    else:
        yield "| action | access | arguments |\n|---|---|---|"
        for action, operation in tool.operations.items():
            schema = input_schema(tool, [action])
            required = (*schema["required"], *operation.needs)
            names = (_name(each, required) for each in schema["properties"] if each != "action")
            mark = ", destructive" if operation.destructive else ""
            yield f"| `{action}` | {operation.access}{mark} | {', '.join(names)} |"
    schema = input_schema(tool)
    arguments = {name: each for name, each in schema["properties"].items() if name != "action"}
    if arguments:
        yield "\n| argument | value | |\n|---|---|---|"
    for name, each in arguments.items():
        meaning = each.get("description", "").replace("|", "\\|")
        yield f"| {_name(name, schema.get('required', ()))} | {_value(each)} | {meaning} |"


def _name(name: str, required: Sequence[str]) -> str:
    return f"**`{name}`**" if name in required else f"`{name}`"


def _value(schema: Schema) -> str:
    kind: str = schema["type"]
    if "enum" in schema:
        kind = ", ".join(f"`{each}`" for each in schema["enum"])
    elif "items" in schema:
        kind = f"array of {_value(schema['items'])}"
    elif "properties" in schema:
        kind = f"`{{{', '.join(schema['properties'])}}}`"
    if "minimum" in schema:
        kind += f" from {schema['minimum']}"
    if "maximum" in schema:
        kind += f" up to {schema['maximum']}"
    return f"{kind}; default `{schema['default']}`" if "default" in schema else kind


if __name__ == "__main__":
    print(render(TOOLS), end="")
