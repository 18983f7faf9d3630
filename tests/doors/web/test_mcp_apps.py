"""The viewer inside a conversation, with the official host side of MCP Apps in Chromium."""

import asyncio
import subprocess

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from appium_mcp.doors.mcp.apps import VIEW_KEY, VIEWER
from tests.doors.web.phones import centre_of, live_link
from tests.gateway.front import bearer, running_front
from tests.support import programs
from tests.support.lab import token, until

APPS = {"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}}
HOST = """
import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

window.show = async (resource, result) => {
  const frame = Object.assign(document.createElement("iframe"), { width: 800, height: 700 });
  frame.sandbox = "allow-scripts allow-forms";
  frame.style = "border: 0; position: fixed; left: 0; top: 0";
  document.body.replaceChildren(frame);
  const bridge = (window.bridge = new AppBridge(null, { name: "host", version: "1" }, {}));
  bridge.onsizechange = ({ height }) => (window.viewHeight = height);
  bridge.oninitialized = async () => {
    await bridge.sendToolInput({ arguments: {} });
    await bridge.sendToolResult(result);
  };
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  const policy = `default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline';
    connect-src ${resource._meta.ui.csp.connectDomains.join(" ")}`;
  const meta = `<meta http-equiv="Content-Security-Policy" content="${policy}">`;
  frame.srcdoc = resource.text.replace("<title>", `${meta}<title>`);
};
"""


class Client:
    """Of revision 2025-11-25, which says what it can show only in `initialize`."""

    def __init__(self, front, name="first"):
        self.front, self.headers = front, bearer(token(name))

    async def greet(self, capabilities):
        greeting = {"protocolVersion": "2025-11-25", "capabilities": capabilities}
        return (await self.send("initialize", **greeting))["result"]["capabilities"]

    async def send(self, method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        async with self.front.lab.http.post(self.front.url, json=body, headers=self.headers) as got:
            if label := got.headers.get("Mcp-Session-Id"):
                self.headers["Mcp-Session-Id"] = label
            return await got.json()

    async def call(self, name, **arguments):
        return (await self.send("tools/call", name=name, arguments=arguments))["result"]


@pytest.fixture
async def front(tmp_path):
    async with running_front(tmp_path) as front:
        front.session_id = await front.lab.caller().create()
        yield front


async def test_other_clients_see_no_change_and_the_model_sees_none_in_either(front):
    plain, showing = Client(front), Client(front)
    assert "resources" not in await plain.greet({})
    assert "resources" in await showing.greet(APPS)
    tools = [(await each.send("tools/list"))["result"]["tools"] for each in (plain, showing)]
    views = {tool["name"]: tool.pop("_meta") for tool in tools[1] if "_meta" in tool}
    assert (tools[0], set(views)) == (tools[1], {"appium_screenshot", "appium_devices"})
    results = [await each.call("appium_screenshot") for each in (plain, showing)]
    assert [VIEW_KEY in each.pop("_meta") for each in results] == [False, True]
    assert results[0] == results[1]
    assert (await plain.send("resources/read", uri=VIEWER))["error"]["code"] == -32601


async def test_a_resource_passes_scopes_rates_and_audit(tmp_path):
    keys = [
        {"id": "first", "secret": "first-secret-of-ample-length", "subject": "first", "scopes": []}
    ]
    for auth, outcomes in (
        ({"rate_limit": "1/60000"}, [None, "rate_limited"]),
        ({"api_keys": keys}, ["insufficient_scope"] * 2),
    ):
        async with running_front(tmp_path / str(outcomes[0]), **auth) as front:
            client = Client(front)
            await client.greet(APPS)
            for outcome in outcomes:
                assert ("result" in await client.send("resources/read", uri=VIEWER)) == (
                    not outcome
                )
            lines = [line for line in front.lab.audit if line["tool"] == "resources"]
            assert [line.get("code") for line in lines] == outcomes


@pytest.mark.promise(17)
async def test_only_an_embedded_link_serves_a_foreign_page(front):
    client, foreign = Client(front), {"Origin": "https://chat.example.com"}
    await client.greet(APPS)
    result = await client.call("appium_devices", action="live_view")
    embedded, ordinary = result["_meta"][VIEW_KEY]["link"], result["structuredContent"]["url"]
    assert embedded not in str([result["content"], result["structuredContent"]])
    for url, status in (
        (f"{embedded}/elements", 200),
        (f"{ordinary}/elements", 403),
        (f"{ordinary.replace('/live/', '/embedded/')}/elements", 404),
    ):
        assert (await front.lab.http.get(url, headers=foreign)).status == status
    assert (await front.lab.http.post(f"{embedded}/input", json={"kind": "back"})).status == 403


async def test_prompts_take_their_arguments_as_text(front):
    client = Client(front)
    for prompt in (await client.send("prompts/list"))["result"]["prompts"]:
        arguments = {each["name"]: 'a"\n{b}' for each in prompt["arguments"]}
        got = await client.send("prompts/get", name=prompt["name"], arguments=arguments)
        assert r'"a\"\n{b}"' in got["result"]["messages"][0]["content"]["text"]
        assert (
            "needs" in (await client.send("prompts/get", name=prompt["name"]))["error"]["message"]
        )


@pytest.mark.real
@pytest.mark.xdist_group("browser")
async def test_a_screenshot_is_inspected_and_the_live_phone_tapped_in_a_host(browser, front):
    programs.node_package("@modelcontextprotocol/ext-apps")
    entry = "{contents: process.argv[1], resolveDir: '.'}"
    build = f"require('esbuild').build({{stdin: {entry}, bundle: true}})"
    command = [programs.node(), "--input-type=commonjs", "--eval", build, HOST]
    host_script = subprocess.check_output(command, cwd=programs.NODE_PARTS)

    async def host(request):
        if request.path == "/host.js":
            return web.Response(body=host_script, content_type="text/javascript")
        page = '<link rel="icon" href="data:,"><body><script src="/host.js"></script>'
        return web.Response(text=page, content_type="text/html")

    async def show(result):
        await asyncio.to_thread(browser.driver.switch_to.default_content)
        await browser.run("window.viewHeight = null; return show(...arguments)", viewer, result)
        await browser.wait_for("return viewHeight > 400")
        await asyncio.to_thread(browser.driver.switch_to.frame, 0)
        await browser.picture()

    lab, client = front.lab, Client(front)
    await client.greet(APPS)
    [viewer] = (await client.send("resources/read", uri=VIEWER))["result"]["contents"]
    username = await centre_of(lab, await live_link(lab.caller()), "username")
    phone = lab.appium.sessions[front.session_id].phone
    async with RawTestServer(host) as server:
        try:
            await browser.visit(str(server.make_url("/")))
            await show(await client.call("appium_screenshot"))
            await browser.on_picture(username)
            await browser.sees("accessibility id", "username")
            assert not phone.events

            await show(await client.call("appium_devices", action="live_view", control=True))
            await browser.on_picture(username)
            await browser.click("Text to type")
            await browser.press("first\n")
            await until(lambda: phone.app.username == "first")
        finally:
            await asyncio.to_thread(browser.driver.switch_to.default_content)
        assert await browser.run("return bridge.teardownResource({})") == {}
