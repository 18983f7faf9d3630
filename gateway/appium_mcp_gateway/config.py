"""What a gateway is built from."""

from collections.abc import Callable
from dataclasses import dataclass, field

from appium_mcp_auth.config import AuthConfig
from appium_mcp_base.errors import ConfigError
from appium_mcp_base.http.edge import Edge
from appium_mcp_base.urls import parse_http_url


@dataclass(frozen=True, slots=True, kw_only=True)
class GatewayConfig:
    upstream: str = field(repr=False)
    """The server's origin. With a path, that is its MCP endpoint; without, it has the same ones."""
    auth: AuthConfig
    endpoint: str = "/sse"
    public_url: Callable[[], str]
    """The origin that clients use. A function, since port 0 is not known until it is bound."""
    edge: Edge
    allow_argument_auth: bool = False

    def __post_init__(self) -> None:
        url = parse_http_url(self.upstream)
        if url is None or url.user or url.query:
            raise ConfigError(
                ["--upstream: expected a URL such as http://127.0.0.1:8790, with no user or query."]
            )

    @property
    def mcp_paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.endpoint, "/mcp")))
