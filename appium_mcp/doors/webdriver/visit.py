"""One request at the WebDriver endpoint: who sent it, and its body."""

from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from appium_mcp.doors.webdriver.carried_files import (
    MAX_COMMAND_BYTES,
    CarriedFiles,
    set_files_aside,
    too_large,
)
from appium_mcp.rules.admit.admission import Permission
from appium_mcp_base.bounded_json import UnreadableJson, load_json
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.bodies import BadBody, Body
from appium_mcp_base.workers import by_size


@dataclass(slots=True)
class Visit:
    request: web.Request
    credential: str | None = field(repr=False)
    address: str
    request_id: str
    body: Body

    def call(self, permission: Permission, command: str) -> Call:
        """Plugins, scopes and the audit log know it as the tool that does the same."""
        return Call(
            permission.tool,
            permission.action,
            permission.access,
            {},
            self.credential,
            self.address,
            self.request_id,
            self.request.headers.get("traceparent"),
            notes={"webdriver": command},
        )

    async def read(self, sender: str, limit: int = MAX_COMMAND_BYTES) -> tuple[bytes, CarriedFiles]:
        """The command, and any files that were too large to leave in it."""
        try:
            chunks = await self.body.chunks(sender, limit)
        except BadBody as bad:
            if bad.status == 413:
                raise too_large() from None
            if bad.status == 429:
                raise CallError(
                    ErrorCode.RATE_LIMITED, bad.message, retryable=True, retry_after_ms=1000
                ) from None
            raise CallError(ErrorCode.INVALID_ARGUMENTS, bad.message) from None
        if (size := sum(map(len, chunks))) <= MAX_COMMAND_BYTES:
            return b"".join(chunks), CarriedFiles()
        return await by_size(size, lambda: set_files_aside(chunks))


def json_object(body: bytes) -> dict[str, Any]:
    try:
        parsed = load_json(body or b"{}")
    except UnreadableJson as error:
        message = f"The body {error}. Send a JSON object, of a plain shape."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message) from None
    if not isinstance(parsed, dict):
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "The body must be a JSON object.")
    return parsed
