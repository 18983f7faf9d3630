"""Failures as W3C errors, which a client raises with the message in them."""

from collections.abc import Mapping

import orjson
from aiohttp import web

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.conventions import JSON_HEADERS, NOT_RESENT, w3c_failure
from appium_mcp_devices.webdriver import Refused

NOT_CREATED = "session not created"
CHALLENGE = 'Basic realm="appium-mcp-auth", charset="UTF-8"'

_NOT_CREATED_STATUS = 33
_UNKNOWN = "unknown error"
_REFUSED = "unsupported operation"
_OURS: dict[str, tuple[int, str]] = {
    ErrorCode.MISSING_CREDENTIAL: (401, _UNKNOWN),
    ErrorCode.INVALID_CREDENTIAL: (401, _UNKNOWN),
    ErrorCode.LINK_EXPIRED: (401, _UNKNOWN),
    ErrorCode.CALLER_BLOCKED: (403, _REFUSED),
    ErrorCode.INSUFFICIENT_SCOPE: (403, _REFUSED),
    ErrorCode.NOT_ALLOWED: (403, _REFUSED),
    ErrorCode.CONFIRMATION_REQUIRED: (403, _REFUSED),
    ErrorCode.RATE_LIMITED: (429, _UNKNOWN),
    ErrorCode.TOO_LARGE: (413, "invalid argument"),
    ErrorCode.INVALID_ARGUMENTS: (400, "invalid argument"),
    ErrorCode.ARTIFACT_NOT_FOUND: (400, "invalid argument"),
    ErrorCode.NOT_SESSION_OWNER: (404, "invalid session id"),
    ErrorCode.SESSION_ENDED: (404, "invalid session id"),
    ErrorCode.NOT_FOUND: (404, "unknown command"),
    ErrorCode.NOT_SUPPORTED: (500, _REFUSED),
    ErrorCode.TIMEOUT: (500, "timeout"),
    ErrorCode.UNAVAILABLE: (503, _UNKNOWN),
}


def error_response(error: CallError, *, creating: bool = False) -> web.Response:
    """A driver's own error keeps its name, and loses its stack."""
    status, name = _OURS.get(error.code, (500, _UNKNOWN))
    message = error.message
    if isinstance(error, Refused):
        status, name, message = error.status, error.name, error.said
    elif not error.retryable and status >= 500 and name == _UNKNOWN:
        name = NOT_RESENT
    if creating and name != "invalid argument":
        name = NOT_CREATED
    response = w3c_failure(status, name, message)
    if status == 401:
        response.headers["WWW-Authenticate"] = CHALLENGE
    response.headers.update(error.retry_header())
    return response


def late_error_body(error: CallError) -> bytes:
    """For a create that has been answered 200 already.

    Selenium's Python client then sees an error only if it has the old protocol's `status`.
    """
    body = error_response(error, creating=True).body
    assert isinstance(body, bytes)
    return orjson.dumps({"status": _NOT_CREATED_STATUS, **orjson.loads(body)})


def hides_a_401(headers: Mapping[str, str]) -> bool:
    """Selenium's Python client drops its body. Java's answers a challenge until it gives up."""
    agent = headers.get("User-Agent", "")
    return "selenium/" in agent and ("(python" in agent or "Authorization" in headers)


def json_response(body: bytes | bytearray, status: int = 200) -> web.Response:
    return web.Response(status=status, body=body, headers=JSON_HEADERS)


def value_response(value: object) -> web.Response:
    return json_response(orjson.dumps({"value": value}))
