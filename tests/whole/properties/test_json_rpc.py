"""Messages near JSON-RPC on every transport: each request is answered once, and in JSON-RPC."""

import asyncio
import json
import random
import subprocess
from collections import Counter

import pytest
from yarl import URL

from tests.support import processes
from tests.support.callers import ENVELOPE, MODERN, messages_in
from tests.support.lab import token
from tests.support.programs import free_port

MESSAGES = 400
INTERNAL_ERROR = -32603
ODD = [None, True, 0, -1, 1.5, 2**64 - 1, "", "\0\n\u2028", "data: x\n\n", "日本", [], [{}], {}]
METHODS = ["initialize", "ping", "tools/list", "server/discover", "notifications/cancelled", "x"]
VERSIONS = ["2024-11-05", "2025-03-26", "2025-11-25", MODERN, "1999"]


def message(chance, number):
    """A good message, with up to two of its members at any depth dropped or made odd."""
    meta = {"progressToken": number, "traceparent": "00-0-0-0", "authToken": token("first")}
    params = {
        "name": chance.choice(("auth_whoami", "appium_devices", "appium_snapshot")),
        "arguments": {"action": "list"},
        "protocolVersion": chance.choice(VERSIONS),
        "requestId": "unknown",
        "_meta": meta,
    }
    if chance.random() < 0.4:
        meta |= ENVELOPE
    method = chance.choice([*METHODS, *["tools/call"] * 4])
    body = {"jsonrpc": "2.0", "id": f"n{number}", "method": method, "params": params}
    for _ in range(chance.randrange(3)):
        parent = chance.choice((body, params, params, meta, meta))
        name = chance.choice(list(parent))
        parent[name] = chance.choice(ODD)
        if chance.random() < 0.2:
            del parent[name]
    return body


def lines(seed):
    """Each line, with the ids of the requests in it that must be answered."""
    chance = random.Random(seed)
    for number in range(0, 2 * MESSAGES, 2):
        body, kind = message(chance, number), chance.random()
        text = json.dumps(body, ensure_ascii=chance.random() < 0.5).encode()
        if kind < 0.1:
            yield text[: chance.randrange(1, len(text))] + chance.choice((b"", b"\xff")), None, body
        elif kind < 0.25:
            batch = [body, chance.choice([message(chance, number + 1), *ODD])]
            yield json.dumps(batch).encode(), None, body
        else:
            yield text, body["id"] if body.get("id") == f"n{number}" else None, body


def answered(replies):
    """How often each of our ids was."""
    flat = [each for reply in replies for each in (reply if isinstance(reply, list) else [reply])]
    for each in flat:
        assert each["jsonrpc"] == "2.0"
        assert len(each.keys() & {"result", "error", "method"}) == 1
        assert each.get("error", {}).get("code") != INTERNAL_ERROR
        assert "The server failed" not in json.dumps(each)
    ids = Counter(each["id"] for each in flat if str(each.get("id")).startswith("n"))
    assert set(ids.values()) <= {1}
    return ids.keys()


@pytest.fixture(params=["server", pytest.param("gateway", marks=pytest.mark.slow)])
def front(request, lab):
    """The URL, and the headers that it wants."""
    if request.param == "server":
        yield lab.url, {}
    else:
        with processes.server_process("gateway", "--upstream", lab.origin) as gateway:
            yield gateway.url, {"Authorization": f"Bearer {token('first')}"}


async def test_streamable_http(lab, front):
    (url, credential), chance = front, random.Random(0)
    for text, owed, body in lines("streamable"):
        params = body.get("params") if isinstance(body.get("params"), dict) else {}
        headers = {
            "Accept": chance.choice(("application/json, text/event-stream", "*/*")),
            "MCP-Protocol-Version": MODERN if MODERN in str(params.get("_meta")) else "2025-03-26",
            "Mcp-Method": body.get("method") if body.get("method") in METHODS else "tools/call",
            "Mcp-Name": chance.choice((ascii(params.get("name"))[1:-1],) * 5 + ("=?base64?!?=",)),
        }
        if chance.random() < 0.1:
            del headers[chance.choice(list(headers))]
        async with lab.http.post(url, data=text, headers=headers | credential) as response:
            assert response.status < 500, text
            replies = [] if response.status == 202 else [m async for m in messages_in(response)]
        assert owed in answered(replies) or owed is None, text


async def test_legacy_sse(lab, front):
    (url, headers), replies, owed = front, [], set()
    async with lab.http.get(url, headers=headers) as stream:
        opening = await stream.content.readuntil(b"\n\n")
        target = URL(url).join(URL(opening.partition(b"data: ")[2].decode().strip()))
        for text, request_id, _ in lines("legacy"):
            async with lab.http.post(target, data=text, headers=headers) as response:
                assert response.status < 500, text
                if response.status != 202:
                    replies.append(await response.json())
            owed |= {request_id} - {None}
        async with asyncio.timeout(60):
            async for reply in messages_in(stream):
                replies.append(reply)
                if answered(replies) >= owed:
                    break
    assert answered(replies) >= owed


@pytest.mark.slow
def test_stdio():
    sent = list(lines("stdio"))
    server = subprocess.run(
        [*processes.COMMAND, "--stdio"],
        input=b"\n".join(text for text, _, _ in sent),
        env=processes.environment(appium_url=f"http://127.0.0.1:{free_port()}"),
        capture_output=True,
        timeout=60,
        check=True,
    )
    replies = [json.loads(line) for line in server.stdout.splitlines()]
    assert answered(replies) >= {owed for _, owed, _ in sent} - {None}
    assert b"Traceback" not in server.stderr
