"""Origin and Host checks, which keep web pages from driving a server on their visitor's network."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from ipaddress import ip_address

from yarl import URL


@lru_cache(maxsize=256)
def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=256)
def _parts(url: str) -> tuple[str, str | None, int | None]:
    try:
        parsed = URL(url)
        return parsed.scheme, parsed.host, parsed.port
    except ValueError:
        return "", None, None


class OriginPolicy:
    def __init__(self, bind_host: str, public_url: str | None, allowed: Iterable[str] = ()) -> None:
        self._on_loopback = is_loopback(bind_host)
        self._public_hosts = [_parts(public_url)[1]] if public_url else []
        self._origins = {_parts(each) for each in (*allowed, public_url) if each}

    def refusal(self, headers: Mapping[str, str]) -> str | None:
        """Why the request gets a 403, if it does."""
        _, host, port = _parts("//" + headers.get("Host", ""))
        if self._on_loopback and not is_loopback(host) and host not in self._public_hosts:
            return "This Host is not served. Set APPIUM_MCP_PUBLIC_URL to the URL that clients use."
        origin = headers.get("Origin")
        if origin is None or _parts(origin) in self._origins:
            return None
        # The server's own pages. A name could be rebound to this address; an address cannot.
        if _parts(origin)[1:] == (host, port) and _is_address(host):
            return None
        return "This Origin is not allowed. Start the server with --allow-origin to admit it."


def _is_address(host: str | None) -> bool:
    try:
        return host == "localhost" or bool(ip_address(host or ""))
    except ValueError:
        return False
