"""The rules of Streamable HTTP that a well-behaved client never exercises."""

import asyncio
import base64
import io
import json

import pytest
from aiohttp.test_utils import RawTestServer
from mcp_types.methods import validate_server_result

from appium_mcp.doors.mcp.http import HttpTransport
from appium_mcp_base.http.bodies import MAX_BATCH, MAX_BODY_BYTES
from appium_mcp_base.http.edge import Edge
from tests.support.callers import MODERN, messages_in, modern_request
from tests.support.lab import running_lab, token

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
LABEL = {"Mcp-Session-Id": "ab" * 16, "Accept": "application/json, text/event-stream"}


def call(tool="auth_whoami", request_id=1, caller="first"):
    params = {"name": tool, "arguments": {"authToken": token(caller)}}
    return {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": params}


def cancellation(caller=None):
    params = {"requestId": 1, **({"_meta": {"authToken": token(caller)}} if caller else {})}
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}


async def post(lab, body, headers=None):
    data = io.BytesIO(body if isinstance(body, bytes) else json.dumps(body).encode())
    async with lab.http.post(lab.url, data=data, headers=headers) as response:
        return response.status, json.loads(await response.text() or "null")


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b"{broken", 400, -32700),
        (b"", 400, -32700),
        (b'"\\ud800"', 400, -32700),
        (b"[" * 5000 + b"]" * 5000, 400, -32700),
        (b"[" * 100 + b"]" * 100, 400, -32600),
        (b"[]", 400, -32600),
        (b"7", 400, -32600),
        ({"jsonrpc": "1.0", "id": 1, "method": "ping"}, 400, -32600),
        ({"jsonrpc": "2.0", "id": None, "method": "ping"}, 400, -32600),
        ({"jsonrpc": "2.0", "id": 1, "method": "ping", "params": [1]}, 400, -32602),
        ({"jsonrpc": "2.0", "id": 1, "method": "resources/list"}, 200, -32601),
        ({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {}}, 200, -32602),
        ({**call(), "method": "tools/list", "params": {"cursor": "next"}}, 200, -32602),
        ({"jsonrpc": "2.0", "method": "notifications/initialized", "params": [1]}, 400, -32602),
    ],
    ids=lambda value: str(value)[:40],
)
async def test_a_bad_message_gets_its_code(lab, body, status, code):
    got, reply = await post(lab, body)
    assert (got, reply["error"]["code"]) == (status, code)


@pytest.mark.parametrize(
    ("method", "header_changes", "meta_changes", "status", "code"),
    [
        ("tools/call", {"Mcp-Name": "other"}, {}, 400, -32020),
        ("tools/call", {"Mcp-Name": None}, {}, 400, -32020),
        ("tools/call", {"Mcp-Name": "=?base64?!?="}, {}, 400, -32020),
        ("tools/call", {"Mcp-Method": "TOOLS/CALL"}, {}, 400, -32020),
        ("tools/call", {"MCP-Protocol-Version": "2025-11-25"}, {}, 400, -32020),
        ("tools/call", {"MCP-Protocol-Version": "2099"}, {VERSION_KEY: "2099"}, 400, -32022),
        ("tools/call", {}, {VERSION_KEY: None}, 400, -32602),
        ("tools/call", {}, {"io.modelcontextprotocol/clientCapabilities": None}, 400, -32602),
        ("ping", {}, {}, 404, -32601),
        ("initialize", {}, {}, 404, -32601),
    ],
)
async def test_a_modern_request_is_checked(lab, method, header_changes, meta_changes, status, code):
    body, headers = modern_request(method, {"name": "auth_whoami", "_meta": meta_changes})
    headers = {name: value for name, value in (headers | header_changes).items() if value}
    got, reply = await post(lab, body, headers)
    assert (got, reply["error"]["code"]) == (status, code)


async def test_a_name_may_come_in_base64(lab):
    body, headers = modern_request("tools/call", call()["params"])
    headers["Mcp-Name"] = f"=?base64?{base64.b64encode(b'auth_whoami').decode()}?="
    assert (await post(lab, body, headers))[1]["result"]["structuredContent"]["subject"] == "first"


async def test_results_fit_the_official_models(lab):
    caller = lab.caller()
    await caller.create()
    for method, params in [
        ("server/discover", None),
        ("tools/list", None),
        ("tools/call", {"name": "appium_screenshot", "arguments": {}}),
        ("tools/call", {"name": "appium_devices", "arguments": {"action": "list"}}),
        ("tools/call", {"name": "appium_get_text", "arguments": {"bogus": 1}}),
    ]:
        result = (await caller.request(method, params))["result"]
        validate_server_result(method, MODERN, result)
        assert result["resultType"] == "complete"


@pytest.mark.parametrize("asked", [MODERN, "1999-01-01", None])
async def test_initialize_offers_the_newest_revision_that_has_it(lab, asked):
    request = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "initialize",
        "params": {"protocolVersion": asked},
    }
    assert (await post(lab, request))[1]["result"]["protocolVersion"] == "2025-11-25"


async def test_each_message_of_a_batch_is_authorised_by_itself(lab):
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    _, replies = await post(lab, [call(), notification, call(request_id=2, caller="nobody"), 7])
    assert [each["id"] for each in replies] == [1, 2, None]
    assert [each["result"].get("isError", False) for each in replies[:2]] == [False, True]
    assert await post(lab, [notification]) == (202, None)
    assert [each["id"] for each in (await post(lab, [call(), cancellation("nobody")]))[1]] == [1]
    assert (await post(lab, [call()], {"MCP-Protocol-Version": "2025-06-18"}))[0] == 400
    assert (await post(lab, [{"jsonrpc": "2.0", "id": 1, "method": "initialize"}]))[0] == 400


@pytest.mark.promise(24)
async def test_bodies_and_batches_have_limits(lab):
    padded = json.dumps(call()).encode().ljust(MAX_BODY_BYTES)
    assert (await post(lab, padded))[0] == 200
    assert (await post(lab, padded + b" "))[0] == 413
    assert len((await post(lab, [call(request_id=n) for n in range(MAX_BATCH)]))[1]) == MAX_BATCH
    assert (await post(lab, [call()] * (MAX_BATCH * 100)))[0] == 400


@pytest.mark.parametrize(
    ("method", "headers"),
    [("GET", {"MCP-Protocol-Version": "2025-11-25"}), ("GET", LABEL), ("DELETE", LABEL)],
)
async def test_there_is_no_stream_to_get_and_no_session_to_delete(lab, method, headers):
    async with lab.http.request(method, lab.url, headers=headers) as response:
        assert response.status == 405


async def test_the_other_routes(lab):
    expected = {"/health": 200, "/ready": 200, "/.well-known/oauth-protected-resource": 404}
    for path, status in expected.items():
        async with lab.http.get(lab.origin + path) as response:
            assert (response.status, response.content_type) == (status, "application/json")
    async with lab.http.post(lab.origin + "/mcp", json=call()) as response:
        assert "result" in await response.json()


@pytest.mark.promise(17)
@pytest.mark.parametrize("method", ["POST", "GET"])
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://[]@"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Origin": "https://ide.example"}, 200),
        ({"Host": "phones.example", "Origin": "https://phones.example"}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "127.0.0.1", "Origin": "http://127.0.0.1"}, 200),
        ({"Host": "[::1]", "Origin": "https://[::1]"}, 200),
        ({"Host": "127.0.0.1", "Origin": "http://127.0.0.1:9"}, 403),
    ],
)
async def test_origin_and_host(tmp_path, method, headers, status):
    allowed = {"public_url": "https://phones.example", "allow_origin": "https://ide.example"}
    body = call() if method == "POST" else None
    async with (
        running_lab(tmp_path, **allowed) as lab,
        lab.http.request(method, lab.url, json=body, headers=headers) as response,
    ):
        assert response.status == status


async def test_a_long_call_is_kept_alive(lab, slow):
    async with lab.http.post(lab.url, json=call("slow"), headers=LABEL) as response:
        assert response.headers["X-Accel-Buffering"] == "no"
        for _ in range(2):
            assert await response.content.readuntil(b"\n\n") == b": keep-alive\n\n"
        slow.go.set()
        (reply,) = [each async for each in messages_in(response)]
    assert reply["result"]["content"][0]["text"] == "done"


async def test_a_disconnect_cancels_a_modern_call_and_is_audited(lab, slow):
    calling = asyncio.create_task(lab.caller().call("slow"))
    await slow.started.wait()
    calling.cancel()
    await slow.cancelled.wait()
    await lab.caller().call("auth_whoami")
    assert lab.audit[0]["code"] == "cancelled"


async def test_a_disconnect_does_not_cancel_an_older_call(lab, slow):
    async with lab.http.post(lab.url, json=call("slow"), headers=LABEL) as response:
        response.close()
    await lab.caller().call("auth_whoami")
    slow.go.set()
    await slow.finished.wait()
    assert not slow.cancelled.is_set()


@pytest.mark.promise(6)
async def test_only_its_sender_can_cancel_a_call(lab, slow):
    calling = asyncio.create_task(post(lab, call("slow"), {"Mcp-Session-Id": "ab" * 16}))
    await slow.started.wait()
    for body, headers in [
        (cancellation("second"), LABEL),
        (cancellation(), {}),
        (cancellation(), {"Mcp-Session-Id": "cd" * 16}),
    ]:
        assert await post(lab, body, headers) == (202, None)
    assert (await post(lab, cancellation("nobody"), LABEL))[0] == 400
    assert not slow.cancelled.is_set()
    await post(lab, cancellation("first"), LABEL)
    assert await calling == (200, None)
    assert slow.cancelled.is_set()


@pytest.mark.parametrize("streaming", [False, True])
async def test_a_call_that_outlasts_a_stop_is_told_so(lab, slow, streaming):
    body = call("slow")
    body["params"]["_meta"] = {"progressToken": 1} if streaming else {}
    headers = LABEL if streaming else None
    transport = HttpTransport(lab.server.methods, Edge("127.0.0.1"))
    async with RawTestServer(transport.handle) as server:
        posting = lab.http.post(server.make_url("/"), json=body, headers=headers)
        calling = asyncio.create_task(posting)
        await (calling if streaming else slow.started.wait())
        await transport.drain(0)
        *_, reply = [each async for each in messages_in(await calling)]
    error = reply["error"]["data"]
    assert (reply["id"], error["code"], error["retryable"]) == (1, "unavailable", False)


async def test_progress_needs_a_string_or_an_integer_as_its_token(lab, slow):
    body = call("slow")
    body["params"]["_meta"] = {"progressToken": True}
    async with lab.http.post(lab.url, json=body, headers=LABEL) as response:
        slow.go.set()
        assert [each.get("id") async for each in messages_in(response)] == [1]


@pytest.mark.promise(6)
async def test_a_legacy_stream_takes_messages_from_one_caller(lab):
    async with lab.http.get(lab.url) as stream:
        endpoint = (await stream.content.readuntil(b"\n\n")).split()[-1].decode()

        async def status(body, path=endpoint):
            async with lab.http.post(lab.origin + path, json=body) as response:
                return response.status, await response.text()

        assert (await status(call()))[0] == 202
        foreign = await status(call(caller="second", request_id=2))
        assert foreign == await status(call(), "/sse?sessionId=unknown")
        assert foreign[0] == 404
        await status(call(request_id=3))
        replies = messages_in(stream)
        assert [(await anext(replies))["id"] for _ in range(2)] == [1, 3]


async def test_one_request_id_joins_the_reply_and_the_audit_line(lab):
    for offered, kept in [("job-1234-step-5", True), ("not <an> id", False)]:
        async with lab.http.post(
            lab.url, json=call(), headers={"X-Request-Id": offered}
        ) as response:
            request_id = response.headers["X-Request-Id"]
            assert (await response.json())["result"]["_meta"]["requestId"] == request_id
        assert lab.audit[-1]["requestId"] == request_id
        assert (request_id == offered) == kept
