"""A small MCP client over real HTTP, which is quicker to start than the official one."""

import itertools
import json
from dataclasses import dataclass

MODERN = "2026-07-28"
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
}


@dataclass
class Reply:
    result: dict

    @property
    def text(self):
        return "\n".join(each["text"] for each in self.result["content"] if each["type"] == "text")

    @property
    def data(self):
        return self.result.get("structuredContent")

    @property
    def image(self):
        return next((each for each in self.result["content"] if each["type"] == "image"), None)

    @property
    def error(self):
        return json.loads(self.text)["error"] if self.result.get("isError") else None

    @property
    def code(self):
        return self.error and self.error["code"]


def modern_request(method, params=None, request_id=1):
    """The body and the headers."""
    params = dict(params or {})
    params["_meta"] = {**ENVELOPE, **params.get("_meta", {})}
    headers = {
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": MODERN,
        "Mcp-Method": method,
        **({"Mcp-Name": params["name"]} if "name" in params else {}),
    }
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}, headers


async def messages_in(response):
    """Each JSON-RPC message of a reply, whether it came as JSON or as events."""
    if response.content_type == "application/json":
        yield await response.json()
        return
    unfinished = b""
    async for chunk in response.content.iter_any():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data: "):
                yield json.loads(line[6:])


class Caller:
    """Sends its credential as the argument, or with `by_header` as a bearer token."""

    def __init__(self, http, url, token, *, by_header=False):
        self.http, self.url, self.token, self.by_header = http, url, token, by_header
        self.progress = []
        self._ids = itertools.count(1)

    async def request(self, method, params=None):
        """The JSON-RPC response."""
        body, headers = modern_request(method, params, next(self._ids))
        body["params"]["_meta"]["progressToken"] = body["id"]
        if self.token and self.by_header:
            headers["Authorization"] = f"Bearer {self.token}"
        elif self.token and method == "tools/call":
            body["params"]["arguments"] = {"authToken": self.token, **params["arguments"]}
        elif self.token:
            body["params"]["_meta"]["authToken"] = self.token
        async with self.http.post(self.url, json=body, headers=headers) as response:
            async for message in messages_in(response):
                if "id" in message:
                    return message
                self.progress.append(message["params"]["message"])
        raise ConnectionError("The reply ended without a response.")

    async def attempt(self, tool, /, **arguments):
        """The reply, whether it is a success or not."""
        message = await self.request("tools/call", {"name": tool, "arguments": arguments})
        assert "result" in message, message
        return Reply(message["result"])

    async def call(self, tool, /, **arguments):
        reply = await self.attempt(tool, **arguments)
        assert not reply.error, reply.text
        return reply

    async def refused(self, tool, /, **arguments):
        """The error object."""
        reply = await self.attempt(tool, **arguments)
        assert reply.error, reply.text
        return reply.error

    async def tools(self):
        return (await self.request("tools/list"))["result"]["tools"]

    async def create(self, platform="android", **arguments):
        """The new session's id."""
        reply = await self.call(
            "appium_session_management", action="create", platform=platform, **arguments
        )
        return reply.text.splitlines()[0].rpartition(" ")[2]

    async def delete(self, session_id):
        return await self.call("appium_session_management", action="delete", sessionId=session_id)

    async def find(self, accessibility_id, **arguments):
        """The driver's id for the element."""
        reply = await self.call(
            "appium_find_element",
            strategy="accessibility id",
            selector=accessibility_id,
            **arguments,
        )
        return reply.text.split("'")[1]

    async def device(self, name):
        return (await self.call("appium_devices", action="get", device=name)).data
