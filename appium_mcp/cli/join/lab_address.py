"""Where the lab is, how it is reached, and what to say when it cannot be."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import aiohttp
from yarl import URL

from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp_base.urls import parse_http_url
from appium_mcp_devices.webdriver.proxies import proxy_for

ANSWER_SECONDS = 15


@dataclass(frozen=True, slots=True)
class LabAddress:
    origin: str
    token: str = field(repr=False)
    proxy: URL | None = field(repr=False)

    @classmethod
    def read(cls, url: str, environment: Mapping[str, str]) -> Self:
        """A path is dropped, since people paste the MCP URL."""
        parsed = parse_http_url(url.strip())
        if parsed is None or parsed.user:
            raise UsageError("URL must be the lab's origin, such as https://phones.example.com.")
        token = re.sub(r"(?i)^bearer\s+", "", environment.get("APPIUM_MCP_TOKEN", ""))
        if not re.fullmatch(r"[!-~]+", token):
            raise UsageError("Set APPIUM_MCP_TOKEN to a key with the scope appium:host.")
        return cls(str(parsed.origin()), token, proxy_for(parsed))

    async def require_a_lab(self, http: aiohttp.ClientSession) -> None:
        limit = aiohttp.ClientTimeout(total=ANSWER_SECONDS)
        try:
            async with http.get(
                self.origin + "/health", proxy=self.proxy, timeout=limit, allow_redirects=False
            ) as response:
                status = response.status
        except (aiohttp.ClientError, TimeoutError) as error:
            raise CallFailed("unavailable", self.explain(error)) from None
        if status != 200:
            advice = "Give the origin that the lab's clients use, with its https:// if it has one."
            message = f"{self.origin} answered HTTP {status}, and not as a lab does. {advice}"
            raise CallFailed("unavailable", message)

    def explain(self, error: BaseException) -> str:
        match error:
            case aiohttp.ClientConnectorCertificateError():
                cause = getattr(error.certificate_error, "verify_message", "it is not valid")
                return (
                    f"The certificate of {self.origin} is not trusted ({cause}). "
                    "For a private authority, set SSL_CERT_FILE to its certificate."
                )
            case aiohttp.ClientSSLError():
                return f"{self.origin} does not speak TLS. Check the port, or use http://."
            case aiohttp.ClientHttpProxyError() | aiohttp.ClientProxyConnectionError():
                return f"The proxy does not let this host reach {self.origin}. Check HTTPS_PROXY."
            case aiohttp.WSServerHandshakeError(status=404):
                return f"The lab at {self.origin} is too old to be joined. Upgrade it."
            case aiohttp.WSServerHandshakeError(status=403):
                return (
                    f"{self.origin} refuses this name for itself. Give its APPIUM_MCP_PUBLIC_URL."
                )
            case aiohttp.WSServerHandshakeError(status=status) if status < 500:
                return (
                    f"{self.origin} answered a WebSocket with HTTP {status}. A proxy in front of "
                    "the lab must pass Upgrade on for /hosts/, as deploy/nginx.conf does."
                )
        cause = getattr(getattr(error, "os_error", None), "strerror", None) or "no answer"
        return f"Cannot reach {self.origin} ({cause}). Check the URL, and that the lab is running."
