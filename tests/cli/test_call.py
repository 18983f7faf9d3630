"""`call`, `tools` and `upload`, as processes, against a server in the test's own."""

import asyncio
import signal
import sys
from functools import partial
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from PIL import Image

from appium_mcp.client import transport
from appium_mcp.client.connection import McpClient
from appium_mcp_devices.simulated.demo import demo_builds
from tests.cli.join.hosts import Wire
from tests.cli.shell import finish, run, start
from tests.standins.apps import app_file
from tests.support.lab import running_lab, token, until
from tests.support.processes import server_process
from tests.support.programs import ROOT, free_port, program

pytestmark = pytest.mark.slow

USERNAME = ("strategy=accessibility id", "selector=username")
PASSWORD = ("strategy=accessibility id", "selector=password")


def client(lab, name="bot", **more):
    return {"APPIUM_MCP_URL": lab.url, "APPIUM_MCP_TOKEN": token(name), **more}


@pytest.fixture
async def holding(lab):
    """A service's variables, with its session, and the phone."""
    session_id = await lab.caller("bot").create("android")
    return client(lab, APPIUM_MCP_SESSION=session_id), lab.appium.sessions[session_id].phone


async def test_text_that_looks_like_a_number_reaches_the_phone_as_typed(holding):
    variables, phone = holding
    ran = await run("call", "appium_set_value", *USERNAME, "text=007", "clear=true", **variables)
    assert (ran.status, phone.app.username) == (0, "007")


async def test_a_secret_comes_from_a_variable_or_from_stdin(holding):
    variables, phone = holding
    typing = ("call", "appium_set_value", *PASSWORD, "clear=true")
    await run(*typing, "--from-env", "text=SECRET", SECRET=" pass word ", **variables)
    assert phone.app.password == " pass word "
    await run(*typing, "--from-file", "text=-", stdin=b"\xef\xbb\xbfs3cret\r\n", **variables)
    assert phone.app.password == "s3cret"


async def test_a_session_that_has_ended_does_not_hinder_a_create(lab):
    creating = ("call", "appium_session_management", "action=create", "platform=ios")
    ran = await run(*creating, "--field", "sessionId", **client(lab, APPIUM_MCP_SESSION="gone"))
    assert ran.out.split() == list(lab.appium.sessions)


async def test_people_get_a_table_and_scripts_get_json(lab):
    listing = ("call", "appium_devices", "action=list")
    rows = [line.split() for line in (await run(*listing, **client(lab))).out.splitlines()]
    assert rows[0][:4] == ["name", "platform", "udid", "state"]
    assert rows[3][:2] == ["ios-0", "ios"]
    assert (await run(*listing, "--json", **client(lab))).json["devices"][2]["name"] == "ios-0"


async def test_screenshots_are_saved_and_replace_no_file(holding):
    Path("screenshot-1.png").write_text("mine")
    Path("screenshot-1.jpg").write_text("mine")
    saved = (await run("call", "appium_screenshot", "--json", **holding[0])).json["image"]
    assert Path(saved).stem == "screenshot-2"
    with Image.open(saved) as picture:
        assert picture.height > picture.width


async def test_text_on_the_screen_cannot_act_on_the_terminal(holding):
    variables, phone = holding
    phone.app.username = "a\x9b2J\u202ez"
    ran = await run("call", "appium_get_text", *USERNAME, **variables)
    assert r"a\x9b2J\u202ez" in ran.out


async def test_a_tools_error_exits_with_1(lab):
    ran = await run("call", "appium_snapshot", "--json", **client(lab))
    assert (ran.status, ran.json["error"]["code"]) == (1, "session_required")
    assert ran.err.startswith("session_required: ")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["call", "appium_snapshoot"], "did you mean 'appium_snapshot'"),
        (["call", "appium_set_value", "text=two", "words"], "Argument 2 is not name=value"),
        (["call", "appium_screenshot", "-o", "absent/a.png"], "a folder that exists"),
        (["call", "auth_whoami", "--url", "localhost:8080"], "must be a URL"),
        (["call"], "TOOL"),
        (["upload", "absent.apk"], "is not a file"),
    ],
)
async def test_a_wrong_command_line_exits_with_2(arguments, said, lab):
    ran = await run(*arguments, **client(lab))
    assert (ran.status, ran.out) == (2, "")
    assert said in ran.err


async def test_with_no_server_it_names_the_url(lab):
    url = f"http://127.0.0.1:{free_port()}/sse"
    down = await run("call", "auth_whoami", APPIUM_MCP_URL=url)
    assert (down.status, f"Cannot reach {url}" in down.err) == (1, True)
    astray = await run("call", "auth_whoami", APPIUM_MCP_URL=f"{lab.origin}/wrong")
    assert (astray.status, f"{lab.origin}/wrong answered HTTP 404" in astray.err) == (1, True)


async def test_a_private_certificate_has_to_be_named(self_signed):
    async def teapot(_):
        return web.Response(status=418)

    server = RawTestServer(teapot)
    await server.start_server(ssl=self_signed)
    async with server:
        calling = partial(run, "call", "auth_whoami", APPIUM_MCP_URL=str(server.make_url("/")))
        assert "set SSL_CERT_FILE" in (await calling()).err
        assert "HTTP 418" in (await calling(SSL_CERT_FILE="cert.pem")).err


async def test_it_works_through_either_port(lab):
    back = free_port()
    flags = ("--gateway", "--upstream-port", back)
    Path("notes.txt").write_text("hello")
    with server_process(*flags, home="apart", inventory=lab.server.settings.inventory) as gateway:
        for url in (gateway.url, f"http://127.0.0.1:{back}"):
            known = {"APPIUM_MCP_URL": url, "APPIUM_MCP_TOKEN": token("bot")}
            who, uploaded, nobody, stranger = await asyncio.gather(
                run("call", "auth_whoami", "--field", "subject", **known),
                run("upload", "notes.txt", "--json", **known),
                run("call", "auth_whoami", APPIUM_MCP_URL=url),
                run("call", "auth_whoami", **known | {"APPIUM_MCP_TOKEN": "ak_bot_wrong"}),
            )
            assert (who.out, uploaded.json["size"]) == ("bot\n", 5)
            assert (nobody.status, "Set APPIUM_MCP_TOKEN" in nobody.err) == (1, True)
            assert (stranger.status, stranger.err.split(":")[0]) == (1, "invalid_credential")


async def test_progress_goes_to_stderr_and_ctrl_c_leaves_the_queue(lab):
    await lab.caller("first").create("ios")
    waiting = ("appium_session_management", "action=create", "platform=ios", "waitSeconds=50")
    process = await start("call", *waiting, **client(lab))
    assert b"1" in await process.stderr.readline()
    assert len(lab.services.lab.queue.waiters) == 1
    process.send_signal(signal.SIGINT)
    ran = await finish(process)
    assert (ran.status, ran.out, "Traceback" in ran.err) == (130, "", False)
    await until(lambda: not lab.services.lab.queue.waiters)


async def test_tools_describes_the_arguments(lab):
    assert "appium_snapshot" in (await run("tools", **client(lab))).out
    assert "action (required)" in (await run("tools", "appium_gesture", **client(lab))).out


async def test_upload_shows_a_bar_and_refuses_a_file_over_the_limit(tmp_path):
    async with running_lab(tmp_path, artifact_max_mb=1) as lab:
        Path("fits.apk").write_bytes(bytes(2**20))
        Path("huge.apk").write_bytes(bytes(20 * 2**20))
        fits = await run("upload", "fits.apk", **client(lab, FORCE_COLOR=1, TERM="xterm"))
        huge = await run("upload", "huge.apk", **client(lab))
        owned = (await lab.caller("bot").call("appium_artifacts", action="list")).data["artifacts"]
    assert [each["artifactId"] for each in owned] == fits.out.split()
    assert "1.0/1.0 MB" in fits.err
    assert (huge.status, "APPIUM_MCP_ARTIFACT_MAX_MB" in huge.err) == (1, True)


async def test_a_list_of_words_needs_no_json(lab):
    asked = ("appium_session_management", "action=create", "together=android, ios")
    ran = await run("call", *asked, **client(lab))
    assert (ran.status, len(lab.appium.sessions)) == (0, 2)


async def test_the_example_script_on_a_build_in_the_lab(lab):
    Path("demo.apk").write_bytes(demo_builds()["demo.apk"])
    await run("upload", "demo.apk", **client(lab))
    command = [program("sh"), str(ROOT / "examples" / "sign-in.sh")]
    variables = client(lab, PATH=Path(sys.executable).parent, APP_PASSWORD="s3cret")
    ran = await run("build:com.example.demo", command=command, **variables)
    assert ran.status == 0, ran.err


async def test_the_example_script(lab):
    for phone in lab.phones.values():
        phone.app.username = "left by an earlier holder"
    name, content = app_file("android", "com.example.demo")
    Path(name).write_bytes(content)
    command = [program("sh"), str(ROOT / "examples" / "sign-in.sh")]
    path = Path(sys.executable).parent
    ran = await run(name, command=command, **client(lab, PATH=path, APP_PASSWORD="s3cret"))
    assert ran.status == 0, ran.err
    events = [(each.kind, each.target) for phone in lab.phones.values() for each in phone.events]
    assert {("install", "com.example.demo"), ("tap", "sign-in")} <= set(events)
    assert "earlier holder" not in ran.out
    with Image.open("signed-in.png") as picture:
        assert picture.height > picture.width
    assert not lab.appium.sessions


async def test_https_goes_through_the_proxy(self_signed, certificate, monkeypatch):
    tunnels = []

    class Proxy(Wire):
        async def _connect(self, reader, writer):
            tunnels.append((await reader.readuntil(b"\r\n\r\n")).decode())
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await super()._connect(reader, writer)

    async def listing(_):
        return web.json_response({"result": {"tools": ["one"]}})

    server = RawTestServer(listing)
    await server.start_server(ssl=self_signed)
    async with server, Proxy(server.port) as proxy:
        # Loopback is never sent through a proxy, and this test has no other address.
        monkeypatch.setattr(transport, "is_loopback", lambda host: False)
        monkeypatch.setenv("https_proxy", proxy.origin.replace("//", "//me:p%40ss@"))
        monkeypatch.setenv("no_proxy", "example.com")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
        assert await McpClient({}, str(server.make_url("/"))).tools() == ["one"]
    assert tunnels[0].startswith(f"CONNECT 127.0.0.1:{proxy.port} ")
    assert "Basic bWU6cEBzcw==" in tunnels[0]
