"""A keep-alive HTTP/1.1 client, on asyncio's transports and httptools' parser.

Every command passes through here. aiohttp's client costs several times the CPU, sends a DELETE
again when its connection breaks, and has no public way to use a connection that a host dials in.
"""

import asyncio
import socket
import ssl
import time
import zlib
from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Self, cast

import httptools
from aiohappyeyeballs import start_connection
from aiohttp import encode_basic_auth
from yarl import URL

from appium_mcp_devices.inventory.entries import JOINED_DOMAIN

CONNECT_SECONDS = 5
IDLE_SECONDS = 4
"""Under Node's 5, because a write on a connection that just closed cannot be retried."""
JOINED_IDLE_SECONDS = 50
"""Long, since a new stream costs a TLS handshake, and under the minute that proxies allow."""
_PIECE_BYTES = 2**18
_MAX_HEAD_BYTES = 2**20

Dial = Callable[[str, asyncio.Protocol], Awaitable[None]]
"""Connects the protocol to the joined host of that name. Raises OSError."""


class NotConnected(OSError):
    """Nothing was sent. Its `__cause__` says why."""


class ProxyRefused(OSError):
    def __init__(self, status: int) -> None:
        self.status = status


class HttpClient:
    """Owns the open connections. They have no limit, so that hung devices cannot use them up."""

    def __init__(self, dial: Dial | None = None) -> None:
        self.dial = dial
        self.open: set[Stream] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        for stream in list(self.open):
            stream.close()
        await asyncio.sleep(0)  # Their sockets close at the next turn of the loop.


class Stream(asyncio.Protocol):
    """One connection, and the reply that is coming in on it. The parser calls the `on_` methods."""

    transport: asyncio.Transport

    def __init__(self, client: HttpClient) -> None:
        self.status = 0
        self.headers: dict[bytes, bytes] = {}
        self.content_length: int | None = None
        self.idle_until = 0.0
        self._client = client
        self._parser = httptools.HttpResponseParser(self)
        self._unzip: zlib._Decompress | None = None
        self._unread = bytearray()
        self._bytes_since_body = 0
        self._is_complete = self._is_paused = self._keeps_alive = False
        self._is_lost = False
        self._news: asyncio.Future[None] | None = None

    async def exchange(self, head: str, body: bytes = b"") -> None:
        """Returns once the reply has a status, even if the server has not read all of the body."""
        self.status, self._is_complete, self._keeps_alive = 0, False, False
        if not self._is_lost:
            self.transport.write(head.encode() + body)
        while not self.status:
            await self._wait()

    async def read(self) -> bytes:
        """The next piece of the body, and nothing at its end."""
        while self._unread or not self._is_complete:
            if not self._unread:
                await self._wait()
            elif piece := self._take():
                return piece
        return b""

    def close(self) -> None:
        self.transport.abort()

    @property
    def content_type(self) -> str:
        kind, _, _ = self.headers.get(b"content-type", b"").partition(b";")
        return kind.strip().lower().decode("latin-1")

    @property
    def may_serve_again(self) -> bool:
        """Only if both messages have passed whole."""
        is_open = not (self._is_lost or self.transport.is_closing())
        is_done = self._keeps_alive and not self._unread
        return is_open and is_done and not self.transport.get_write_buffer_size()

    def _take(self) -> bytes:
        piece, self._unread = bytes(self._unread), bytearray()
        if self._unzip:
            try:
                piece = self._unzip.decompress(piece, _PIECE_BYTES)
            except zlib.error as error:
                raise ConnectionError("The reply cannot be unzipped.") from error
            self._unread += self._unzip.unconsumed_tail
        if self._is_paused and not self._unread:
            self._is_paused = False
            self.transport.resume_reading()
        return piece

    async def _wait(self) -> None:
        if self._is_lost:
            raise ConnectionError("The connection broke, or did not speak HTTP.")
        self._news = asyncio.get_running_loop().create_future()
        await self._news

    def _wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._client.open.add(self)

    def data_received(self, data: bytes) -> None:
        self._bytes_since_body += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._is_lost = True
        if self._is_lost or self._bytes_since_body > _MAX_HEAD_BYTES:
            self._is_lost = True
            self.close()
        elif len(self._unread) > _PIECE_BYTES and not self._is_paused:
            self._is_paused = True
            self.transport.pause_reading()
        self._wake()

    def connection_lost(self, error: Exception | None) -> None:
        has_framing = b"content-length" in self.headers or b"transfer-encoding" in self.headers
        self._is_complete |= bool(self.status) and not (has_framing or error or self._is_lost)
        self._is_lost, self._is_paused = True, False
        self._client.open.discard(self)
        self._wake()

    def on_message_begin(self) -> None:
        if self.status:
            raise ValueError("A reply to no request.")
        self.headers = {}

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            is_zipped = self.headers.get(b"content-encoding", b"").lower() in (b"gzip", b"deflate")
            length = None if is_zipped else self.headers.get(b"content-length")
            self._unzip = zlib.decompressobj(32 + zlib.MAX_WBITS) if is_zipped else None
            self.status, self.content_length = status, None if length is None else int(length)

    def on_body(self, piece: bytes) -> None:
        self._unread += piece
        self._bytes_since_body = 0

    def on_message_complete(self) -> None:
        if self.status:
            self._is_complete, self._keeps_alive = True, self._parser.should_keep_alive()
            self._bytes_since_body = 0


class Endpoint:
    """Requests below one URL, whose login goes with each."""

    def __init__(
        self,
        client: HttpClient,
        url: URL,
        headers: Mapping[str, str] | None = None,
        ca_file: Path | None = None,
        proxy: URL | None = None,
    ) -> None:
        self._client, self._url, self._proxy = client, url, proxy
        self._tls = ssl.create_default_context(cafile=ca_file) if ca_file else None
        self._dial = client.dial if (url.host or "").endswith(JOINED_DOMAIN) else None
        self._idle: list[Stream] = []
        """The oldest first."""
        self._closing_old: asyncio.TimerHandle | None = None
        self._prefix = url.raw_path.rstrip("/")
        fields = {"Host": url.host_port_subcomponent, "User-Agent": "appium-mcp-auth"}
        fields |= {"Accept": "*/*", "Accept-Encoding": "identity", **(headers or {})}
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self._headers += _login("Authorization", url)
        if proxy and url.scheme == "http":  # A proxy that opens no tunnel is told the whole URL.
            self._prefix = f"http://{url.host_port_subcomponent}{self._prefix}"
            self._headers += _login("Proxy-Authorization", proxy)

    async def send(self, method: str, path: str, json: bytes | None = None) -> Stream:
        """Only a GET is sent a second time, if its connection breaks. Release or close the reply.

        Raises NotConnected, and ConnectionError when the request may have arrived.
        """
        target = self._prefix + path or "/"
        if " " in target or not target.isprintable():
            raise ValueError("A path must be escaped.")
        head = f"{method} {target} HTTP/1.1\r\n{self._headers}"
        if json is not None or method == "POST":
            head += "Content-Type: application/json; charset=utf-8\r\n"
            head += f"Content-Length: {len(json or b'')}\r\n"
        may_repeat = method == "GET"
        while True:
            stream = self._take_idle() or await self._connect()
            try:
                await stream.exchange(head + "\r\n", json or b"")
            except BaseException as error:
                stream.close()
                if not (may_repeat and isinstance(error, ConnectionError)):
                    raise
                may_repeat = False
            else:
                return stream

    def release(self, stream: Stream) -> None:
        if stream.may_serve_again:
            seconds = JOINED_IDLE_SECONDS if self._dial else IDLE_SECONDS
            stream.idle_until = time.monotonic() + seconds
            self._idle.append(stream)
            if self._closing_old is None:
                self._close_old()
        else:
            stream.close()

    def _close_old(self) -> None:
        """By one timer for all, since one for each command is a cost that shows."""
        self._closing_old = None
        while self._idle and not self._closing_old:
            if (left := self._idle[0].idle_until - time.monotonic()) > 0:
                self._closing_old = asyncio.get_running_loop().call_later(left, self._close_old)
            else:
                self._idle.pop(0).close()

    def _take_idle(self) -> Stream | None:
        while self._idle:
            if (stream := self._idle.pop()).may_serve_again:
                return stream
        return None

    async def _connect(self) -> Stream:
        stream = Stream(self._client)
        try:
            if self._dial:
                await self._dial((self._url.host or "").removesuffix(JOINED_DOMAIN), stream)
                return stream
            async with asyncio.timeout(CONNECT_SECONDS):
                if self._proxy and self._url.scheme == "https":
                    await self._open_tunnel(self._proxy, stream)
                else:
                    await _open(self._proxy or self._url, stream, self._tls)
        except (OSError, UnicodeError) as error:
            raise NotConnected from error
        return stream

    async def _open_tunnel(self, proxy: URL, stream: Stream) -> None:
        tunnel, address = Stream(self._client), f"{self._url.host_subcomponent}:{self._url.port}"
        await _open(proxy, tunnel, None)
        try:
            login = _login("Proxy-Authorization", proxy)
            await tunnel.exchange(f"CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n{login}\r\n")
            if tunnel.status != 200:
                raise ProxyRefused(tunnel.status)
            tls, host = self._tls or _usual_tls(), self._url.raw_host
            start_tls = asyncio.get_running_loop().start_tls
            secured = await start_tls(tunnel.transport, stream, tls, server_hostname=host)
            stream.connection_made(cast(asyncio.Transport, secured))
        except BaseException:
            tunnel.close()
            raise
        finally:
            self._client.open.discard(tunnel)


async def _open(url: URL, stream: Stream, tls: ssl.SSLContext | None) -> None:
    loop = asyncio.get_running_loop()
    addresses = await loop.getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
    sock = await start_connection(addresses, happy_eyeballs_delay=0.25)
    tls, host = (tls or _usual_tls(), url.raw_host) if url.scheme == "https" else (None, None)
    await loop.create_connection(lambda: stream, sock=sock, ssl=tls, server_hostname=host)


@cache
def _usual_tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _login(header: str, url: URL) -> str:
    return f"{header}: {encode_basic_auth(url.user, url.password or '')}\r\n" if url.user else ""
