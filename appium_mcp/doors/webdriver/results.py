"""`lab: result`, by which a suite says whether its test passed."""

from contextlib import suppress
from typing import Any

from aiohttp import web

from appium_mcp.doors.webdriver.errors import value_response
from appium_mcp.rules.use import SessionUse
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.session import Session

RESULT = "lab: result"
_LONGEST_TEXT = 300


async def mark_result(
    use: SessionUse, call: Call, session: Session, parameters: dict[str, Any]
) -> web.Response:
    status, reason = parameters.get("status"), str(parameters.get("reason") or "")
    if status not in ("running", "passed", "failed", "skipped", "not run"):
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS,
            "'status' must be passed, failed, skipped or not run, or running as a test begins.",
        )

    reason = await session.wire.masked(reason)
    name = await session.wire.masked(str(parameters.get("name") or ""))
    step = {"command": RESULT, "result": status, "test": name[:_LONGEST_TEXT] or None}

    async def outcome() -> None:
        if status == "failed":
            raise CallError(ErrorCode.TEST_FAILED, reason[:_LONGEST_TEXT] or "The test failed.")

    call.notes["result"] = status
    with suppress(CallError):  # It is the trace's step that fails, and not this command.
        await use.recorded(call, session, step, outcome())
    await use.store_steps(session)
    return value_response(None)
