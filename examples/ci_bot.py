"""A CI job: take a phone, sign in to the demo app, save a screenshot, give the phone back.

pip install mcp
APPIUM_MCP_TOKEN=ak_... python examples/ci_bot.py android
"""

import asyncio
import base64
import os
import sys
from pathlib import Path

from mcp import Client

URL = os.environ.get("APPIUM_MCP_URL", "http://127.0.0.1:8080/sse")


async def sign_in(platform):
    async with Client(URL) as client:
        every_call = {"authToken": os.environ["APPIUM_MCP_TOKEN"]}

        async def call(tool, **arguments):
            result = await client.call_tool(tool, every_call | arguments)
            if result.is_error:
                raise RuntimeError(result.content[0].text)
            return result.content[0]

        def by_id(name):
            return {"strategy": "accessibility id", "selector": name}

        created = await call(
            "appium_session_management", action="create", platform=platform, waitSeconds=300
        )
        every_call["sessionId"] = created.text.splitlines()[0].rpartition(" ")[2]
        try:
            await call("appium_app_lifecycle", action="activate", id="com.example.demo")
            await call("appium_set_value", **by_id("username"), text="ci-bot", clear=True)
            await call("appium_set_value", **by_id("password"), text="example-password", clear=True)
            await call("appium_gesture", action="tap", **by_id("sign-in"))
            print((await call("appium_get_text", **by_id("greeting"))).text)
            image = await call("appium_screenshot")
            await call("appium_gesture", action="tap", **by_id("sign-out"))
            return image
        finally:
            await call("appium_session_management", action="delete")


if __name__ == "__main__":
    image = asyncio.run(sign_in(sys.argv[1] if sys.argv[1:] else "android"))
    Path(f"signed-in.{image.mime_type.partition('/')[2]}").write_bytes(base64.b64decode(image.data))
