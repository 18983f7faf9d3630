"""What the lab can ask of this host: its Appium, video, hooks, and its phones' adb.

It listens on no port. Its connections are the streams of the link.
"""

import asyncio
import re
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import asdict
from functools import lru_cache, partial
from typing import Any

import orjson
from aiohttp import web
from yarl import URL

from appium_mcp.cli.join.reporter import Reporter
from appium_mcp.cli.join.xcode import Xcode
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.conventions import JSON_HEADERS, w3c_failure
from appium_mcp_devices.adb.bridge import Bridge
from appium_mcp_devices.adb.packets import StreamPipe, stream_protocol, tell
from appium_mcp_devices.adb.server import AdbServer, require_adb
from appium_mcp_devices.capabilities.requested import flatten
from appium_mcp_devices.inventory.entries import AppiumServer, Device
from appium_mcp_devices.joined_hosts import DEVICE_CAPABILITY
from appium_mcp_devices.lab.device_hooks import run_program
from appium_mcp_devices.lab.sessions.capabilities import new_session_body
from appium_mcp_devices.webdriver import (
    AppiumConnection,
    NotSent,
    OutcomeUnknown,
    Timeouts,
    WebDriver,
)
from appium_mcp_devices.webdriver.connection import APPIUM_IS_DOWN, read_whole
from appium_mcp_devices.webdriver.http_client import Endpoint, HttpClient, Stream

MAX_BODY_BYTES = 128 * 2**20
LONGEST_SECONDS = 3600
"""The lab has its own, shorter limits, and hangs up at them."""

_SEGMENT = r"/[\w:][\w.:-]*"
_APPIUM = re.compile(
    rf"/appium/(\d{{1,3}})(/status|/appium/sessions|/session(?:{_SEGMENT})*)", re.ASCII
)
_VIDEO = re.compile(r"/appium/(\d{1,3})/video/([\w:-]+)", re.ASCII)
_JOB = re.compile(r"/appium/\d{1,3}/(hook|boot|profiles|signing)")
_HOOK_VALUE = re.compile(r"[A-Za-z0-9][A-Za-z0-9.:-]{0,260}")
_MJPEG = "multipart/x-mixed-replace"
_WHOLE_REPLY_BYTES = 64 * 1024


class HostService:
    def __init__(
        self, http: HttpClient, reporter: Reporter, xcode: Xcode, environment: Mapping[str, str]
    ) -> None:
        self._environment = environment
        self._web = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._http, self._reporter, self._xcode = http, reporter, xcode
        self._connection = lru_cache(64)(lambda server: AppiumConnection(server, http, Timeouts()))

    def new_connection(self, adb_of: str | None) -> asyncio.Protocol:
        return stream_protocol(partial(self._bridge, adb_of)) if adb_of else self._web()

    async def _bridge(self, name: str, pipe: StreamPipe) -> None:
        """The host judges for itself which phone that is, and whether it may have adb."""
        with closing(pipe.writer), suppress(ConnectionError):
            try:
                require_adb(device := self._device(name))
            except CallError as error:
                return await pipe.write(tell(error.message, is_last=True))
            await Bridge(pipe, AdbServer.of(device, self._environment), device.model).run()
        return None

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        path = request.raw_path
        try:
            body = None
            if request.body_exists:
                body = await request.clone(client_max_size=MAX_BODY_BYTES).read()
            if command := _APPIUM.fullmatch(path):
                server = self._server(command[1])
                if (request.method, command[2]) == ("POST", "/session"):
                    body = self._with_own_capabilities(orjson.loads(body or b""))
                return await self._pass_on(request, server, command[2], body)
            if video := _VIDEO.fullmatch(path):
                return await self._video(request, self._server(video[1]), video[2])
            if (job := _JOB.fullmatch(path)) and request.method == "POST":
                value = await self._do(job[1], orjson.loads(body or b""))
                return web.Response(body=orjson.dumps({"value": value}), headers=JSON_HEADERS)
            raise CallError(ErrorCode.NOT_FOUND, "A joined host serves nothing at that path.")
        except NotSent:
            return web.Response(status=APPIUM_IS_DOWN)
        except OutcomeUnknown:
            if request.transport:  # As Appium did, so that the lab does not know either.
                request.transport.abort()
            return web.Response(status=502)
        except CallError as error:
            return w3c_failure(400, "unknown error", error.message)
        except (LookupError, TypeError, ValueError, AttributeError):
            return w3c_failure(400, "invalid argument", "The host cannot read that request.")

    def _server(self, number: str) -> AppiumServer:
        if int(number) >= len(self._reporter.servers):
            raise NotSent(number)
        return self._reporter.servers[int(number)]

    def _device(self, name: object) -> Device:
        if (device := self._reporter.devices.get(str(name))) is None:
            raise CallError(ErrorCode.NOT_FOUND, "The host no longer lends that device.")
        return device

    def _with_own_capabilities(self, asked: dict[str, Any]) -> bytes:
        """A session starts only on a device that is lent, whatever else that Appium has."""
        capabilities = flatten(asked["capabilities"]["alwaysMatch"])
        device = self._device(capabilities.pop(DEVICE_CAPABILITY, None))
        capabilities |= self._xcode.signing_of(device) | dict(device.capabilities)
        capabilities["udid"] = device.udid
        given = {name: value for name, value in capabilities.items() if value is not None}
        return orjson.dumps(new_session_body(given))

    async def _pass_on(
        self, request: web.BaseRequest, server: AppiumServer, path: str, body: bytes | None
    ) -> web.StreamResponse:
        async def respond(answer: Stream) -> web.StreamResponse:
            length = answer.content_length
            if length is not None and length <= _WHOLE_REPLY_BYTES:
                whole = await read_whole(answer)
                return web.Response(status=answer.status, body=whole, headers=JSON_HEADERS)
            response = web.StreamResponse(status=answer.status, headers=JSON_HEADERS)
            response.content_length = length
            return await _streamed(request, response, answer)

        return await self._connection(server).request(
            request.method, path, body, respond, timeout=LONGEST_SECONDS, read=False
        )

    async def _video(
        self, request: web.BaseRequest, server: AppiumServer, session_id: str
    ) -> web.StreamResponse:
        """The port is the one that Appium names for that session, and must give MJPEG."""
        capabilities = await WebDriver(self._connection(server), session_id).capabilities()
        port = int(flatten(capabilities)["mjpegServerPort"])
        endpoint = Endpoint(
            self._http, URL.build(scheme="http", host=server.url.host or "", port=port)
        )
        try:
            with closing(await endpoint.send("GET", "/")) as video:
                if video.content_type == _MJPEG:
                    response = web.StreamResponse(headers={"Content-Type": _MJPEG})
                    return await _streamed(request, response, video)
        except OSError:
            raise OutcomeUnknown(
                ErrorCode.DEVICE_ERROR, "The video broke off.", read=True
            ) from None
        raise CallError(ErrorCode.NOT_FOUND, "That session has no video.")

    async def _do(self, job: str, asked: dict[str, Any]) -> object:
        device = self._device(asked["device"])
        match job:
            case "boot":
                return await self._xcode.boot(device)
            case "profiles":
                return [each.model_dump() for each in await self._xcode.profiles()]
            case "signing":
                await self._xcode.sign_with(device, asked["uuid"])
                return None
        values = asked["values"]
        if not all(map(_HOOK_VALUE.fullmatch, values.values())):
            raise CallError(ErrorCode.INVALID_ARGUMENTS, "A hook's value must be a host or a port.")
        run = await run_program(
            device, asked["hook"], min(asked["timeout"], LONGEST_SECONDS), values
        )
        return asdict(run)


async def _streamed(
    request: web.BaseRequest, response: web.StreamResponse, content: Stream
) -> web.StreamResponse:
    await response.prepare(request)
    while piece := await content.read():
        await response.write(piece)
    return response
