"""Real clients, set up with the configurations that `config` prints."""

import asyncio
import contextlib
import json
import os
import shlex
import subprocess
import tomllib
from typing import get_args

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from appium_mcp.cli import clients
from tests.auth.issuer import running_issuer
from tests.gateway.front import running_front, sign_in, through
from tests.support.lab import token
from tests.support.programs import NODE_PARTS, ROOT, node, node_package, program


def entry(client, url, key):
    return json.loads(clients.client_snippet(client, url, key))["mcpServers"]["appium"]


@pytest.fixture
async def front(tmp_path):
    async with running_front(tmp_path) as front:
        yield front


def test_the_docs_show_what_config_prints(capsys):
    page = (ROOT / "docs" / "agents.md").read_text()
    clients.config("cursor")
    assert f"```json\n{capsys.readouterr().out}```" in page
    assert all(f"| `{client}` |" in page for client in get_args(clients.Client))


def test_a_key_stays_text_in_every_snippet():
    key = "ak_ci_'\"\\$(x) é😀"

    def snippet(client):
        return clients.client_snippet(client, "http://lab.example.com/sse", key)

    desktop = json.loads(snippet("claude-desktop"))["mcpServers"]["appium"]
    assert "--allow-http" in desktop["args"]
    assert {
        desktop["env"]["AUTH_HEADER"],
        json.loads(snippet("vscode"))["servers"]["appium"]["headers"]["Authorization"],
        tomllib.loads(snippet("codex"))["mcp_servers"]["appium"]["http_headers"]["Authorization"],
        shlex.split(snippet("claude-code"))[-1].removeprefix("Authorization: "),
    } == {f"Bearer {key}"}


@pytest.mark.parametrize("mode", ["auto", "legacy", "sse"])
async def test_the_python_client_signs_in(front, mode):
    cursor = entry("cursor", front.url, token("first"))
    async with httpx2.AsyncClient(headers=cursor["headers"]) as http:
        if mode == "sse":
            client = Client(sse_client(cursor["url"], cursor["headers"]))
        else:
            client = Client(streamable_http_client(cursor["url"], http_client=http), mode=mode)
        async with client:
            await sign_in(front.lab, through(client))


@pytest.mark.real
@pytest.mark.parametrize("kind", ["modern", "streamable", "sse"])
async def test_the_typescript_clients_sign_in_as_cursor_is_configured(front, kind):
    node_package("@modelcontextprotocol/client")
    cursor = json.dumps(entry("cursor", front.url, token("first")))
    process = await asyncio.create_subprocess_exec(
        *(node(), NODE_PARTS / "mcp-client.js", kind, cursor),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        limit=2**24,
    )

    async def call(tool, arguments):
        process.stdin.write(json.dumps({"name": tool, "arguments": arguments}).encode() + b"\n")
        return json.loads(await process.stdout.readline())

    try:
        listing = await process.stdout.readline()
        assert b"appium_gesture" in listing
        assert b"authToken" not in listing
        await sign_in(front.lab, call)
        process.stdin.close()
        assert await process.wait() == 0
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def claude_desktop(url, key, folder):
    """npx finds the installed mcp-remote from this folder, and so fetches nothing."""
    node_package("mcp-remote")
    desktop = entry("claude-desktop", url, key)
    apart = {"MCP_REMOTE_CONFIG_DIR": str(folder), "npm_config_offline": "true", "BROWSER": "true"}
    return StdioServerParameters(
        command=program(desktop["command"]),
        args=desktop["args"],
        env={"PATH": os.environ["PATH"], **desktop["env"], **apart},
        cwd=NODE_PARTS,
    )


@pytest.mark.real
async def test_mcp_remote_signs_in_as_claude_desktop_is_configured(front, tmp_path):
    async with Client(claude_desktop(front.url, token("first"), tmp_path), mode="legacy") as client:
        await sign_in(front.lab, through(client))


@pytest.mark.real
@pytest.mark.promise(13)
async def test_mcp_remote_does_not_take_a_refused_key_to_the_issuer(tmp_path):
    async with running_issuer() as issuer, running_front(tmp_path, oauth=[issuer.entry()]) as front:
        with pytest.raises(Exception, match=r"TaskGroup|Connection closed"):
            async with Client(claude_desktop(front.url, "ak_first_x", tmp_path), mode="legacy"):
                pass
    assert "invalid_credential" in {line.get("code") for line in front.lab.audit}
    assert "ak_first" not in repr(issuer.requests)
