"""The endpoint's paths: at the root, under /wd/hub, and under a sealed link."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from urllib.parse import unquote

from aiohttp import web

from appium_mcp.doors.webdriver import new_session
from appium_mcp.doors.webdriver.commands import handle_command
from appium_mcp.doors.webdriver.errors import error_response, hides_a_401, value_response
from appium_mcp.doors.webdriver.policy.commands import READ, USE
from appium_mcp.doors.webdriver.visit import Visit, json_object
from appium_mcp.rules.admission import Permission, identity_of
from appium_mcp.rules.approvals.request import HeldCall, brings_an_app
from appium_mcp.rules.approvals.service import ANY_ID
from appium_mcp.rules.link_grants import credential_behind
from appium_mcp.rules.services import Services
from appium_mcp.toolkit.catalogue import READ_ONLY
from appium_mcp.version import VERSION
from appium_mcp_base.call import Access, Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.failures import as_call_error
from appium_mcp_base.hooks import ToolOutline
from appium_mcp_base.http.bodies import HeldBodies
from appium_mcp_base.http.conventions import (
    WEBDRIVER_LINK_PATH,
    WEBDRIVER_PATHS,
    webdriver_credential,
)
from appium_mcp_base.http.edge import REQUEST_ID_HEADER, Edge, request_id

OUTLINES = {"webdriver": ToolOutline(frozenset({"read", "use"}), uses_sessions=True)}
"""So that the operator's scopes can name the commands for which there is no tool."""
_CREATE = "appium_session_management.create"
_INSTALL = "appium_app_lifecycle.install"
_LIST = "appium_session_management.list"
_NEEDS_A_CREDENTIAL = (
    "Every request needs a credential: `Authorization: Bearer …`, or Basic with it as the "
    "password. `appium-mcp-auth config` prints the set-up for your client."
)


@dataclass
class WebDriverEndpoint:
    services: Services
    tool_permission: Callable[[str, str | None], Permission]
    edge: Edge
    keep_alive_seconds: float

    def __post_init__(self) -> None:
        self._permission = cache(self._permission_of)
        self._bodies = HeldBodies()
        self._in_flight: set[asyncio.Future[None]] = set()

    async def drain(self, grace_seconds: float) -> None:
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=grace_seconds)

    def routes(self) -> list[web.RouteDef]:
        return [web.route("*", path, self._handle) for path in WEBDRIVER_PATHS]

    def link_route(self) -> web.RouteDef:
        return web.route("*", WEBDRIVER_LINK_PATH + "{token}/{rest:(?s:.*)}", self._handle)

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        # As it was sent: a slash that is escaped must not become one that separates.
        path, token = request.rel_url.raw_path, request.match_info.get("token")
        if token:
            path = "/" + path.removeprefix(WEBDRIVER_LINK_PATH).partition("/")[2]
        path = path.removeprefix("/wd/hub").strip("/")
        identifier = request_id(request.headers.get(REQUEST_ID_HEADER))
        self._in_flight.add(answered := asyncio.get_running_loop().create_future())
        try:
            if why := self.edge.refusal(request.headers):
                raise CallError(ErrorCode.NOT_ALLOWED, why)
            credential = webdriver_credential(request.headers)
            if token:
                credential = await credential_behind(self.services, token)
            address = self.edge.client_address(request)
            with self._bodies.of(request) as body:
                who = credential, address, identifier
                visit = Visit(self.services, self._permission, request, *who, body)
                return await self._route(visit, path)
        except ConnectionError:  # The client has left.
            return web.Response(status=499)
        except Exception as error:
            failure = as_call_error(error, identifier)
            if failure.code == ErrorCode.MISSING_CREDENTIAL:  # Its own words are of an argument.
                failure = CallError(failure.code, _NEEDS_A_CREDENTIAL)
            response = error_response(failure, creating=path == "session")
            if response.status == 401 and hides_a_401(request.headers):
                response.set_status(403)
            return response
        finally:
            self._in_flight.discard(answered)
            answered.set_result(None)

    async def _route(self, visit: Visit, path: str) -> web.StreamResponse:
        first, _, rest = path.partition("/")
        session_id, _, command = rest.partition("/")
        if first == "session" and session_id:
            command = unquote(command.replace("%2F", "?").replace("%2f", "?"))
            return await handle_command(visit, unquote(session_id), command)
        like, name, answer = {
            ("POST", "session"): (_CREATE, "new session", self._new_session),
            ("GET", "status"): (READ, "status", self._status),
            ("GET", "sessions"): (_LIST, "sessions", self._sessions),
            ("GET", "appium/sessions"): (_LIST, "sessions", self._sessions),
        }.get((visit.request.method, path), (READ, "unknown", self._unknown))
        permission = self._permission(like)
        call = visit.call(permission, name)
        work = partial(answer, visit, call)
        admitted = self.services.admission.admit(call, work, permission.switched_off)
        if like == _CREATE:
            return await new_session.reply(visit.request, admitted, self.keep_alive_seconds)
        return value_response(await admitted)

    async def _new_session(self, visit: Visit, call: Call) -> object:
        sent, _ = await visit.read(identity_of(call).id)
        body = json_object(sent)
        approvals = self.services.approvals
        held_for = approvals.listed(self._permission(_CREATE))
        if brings_an_app(body):
            held_for |= approvals.listed(self._permission(_INSTALL))
        if held_for:
            await approvals.require(call, HeldCall("POST session", body, None), held_for, ANY_ID)
        return await new_session.create(self.services, call, body)

    async def _status(self, visit: Visit, call: Call) -> object:
        message = "The lab takes new sessions, and queues them while no device is free."
        off = self._permission(_CREATE).switched_off
        return {"ready": not off, "message": off or message, "build": {"version": VERSION}}

    async def _sessions(self, visit: Visit, call: Call) -> object:
        """The caller's own, which Appium Inspector offers to attach to."""
        owner = self.services.admission.owner(call)
        return [
            {
                "id": record.id,
                "created": round(record.created_at * 1000),
                "capabilities": await new_session.capabilities_of(self.services, record),
            }
            for record in await self.services.lab.ownership.sessions_of(owner.id)
        ]

    async def _unknown(self, visit: Visit, call: Call) -> object:
        raise CallError(
            ErrorCode.NOT_FOUND,
            "The lab serves POST /session, GET /status and a session's commands.",
        )

    def _permission_of(self, like: str) -> Permission:
        tool, _, action = like.partition(".")
        if like == READ:
            return Permission(tool, action, Access.READ)
        if like == USE:
            return Permission(
                tool, action, Access.USE, READ_ONLY if self.services.settings.read_only else None
            )
        return self.tool_permission(tool, action or None)
