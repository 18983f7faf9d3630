"""A script written for appium-mcp finds every name that it uses."""

import re
from pathlib import Path

NAMES = Path(__file__).with_name("appium_mcp_names.txt").read_text()


async def test_every_tool_argument_and_enum_value_is_here(lab):
    ours = {each["name"]: each["inputSchema"] for each in await lab.caller("admin").tools()}
    theirs = re.findall(r"^(\w+)\n((?: .*\n)*)", NAMES, re.MULTILINE)
    assert len(theirs) == 29
    for tool, lines in theirs:
        arguments = re.findall(r"^ +([\w.]+)(!?)=?(.*)", lines, re.MULTILINE)
        for path, _, values in arguments:
            schema = ours[tool]
            for name in path.split("."):
                schema = schema.get("items", schema)["properties"][name]
            assert set(filter(None, values.split("|"))) <= set(schema.get("enum", ())), (tool, path)
        always_sent = {path for path, required, _ in arguments if required}
        assert set(ours[tool].get("required", ())) <= always_sent, tool
