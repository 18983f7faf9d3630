"""HTTP on asyncio and h11. Importing aiohttp would take longer than most `call`s do.

Each request has a connection of its own, so one that fails to leave has surely not run, and
cancelling it hangs up, which cancels the call in the lab. No redirect is followed, since it would
carry the credential elsewhere.
"""

import asyncio
import base64
import os
import ssl
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import SplitResult, unquote, urlsplit

import h11

from appium_mcp.client.errors import CallFailed
from appium_mcp_base.urls import is_loopback

SILENCE_SECONDS = 120
"""The server sends a keep-alive every ten seconds, however long a call takes."""
MAX_REPLY_BYTES = 256 * 2**20


@dataclass
class Exchange:
    """One request and its response."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    status: int = 0
    is_event_stream: bool = False
    _http: h11.Connection = field(default_factory=lambda: h11.Connection(h11.CLIENT))
    _bytes_read: int = 0

    async def send(self, request: h11.Request, body: Iterable[bytes] = ()) -> None:
        self.writer.write(self._http.send(request))
        for chunk in body:
            self.writer.write(self._http.send(h11.Data(chunk)))
            async with asyncio.timeout(SILENCE_SECONDS):
                await self.writer.drain()
        self._http.send(h11.EndOfMessage())

    async def read_head(self) -> None:
        while not isinstance(head := await self._next_event(), h11.Response):
            pass
        self.status = head.status_code
        content_type = dict(head.headers).get(b"content-type", b"")
        self.is_event_stream = content_type.startswith(b"text/event-stream")

    async def read_chunk(self) -> bytes:
        """Empty at the body's end."""
        event = await self._next_event()
        return bytes(event.data) if isinstance(event, h11.Data) else b""

    async def read(self) -> bytes:
        body = bytearray()
        while chunk := await self.read_chunk():
            body += chunk
        return bytes(body)

    async def _next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            async with asyncio.timeout(SILENCE_SECONDS):
                received = await self.reader.read(2**18)
            self._bytes_read += len(received)
            if not self._bytes_read:
                raise ConnectionError("no answer came")
            if self._bytes_read > MAX_REPLY_BYTES:
                raise ConnectionError("the answer is too large")
            self._http.receive_data(received)
        return event


class Transport:
    def __init__(self, url: str) -> None:
        self._url, self._parts = url, urlsplit(url)

    @asynccontextmanager
    async def request(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes | Iterable[bytes]
    ) -> AsyncIterator[Exchange]:
        """Gives it with its head read. A body in pieces needs a Content-Length among `headers`."""
        if isinstance(body, bytes):
            headers, body = {"Content-Length": str(len(body)), **headers}, [body]
        sent = {"Host": self._parts.netloc, "User-Agent": "appium-mcp-auth", **headers}
        request = h11.Request(method=method, target=path, headers=list(sent.items()))
        async with AsyncExitStack() as hang_up:
            try:
                async with asyncio.timeout(SILENCE_SECONDS):
                    exchange = await self._connect(hang_up)
                await exchange.send(request, body)
            except (OSError, h11.ProtocolError) as error:
                raise self._unreachable(error) from None
            try:
                await exchange.read_head()
                yield exchange
            except (OSError, h11.ProtocolError) as error:
                message = f"The connection to {self._url} broke ({_cause(error)})."
                advice = "The call may have run: check before you repeat it."
                raise CallFailed("unavailable", f"{message} {advice}") from None

    async def _connect(self, hang_up: AsyncExitStack) -> Exchange:
        lab, proxy = self._parts, self._proxy
        first = proxy or lab
        reader, writer = await asyncio.open_connection(first.hostname, _port(first))
        hang_up.callback(lambda: writer.transport.abort())
        if proxy:
            await _tunnel(Exchange(reader, writer), proxy, lab)
        if lab.scheme == "https":
            await writer.start_tls(self._tls, server_hostname=lab.hostname)
        return Exchange(reader, writer)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    @cached_property
    def _proxy(self) -> SplitResult | None:
        """Plain HTTP goes through none, which would see the credential."""
        if self._parts.scheme != "https" or is_loopback(self._parts.hostname):
            return None
        from urllib.request import getproxies, proxy_bypass

        if not (proxy := getproxies().get("https")) or proxy_bypass(self._parts.netloc):
            return None
        return urlsplit(proxy if "://" in proxy else f"http://{proxy}")

    def _unreachable(self, error: Exception) -> CallFailed:
        if isinstance(error, ssl.SSLCertVerificationError):
            message = f"The certificate of {self._url} is not trusted ({error.verify_message})."
            advice = "For a private authority, set SSL_CERT_FILE to its certificate."
            return CallFailed("unavailable", f"{message} {advice}")
        message = f"Cannot reach {self._url} ({_cause(error)})."
        advice = "Start the server with `appium-mcp-auth up`, or set APPIUM_MCP_URL to its URL."
        return CallFailed("unavailable", f"{message} {advice}", retryable=True)


async def _tunnel(exchange: Exchange, proxy: SplitResult, lab: SplitResult) -> None:
    target = lab.netloc if lab.port else f"{lab.netloc}:{_port(lab)}"
    headers = [("Host", target)]
    if proxy.username:
        login = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
        headers.append(("Proxy-Authorization", f"Basic {base64.b64encode(login).decode()}"))
    await exchange.send(h11.Request(method="CONNECT", target=target, headers=headers))
    await exchange.read_head()
    if exchange.status != 200:
        raise ConnectionError(f"the proxy answered HTTP {exchange.status}")


def _port(url: SplitResult) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _cause(error: Exception) -> str:
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    if type(error) is OSError and not error.errno:  # asyncio's sum of several addresses' errors.
        return "none of its addresses takes a connection"
    return getattr(error, "strerror", None) or str(error) or "timed out"
