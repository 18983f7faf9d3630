"""A tool's answer as MCP spells it. Built by hand, since this runs on every call."""

from typing import Any

import orjson

from appium_mcp_base.errors import CallError
from appium_mcp_base.result import Result


def success(result: Result) -> dict[str, Any]:
    content = [{"type": "text", "text": result.text}] if result.text or not result.image else []
    if image := result.image:
        content.insert(0, {"type": "image", "data": image.base64, "mimeType": image.mime_type})
    # Claude Code and Codex show the model `structuredContent` alone, and would drop the picture.
    if result.data is None or image:
        return {"content": content}
    return {"content": content, "structuredContent": result.data}


def failure(error: CallError) -> dict[str, Any]:
    text = orjson.dumps({"error": error.to_json()}).decode()
    return {"content": [{"type": "text", "text": text}], "isError": True}
