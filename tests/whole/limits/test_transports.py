"""Streams, stdio and the gateway. A count or a wait that is slow to reach is lowered."""

import asyncio
import json
import socket
import sys
from contextlib import AsyncExitStack

import pytest
from aiohttp import ClientSession, web
from aiohttp.test_utils import RawTestServer, TestServer

from appium_mcp.doors.mcp import event_stream, http
from appium_mcp.doors.mcp.stdio import MAX_CALLS_AT_ONCE
from appium_mcp_devices.webdriver import connection
from appium_mcp_gateway import upstream
from tests.cli import shell
from tests.devices.lab.steps import SESSIONS
from tests.gateway.relay import gateway_to
from tests.support import processes
from tests.support.faults import Gate, answer_with, ends_with
from tests.support.lab import inventory_for, simulated_appium, token, until

pytestmark = pytest.mark.promise(24)


async def test_streams_from_all_addresses_together(lab, monkeypatch):
    monkeypatch.setattr(http, "MAX_STREAMS", 5)
    async with AsyncExitStack() as streams:
        opened = [await streams.enter_async_context(lab.http.get(lab.url)) for _ in range(50)]
        assert [each.status for each in opened] == [200] * 5 + [429] * 45


def nearly_full_stream():
    stream, event = event_stream.EventStream(event_stream.KeepAlive(60)), b"x" * 2**20
    for _ in range(event_stream.MAX_UNSENT_BYTES // len(event) - 1):
        stream.send_event("message", event)
    return stream


async def test_events_wait_for_a_reader_who_is_late():
    stream = nearly_full_stream()
    stream.close()

    async def serve(request):
        return await stream.serve(request, {})

    async with RawTestServer(serve) as server, ClientSession() as http:
        events = (await (await http.get(server.make_url("/"))).read()).count(b"event: ")
    assert events == event_stream.MAX_UNSENT_BYTES // 2**20 - 1


async def test_a_stream_that_is_not_read_is_dropped(monkeypatch):
    monkeypatch.setattr(event_stream, "STALLED_SECONDS", 0.1)
    stream, dropped = nearly_full_stream(), asyncio.Event()

    async def serve(request):
        response = await stream.serve(request, {})
        dropped.set()
        return response

    async with RawTestServer(serve) as server:
        with socket.create_connection((server.host, server.port)) as client:
            client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            await until(dropped.is_set)


async def test_a_reply_from_appium_that_does_not_say_its_length(driving, monkeypatch):
    most = 1_000_000
    monkeypatch.setattr(connection, "MAX_REPLY_BYTES", most)

    def of_size(size):
        response = web.Response(body=b'{"value": "PORTRAIT"}'.ljust(size))
        response.enable_chunked_encoding()
        return response

    for size, code in ((most, None), (50 * most, "too_large")):
        answer_with(driving.lab.appium, ends_with("/orientation"), lambda size=size: of_size(size))
        assert (await driving.caller.attempt("appium_orientation", action="get")).code == code


@pytest.mark.slow
async def test_calls_at_once_over_stdio(tmp_path):
    attaching = {"name": SESSIONS, "arguments": {"action": "attach", "sessionId": "unknown"}}
    lines = [
        json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": attaching})
        for number in range(3 * MAX_CALLS_AT_ONCE)
    ]
    async with simulated_appium() as appium:
        (tmp_path / "lab.toml").write_text(inventory_for(appium.url))
        gate = Gate(appium, ends_with("/capabilities"))
        variables = processes.environment(inventory="lab.toml", token=token("first"))
        server = await shell.start("--stdio", **variables)
        finishing = asyncio.create_task(shell.finish(server, "\n".join(lines).encode()))
        try:
            await until(lambda: len(gate.held) >= MAX_CALLS_AT_ONCE, 60)
            await asyncio.sleep(0.2)  # Time for one too many to arrive.
            assert len(gate.held) == MAX_CALLS_AT_ONCE
        finally:
            gate.open()
            ran = await finishing
    assert ran.out.count("not_session_owner") == len(lines)


@pytest.mark.skipif(sys.platform != "linux", reason="a full backlog is silent only on Linux")
async def test_the_gateways_wait_for_a_connection(monkeypatch):
    monkeypatch.setattr(upstream, "CONNECT_SECONDS", 0.2)
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as deaf,
        socket.create_connection(deaf.getsockname()),
    ):
        app = gateway_to(f"http://127.0.0.1:{deaf.getsockname()[1]}")
        async with TestServer(app) as gateway, ClientSession() as http:
            ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            bearer = {"Authorization": f"Bearer {token('first')}"}
            async with http.post(gateway.make_url("/mcp"), json=ping, headers=bearer) as response:
                assert response.status == 503
