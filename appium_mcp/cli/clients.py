"""`config CLIENT`: what to paste into an MCP client, or into an Appium suite."""

import sys
from typing import Literal, cast

from jinja2 import Environment, PackageLoader, StrictUndefined
from yarl import URL

from appium_mcp.cli.flags import Flag
from appium_mcp.client.configurations import RECIPES, Client, client_snippet
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import ConfigError

SuiteClient = Literal["python", "webdriverio", "java", "robot"]

_PLACEHOLDER = "ak_<id>_<secret>"
_CREATE_MINUTES = 15
"""The default wait in the queue and the longest start, for clients that limit a whole request."""
_HOW_TO_USE = {
    "python": "Save this as lab.py, call its connect in place of webdriver.Remote, "
    'put `pytest_plugins = ["lab"]` in conftest.py',
    "webdriverio": "Save this as lab.mjs, put `...lab` last in wdio.conf.js "
    "and `[LabResults, {}]` in place of the appium service",
    "java": "Make the driver and report each test like this",
    "robot": "Save this as lab.resource, use Open Lab Application for Open Application "
    "and Close Lab Applications or Report To Lab as the test teardown",
}


def config(
    client: Literal[Client, SuiteClient],
    /,
    *,
    url: str | None = None,
    token: str | None = None,
    oauth: Flag = False,
) -> None:
    """Print the configuration that connects an MCP client or an Appium suite to the lab.

    For example: `appium-mcp-auth config cursor --url https://phones.example.com/sse`

    Args:
        client: The client to configure.
        url: The gateway's MCP URL. By default APPIUM_MCP_URL, or else APPIUM_MCP_PUBLIC_URL/sse.
            For a suite, only its origin counts.
        token: The API key. By default APPIUM_MCP_TOKEN, or else a placeholder. A suite's set-up
            has no key in it: it reads APPIUM_MCP_TOKEN when it runs.
        oauth: Leave out the key, so that the client signs in.
    """
    env = read_environment()
    origin = env.get("APPIUM_MCP_PUBLIC_URL", "http://127.0.0.1:8080").rstrip("/")
    url = url or env.get("APPIUM_MCP_URL", f"{origin}/sse")
    if how := _HOW_TO_USE.get(client):
        print(f"{how}, and run with your key in APPIUM_MCP_TOKEN:", file=sys.stderr)
        print(suite_setup(client, _webdriver_url(url)))
        return
    client = cast("Client", client)
    token = None if oauth else token or env.get("APPIUM_MCP_TOKEN", _PLACEHOLDER)
    header = env.get("APPIUM_MCP_AUTH_GATEWAY_HEADER", "authorization")
    with_key = f", with your key in place of {_PLACEHOLDER}" if token == _PLACEHOLDER else ""
    print(f"{RECIPES[client].where}{with_key}:", file=sys.stderr)
    print(client_snippet(client, url, token, header))


def suite_setup(client: str, url: URL) -> str:
    """Suites are committed, so none has a key in it."""
    templates = Environment(loader=PackageLoader(__package__), undefined=StrictUndefined)
    return templates.get_template(f"{client}.jinja").render(url=url, create_minutes=_CREATE_MINUTES)


def _webdriver_url(any_url_of_the_lab: str) -> URL:
    try:
        url = URL(any_url_of_the_lab).origin() / "wd/hub"
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https"):
        raise ConfigError(["The lab's URL must be like https://phones.example.com."])
    return url
