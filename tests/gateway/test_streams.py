import asyncio
import hashlib

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from appium_mcp_base.waiting import within
from tests.gateway.relay import BEARER, PUBLIC_URL, running_relay, tool_call

EVENTS = {"Content-Type": "text/event-stream"}


async def opened(request, first):
    response = web.StreamResponse(headers=EVENTS)
    await response.prepare(request)
    await response.write(first)
    return response


@pytest.mark.parametrize("streaming", [True, False])
async def test_a_client_that_leaves_closes_the_servers_request(streaming):
    began, ended = asyncio.Event(), asyncio.Event()

    async def answer(request):
        if streaming:
            await opened(request, b": keep-alive\n\n")
        began.set()
        try:
            await asyncio.Future()
        finally:
            ended.set()

    async with running_relay() as relay:
        relay.answer = answer
        posting = asyncio.create_task(relay.post())
        await began.wait()
        if streaming:
            response = await posting
            assert await response.content.readline() == b": keep-alive\n"
            response.close()
        posting.cancel()
        await within(ended.wait(), 10)


@pytest.mark.parametrize("url", ["/inner?s=1", "http://127.0.0.1:8790/inner?s=1", "?s=1"])
async def test_a_legacy_streams_messages_come_back_through_the_gateway(url):
    async def answer(request):
        if request.method == "GET":
            return await opened(request, f"event: endpoint\ndata: {url}\n\n".encode())
        return web.json_response({"result": {}})

    async with running_relay(path="/inner") as relay:
        relay.answer = answer
        response = await relay.client.get("/sse", headers=BEARER)
        target = response.url.join(URL((await response.text()).split()[-1]))
        assert target == relay.client.make_url("/sse?s=1")
        await relay.post(path=target.path_qs)
    assert relay.requests[-1].path_qs == "/inner?s=1"
    assert relay.messages[-1] == tool_call(authToken="ak_ci_secret")


async def test_an_unreachable_server_is_retryable_and_no_fault_of_the_credential():
    async with running_relay() as relay:
        await relay.upstream.close()
        for response in (await relay.post(), await relay.client.get("/sse", headers=BEARER)):
            error = (await response.json())["error"]["data"]
            assert (response.status, response.headers["Retry-After"]) == (503, "1")
            assert (error["code"], error["retryable"]) == ("unavailable", True)
        assert (await relay.client.get("/health")).status == 200
        assert (await relay.client.get("/ready")).status == 503


@pytest.mark.promise(22)
async def test_a_call_that_was_cut_off_is_not_sent_again_or_called_retryable():
    async def answer(request):
        request.transport.abort()
        return web.Response()

    async with running_relay() as relay:
        await relay.post()  # So that the next one goes over a connection that was kept.
        relay.answer = answer
        response = await relay.post()
        error = (await response.json())["error"]["data"]
    assert (response.status, error["retryable"], len(relay.requests)) == (502, False, 2)
    assert "may or may not" in error["message"]


async def test_half_a_download_does_not_look_like_a_whole_one():
    async def answer(request):
        response = await opened(request, b"half")
        await seen.wait()
        request.transport.abort()
        return response

    seen = asyncio.Event()
    async with running_relay() as relay:
        relay.answer = answer
        response = await relay.client.get("/links/sealed")
        seen.set()
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()


@pytest.mark.parametrize("declared", [True, False], ids=["with a length", "chunked"])
async def test_an_upload_is_passed_on_as_it_arrives(declared):
    piece, pieces, arriving = bytes(range(256)) * 4096, 32, asyncio.Event()

    async def upload():
        yield piece
        await arriving.wait()
        for _ in range(pieces - 1):
            yield piece

    async def answer(request):
        digest = hashlib.sha256()
        async for chunk in request.content.iter_any():
            arriving.set()
            digest.update(chunk)
        return web.Response(status=201, text=digest.hexdigest())

    length = len(piece) * pieces if declared else None
    async with running_relay() as relay:
        relay.answer = answer
        response = await relay.client.put(
            URL("/links/a%2Fb/app.apk?x=%2F", encoded=True),
            data=upload(),
            headers={"Content-Length": str(length)} if declared else {},
        )
        assert await response.text() == hashlib.sha256(piece * pieces).hexdigest()
    [request] = relay.requests
    assert (response.status, request.content_length) == (201, length)
    assert request.raw_path.startswith("/links/a%2Fb/app.apk?x=")


async def test_only_the_named_routes_are_open():
    async with running_relay() as relay:
        for path in ("/", "/static/app.js", "/links/sealed", "/ready"):
            assert (await relay.client.get(path, headers=BEARER)).status == 200
            assert (await relay.client.head(path)).status == 200
        assert all("Authorization" not in each.headers for each in relay.requests)
        relay.requests.clear()
        for path in (
            "/metrics",
            "/sse/x",
            "/links/%2E%2E/sse",
            "/.well-known/openid-configuration",
        ):
            response = await relay.client.get(URL(path, encoded=True), headers=BEARER)
            assert (response.status, (await response.json())["error"]["code"]) == (404, "not_found")
    assert relay.requests == []


@pytest.mark.promise(17)
@pytest.mark.parametrize("method", ["POST", "GET"])
async def test_a_foreign_origin_or_host_gets_403(method):
    async with running_relay() as relay:

        async def status(**headers):
            headers = {**BEARER, **headers}
            return (await relay.client.request(method, "/sse", json={}, headers=headers)).status

        assert await status(Origin="https://other.example.com") == 403
        assert await status(Origin="null") == 403
        assert await status(Host="other.example.com") == 403
        assert relay.requests == []
        assert await status(Origin=PUBLIC_URL, Host="phones.example.com") == 200
