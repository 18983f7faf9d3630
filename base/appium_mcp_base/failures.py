"""Whatever went wrong, as the error that the caller is given. The log gets the cause."""

import asyncio

import structlog

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_store import StoreUnavailable

log = structlog.get_logger()


def as_call_error(error: BaseException, request_id: str) -> CallError:
    match error:
        case CallError():
            return error
        case StoreUnavailable():
            return CallError(
                ErrorCode.UNAVAILABLE,
                "The server's store does not answer.",
                next_step="Try again shortly.",
                retry_after_ms=2000,
            )
        case asyncio.CancelledError():
            return CallError(ErrorCode.CANCELLED, "The call was cancelled.")
    log.error("call failed", requestId=request_id, exc_info=error)
    return CallError(
        ErrorCode.INTERNAL,
        f"The server failed. Tell the operator to look for {request_id} in its log.",
    )
