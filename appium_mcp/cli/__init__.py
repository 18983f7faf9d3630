"""The command line. Its modules import the server only inside the commands that run one."""

import sys

from cyclopts import App, CycloptsError

from appium_mcp.cli.clients import config
from appium_mcp.cli.keys import keygen, keys
from appium_mcp.cli.serve import gateway, serve
from appium_mcp.cli.up import up
from appium_mcp.version import VERSION
from appium_mcp_auth.errors import ConfigError
from appium_mcp_store import StoreUnavailable, StoreUnusable

USAGE_STATUS = 2


def build_app() -> App:
    app = App(
        name="appium-mcp-auth",
        version=VERSION,
        help="Share Android and iOS devices over MCP. With no command, `serve`.",
        help_epilogue="Start with `appium-mcp-auth up`.",
    )
    app.default(serve)
    for command in (up, serve, gateway, keygen, keys, config):
        app.command(command)
    return app


def main() -> None:
    try:
        build_app()(exit_on_error=False)
    except CycloptsError:
        sys.exit(USAGE_STATUS)
    except ConfigError as error:
        listed = "".join(f"  - {problem}\n" for problem in error.problems)
        print(f"appium-mcp-auth cannot start:\n{listed}", end="", file=sys.stderr)
        sys.exit(USAGE_STATUS)
    except (StoreUnusable, StoreUnavailable) as error:
        sys.exit(f"The store cannot be used. {error}")
