"""`serve` and `gateway`."""

from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

from appium_mcp.cli.flags import Flag, Listening, Offering
from appium_mcp_base.errors import ConfigError

UPSTREAM_PORT = 8790


def serve(
    *,
    listening: Listening | None = None,
    offering: Offering | None = None,
    http_stream: Annotated[Flag, Parameter(name="--httpStream")] = False,
    stdio: Flag = False,
    gateway: Flag = False,
    upstream_port: int = UPSTREAM_PORT,
    allow_argument_auth: Flag = False,
) -> None:
    """Run the MCP server.

    Example: `appium-mcp-auth serve --gateway --inventory devices/inventory.toml`

    Args:
        http_stream: Serve HTTP, which is the default.
        stdio: Serve one client on stdin and stdout. APPIUM_MCP_TOKEN is its default credential.
        gateway: Take credentials from a header: the gateway listens on --port, with the server
            behind it.
        upstream_port: Where the server listens behind the gateway, on 127.0.0.1.
        allow_argument_auth: Let the gateway pass on requests that carry the credential as an
            argument.
    """
    if stdio and (http_stream or gateway):
        raise ConfigError(["--stdio cannot be combined with --httpStream or --gateway."])

    from appium_mcp.server.modes import serve_behind_gateway, serve_stdio
    from appium_mcp.server.process import Service, run_until_stopped
    from appium_mcp.server.server import configured_server

    server = configured_server(
        (), asdict(listening or Listening()) | asdict(offering or Offering())
    )
    service: Service
    if stdio:
        service = serve_stdio(server)
    elif gateway:
        service = serve_behind_gateway(server, upstream_port, allow_argument_auth)
    else:
        service = server.serving_http()
    run_until_stopped(service, server.settings.log_level)


def gateway(
    *, upstream: str, listening: Listening | None = None, allow_argument_auth: Flag = False
) -> None:
    """Run the gateway alone, in front of a server.

    Example: `appium-mcp-auth gateway --upstream http://127.0.0.1:8790`

    Args:
        upstream: The server's URL. Start that server with --trust-proxy and this gateway's address.
        allow_argument_auth: Pass on requests that carry the credential as an argument.
    """
    from appium_mcp.server.modes import serve_gateway
    from appium_mcp.server.process import run_until_stopped
    from appium_mcp.settings import read_settings
    from appium_mcp_auth.config import read_config
    from appium_mcp_base.environment import read_environment

    environment = read_environment()
    settings, problems = read_settings(environment, **asdict(listening or Listening()))
    auth, auth_problems = read_config(environment)
    if problems or auth_problems:
        raise ConfigError(problems + auth_problems)
    run_until_stopped(
        serve_gateway(settings, auth, upstream, allow_argument_auth), settings.log_level
    )
