"""A client that reads slowly or never holds up nobody, and not even its own session."""

import asyncio
import json
import socket
from contextlib import closing

import psutil
import pytest
from yarl import URL

from appium_mcp.server.sockets import UNREAD_SECONDS, listen
from tests.support.callers import modern_request
from tests.support.processes import server_process
from tests.tools.device.conftest import upload

pytestmark = pytest.mark.promise(21, 24)
MB = 2**20


async def send_and_never_read(url, method, headers=None, body=b""):
    url, loop, client = URL(url), asyncio.get_running_loop(), socket.socket()
    client.setblocking(False)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    await loop.sock_connect(client, (url.host, url.port))
    fields = {**(headers or {}), "Host": url.authority, "Content-Length": len(body)}
    lines = [f"{method} {url.raw_path} HTTP/1.1", *(f"{k}: {v}" for k, v in fields.items())]
    await loop.sock_sendall(client, "\r\n".join([*lines, "", ""]).encode() + body)
    assert (await loop.sock_recv(client, 12)) == b"HTTP/1.1 200"
    return closing(client)


async def test_an_unread_reply_does_not_hold_the_session(driving):
    caller, driving.phone.clipboard = driving.caller, "x" * 250_000
    steps = [{"tool": "appium_mobile_clipboard", "arguments": {"action": "get"}}] * 20
    arguments = {"steps": steps, "authToken": caller.token}
    body, headers = modern_request("tools/call", {"name": "appium_batch", "arguments": arguments})
    with await send_and_never_read(caller.url, "POST", headers, json.dumps(body).encode()):
        await caller.call("appium_get_window_size")
        await caller.delete(driving.session_id)
        assert not driving.lab.appium.sessions


@pytest.mark.slow
async def test_the_gateway_does_not_buffer_for_a_slow_reader(lab):
    caller, data = lab.caller(), bytes(range(256)) * (64 * MB // 256)
    artifact = await upload(caller, "video.mp4", data)
    link = (await caller.call("appium_artifacts", action="get", artifactId=artifact)).data
    with server_process("gateway", "--upstream", lab.origin) as gateway:
        url = URL(link["downloadUrl"]).with_port(gateway.port)
        memory = psutil.Process(gateway.pid).memory_info
        async with lab.http.get(url.with_path("/ready")):
            before = memory().rss
        with await send_and_never_read(url, "GET"):
            async with lab.http.get(url) as slowly:
                received = bytearray()
                for _ in range(20):
                    received += await slowly.content.read(1024)
                    await asyncio.sleep(0.02)
                assert memory().rss - before < len(data) / 4
                assert received + await slowly.content.read() == data


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="only Linux has the limit")
async def test_a_client_that_never_reads_is_dropped():
    option = socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT
    with listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        served, _ = listener.accept()
        with served:
            assert served.getsockopt(*option) == UNREAD_SECONDS * 1000
            served.setsockopt(*option, 200)
            served.settimeout(20)
            with pytest.raises(TimeoutError, match="Connection timed out"):
                served.sendall(bytes(64 * MB))
