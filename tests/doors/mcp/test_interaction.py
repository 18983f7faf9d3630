"""One conversation, with the official client, on every transport and revision."""

import asyncio
import json
from contextlib import asynccontextmanager

import mcp_types
import pytest
from mcp import Client, ClientSession, MCPError, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.support import processes
from tests.support.callers import Reply
from tests.support.lab import token, until

WAYS = [
    ("http", "2026-07-28"),
    ("http", "2025-11-25"),
    ("http", "2025-06-18"),
    ("http", "2025-03-26"),
    ("sse", "2024-11-05"),
    pytest.param("stdio", "2026-07-28", marks=pytest.mark.slow),
    pytest.param("stdio", "2025-06-18", marks=pytest.mark.slow),
]


@asynccontextmanager
async def connected(lab, transport, revision):
    stdio = StdioServerParameters(
        command=processes.COMMAND[0],
        args=[*processes.COMMAND[1:], "--stdio"],
        env=processes.environment(inventory=lab.server.settings.inventory, home="stdio-home"),
    )
    streams = {
        "http": lambda: streamable_http_client(lab.url),
        "sse": lambda: sse_client(lab.url),
        "stdio": lambda: stdio_client(stdio),
    }[transport]()
    if revision == "2026-07-28":
        async with Client(streams) as client:
            assert client.protocol_version == revision
            yield client.session
        return
    async with streams as (read, write, *_), ClientSession(read, write) as session:
        asked = mcp_types.InitializeRequestParams(
            protocol_version=revision,
            capabilities=mcp_types.ClientCapabilities(),
            client_info=mcp_types.Implementation(name="tests", version="1"),
        )
        request = mcp_types.InitializeRequest(params=asked)
        answer = await session.send_request(request, mcp_types.InitializeResult)
        assert answer.protocol_version == revision
        assert "appium_snapshot" in answer.instructions
        session.adopt(answer)
        await session.send_notification(mcp_types.InitializedNotification())
        yield session


@pytest.mark.parametrize(("transport", "revision"), WAYS)
async def test_a_whole_conversation(lab, transport, revision):
    async with connected(lab, transport, revision) as session:

        async def call(tool, progress=None, **arguments):
            arguments = {"authToken": token("first"), **arguments}
            result = await session.call_tool(tool, arguments, progress_callback=progress)
            return Reply(result.model_dump(by_alias=True, exclude_none=True))

        tools = {tool.name: tool for tool in (await session.list_tools()).tools}
        assert tools["appium_get_text"].annotations.read_only_hint
        assert not tools["appium_gesture"].annotations.read_only_hint

        assert (await call("auth_whoami", authToken=None)).code == "missing_credential"
        assert (await call("auth_whoami", authToken="ak_first_wrong")).code == "invalid_credential"
        whoami = await call("auth_whoami")
        assert whoami.data == json.loads(whoami.text)
        assert whoami.data["subject"] == "first"
        with pytest.raises(MCPError, match="did you mean 'appium_get_text'"):
            await call("appium_gettext")

        created = await call("appium_session_management", action="create", platform="ios")
        assert created.text.startswith("IOS session created successfully with ID: ")
        assert (await call("appium_screenshot")).image["mimeType"].startswith("image/")

        told = []

        async def progress(step, total, message):
            told.append(message)

        queued = asyncio.create_task(
            call(
                "appium_session_management",
                progress,
                action="create",
                platform="ios",
                waitSeconds=60,
            )
        )
        await until(lambda: told)
        assert told == ["Waiting for a device: position 1 in the queue"]
        queued.cancel()

        async def queue_is_empty():
            return (await call("appium_devices", action="list")).data["queue"]["length"] == 0

        await until(queue_is_empty)

        lab.appium.requests.clear()
        waiting = asyncio.create_task(
            call("appium_wait", strategy="accessibility id", selector="never", timeoutMs=30_000)
        )
        await until(lab.commands)
        waiting.cancel()
        async with asyncio.timeout(20):
            tap = await call("appium_gesture", action="tap", x=10, y=10)
        assert not tap.error
        assert "deleted" in (await call("appium_session_management", action="delete")).text
        assert not lab.appium.sessions
