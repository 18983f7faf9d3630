import copy

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from appium_mcp_base.bounded_json import MAX_DEPTH
from appium_mcp_base.errors import ConfigError
from appium_mcp_base.http.bodies import MAX_BATCH, MAX_BODY_BYTES
from appium_mcp_gateway.credentials import inject, read_credential
from tests.gateway.relay import BEARER, gateway_to, running_relay, tool_call

PAIR = {"X-Api-Key": "ak_ci", "X-Api-Secret": "a_b"}


@pytest.mark.parametrize(
    ("headers", "credential"),
    [
        ({"Authorization": "Bearer ak_ci_a_b"}, "ak_ci_a_b"),
        ({"authorization": "bearer   st_token "}, "st_token"),
        ({"Authorization": "Bearer ak_ci:a_b"}, "ak_ci:a_b"),
        ({"Authorization": "ak_ci_a_b"}, "ak_ci_a_b"),
        (PAIR, "ak_ci:a_b"),
        ({**PAIR, "Authorization": "Bearer other"}, "ak_ci:a_b"),
        ({"X-Api-Key": "ak_ci", "Authorization": "Bearer other"}, "other"),
        ({"X-Api-Key": "ak_ci_a_b"}, "ak_ci_a_b"),
    ],
)
async def test_each_form_of_header_replaces_the_argument(headers, credential):
    async with running_relay() as relay:
        await relay.post(tool_call(authToken="the client's own", x=1), headers)
    assert relay.messages == [tool_call(authToken=credential, x=1)]
    assert not {"authorization", "x-api-key", "x-api-secret"} & {
        name.lower() for name in relay.requests[0].headers
    }


@pytest.mark.parametrize(
    "headers",
    [{}, {"Authorization": "Bearer "}, {"Authorization": "Basic YTpi"}, {"X-Api-Key": "ak_ci"}],
)
async def test_without_a_usable_header_nothing_is_passed_on(headers):
    async with running_relay() as relay:
        response = await relay.post(tool_call(authToken="ak_ci_secret"), headers)
        answer = await response.json()
        stream = await relay.client.get("/sse", headers=headers)
        assert "Authorization header is missing" in await stream.text()
    assert (response.status, stream.status, relay.requests) == (401, 401, [])
    assert (answer["id"], answer["error"]["data"]["code"]) == (7, "missing_credential")


async def test_the_header_and_the_argument_can_be_renamed():
    async with running_relay(gateway_header="X-Lab-Token", argument="token") as relay:
        assert "X-Lab-Token header" in await (await relay.post()).text()
        await relay.post(headers={"X-Lab-Token": "st_token"})
    assert relay.messages == [tool_call(token="st_token")]
    assert "X-Lab-Token" not in relay.requests[0].headers


async def test_protocol_and_trace_headers_pass():
    passed = {
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": "tools/call",
        "Mcp-Name": "tool",
        "Mcp-Param-Region": "eu",
        "Mcp-Session-Id": "label",
        "Last-Event-ID": "3",
        "Accept": "application/json, text/event-stream",
        "X-Request-Id": "request-1",
        "traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
    }
    async with running_relay() as relay:
        await relay.post(headers={**BEARER, **passed}, path="/mcp")
    [request] = relay.requests
    assert request.path == "/mcp"
    assert {name: request.headers[name] for name in passed} == passed


async def test_headers_that_belong_to_one_connection_stop_at_the_gateway():
    own = {"Connection": "keep-alive, X-Hop", "X-Hop": "1", "Proxy-Connection": "keep-alive"}

    async def answer(_):
        return web.json_response({}, headers=own)

    async with running_relay() as relay:
        relay.answer = answer
        response = await relay.post(headers={**BEARER, **own})
    for headers in (relay.requests[0].headers, response.headers):
        assert "X-Hop" not in headers
        assert "Proxy-Connection" not in headers


@pytest.mark.parametrize(("trust", "address"), [((), "127.0.0.1"), (["127.0.0.0/8"], "192.0.2.2")])
async def test_a_forwarded_address_counts_only_from_a_trusted_proxy(trust, address):
    async with running_relay(trust=trust) as relay:
        await relay.post(headers={**BEARER, "X-Forwarded-For": "192.0.2.1, 192.0.2.2"})
    assert relay.requests[0].headers.getall("X-Forwarded-For") == [address]


def nested(levels):
    return b"[" * levels + b"]" * levels


def padded(size):
    return b'{"method":"ping","pad":"%s"}' % (b"x" * (size - 26))


@pytest.mark.promise(24)
async def test_bodies_are_bounded_at_the_gateway():
    async def endless():
        for _ in range(4):
            yield b" " * MAX_BODY_BYTES

    bodies = [
        (padded(MAX_BODY_BYTES), 200),
        (nested(MAX_DEPTH), 200),
        (b"[%s]" % b",".join([b"{}"] * MAX_BATCH), 200),
        (nested(MAX_DEPTH + 1), 400),
        (nested(200_000), 400),
        (b"[%s]" % b",".join([b"{}"] * 100 * MAX_BATCH), 400),
        (b'{"method": ', 400),
        (b"", 400),
        (padded(MAX_BODY_BYTES + 1), 413),
        (endless(), 413),
    ]

    async def in_one_piece(body):
        yield body

    async with running_relay() as relay:
        for body, status in bodies:
            data = in_one_piece(body) if isinstance(body, bytes) else body
            response = await relay.client.post("/sse", data=data, headers=BEARER)
            assert (response.status, (await response.json())["jsonrpc"]) == (status, "2.0")
    assert len(relay.requests) == 3


names = st.sampled_from(["authToken", "_meta", "arguments", "name", "x"])
values = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner),
    max_leaves=8,
)
messages = values | st.fixed_dictionaries(
    {"method": st.sampled_from(["tools/call", "tools/list", "notifications/cancelled"])},
    optional={"params": values | st.dictionaries(names, st.dictionaries(names, values))},
)


def leaves(value, path=()):
    if not isinstance(value, dict):
        return set() if value is None else {(path, repr(value))}
    return {leaf for name, inner in value.items() for leaf in leaves(inner, (*path, name))}


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(messages, max_size=3))
def test_injection_sets_the_credential_and_changes_nothing_else(batch):
    sent = copy.deepcopy(batch)
    inject(batch, "from the header", "authToken")
    for before, after in zip(sent, batch, strict=True):
        if not (isinstance(before, dict) and "method" in before):
            assert after == before
            continue
        holder = "arguments" if before["method"] == "tools/call" else "_meta"
        places = {("params", holder, "authToken"), ("params", "_meta", "authToken")}
        assert {path[:3] for path, _ in leaves(before) ^ leaves(after)} <= places
        if isinstance(after["params"], dict) and isinstance(after["params"][holder], dict):
            assert after["params"][holder]["authToken"] == "from the header"


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(["authorization", *PAIR]), st.binary(max_size=12)))
def test_any_header_bytes_give_text_that_json_can_carry_or_nothing(raw):
    headers = {name: value.decode(errors="surrogateescape") for name, value in raw.items()}
    credential = read_credential(headers, "authorization")
    assert credential is None or credential.encode()


def test_an_upstream_url_that_cannot_be_read_stops_start_up():
    with pytest.raises(ConfigError, match="--upstream"):
        gateway_to("http://[]@")
