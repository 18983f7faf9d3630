"""A command on a session: admitted, decided by the policy, and sent in the session's turn."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

import orjson
from aiohttp import web

from appium_mcp.doors.webdriver import results, trace_steps
from appium_mcp.doors.webdriver.errors import error_response, json_response, value_response
from appium_mcp.doors.webdriver.matching import Matched, match_route, match_script
from appium_mcp.doors.webdriver.new_session import capabilities_of
from appium_mcp.doors.webdriver.policy.checks import Command
from appium_mcp.doors.webdriver.policy.commands import (
    CAPABILITIES,
    EXECUTE,
    QUIT,
    READ,
    RESULT,
    USE,
    Decision,
    like_by_parameters,
)
from appium_mcp.doors.webdriver.visit import (
    MAX_BYTES_WITH_FILES,
    MAX_COMMAND_BYTES,
    CarriedFiles,
    Visit,
    json_object,
    may_carry_a_file,
)
from appium_mcp.rules.admission import Permission
from appium_mcp.rules.approvals.request import HeldCall
from appium_mcp.rules.approvals.service import ANY_ID
from appium_mcp.rules.record import Step
from appium_mcp.rules.services import Services
from appium_mcp_base.call import Access, Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.bodies import is_small
from appium_mcp_base.http.conventions import JSON_HEADERS
from appium_mcp_base.identity import Identity
from appium_mcp_devices.commands import installs
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_devices.webdriver import Refused
from appium_mcp_devices.webdriver.driver import segment

_OWN_ANSWERS = {
    QUIT: "appium_session_management.delete",
    RESULT: READ,
    **dict.fromkeys(CAPABILITIES, READ),
}
_SCRIPTS_WITH_FILES = ("appium_mobile_file.push", "appium_mobile_clipboard.set", USE)
# A suite polls until these stop, so they are answers and not failures.
_NOT_YET = ("no such element", "stale element reference", "no such alert")


@dataclass(slots=True)
class _Sent:
    visit: Visit
    call: Call
    matched: Matched
    path: str
    body: bytes
    script: dict[str, Any] | None
    """The body of an `execute`, parsed."""
    files: CarriedFiles
    builds: list[installs.Build] = field(default_factory=list)

    def parameters(self) -> dict[str, Any]:
        if self.script is None or not self.matched.is_extension:
            return self.script or json_object(self.body)
        first = _first_argument(self.script)
        if not isinstance(first, dict):
            message = f"`{self.matched.name[:60]}` takes one object as its argument."
            raise CallError(ErrorCode.INVALID_ARGUMENTS, message)
        return first

    def as_held(self, record: SessionRecord) -> HeldCall:
        route = f"{self.visit.request.method} {self.path}".strip()
        name = self.matched.name if self.matched.is_extension else route
        return HeldCall(name, self.parameters(), record)


async def handle_command(visit: Visit, session_id: str, path: str) -> web.StreamResponse:
    request, auth, sender = visit.request, visit.services.auth, None
    if request.method == "POST" and not is_small(request):  # Nobody unknown gets to send one.
        credential = visit.credential or ""
        sender = await auth.identify(credential, visit.address, "webdriver", visit.request_id)
    like, script = READ, None
    try:
        matched = match_route(request.method, path)
        like = matched.decision.like if matched.decision else READ
        body, files = await _read(visit, session_id, matched, sender)
        if matched.name in EXECUTE:
            script = json_object(body)
            matched = match_script(script.get("script"))
    except CallError as error:
        call = visit.call(visit.permission(like), "unreadable")
        refuse = partial(_refuse, visit.services, call, session_id, error)
        return await _admit(visit.services, call, session_id, refuse)
    like = (
        _OWN_ANSWERS.get(matched.name)
        or (script and like_by_parameters(matched.name, _first_argument(script)))
        or (matched.decision.like if matched.decision else USE)
    )
    permission = visit.permission(like)
    known = matched.decision or matched.name in _OWN_ANSWERS
    call = visit.call(permission, matched.name if known else "unknown")
    sent = _Sent(visit, call, matched, path, body, script, files)
    run = partial(_run, sent, permission, session_id)
    return await _admit(visit.services, call, session_id, run, permission.switched_off)


async def _read(
    visit: Visit, session_id: str, matched: Matched, sender: Identity | None
) -> tuple[bytes, CarriedFiles]:
    """A body that is not small is read only once its sender's right to send it is known."""
    if visit.request.method != "POST":
        return b"", CarriedFiles()
    if sender is None:
        return await visit.read(visit.address)
    admission = visit.services.admission
    await visit.services.lab.ownership.resolve(admission.owner_of(sender), session_id)
    if matched.name in EXECUTE:  # Only its body says which command it is.
        with_files = any(_may(visit, sender, like) for like in _SCRIPTS_WITH_FILES)
    else:
        like = matched.decision.like if matched.decision else USE
        admission.require(sender, [visit.permission(like)])
        with_files = may_carry_a_file(matched)
    limit = MAX_BYTES_WITH_FILES if with_files else MAX_COMMAND_BYTES
    return await visit.read(sender.id, limit)


def _may(visit: Visit, sender: Identity, like: str) -> bool:
    with suppress(CallError):
        visit.services.admission.require(sender, [visit.permission(like)])
        return True
    return False


async def _admit(
    services: Services,
    call: Call,
    session_id: str,
    work: Callable[[], Awaitable[web.StreamResponse]],
    switched_off: str | None = None,
) -> web.StreamResponse:
    try:
        return await services.admission.admit(call, work, switched_off)
    except CallError as error:
        await services.session_use.note_refusal(call, session_id, error)
        raise


async def _refuse(services: Services, call: Call, session_id: str, error: CallError) -> NoReturn:
    """Another's session is answered as an unknown one is, whatever else is wrong."""
    await services.session_use.find(call, session_id)
    raise error


async def _run(sent: _Sent, permission: Permission, session_id: str) -> web.StreamResponse:
    services, call, name = sent.visit.services, sent.call, sent.matched.name
    record = await services.session_use.find(call, session_id)
    if sent.files:
        sent.files.require_in_place(sent.matched, sent.parameters())
    if held_for := services.approvals.listed(permission):
        await services.approvals.require(call, sent.as_held(record), held_for, ANY_ID)
    if name == QUIT:
        await services.lab.give_back(services.admission.owner(call), record, detach=False)
        return value_response(None)
    if name == RESULT:
        await results.mark_result(services, call, record, sent.parameters())
        return value_response(None)
    if name in CAPABILITIES:
        answered = await capabilities_of(services, record)
        return value_response(answered if name == "GET" else {"capabilities": answered})
    return await services.session_use.in_turn(call, record, partial(_in_turn, sent))


async def _in_turn(sent: _Sent, session: Session) -> web.StreamResponse:
    use, call = sent.visit.services.session_use, sent.call
    extension = sent.parameters() if sent.matched.is_extension else {}
    is_read = call.access is Access.READ
    step = trace_steps.step_of(sent.matched, sent.path, sent.body, extension, is_read=is_read)
    text = trace_steps.text_to_type(sent.matched, sent.body, extension)
    work = _send(sent, session, step, text)
    return await use.recorded(call, session, step, work, trace_steps.RECORDED)


async def _send(sent: _Sent, session: Session, step: Step, text: str) -> web.StreamResponse:
    services = sent.visit.services
    if text:
        element = step.target.element
        await services.traces.hidden_text.remember_if_password(session, element, text)
    session.require_phone()  # A desktop browser is on a host.
    allowance = services.lab.devices.webdriver_allowance(services.admission.owner(sent.call))
    decision = sent.matched.decide(allowance.commands)
    has_body = sent.visit.request.method == "POST"
    body = await _checked_body(sent, session, decision) if has_body else None
    send = partial(_relay, sent, session, body, decision)
    if decision.installs:
        await installs.install_by(session, send, sent.builds[0])
        return value_response(None)
    try:
        response = await send()
    except Refused as error:
        if sent.call.access is Access.READ and error.name in _NOT_YET:
            return error_response(error)
        raise
    trace_steps.note_what_was_found(step, response)
    return response


async def _checked_body(sent: _Sent, session: Session, decision: Decision) -> bytes:
    """What was checked is written anew, so that the driver cannot read it another way."""
    if sent.script is None and decision.check is None:
        json_object(sent.body)  # The fence and the driver parse it too, and with no limits.
        return sent.body or b"{}"
    parameters = sent.parameters()
    if sent.matched.is_extension:
        _check_element_ids(parameters)
    if decision.check:
        owner = sent.visit.services.admission.owner(sent.call)
        find_build = partial(sent.visit.services.builds.for_device, owner)
        await decision.check(Command(session, parameters, find_build, sent.builds))
    if sent.matched.is_extension:
        return orjson.dumps({"script": sent.matched.name, "args": [parameters]})
    return orjson.dumps(parameters)


async def _relay(
    sent: _Sent, session: Session, body: bytes | None, decision: Decision
) -> web.StreamResponse:
    """Raises Refused for the driver's errors, whose text may name its host."""
    wire, request = session.wire, sent.visit.request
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
                request.method,
                sent.path,
                body,
                read=sent.call.access is Access.READ,
                timeout=timeout,
                long=pass_on,
                completed=sent.files.put_back if sent.files else None,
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


def _first_argument(script: dict[str, Any]) -> object:
    arguments = script.get("args") or [{}]
    return (arguments[0] if isinstance(arguments, list) else arguments) or {}


def _check_element_ids(parameters: dict[str, Any]) -> None:
    """A driver puts these into the path of its request to the on-device agent."""
    for name, value in parameters.items():
        if "element" in name.lower() and value:
            for each in value.values() if isinstance(value, dict) else [value]:
                segment(str(each), "an element id")
