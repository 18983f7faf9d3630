"""What `up` and `call` put up with. Their limits take minutes to reach, so each is lowered."""

import asyncio
import json
import os

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from appium_mcp.cli.quickstart import installation, managed_appium
from appium_mcp.client import connection, transport
from appium_mcp.client.errors import CallFailed
from appium_mcp_base.errors import ConfigError
from appium_mcp_devices.inventory.entries import AppiumServer
from tests.devices.inventory.discovery.scripts import write_script
from tests.support.lab import simulated_appium, until
from tests.support.programs import free_port

pytestmark = pytest.mark.promise(24)

# It ends when its stdin closes, as the real launcher does.
HANGS = "exec cat"


def appium_with(folder, url, *, npm="true", node=HANGS):
    """Whose `npm` and `node` are these lines of shell."""
    write_script(folder / "bin" / "npm", npm)
    write_script(folder / "bin" / "node", f'[ "$1" = --version ] && echo v24.0.0 && exit\n{node}')
    environment = {"PATH": f"{folder / 'bin'}:{os.defpath}", "HOME": str(folder)}
    server = AppiumServer("local", URL(url))
    return managed_appium.ManagedAppium(server, folder, environment)


@pytest.mark.parametrize(
    ("module", "limit", "hanging", "said"),
    [
        (installation, "INSTALL_SECONDS", "npm", "`npm install` took over"),
        (managed_appium, "START_SECONDS", "node", "Appium did not start"),
    ],
    ids=["installing", "starting"],
)
async def test_up_gives_up(tmp_path, monkeypatch, module, limit, hanging, said):
    monkeypatch.setattr(module, limit, 0.2)
    appium = appium_with(tmp_path, f"http://127.0.0.1:{free_port()}", **{hanging: HANGS})
    with pytest.raises(ConfigError, match=said):
        async with appium.running([]):
            pass


async def test_appiums_log(tmp_path, monkeypatch):
    monkeypatch.setattr(managed_appium, "LOG_CHECK_SECONDS", 0.01)
    async with simulated_appium() as answering:
        appium = appium_with(tmp_path, answering.url)
        async with appium.running([]):
            os.truncate(appium.log, managed_appium.MAX_LOG_BYTES)
            await asyncio.sleep(0.1)
            assert appium.log.stat().st_size == managed_appium.MAX_LOG_BYTES
            os.truncate(appium.log, 100 * managed_appium.MAX_LOG_BYTES)
            await until(lambda: appium.log.stat().st_size == 0)


async def tools_from(handler):
    async with RawTestServer(handler) as server:
        return await connection.McpClient({}, str(server.make_url(""))).tools()


@pytest.mark.parametrize(
    ("content_type", "frame"), [("application/json", "%s"), ("text/event-stream", "data: %s\n")]
)
async def test_the_size_of_a_reply(monkeypatch, content_type, frame):
    most = 100_000
    monkeypatch.setattr(transport, "MAX_REPLY_BYTES", most)

    def naming(tool):
        async def reply(_):
            text = frame % json.dumps({"result": {"tools": [tool]}})
            return web.Response(text=text, content_type=content_type)

        return reply

    longest = "z" * (most - 500)
    assert await tools_from(naming(longest)) == [longest]
    with pytest.raises(CallFailed, match=r"http://127\.0\.0\.1"):
        await tools_from(naming(longest * 100))


async def test_silence_instead_of_a_reply(monkeypatch):
    monkeypatch.setattr(transport, "SILENCE_SECONDS", 0.2)

    async def silent(request):
        await until(lambda: request.transport is None)
        return web.Response()

    with pytest.raises(CallFailed, match=r"http://127\.0\.0\.1.*timed out"):
        await tools_from(silent)
