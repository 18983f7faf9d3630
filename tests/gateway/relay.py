"""The gateway in front of a stand-in server that records what reaches it."""

import contextlib
import json
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from appium_mcp_auth import AuthConfig
from appium_mcp_base.http.bodies import MAX_BODY_BYTES
from appium_mcp_base.http.edge import Edge
from appium_mcp_gateway import GatewayConfig, create_gateway

PUBLIC_URL = "https://phones.example.com"
BEARER = {"Authorization": "Bearer ak_ci_secret"}


def tool_call(name="tool", **arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params}


@dataclass
class Relay:
    client: TestClient = None
    upstream: TestServer = None
    requests: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    answer: object = None
    """Replaces the usual empty result. It takes the request."""

    async def handle(self, request):
        self.requests.append(request)
        if request.method == "POST":
            self.messages.append(json.loads(await request.read()))
        if self.answer:
            return await self.answer(request)
        return web.json_response({"jsonrpc": "2.0", "id": 7, "result": {}})

    async def post(self, message=None, headers=BEARER, path="/sse"):
        return await self.client.post(path, json=message or tool_call(), headers=headers)


def gateway_to(upstream, *, trust=(), allow_argument_auth=False, **auth):
    config = GatewayConfig(
        upstream=upstream,
        auth=AuthConfig(**auth),
        public_url=lambda: PUBLIC_URL,
        edge=Edge("127.0.0.1", PUBLIC_URL, trusted_proxies=trust),
        allow_argument_auth=allow_argument_auth,
    )
    return create_gateway(config)


@contextlib.asynccontextmanager
async def running_relay(*, path="", **options):
    relay, app = Relay(), web.Application(client_max_size=2 * MAX_BODY_BYTES)
    app.router.add_route("*", "/{rest:.*}", relay.handle)
    async with TestServer(app) as relay.upstream:
        gateway = gateway_to(f"http://127.0.0.1:{relay.upstream.port}{path}", **options)
        async with TestClient(TestServer(gateway)) as relay.client:
            yield relay
