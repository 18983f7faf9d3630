"""`join`, as an operator types it."""

import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from appium_mcp_base.urls import is_loopback
from appium_mcp_base.waiting import within
from tests.cli.join.hosts import becomes
from tests.cli.shell import finish, run, start
from tests.support.lab import token
from tests.support.programs import free_port

pytestmark = pytest.mark.slow


async def test_simulated_phones_are_lent_by_a_host_that_listens_only_on_loopback(lab):
    joining = await start(
        "join", lab.url, "--name", "Desk-1", "--simulated", APPIUM_MCP_TOKEN=token("host")
    )
    try:
        await becomes(lab.caller(), "simulated-ios@desk-1", "free", 40)
        await lab.caller().create("ios", device="simulated-ios@desk-1")
        sockets = psutil.Process(joining.pid).net_connections()
        assert all(is_loopback(each.laddr.ip) for each in sockets if each.status == "LISTEN")
    finally:
        joining.terminate()
        ran = await finish(joining)
    assert (ran.status, "as desk-1" in ran.out, "Traceback" in ran.err) == (0, True, False)
    await becomes(lab.caller(), "simulated-android@desk-1", "unavailable")


async def test_each_mistake_ends_it_with_the_cause_and_the_remedy(lab, self_signed):
    async def only_health(request):
        return web.Response(status=200 if request.path == "/health" else 404)

    async with RawTestServer(only_health) as old:
        secure = RawTestServer(only_health)
        await secure.start_server(ssl=self_signed)
        cases = [
            ("phones.example.com", "host", 2, "must be the lab's origin"),
            (lab.origin, None, 2, "Set APPIUM_MCP_TOKEN"),
            (f"http://127.0.0.1:{free_port()}", "host", 1, "Cannot reach"),
            (lab.origin.replace("http", "https"), "host", 1, "does not speak TLS"),
            (secure.make_url("/"), "host", 1, "SSL_CERT_FILE"),
            (old.make_url("/"), "host", 1, "too old"),
            (lab.origin, "absent", 1, "key is not valid"),
            (lab.origin, "first", 1, "--scopes appium:host"),
        ]
        for url, key, status, cause in cases:
            ran = await run("join", url, "--simulated", APPIUM_MCP_TOKEN=key and token(key))
            assert (ran.status, cause in ran.err, "Traceback" in ran.err) == (
                status,
                True,
                False,
            ), ran.err
        await within(secure.close(), 10)
