"""Turns a credential into an identity, and applies scopes, rate limits and audit to its calls."""

from typing import TYPE_CHECKING

from appium_mcp_base.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from appium_mcp_auth.audit import AuditLog
    from appium_mcp_auth.authenticator import Authenticator
    from appium_mcp_auth.authorizer import Authorizer
    from appium_mcp_auth.config import AuthConfig, load_config
    from appium_mcp_auth.key_record import sha256_hex
    from appium_mcp_auth.keys.store import KeyStore
    from appium_mcp_auth.oauth.validator import OAuthValidator
    from appium_mcp_auth.plugin import (
        AppiumAuthPlugin,
        create_auth_plugin,
        create_auth_plugin_from_env,
    )
    from appium_mcp_auth.rates import RateLimiter
    from appium_mcp_base.call import Access, Call
    from appium_mcp_base.errors import CallError, ConfigError
    from appium_mcp_base.identity import Identity

__all__ = [
    "Access",
    "AppiumAuthPlugin",
    "AuditLog",
    "AuthConfig",
    "Authenticator",
    "Authorizer",
    "Call",
    "CallError",
    "ConfigError",
    "Identity",
    "KeyStore",
    "OAuthValidator",
    "RateLimiter",
    "create_auth_plugin",
    "create_auth_plugin_from_env",
    "load_config",
    "sha256_hex",
]

if not TYPE_CHECKING:
    _LIGHTEST_FIRST = (".key_record", ".config", ".plugin", ".keys.store", ".oauth.validator")
    __getattr__ = lazy_exports(__name__, *_LIGHTEST_FIRST)
