"""W3C's New Session: a place in the queue, and a reply that keeps its connection alive."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Annotated, Any, TypeVar

import orjson
from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from appium_mcp.doors.webdriver import results
from appium_mcp.doors.webdriver.errors import late_error_body, value_response
from appium_mcp.doors.webdriver.policy.capabilities import SuiteCapabilities, answered_capabilities
from appium_mcp.rules.acquire.acquisition import MAX_WAIT_SECONDS, DeviceRequest
from appium_mcp.rules.runs.rows import Branch, CiUrl, Commit, Origin
from appium_mcp.rules.services import Services
from appium_mcp.rules.teams import made_for
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.http.conventions import JSON_HEADERS
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord

LAB_OPTIONS = "lab:options"
DEFAULT_WAIT_SECONDS = 300
MAX_ALTERNATIVES = 20
_TRY_THE_NEXT = (ErrorCode.NO_MATCHING_DEVICE, ErrorCode.INVALID_ARGUMENTS, ErrorCode.NOT_ALLOWED)
_WAIT_ADVICE = f"Try again later. `waitSeconds` in `{LAB_OPTIONS}` is how long a suite may queue."

_PLATFORM_NAMES = {Platform.ANDROID: "Android", Platform.IOS: "iOS"}

_Model = TypeVar("_Model", bound=BaseModel)
_Capabilities = Annotated[dict[str, Any], Field(max_length=200)]
_Name = Annotated[str, Field(min_length=1, max_length=200)]


class _Asked(BaseModel):
    always: _Capabilities = Field({}, alias="alwaysMatch")
    first: list[_Capabilities] = Field([], alias="firstMatch", max_length=MAX_ALTERNATIVES)


class _LabOptions(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    device: _Name | None = None
    label: _Name | None = None
    run: _Name | None = None
    team: _Name | None = None
    commit: Commit | None = None
    branch: Branch | None = None
    ci_url: CiUrl | None = Field(None, alias="ciUrl")
    wait_seconds: float = Field(
        DEFAULT_WAIT_SECONDS, alias="waitSeconds", ge=0, le=MAX_WAIT_SECONDS
    )


async def create(services: Services, call: Call, body: dict[str, Any]) -> dict[str, Any]:
    """Takes the first of `firstMatch` that some device could suit."""
    services.admission.require_session_tool(call)
    failures = []
    for capabilities in _alternatives(body):
        try:
            return await _create_with(services, call, capabilities)
        except CallError as error:
            if error.code == ErrorCode.DEVICE_BUSY and error.retryable and error.for_agents:
                error.message = f"{error.cause} {_WAIT_ADVICE}"
            if error.code not in _TRY_THE_NEXT:
                raise
            failures.append(error)
    raise failures[0]


async def reply(
    request: web.Request, creating: Coroutine[Any, Any, object], keep_alive_seconds: float
) -> web.StreamResponse:
    """A long wait is answered 200 at once, and then with spaces, which JSON allows.

    That outlasts the read timeouts of clients and proxies. An error then comes in the body.
    """
    task, response = asyncio.ensure_future(creating), None
    try:
        while not (await asyncio.wait([task], timeout=keep_alive_seconds))[0]:
            if response is None:
                headers = {**JSON_HEADERS, "X-Accel-Buffering": "no"}
                response = web.StreamResponse(headers=headers)
                await response.prepare(request)
            await response.write(b" ")
    finally:
        task.cancel()
    if response is None:
        return value_response(task.result())
    try:
        body = orjson.dumps({"value": task.result()})
    except CallError as error:
        body = late_error_body(error)
    await response.write(body)
    return response


async def capabilities_of(services: Services, record: SessionRecord) -> dict[str, Any]:
    known = _known_of(record)
    with suppress(CallError):  # A cloud may not have the route.
        driver = (await services.lab.peek(record)).wire
        return known | answered_capabilities(await driver.capabilities())
    return known | {"automationName": record.automation}


async def _create_with(
    services: Services, call: Call, capabilities: dict[str, Any]
) -> dict[str, Any]:
    owner, sent = services.admission.owner(call), dict(capabilities)
    options = _parsed(_LabOptions, sent.pop(LAB_OPTIONS, None) or {}, LAB_OPTIONS)
    allowance = services.lab.devices.webdriver_allowance(owner)
    asked = SuiteCapabilities.read(sent, allowance.capabilities)
    requested = asked.requested
    platform = requested.choices.get("platformName", "").lower()
    if platform not in (Platform.ANDROID, Platform.IOS):
        raise CallError(ErrorCode.INVALID_ARGUMENTS, "'platformName' must be Android or iOS.")
    origin = Origin(label=options.run, **options.model_dump(include={"commit", "branch", "ci_url"}))
    if not options.run and (options.team or origin != Origin()):
        message = f"'{LAB_OPTIONS}': team, commit, branch and ciUrl describe a run. Add 'run'."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message)
    shelf = made_for(owner, options.team) if options.run else None
    request = DeviceRequest(
        requested,
        Platform(platform),
        options.device,
        label=options.label or options.run,
        wait_seconds=options.wait_seconds,
        kept_for_retry=False,
    )
    call.arguments = {"action": "create", "capabilities": capabilities}
    started: list[Session] = []

    def keep(session: Session) -> str:
        started.append(session)
        return session.id

    await services.acquisition.create(call, request, keep)
    [session] = started
    assert session.opened
    answered = _known_of(session.record) | asked.reply(session.opened)
    if shelf:
        kind = " ".join(filter(None, (platform, requested.choices.get("platformVersion"))))
        lane = options.device or requested.udid or kind
        run = await results.join_run(services, owner, session, shelf, origin, lane)
        answered["lab:runUrl"] = run.url(services.public_url())
    return {"sessionId": session.id, "capabilities": answered}


def _known_of(record: SessionRecord) -> dict[str, Any]:
    return {"platformName": _PLATFORM_NAMES.get(record.platform), "lab:device": record.device}


def _alternatives(body: dict[str, Any]) -> list[dict[str, Any]]:
    if "capabilities" not in body:
        message = "Send W3C `capabilities`. A client with only desiredCapabilities is too old."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message)
    asked = _parsed(_Asked, body["capabilities"], "capabilities")
    if twice := [name for each in asked.first for name in each if name in asked.always]:
        message = f"'{twice[0][:60]}' is in both alwaysMatch and firstMatch. Give it once."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message)
    return [asked.always | each for each in asked.first or [{}]]


def _parsed(model: type[_Model], sent: object, name: str) -> _Model:
    try:
        return model.model_validate(sent)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = ".".join(map(str, (name, *first["loc"])))[:100]
        raise CallError(ErrorCode.INVALID_ARGUMENTS, f"'{where}': {first['msg']}.") from None
