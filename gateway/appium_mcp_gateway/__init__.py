"""A reverse proxy that turns a credential header into the credential of each MCP message."""

from appium_mcp_gateway.addresses import TrustedProxies
from appium_mcp_gateway.app import create_gateway
from appium_mcp_gateway.config import GatewayConfig
from appium_mcp_gateway.origins import OriginPolicy

__all__ = ["GatewayConfig", "OriginPolicy", "TrustedProxies", "create_gateway"]
