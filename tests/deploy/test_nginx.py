"""deploy/nginx.conf in a real nginx, before two replicas that are started as Compose does."""

import asyncio
import base64
import json
import ssl
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import pytest
import yaml
from yarl import URL

from tests.doors.webdriver.client import Suite
from tests.support import programs
from tests.support.callers import Caller, messages_in
from tests.support.faults import Gate, is_create
from tests.support.lab import inventory_for, simulated_appium, token, until
from tests.support.processes import server_process
from tests.tools.device.conftest import download, upload

pytestmark = pytest.mark.real

DEPLOY = programs.ROOT / "deploy"
MB = 2**20


@dataclass
class Deployed:
    origin: URL
    http: aiohttp.ClientSession
    appium: object
    replicas: list
    folder: Path

    def caller(self, name):
        return Caller(self.http, self.origin / "sse", token(name), by_header=True)


def nginx_command(folder, changes):
    site = (DEPLOY / "nginx.conf").read_text()
    for shipped, here in changes.items():
        assert shipped in site
        site = site.replace(shipped, str(here))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/error.log warn;"
        f"events {{}} http {{ access_log off; {paths}\n{site} }}"
    )
    return [programs.program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]


@pytest.fixture
async def deployed(tmp_path, redis_server, certificate):
    port, inventory = programs.free_port(), tmp_path / "inventory.toml"
    origin = URL(f"https://127.0.0.1:{port}")
    compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
    proxy = compose["services"]["nginx"]["networks"]["front"]["ipv4_address"]
    command = [
        word.replace(proxy, "127.0.0.1").replace("0.0.0.0", "127.0.0.1")
        for word in compose["services"]["replica-1"]["command"]
    ]
    settings = {"public_url": origin, "store": redis_server.url, "inventory": inventory}
    trusting = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=certificate[0]))
    async with simulated_appium() as appium, aiohttp.ClientSession(connector=trusting) as http:
        inventory.write_text(inventory_for(appium.url))
        with ExitStack() as stack:
            replicas = [
                stack.enter_context(server_process(*command, "--upstream-port=0", **settings))
                for _ in range(2)
            ]
            changes = {
                "listen 443": f"listen 127.0.0.1:{port}",
                "replica-1:8080": f"127.0.0.1:{replicas[0].port}",
                "replica-2:8080": f"127.0.0.1:{replicas[1].port}",
                "/etc/nginx/tls/certificate.pem": certificate[0],
                "/etc/nginx/tls/key.pem": certificate[1],
                "/var/log/nginx": tmp_path,
            }
            nginx = nginx_command(tmp_path, changes)
            stack.enter_context(programs.running(nginx, port=port, log=tmp_path / "error.log"))
            yield Deployed(origin, http, appium, replicas, tmp_path)


async def progress_arrives_before_the_answer(deployed):
    caller, gate = deployed.caller("first"), Gate(deployed.appium, is_create)
    creating = asyncio.create_task(caller.create())
    await until(lambda: caller.progress)
    gate.open()
    await creating


async def calls_are_spread_over_the_replicas(deployed):
    for _ in range(40):
        await deployed.caller("first").call("appium_get_window_size")
    log = (deployed.folder / "access.log").read_text()
    assert all(f":{replica.port} " in log for replica in deployed.replicas)


async def a_legacy_stream_gets_every_answer(deployed):
    http, headers = deployed.http, {"Authorization": f"Bearer {token('second')}"}
    async with http.get(deployed.origin / "sse", headers=headers) as stream:
        opening = await stream.content.readuntil(b"\n\n")
        target = deployed.origin.join(URL(opening.partition(b"data: ")[2].decode().strip()))
        answers = messages_in(stream)
        for number in range(20):
            ping = {"jsonrpc": "2.0", "id": number, "method": "ping"}
            async with http.post(target, json=ping, headers=headers) as response:
                assert response.status == 202
            assert (await anext(answers))["id"] == number


async def a_long_token_reaches_the_gateway(deployed):
    headers = {"Authorization": "Bearer " + "x" * 12_000}
    ping = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"})
    async with deployed.http.post(deployed.origin / "sse", data=ping, headers=headers) as response:
        assert response.status == 401


async def a_large_file_goes_up_and_comes_down(deployed):
    """Returns its link."""
    caller, data = deployed.caller("first"), bytes(range(256)) * (20 * MB // 256)
    artifact = await upload(caller, "shop.apk", data)
    link = (await caller.call("appium_artifacts", action="get", artifactId=artifact)).data
    assert await download(caller, link["downloadUrl"]) == data
    return link["downloadUrl"]


async def a_suite_pushes_a_large_file(deployed):
    """By a key and by a link, which it returns."""
    made = await deployed.caller("tester").call("appium_devices", action="webdriver_link")
    by_key = Suite.of(deployed, "tester", str(deployed.origin / "wd/hub"))
    by_link = Suite.of(deployed, None, made.data["url"])
    await by_key.start()
    by_link.session_id, data = by_key.session_id, bytes(12 * MB)
    for name, suite in {"/sdcard/key": by_key, "/sdcard/link": by_link}.items():
        body = {"path": name, "data": base64.b64encode(data).decode()}
        await suite.command("POST", "appium/device/push_file", body)
        assert deployed.appium.sessions[suite.session_id].phone.files[name] == data
    return by_link.base


@pytest.mark.promise(14, 20)
async def test_everything_passes_through_and_no_link_is_logged(deployed):
    """One test, since the set-up takes longer than all that is tried on it."""
    await progress_arrives_before_the_answer(deployed)
    await calls_are_spread_over_the_replicas(deployed)
    await a_legacy_stream_gets_every_answer(deployed)
    await a_long_token_reaches_the_gateway(deployed)
    link = await a_large_file_goes_up_and_comes_down(deployed)
    webdriver_link = await a_suite_pushes_a_large_file(deployed)

    programs.kill(deployed.replicas[0])
    for _ in range(10):
        await deployed.caller("first").call("appium_get_window_size")
    programs.kill(deployed.replicas[1])
    async with deployed.http.get(link) as response:
        assert response.status == 502

    access, errors = (deployed.folder / name for name in ("access.log", "error.log"))
    await until(lambda: '"GET /links/download/" 502' in access.read_text())
    assert '"PUT /links/upload/" 201' in access.read_text()
    for each in (link, webdriver_link):
        assert URL(each).parts[3] not in access.read_text() + errors.read_text()
