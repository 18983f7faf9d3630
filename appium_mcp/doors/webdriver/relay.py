"""Passing one command on to the session's driver, and its answer back."""

from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web

from appium_mcp.doors.webdriver.carried_files import CarriedFiles
from appium_mcp.doors.webdriver.errors import json_response
from appium_mcp.doors.webdriver.policy.decision import Decision
from appium_mcp_base.errors import CallError
from appium_mcp_base.http.webdriver import JSON_HEADERS
from appium_mcp_devices.session import Session
from appium_mcp_devices.webdriver import Refused


@dataclass(frozen=True, slots=True)
class Outgoing:
    method: str
    path: str
    body: bytes | None
    reads: bool
    decision: Decision
    files: CarriedFiles


async def relay(request: web.Request, session: Session, command: Outgoing) -> web.StreamResponse:
    """Raises Refused for the driver's errors, whose text may name its host."""
    wire, decision = session.wire, command.decision
    timeout = wire.timeouts.start if decision.is_slow or decision.installs else None
    stream: web.StreamResponse | None = None

    async def pass_on(piece: bytes, length: int | None) -> None:
        nonlocal stream
        if stream is None:
            stream = web.StreamResponse(headers=JSON_HEADERS)
            stream.content_length = length
            await stream.prepare(request)
        await stream.write(piece)

    try:
        with suppress(ConnectionError):  # The client has left.
            whole = await wire.relay(
                command.method,
                command.path,
                command.body,
                read=command.reads,
                timeout=timeout,
                long=pass_on,
                completed=command.files.put_back if command.files else None,
            )
            return stream or json_response(whole)
    except CallError as error:
        if stream and request.transport:  # A clean end would pass off half an answer as whole.
            request.transport.close()
        if decision.is_private and isinstance(error, Refused):
            # The client is told the driver's words, and the trace and the audit log are not.
            error.message = f"Appium answered: {error.name}."
        raise
    return stream or web.Response()
