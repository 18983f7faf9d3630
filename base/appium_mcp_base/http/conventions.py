"""What the server and the gateway agree on: the header that marks a denial, the paths and cookies
of single sign-on, and WebDriver's paths, credentials and errors.
"""

import base64
from collections.abc import Mapping
from urllib.parse import unquote

import orjson
from aiohttp import web

from appium_mcp_base.errors import Denial

DENIAL_HEADER = "X-Appium-Mcp-Denial"

SIGN_IN_PATH = "/sign-in/"
COOKIE_PREFIX = "appium-mcp-"
HOST_ONLY = "__Host-"
"""Browsers let no other host, such as a sibling subdomain, set a cookie with this prefix."""

WEBDRIVER_PATHS = (
    "/wd/hub/{rest:(?s:.*)}",
    "/session",
    "/session/{rest:(?s:.*)}",
    "/sessions",
    "/appium/sessions",
    "/status",
)
WEBDRIVER_LINK_PATH = "/links/webdriver/"
JSON_HEADERS = {"Content-Type": "application/json; charset=utf-8", "Cache-Control": "no-cache"}
NOT_RESENT = "timeout"
"""The error for a command that may have run. WebdriverIO sends an `unknown error` again."""


def denial_header(denial: Denial) -> str:
    """Set on a JSON reply to one message, or to a batch in which every request was denied."""
    return orjson.dumps([denial.code, denial.retry_after_ms, denial.sign_in_for]).decode()


def is_sign_in_cookie(name: str) -> bool:
    return name.removeprefix(HOST_ONLY).startswith(COOKIE_PREFIX)


def w3c_failure(status: int, name: str, message: str) -> web.Response:
    body = orjson.dumps({"value": {"error": name, "message": message, "stacktrace": ""}})
    return web.Response(status=status, body=body, headers=JSON_HEADERS)


def webdriver_credential(headers: Mapping[str, str]) -> str | None:
    """A bearer token, or Basic's password under any user name."""
    scheme, _, value = headers.get("Authorization", "").strip().partition(" ")
    if scheme.lower() == "basic":
        try:
            login = base64.b64decode(value.strip()).decode()
        except ValueError:
            return None
        # Some clients send a URL's login as it is written there, escapes and all.
        return unquote(login.partition(":")[2]).strip() or None
    token = value.strip().encode(errors="replace").decode()
    return token or None if scheme.lower() == "bearer" else None
