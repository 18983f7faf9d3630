import resource
from contextlib import AsyncExitStack

import pytest
from aiohttp import ClientSession, web
from aiohttp.test_utils import RawTestServer

from appium_mcp.doors.mcp.event_stream import MAX_UNSENT_BYTES, EventStream, KeepAlive
from appium_mcp.doors.mcp.http import MAX_CALLS_PER_STREAM, MAX_STREAMS_PER_ADDRESS
from appium_mcp_devices.webdriver.connection import MAX_REPLY_BYTES
from appium_mcp_devices.webdriver.replies import MAX_QUOTED_CHARACTERS
from tests.doors.mcp.conftest import Slow
from tests.doors.mcp.test_http import call
from tests.support.faults import answer_with, ends_with, w3c_error
from tests.support.lab import running_lab, until

pytestmark = pytest.mark.promise(24)


async def test_streams_from_one_address(lab):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(4096, hard)), hard))
    async with AsyncExitStack() as streams:
        for _ in range(MAX_STREAMS_PER_ADDRESS):
            assert (await streams.enter_async_context(lab.http.get(lab.url))).status == 200
        async with lab.http.get(lab.url) as response:
            assert response.status == 429
        await lab.caller().call("auth_whoami")

    async def admitted_again():
        async with lab.http.get(lab.url) as response:
            return response.status == 200

    await until(admitted_again)


async def test_calls_on_one_stream(tmp_path):
    slow = Slow()
    async with running_lab(tmp_path, plugins=[slow]) as lab, lab.http.get(lab.url) as stream:
        endpoint = (await stream.content.readuntil(b"\n\n")).split()[-1].decode()
        statuses = []
        for number in range(MAX_CALLS_PER_STREAM * 2):
            async with lab.http.post(lab.origin + endpoint, json=call("slow", number)) as response:
                statuses.append(response.status)
        slow.go.set()
    assert statuses == [202] * MAX_CALLS_PER_STREAM + [429] * MAX_CALLS_PER_STREAM


async def test_events_that_nobody_reads_are_not_kept():
    stream, event = EventStream(KeepAlive(60)), b"x" * 2**20
    for _ in range(MAX_UNSENT_BYTES // len(event) * 10):
        stream.send_event("message", event)

    async def serve(request):
        return await stream.serve(request, {})

    async with RawTestServer(serve) as server, ClientSession() as http:
        assert await (await http.get(server.make_url("/"))).read() == b""


async def test_a_reply_from_appium_past_the_limit_is_not_read(driving):
    headers = {"Content-Length": str(MAX_REPLY_BYTES * 100)}
    oversized = web.Response(body=b"x" * 1000, headers=headers)
    answer_with(driving.lab.appium, ends_with("/source"), lambda: oversized)
    assert (await driving.caller.refused("appium_get_page_source"))["code"] == "too_large"


async def test_a_long_error_from_appium_is_cut(driving):
    answer_with(driving.lab.appium, ends_with("/rect"), lambda: w3c_error(message="x" * 10**7))
    message = (await driving.caller.refused("appium_get_window_size"))["message"]
    assert MAX_QUOTED_CHARACTERS < len(message) < 2 * MAX_QUOTED_CHARACTERS
