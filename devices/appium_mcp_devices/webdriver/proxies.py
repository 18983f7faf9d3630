"""Which HTTP proxy, if any, lies between this server and an Appium server."""

from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL

from appium_mcp_base.urls import parse_http_url


def proxy_for(url: URL) -> URL | None:
    """From HTTPS_PROXY, HTTP_PROXY and NO_PROXY in this process's environment."""
    proxies, host = getproxies_environment(), (url.host or "").rstrip(".")
    named = proxies.get(url.scheme)
    if not named or _is_loopback(host) or (url.scheme == "http" and _is_in_the_lab(host)):
        return None
    if proxy_bypass_environment(f"{host}:{url.port}", proxies) or _in_networks(
        host, proxies.get("no", "")
    ):
        return None
    return parse_http_url(named if "://" in named else f"http://{named}")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    if address := _address(host):
        return address.is_loopback or address.is_unspecified
    return host == "localhost" or host.endswith(".localhost")


def _is_in_the_lab(host: str) -> bool:
    """Plain HTTP to such a host holds what callers type, and is no business of a web proxy."""
    if address := _address(host):
        return not address.is_global
    return "." not in host or host.endswith((".local", ".internal", ".lan"))


def _in_networks(host: str, no_proxy: str) -> bool:
    """urllib knows names only, while curl and Go also take addresses such as 10.0.0.0/8."""
    address = _address(host)
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if address and address in ip_network(entry.strip(), strict=False):
                return True
    return False
