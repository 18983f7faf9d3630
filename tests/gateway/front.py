"""The real server behind the real gateway, and the sign-in flow for any client to run."""

import contextlib
from dataclasses import dataclass

from appium_mcp.server.sockets import listen, serving
from appium_mcp_base.http.edge import Edge
from appium_mcp_gateway import GatewayConfig, create_gateway
from tests.support.callers import Caller, Reply, modern_request
from tests.support.lab import RunningLab, running_lab


@dataclass
class Front:
    lab: RunningLab
    origin: str

    @property
    def url(self):
        return f"{self.origin}/sse"

    def caller_with(self, credential, by_header=True):
        return Caller(self.lab.http, self.url, credential, by_header=by_header)

    async def post(self, credential, tool="auth_whoami", headers=(), **arguments):
        """The HTTP response to a call, with its body read."""
        body, routing = modern_request("tools/call", {"name": tool, "arguments": arguments})
        headers = {**routing, **bearer(credential), **dict(headers)}
        response = await self.lab.http.post(self.url, json=body, headers=headers)
        await response.read()
        return response


def bearer(credential):
    return {"Authorization": f"Bearer {credential}"} if credential else {}


@contextlib.asynccontextmanager
async def running_front(
    folder, *, oauth=(), allow_argument_auth=False, trust=(), keep_alive=10, **auth
):
    """An OAuth entry without an audience is given the gateway's URL."""
    with listen("127.0.0.1", 0) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        auth["oauth"] = [{"audience": f"{origin}/sse", **entry} for entry in oauth]
        async with running_lab(
            folder, auth=auth, keep_alive=keep_alive, trust_proxy=["127.0.0.1"]
        ) as lab:
            config = GatewayConfig(
                upstream=lab.origin,
                auth=lab.server.auth.config,
                public_url=lambda: origin,
                edge=Edge("127.0.0.1", None, trusted_proxies=trust),
                allow_argument_auth=allow_argument_auth,
            )
            async with serving(create_gateway(config), listener):
                yield Front(lab, origin)


def through(client):
    """The official Python client, as `sign_in` calls it."""

    async def call(tool, arguments):
        return (await client.call_tool(tool, arguments)).model_dump(by_alias=True)

    return call


async def sign_in(lab, call):
    """Create, find, type, tap, read, screenshot and delete, and check the phone saw it."""

    async def step(tool, **arguments):
        reply = Reply(await call(tool, arguments))
        assert not reply.error, reply.text
        return reply

    created = await step("appium_session_management", action="create", platform="android")
    session_id = created.text.splitlines()[0].rpartition(" ")[2]
    app = lab.appium.sessions[session_id].phone.app

    async def element(name):
        target = {"strategy": "accessibility id", "selector": name, "sessionId": session_id}
        found = await step("appium_find_element", **target)
        return {"elementUUID": found.text.split("'")[1], "sessionId": session_id}

    await step("appium_set_value", text="first", **await element("username"))
    await step("appium_set_value", text="open sesame", **await element("password"))
    await step("appium_gesture", action="tap", **await element("sign-in"))
    assert (app.signed_in, app.username, app.password) == (True, "first", "open sesame")
    assert "first" in (await step("appium_get_text", **await element("greeting"))).text
    assert (await step("appium_screenshot", sessionId=session_id)).image
    await step("appium_session_management", action="delete", sessionId=session_id)
    assert session_id not in lab.appium.sessions
