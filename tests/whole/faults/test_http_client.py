"""HTTP to Appium, against servers that answer in unusual ways or break off."""

import asyncio
import gzip
from contextlib import asynccontextmanager, suppress

import pytest
from yarl import URL

from appium_mcp_base.errors import CallError
from appium_mcp_devices.inventory.entries import AppiumServer
from appium_mcp_devices.webdriver import AppiumConnection, NotSent, OutcomeUnknown, Timeouts
from appium_mcp_devices.webdriver.http_client import HttpClient

BODY = b'{"value":7}'
OK = b"HTTP/1.1 200 OK\r\n"
PLAIN = OK + b"Content-Length: 11\r\n\r\n" + BODY
ZIPPED = gzip.compress(BODY)


@asynccontextmanager
async def answering(*replies, tls=None):
    """Gives each request's head the next reply; None hangs up. Yields its URL and those heads."""
    heads, left = [], list(replies)

    async def serve(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while left:
                heads.append((writer, (await reader.readuntil(b"\r\n\r\n")).decode()))
                if (reply := left.pop(0)) is None:
                    break
                writer.write(reply)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as server:
        port = server.sockets[0].getsockname()[1]
        yield URL(f"{'https' if tls else 'http'}://127.0.0.1:{port}"), heads


@pytest.fixture
async def connect():
    async with HttpClient() as http:
        yield lambda url, **more: AppiumConnection(AppiumServer("a", url, **more), http, Timeouts())


def send(connection, method="GET", body=None):
    return connection.send(method, "/status", body, timeout=10, read=method == "GET")


@pytest.mark.parametrize(
    "reply",
    [
        PLAIN,
        b"HTTP/1.1 102 Processing\r\n\r\n" + PLAIN,
        OK + b"Transfer-Encoding: chunked\r\n\r\nb\r\n" + BODY + b"\r\n0\r\n\r\n",
        OK + b"Connection: close\r\n\r\n" + BODY,
        OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(ZIPPED) + ZIPPED,
    ],
    ids=["plain", "interim", "chunked", "until the end", "gzip"],
)
async def test_every_framing_is_read(connect, reply):
    async with answering(reply) as (url, _):
        assert await send(connect(url)) == 7


@pytest.mark.parametrize("reply", [b"SSH-2.0-other\r\n\r\n", PLAIN[:-3], None])
@pytest.mark.parametrize("method", ["POST", "DELETE"])
async def test_a_change_is_sent_once_and_a_broken_reply_is_unknown(connect, method, reply):
    more = [PLAIN] if reply is None else []
    async with answering(reply, *more) as (url, heads):
        with pytest.raises(OutcomeUnknown):
            await send(connect(url), method)
        assert len(heads) == 1


async def test_a_get_is_sent_again_once(connect):
    async with answering(None, PLAIN, None, None, PLAIN) as (url, heads):
        assert await send(connect(url)) == 7
        with pytest.raises(OutcomeUnknown):
            await send(connect(url))
        assert len(heads) == 4


async def test_a_connection_serves_again_unless_a_reply_was_left_unread(connect):
    async def status(response):
        return response.status

    async with answering(PLAIN, PLAIN[:-3], PLAIN) as (url, heads):
        connection = connect(url)
        await send(connection)
        assert (
            await connection.request("GET", "/status", None, status, timeout=10, read=True) == 200
        )
        assert await send(connection) == 7
    first, second, third = (writer for writer, _ in heads)
    assert first is second is not third


async def test_a_refusal_is_read_while_a_large_body_is_still_being_sent(connect):
    async with answering(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n") as (url, _):
        with pytest.raises(CallError) as raised:
            await send(connect(url), "POST", "x" * 20_000_000)
    assert raised.value.code != "timeout"


async def test_a_proxy_is_given_the_whole_url_and_both_logins(connect, monkeypatch):
    async with answering(PLAIN, PLAIN) as (url, heads):
        monkeypatch.setenv("HTTP_PROXY", str(url.with_user("p").with_password("q")))
        connection = connect(URL("http://a:b@cloud.invalid/wd/hub/"))
        await send(connection)
        await send(connection, "DELETE")
    for _, head in heads:
        assert " http://cloud.invalid/wd/hub/status HTTP/1.1\r\nHost: cloud.invalid\r\n" in head
        assert "\nAuthorization: Basic YTpi\r" in head
        assert "\nProxy-Authorization: Basic cDpx\r" in head


async def test_tls_is_checked(connect, certificate, self_signed):
    async with answering(PLAIN, tls=self_signed) as (url, heads):
        with pytest.raises(NotSent):
            await send(connect(url))
        assert heads == []
        assert await send(connect(url, ca_file=certificate[0])) == 7


async def test_tls_goes_through_a_proxys_tunnel(connect, certificate, self_signed, monkeypatch):
    asked = []

    async def copy(reader, writer):
        with suppress(ConnectionError):
            while piece := await reader.read(65536):
                writer.write(piece)
        writer.close()

    async def tunnel(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode())
        far_reader, far_writer = await asyncio.open_connection(url.host, url.port)
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with (
        answering(PLAIN, PLAIN, tls=self_signed) as (url, heads),
        await asyncio.start_server(tunnel, "127.0.0.1", 0) as proxy,
    ):
        via = URL(f"http://p:q@127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setattr("appium_mcp_devices.webdriver.connection.proxy_for", lambda _: via)
        connection = connect(url, ca_file=certificate[0])
        assert [await send(connection), await send(connection)] == [7, 7]
        await connection.http.close()
    [request] = asked
    assert request.startswith(f"CONNECT 127.0.0.1:{url.port} ")
    assert "\nProxy-Authorization: Basic cDpx\r" in request
    assert not any("Proxy-Authorization" in head for _, head in heads)


@pytest.mark.parametrize("zipped", [False, True])
async def test_a_long_reply_is_read_whole_and_its_connection_serves_again(connect, zipped):
    body = b'{"value":"' + b"x" * 3_000_000 + b'"}'
    head, body = (OK + b"Content-Encoding: gzip\r\n", gzip.compress(body)) if zipped else (OK, body)
    reply = head + b"Content-Length: %d\r\n\r\n" % len(body) + body
    async with answering(reply, PLAIN) as (url, heads):
        connection = connect(url)
        assert [await send(connection), await send(connection)] == ["x" * 3_000_000, 7]
    assert heads[0][0] is heads[1][0]


async def test_a_reply_to_no_request_is_never_taken_for_the_next(connect):
    async with answering(PLAIN + PLAIN.replace(b"7}", b"8}"), PLAIN) as (url, _):
        connection = connect(url)
        assert [await send(connection), await send(connection)] == [7, 7]


async def test_a_head_without_end_is_given_up(connect):
    async with answering(OK + b"X: " + b"x" * 3_000_000, PLAIN) as (url, _):
        with pytest.raises(OutcomeUnknown, match="broke"):
            await send(connect(url), "POST")
