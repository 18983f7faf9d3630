"""Checks at the HTTP edge: a request's Origin and Host, whose address it counts against, its id."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from ipaddress import ip_address, ip_network
from random import getrandbits

from aiohttp import web
from aiohttp.typedefs import Handler

from appium_mcp_base.urls import is_loopback, parse_url

REQUEST_ID_HEADER = "X-Request-Id"

_REQUEST_ID = re.compile(r"[A-Za-z0-9_.-]{8,64}")


class Edge:
    def __init__(
        self,
        bind_host: str,
        public_url: str | None = None,
        allowed_origins: Iterable[str] = (),
        trusted_proxies: Iterable[str] = (),
    ) -> None:
        """Each proxy is an address or a CIDR network; anything else raises ValueError."""
        self._on_loopback = is_loopback(bind_host)
        self._public_hosts = [_parts(public_url)[1]] if public_url else []
        self._origins = {_parts(each) for each in (*allowed_origins, public_url) if each}
        self._networks = [ip_network(each, strict=False) for each in trusted_proxies]
        self._trusts = lru_cache(maxsize=1024)(self._in_networks)

    def refusal(self, headers: Mapping[str, str]) -> str | None:
        """Why the request gets a 403, if it does."""
        authority = headers.get("Host", "")
        host = _parts("//" + authority)[1]
        if self._on_loopback and not is_loopback(host) and host not in self._public_hosts:
            return "This Host is not served. Set APPIUM_MCP_PUBLIC_URL to the URL that clients use."
        origin = headers.get("Origin")
        if origin is None or _parts(origin) in self._origins:
            return None
        # Host leaves out the port that is usual for the scheme, so it is read under both.
        own_page = _parts(origin) in (_parts("http://" + authority), _parts("https://" + authority))
        # A name could be rebound to this address; an address cannot.
        if own_page and (host == "localhost" or is_address(host or "")):
            return None
        return "This Origin is not allowed. Start the server with --allow-origin to admit it."

    def guarded(self, handler: Handler, headers: Mapping[str, str] | None = None) -> Handler:
        """Behind the checks on Origin and Host, whose refusal is plain text with these headers."""

        async def route(request: web.Request) -> web.StreamResponse:
            if why := self.refusal(request.headers):
                return web.Response(status=403, text=why + "\n", headers=headers)
            return await handler(request)

        return route

    def client_address(self, request: web.BaseRequest) -> str:
        """The nearest hop that is no trusted proxy. What lies left of it, a client could forge."""
        address = request.remote or "unknown"
        if not self._networks:
            return address
        hops = ",".join(request.headers.getall("X-Forwarded-For", ())).split(",")
        while hops and self._trusts(address):
            hop = hops.pop().strip()
            if not is_address(hop):
                break
            address = hop
        return address

    def _in_networks(self, address: str) -> bool:
        return is_address(address) and any(ip_address(address) in net for net in self._networks)


@lru_cache(maxsize=1024)
def is_address(text: str) -> bool:
    try:
        return "%" not in text and bool(ip_address(text))
    except ValueError:
        return False


@lru_cache(maxsize=256)
def _parts(url: str) -> tuple[str, str | None, int | None]:
    parsed = parse_url(url)
    return (parsed.scheme, parsed.host, parsed.port) if parsed is not None else ("", None, None)


def request_id(offered: str | None = None) -> str:
    return offered if offered and _REQUEST_ID.fullmatch(offered) else f"{getrandbits(64):016x}"
