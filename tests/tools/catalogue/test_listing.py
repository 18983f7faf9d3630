import json

import pytest

from appium_mcp.tools import TOOLS
from appium_mcp.tools.reference import render
from tests.support.lab import running_lab
from tests.support.programs import ROOT
from tests.tools.catalogue.calls import OPERATIONS, label, smallest_call


def size(tools):
    return len(json.dumps(tools, separators=(",", ":"), ensure_ascii=False))


def schemas_in(schema):
    yield schema
    for each in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from schemas_in(each)


async def test_schemas_are_closed_flat_and_plain(lab):
    tools = await lab.caller_with(None).tools()
    assert len(tools) <= 40
    for tool in tools:
        assert tool["inputSchema"]["additionalProperties"] is False
        assert "authToken" in tool["inputSchema"]["properties"]
        for schema in schemas_in(tool["inputSchema"]):
            assert isinstance(schema["type"], str), tool["name"]
            assert not schema.keys() & {"$ref", "$defs", "anyOf", "oneOf", "allOf", "title"}
            assert all(isinstance(value, str) for value in schema.get("enum", ()))
    assert "authToken" not in json.dumps(await lab.caller().tools())


async def test_the_list_is_cheap_to_carry(lab, tmp_path):
    assert size(await lab.caller_with(None).tools()) <= 32_000
    async with running_lab(tmp_path / "core", toolsets="core") as core:
        tools = await core.caller("admin").tools()
    assert len(tools) <= 12
    assert size(tools) <= 12_000


def test_every_argument_belongs_to_an_action_and_every_action_to_real_arguments():
    for tool in TOOLS:
        declared = {field.alias for field in tool.arguments.model_fields.values()}
        used = {name for each in tool.operations.values() for name in (*each.needs, *each.takes)}
        required = {f.alias for f in tool.arguments.model_fields.values() if f.is_required()}
        assert None in tool.operations or used | required == declared, tool.name


async def test_an_unknown_argument_is_refused_by_name_before_anything_is_sent(driving):
    admin = driving.lab.caller("admin")
    for tool, action in OPERATIONS:
        error = await admin.refused(tool.name, **smallest_call(tool, action) | {"colour": "red"})
        if error["code"] != "not_session_owner":
            assert error["code"] == "invalid_arguments", label(tool, action)
            assert "'colour'" in error["message"]
    assert driving.lab.commands() == []


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("appium_get_page_source", {"session_id": "x"}, "did you mean 'sessionId'"),
        ("appium_gesture", {"action": "tapp"}, "did you mean 'tap'"),
        ("appium_gesture", {}, "'action' must be one of tap"),
        ("appium_gesture", {"action": "back", "x": 1}, "'x' belongs to another action"),
        ("appium_devices", {"action": "get"}, "'device' is required"),
        ("appium_get_page_source", {"sessionId": 7}, "'sessionId' must be a string"),
    ],
)
async def test_a_refusal_says_what_was_meant(lab, tool, arguments, said):
    error = await lab.caller().refused(tool, **arguments)
    assert error["code"] == "invalid_arguments"
    assert said in error["message"]


def test_the_tool_reference_is_current():
    assert (ROOT / "docs" / "tools.md").read_text() == render(TOOLS), "Run `make docs`."


async def test_a_prompt_that_prepares_a_simulator_is_told_what_to_do_instead(lab):
    call = {"name": "prepare_ios_simulator", "arguments": {"udid": "ios-0"}}
    assert "prepare_ios_simulator" not in str(await lab.caller().tools())
    answer = await lab.caller().request("tools/call", call)
    assert "Just create a session" in str(answer)
