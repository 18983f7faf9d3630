"""Reading a URL that somebody typed, and telling whether it leads to this machine."""

from functools import lru_cache
from ipaddress import ip_address

from yarl import URL


def parse_url(text: str) -> URL | None:
    try:
        url = URL(text)
        _ = url.host, url.port  # Both are parsed only when they are first read.
    except (ValueError, IndexError):  # yarl raises the second for http://[]@
        return None
    return url


def parse_http_url(text: str) -> URL | None:
    """None unless it is an http or https URL with a host and a port."""
    url = parse_url(text)
    return url if url and url.scheme in ("http", "https") and url.host and url.port else None


@lru_cache(maxsize=256)
def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False
