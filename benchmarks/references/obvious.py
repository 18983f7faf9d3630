"""The obvious Python build: the official MCP SDK, and the blocking Appium client in threads.

It has no authentication, ownership or audit, and runs in the SDK's cheapest mode.
"""

import sys
from functools import cache

from appium.webdriver.client_config import AppiumClientConfig
from mcp.server import MCPServer

from appium_mcp_devices.webdriver.connection import AttachedRemote

server = MCPServer("obvious", log_level="WARNING")


@cache
def driver(session_id: str) -> AttachedRemote:
    return AttachedRemote(AppiumClientConfig(sys.argv[2]), session_id)


@server.tool(structured_output=False)
def appium_get_text(sessionId: str, elementUUID: str) -> str:  # noqa: N803
    return driver(sessionId).create_web_element(elementUUID).text


if __name__ == "__main__":
    server.run("streamable-http", port=int(sys.argv[1]), stateless_http=True, json_response=True)
