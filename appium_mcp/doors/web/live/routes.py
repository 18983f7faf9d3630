"""The routes behind a live link: its page, its frames, the inspector's data, and input."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from appium_mcp.doors.web.live.feeds import Frame, FrameFeed, FrameFeeds
from appium_mcp.doors.web.live.inputs import Text, ToolCall, focused_text, parse_input
from appium_mcp.doors.web.pages import UNCACHED, Pages, json_answer
from appium_mcp.links import LinkRefused, refusal_page
from appium_mcp.rules.link_grants import (
    EMBEDDED_PATH,
    PATH,
    TO_INSPECT,
    Grant,
    LiveGrants,
    Watched,
    token_within,
)
from appium_mcp.rules.use import too_late
from appium_mcp.toolkit.context import Channel
from appium_mcp.toolkit.dispatcher import Dispatcher
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.failures import as_call_error
from appium_mcp_base.http.edge import request_id
from appium_mcp_base.result import Result
from appium_mcp_base.times import iso_time
from appium_mcp_devices.fence import fenced
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import StoreUnavailable

MAX_INPUT_BYTES = 32 * 1024
CHECK_SECONDS = 0.5
HEARTBEAT_SECONDS = 0.9
"""The page takes three seconds of silence for a hung server."""
MAX_WRITE_SECONDS = 30
MAX_TURN_SECONDS = 5

_FAILURES = (CallError, StoreUnavailable)
_ANY_ORIGIN = {"Access-Control-Allow-Origin": "*"}
"""Any page that has an embedded link may read its answers. No cookie is involved."""
_STREAM = {**UNCACHED, "Content-Type": "application/octet-stream", "X-Accel-Buffering": "no"}


@dataclass(frozen=True, slots=True)
class _Visit:
    request: web.Request
    address: str
    grant: Grant
    watched: Watched

    @property
    def record(self) -> SessionRecord:
        return self.watched.record


class LiveViews:
    def __init__(self, dispatcher: Dispatcher, pages: Pages) -> None:
        self._services = services = dispatcher.services
        self._lab = services.lab
        self._dispatcher = dispatcher
        self._pages = pages
        self._grants = LiveGrants(services, dispatcher.permission)
        self._feeds = FrameFeeds(services)

    def routes(self) -> list[web.RouteDef]:
        link, embedded = PATH + "{token}", EMBEDDED_PATH + "{embedded}"
        routes = [
            web.get(link, self._pages.guarded(self._page)),
            web.options(embedded + "/{part}", _preflight),
        ]
        for method, part, handle in (
            ("GET", "frames", self._frames),
            ("GET", "elements", self._elements),
            ("POST", "input", self._input),
        ):
            handler = self._sealed(handle)
            options = {"allow_head": False} if method == "GET" else {}
            routes.append(
                web.route(method, f"{link}/{part}", self._pages.guarded(handler), **options)
            )
            routes.append(web.route(method, f"{embedded}/{part}", handler, **options))
        return routes

    async def close(self, _: web.Application) -> None:
        """End every stream, so that none holds up a shutdown."""
        self._feeds.close()

    def _sealed(self, handle: Callable[[_Visit], Awaitable[web.StreamResponse]]) -> Handler:
        async def route(request: web.Request) -> web.StreamResponse:
            try:
                response = await handle(await self._visit(request))
            except LinkRefused:
                response = refusal_page()
            except _FAILURES as failure:
                error = as_call_error(failure, request_id())
                response = json_answer({"error": error.to_page()}, error.http_status(409))
            response.headers.update(_sharing(request))
            return response

        return route

    async def _visit(self, request: web.Request) -> _Visit:
        address = self._pages.edge.client_address(request)
        token = request.match_info.get("token")
        grant = await self._grants.open(
            token or await token_within(self._services, request.match_info["embedded"])
        )
        try:
            return _Visit(request, address, grant, await self._grants.session_of(grant, address))
        except CallError as error:
            if error.retryable:
                raise
            raise LinkRefused from None

    async def _page(self, request: web.Request) -> web.Response:
        """One page whatever is wrong with the link. It asks for the frames, and tells a guest."""
        try:
            await self._visit(request)
        except LinkRefused:
            return self._pages.page("live.html", 404)
        except _FAILURES:
            return self._pages.page("live.html", 503)
        return self._pages.page("live.html")

    async def _frames(self, visit: _Visit) -> web.StreamResponse:
        """Lines of JSON. One that has `bytes` is followed by a picture of that length."""
        device = (await self._lab.peek(visit.record)).device
        view = {
            "device": visit.record.device,
            "platform": visit.record.platform,
            "simulated": device.server.simulated,
            "label": visit.record.label,
            "control": visit.grant.control,
            "expiresAt": iso_time(visit.grant.expires_at),
        }
        response = web.StreamResponse(headers=_STREAM | _sharing(visit.request))
        with self._feeds.joined(visit.watched, "watchers") as feed, suppress(ConnectionError):
            feed.start()
            await response.prepare(visit.request)
            try:
                await _send(response, {"view": view})
                ending = await self._follow(visit, feed, response)
                await _send(response, {"end": ending.to_page()})
            except TimeoutError:
                if visit.request.transport:
                    visit.request.transport.abort()
        return response

    async def _follow(
        self, visit: _Visit, feed: FrameFeed, response: web.StreamResponse
    ) -> CallError:
        """Send each new frame, and return why the stream must end."""
        seen, sent_at = None, time.monotonic()
        while not self._feeds.closed:
            await feed.wait_for_other_than(seen, CHECK_SECONDS)
            # Taken before the check, so that it cannot be a picture of the next holder's screen.
            news = feed.latest
            try:
                await self._grants.session_of(visit.grant, visit.address)
            except _FAILURES as error:
                return as_call_error(error, request_id())
            if news is seen:
                if time.monotonic() - sent_at < HEARTBEAT_SECONDS:
                    continue
                await _send(response, {"age": int(feed.age)})
            elif isinstance(news, Frame):
                facts = {"bytes": len(news.data), "type": news.mime_type, "source": news.source}
                await _send(response, facts, news.data)
            elif news:
                await _send(response, {"problem": news.to_page()})
            seen, sent_at = news, time.monotonic()
        return CallError(ErrorCode.UNAVAILABLE, "The server is stopping.", retryable=True)

    async def _elements(self, visit: _Visit) -> web.Response:
        await self._grants.session_of(visit.grant, visit.address, TO_INSPECT)
        with self._feeds.joined(visit.watched, "inspectors") as feed:
            return json_answer(await feed.layout())

    async def _input(self, visit: _Visit) -> web.Response:
        if not visit.grant.control:
            raise CallError(
                ErrorCode.NOT_ALLOWED, "This link is for watching. Ask for one with control."
            )
        try:
            body = await visit.request.clone(client_max_size=MAX_INPUT_BYTES).read()
        except web.HTTPRequestEntityTooLarge:
            raise CallError(
                ErrorCode.TOO_LARGE, "That is too much input. Send it in parts."
            ) from None
        wanted = parse_input(body)
        # A tap that waited, on its way or behind a command, would land on a screen nobody chose.
        on_its_way = max(0, time.time() - wanted.made_at) if wanted.made_at else 0
        if on_its_way >= MAX_TURN_SECONDS:
            late = "That took too long to reach the server, so it was not sent to the device."
            raise CallError(ErrorCode.TIMEOUT, late, retryable=True)
        start_by = asyncio.get_running_loop().time() + MAX_TURN_SECONDS - on_its_way
        session, hidden = await self._lab.peek(visit.record), self._services.traces.hidden_text
        try:
            async with asyncio.timeout_at(start_by):
                call = await wanted.call(fenced(session, visit.watched.fence))
        except TimeoutError:
            raise too_late() from None
        if isinstance(wanted, Text):  # First, as a waiting agent may see the echo at once.
            await hidden.remember_guests(visit.record, wanted.text, wanted.after)
        # A watcher who leaves must not stop a finger halfway.
        outcome = await asyncio.shield(self._lab.replica.spawn(self._call(visit, call, start_by)))
        if call.on_keyboard:
            await hidden.remember_guests(visit.record, await focused_text(session))
        warning = {"warning": outcome.warning} if outcome.warning else {}
        return json_answer({"done": True, **warning})

    async def _call(self, visit: _Visit, call: ToolCall, start_by: float) -> Result:
        request = f"live-{request_id()}"
        channel = Channel(
            visit.address,
            request,
            secret_text=call.secret,
            start_by=start_by,
            by_hand=True,
            by_link=True,
        )
        arguments = {**call.arguments, "sessionId": visit.record.id}
        try:
            return await self._dispatcher.call(
                call.tool, arguments, visit.grant.credential, channel
            )
        finally:
            self._feeds.hurry(visit.record.id)


def _sharing(request: web.Request) -> dict[str, str]:
    return _ANY_ORIGIN if "embedded" in request.match_info else {}


async def _preflight(_: web.Request) -> web.Response:
    headers = {
        **_ANY_ORIGIN,
        "Access-Control-Allow-Headers": "Content-Type",
        "Access-Control-Allow-Private-Network": "true",
        "Access-Control-Max-Age": "600",
    }
    return web.Response(status=204, headers=headers)


async def _send(response: web.StreamResponse, line: dict[str, Any], picture: bytes = b"") -> None:
    stamped = {**line, "at": round(time.time(), 3)}
    async with asyncio.timeout(MAX_WRITE_SECONDS):
        await response.write(orjson.dumps(stamped, option=orjson.OPT_APPEND_NEWLINE) + picture)
