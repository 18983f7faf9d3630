"""Broken set-ups, each with the cause and the remedy that `doctor` names."""

import json
import os
import shlex
import socket
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from aiohttp import web

from appium_mcp.cli.doctor import examine
from appium_mcp.server.sockets import listen, serving
from tests.auth.issuer import running_issuer
from tests.cli.shell import bare_host, run
from tests.devices.inventory.discovery.scripts import write_script
from tests.devices.inventory.discovery.test_formats import apple, devicectl
from tests.support.lab import KEYS, inventory_for, simulated_appium
from tests.support.programs import free_port


class Host:
    """A healthy set-up, for a test to break in one place."""

    def __init__(self, monkeypatch, stack, appium, adb):
        self._monkeypatch, self._stack, self.appium, self.adb = monkeypatch, stack, appium, adb

    def set(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(name, str(value))

    def list(self, inventory):
        Path("inventory.toml").write_text(inventory)
        self.set(APPIUM_MCP_INVENTORY="inventory.toml")

    async def web_server(self, status, tls=None):
        async def answer(_):
            return web.Response(status=status, text="<html>")

        app, listener = web.Application(), listen("127.0.0.1", 0)
        app.router.add_route("*", "/{anything:.*}", answer)
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        await self._stack.enter_async_context(serving(app, listener, tls))
        return address

    async def faults(self, *, offline=False, **flags):
        """Each as one line: status, check, cause and remedy."""
        return [
            f"{each.status} {each.check}: {each.message} {each.remedy or ''}"
            for each in await examine(flags, offline=offline)
            if each.status != "ok"
        ]

    async def has_only(self, *words, **options):
        (fault,) = await self.faults(**options)
        assert all(each in fault for each in words), fault


@pytest.fixture
async def host(monkeypatch, stand_in_adb, tmp_path):
    async with AsyncExitStack() as stack:
        appium = await stack.enter_async_context(simulated_appium())
        host = Host(monkeypatch, stack, appium, stand_in_adb)
        write_script(tmp_path / "bin" / "node", "echo v22.12.0")
        host.set(
            **bare_host(PATH=tmp_path / "bin", APPIUM_MCP_APPIUM_URL=appium.url),
            **dict.fromkeys(("ANDROID_HOME", "ANDROID_SDK_ROOT"), stand_in_adb.android_home),
            JAVA_HOME=tmp_path,
            APPIUM_MCP_AUTH_API_KEYS=json.dumps(KEYS),
        )
        yield host


async def test_a_healthy_host_has_no_fault(host):
    async with running_issuer() as issuer:
        host.set(APPIUM_MCP_AUTH_OAUTH=json.dumps(issuer.introspecting_entry()))
        assert await host.faults() == []


@pytest.mark.slow
async def test_the_command_exits_with_1_on_a_failure(host):
    healthy = await run("doctor", "--json", **os.environ)
    checks = {each["check"] for each in healthy.json}
    assert healthy.status == 0
    assert {"settings", "store", "keys", "appium appium", "device stand-in-oid0"} <= checks
    host.adb.states["android-0"] = "offline"
    broken = await run("doctor", **os.environ)
    assert (broken.status, "adb reconnect offline" in broken.out) == (1, True)


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("APPIUM_MCP_IDLE_TIMEOUT_MS", "soon", ["failed", "IDLE_TIMEOUT_MS", "integer"]),
        ("APPIUM_MCP_INVENTROY", "a.toml", ["is ignored", "Name it APPIUM_MCP_INVENTORY"]),
        ("APPIUM_MCP_INVENTORY", "absent.toml", ["failed", "absent.toml cannot be read"]),
        ("APPIUM_MCP_AUTH_TOOL_SCOPES", '{"appium_snapshoot": "a"}', ["mean appium_snapshot?"]),
        ("APPIUM_MCP_AUTH_API_KEYS", "", ["failed keys", "No usable credential", "keygen --save"]),
        ("ANDROID_HOME", "elsewhere", ["no platform-tools/adb", "Set it to the SDK"]),
        ("JAVA_HOME", "", ["with Java", "Install a JDK"]),
    ],
)
async def test_a_wrong_variable(variable, value, words, host):
    host.set(**{variable: value})
    await host.has_only(*words)


async def test_a_broken_env_file(host):
    Path(".env").write_text("A=1\nno equals sign\n")
    await host.has_only("line 2", "NAME=value")


async def test_a_state_folder_that_is_a_file(host):
    Path("file").touch()
    host.set(APPIUM_MCP_HOME="file/home")
    await host.has_only("failed store", "cannot be made", "APPIUM_MCP_HOME")


async def test_redis_is_down(host):
    host.set(APPIUM_MCP_STORE=f"redis://:s3cret@127.0.0.1:{free_port()}")
    (fault,) = await host.faults()
    assert "Check that Redis runs" in fault
    assert "s3cret" not in fault


async def test_appium_is_down(host):
    host.set(APPIUM_MCP_APPIUM_URL=f"http://127.0.0.1:{free_port()}")
    await host.has_only("failed appium", "Nothing listens", "Start Appium")


async def test_appium_hangs(host):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host.set(APPIUM_MCP_APPIUM_URL=f"http://127.0.0.1:{silent.getsockname()[1]}")
        await host.has_only("gave no answer", "Restart Appium")


async def test_the_path_of_appium_1(host):
    host.set(APPIUM_MCP_APPIUM_URL=f"{host.appium.url}/wd/hub")
    await host.has_only("serves another path", "Take /wd/hub off")


@pytest.mark.parametrize(
    ("scheme", "status", "words"),
    [
        ("http://", 200, ["not a working Appium", "Stop that program"]),
        ("http://ci-bot:s3cret@", 401, ["refuses the login", "Correct the user and password"]),
        ("https://", 200, ["does not speak TLS", "Use http://"]),
    ],
)
async def test_something_else_answers(scheme, status, words, host):
    host.set(APPIUM_MCP_APPIUM_URL=scheme + await host.web_server(status))
    await host.has_only(*words)
    assert "s3cret" not in str(await host.faults())


async def test_a_certificate_is_not_trusted(self_signed, host):
    host.set(APPIUM_MCP_APPIUM_URL=f"https://{await host.web_server(200, self_signed)}")
    await host.has_only("is not trusted (self", "ca_file")


async def test_a_remote_appium_would_get_loopback_links(host):
    host.list(inventory_for("http://lab.invalid:4723"))
    await host.has_only("lab.invalid would be sent", "APPIUM_MCP_PUBLIC_URL", offline=True)
    host.set(APPIUM_MCP_PUBLIC_URL="https://phones.invalid")
    assert await host.faults(offline=True) == []


async def test_an_unauthorized_phone(host):
    host.adb.states["android-1"] = "unauthorized"
    await host.has_only("failed device", "not authorized", "Allow USB debugging")


async def test_no_phone(host):
    host.adb.states.clear()
    await host.has_only("No phone was found", "USB debugging")


async def test_adb_fails(host):
    host.adb.devices_output = "error: protocol fault"
    assert "`adb devices -l` printed no list of devices. Run that" in (await host.faults())[0]


async def test_a_listed_phone_is_not_attached(host):
    host.list(inventory_for(host.appium.url, {"android-0": "android", "android-9": "android"}))
    await host.has_only("udid android-9", "appium-mcp-auth discover")


async def test_a_hook_has_no_program(host):
    hooks = {"android-0": 'hooks = { restart = ["power-cycle", "{udid}"] }'}
    host.list(inventory_for(host.appium.url, {"android-0": "android"}, hooks))
    await host.has_only("restart hook runs power-cycle", "full path")


async def test_node_is_old(host, tmp_path):
    write_script(tmp_path / "bin" / "node", "echo v18.19.0")
    await host.has_only("Node.js v18.19.0", "Install Node.js")


async def test_an_issuer_has_no_keys(host):
    issuer = {"issuer": f"http://{await host.web_server(404)}", "audience": "phones"}
    host.set(APPIUM_MCP_AUTH_OAUTH=json.dumps(issuer))
    await host.has_only("failed issuer", "answered HTTP 404", "`jwksUri`")


async def test_an_issuer_refuses_the_client(host):
    url = f"http://{await host.web_server(401)}"
    introspection = {"url": url, "clientId": "phones", "clientSecret": "wrong"}
    issuer = {"issuer": url, "audience": "phones", "introspection": introspection}
    host.set(APPIUM_MCP_AUTH_OAUTH=json.dumps(issuer))
    await host.has_only("refuses this client", "clientSecret")


async def test_an_iphone_on_a_mac_without_ffmpeg(host, tmp_path):
    listing = shlex.quote(devicectl(apple("00008130-000A1B2C3D4E801C")))
    write_script(
        tmp_path / "bin" / "xcrun",
        f"""[ $1 = simctl ] && echo '{{"devices": {{}}}}' || echo {listing} > "$6" """,
    )
    await host.has_only("warning ffmpeg", "brew install ffmpeg")
    write_script(tmp_path / "bin" / "ffmpeg", "true")
    assert await host.faults() == []
