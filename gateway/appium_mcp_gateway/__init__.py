"""A reverse proxy that turns a credential header into the credential of each MCP message."""

from appium_mcp_gateway.app import create_gateway
from appium_mcp_gateway.config import GatewayConfig

__all__ = ["GatewayConfig", "create_gateway"]
