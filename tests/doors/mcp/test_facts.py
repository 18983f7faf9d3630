"""A result's facts go to the programs that ask for them, and never to a model."""

import asyncio

import pytest

from appium_mcp.client import CallFailed, Lab
from appium_mcp.client.connection import Reply
from tests.support.lab import token


async def test_only_a_caller_that_asks_is_given_the_facts(lab):
    agent = lab.caller("first")
    session_id = await agent.create()
    call = {"name": "appium_get_window_size", "arguments": {}}
    unasked = (await agent.request("tools/call", call))["result"]
    assert "structuredContent" not in unasked and "appiumFacts" not in unasked["_meta"]

    client = Lab(lab.url, token("first"))
    asked = await asyncio.to_thread(client.call, call["name"], sessionId=session_id)
    assert asked.text == unasked["content"][0]["text"] and not asked.data
    assert asked.text == "Width: {width}, Height: {height}".format_map(asked.facts)


async def test_a_failure_tells_its_cause_apart_from_its_next_step(lab):
    client = Lab(lab.url, token("first"))
    with pytest.raises(CallFailed) as failed:
        await asyncio.to_thread(client.call, "appium_snapshot", sessionId="nobodys")
    cause, message = failed.value.cause, failed.value.message
    assert message == f"{cause} List yours with appium_session_management."


def test_a_lab_that_tells_no_facts_is_not_taken_to_have_none():
    with pytest.raises(CallFailed, match="older than this client"):
        _ = Reply.of({"content": [{"type": "text", "text": "Done."}]}).facts
