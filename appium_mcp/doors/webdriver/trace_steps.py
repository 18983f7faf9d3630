"""What the session's trace says of a command. Text that was typed is never in it."""

import re
from contextlib import suppress
from typing import Any

import orjson
from aiohttp import web

from appium_mcp.doors.webdriver.matching import Matched
from appium_mcp.rules.record import Recorded, Step
from appium_mcp.rules.record import typed_steps as typed
from appium_mcp_base.errors import CallError
from appium_mcp_devices.webdriver import element_id

_FINDS = ("POST element", "POST elements")
_EVIDENCE = re.compile(r"(?i)(start|stop)\w*recording|pull_?f|log_event")
_LONGEST_BODY = 4096
_TYPING = ("POST element/*/value", "POST appium/element/*/value", "POST keys")
_TYPING_SCRIPTS = ("mobile: type", "mobile: replaceElementValue")


def step_of(
    matched: Matched, path: str, body: bytes, parameters: dict[str, Any], *, is_read: bool
) -> Step:
    """As much as is known before the command is sent."""
    name, target = matched.name, typed.Target()
    app = parameters.get("appId") or parameters.get("bundleId")
    if "element/*" in name:
        target.element = path.partition("element/")[2].partition("/")[0]
    if name in _TYPING_SCRIPTS and isinstance(element := parameters.get("elementId"), str):
        target.element = element[:256]
    elif name in _FINDS and len(body) <= _LONGEST_BODY:
        with suppress(ValueError, LookupError, TypeError):
            query = orjson.loads(body)
            locator = str(query["using"]), str(query["value"])
            target.name, target.locator = " ".join(locator), locator if name == _FINDS[0] else None
    elif isinstance(app, str):
        target.name = app[:255]
    return Step.begun(command=name, typed=_typed(name, target, is_read))


def _typed(command: str, target: typed.Target, is_read: bool) -> typed.TypedStep | None:
    match command:
        case "POST element/*/click":
            return typed.Tap(target=target)
        case "POST element/*/clear":
            return typed.SetValue(target=target, clears=True)
        case "POST back":
            return typed.Back()
        case "POST alert/accept" | "POST alert/dismiss":
            return typed.Alert.of({}, action=command.removeprefix("POST alert/"))
        case "mobile: activateApp" if target.name:
            return typed.App(target=target, action="activate", app_id=target.name)
        case "mobile: terminateApp" if target.name:
            return typed.App(target=target, action="terminate", app_id=target.name)
    if command in _TYPING:
        return typed.SetValue(target=target, withheld="typed")
    if not is_read:
        return typed.Unrepeatable(target=target)
    return typed.Find(target=target) if target.element or target.name else None


def text_to_type(matched: Matched, body: bytes, parameters: dict[str, Any]) -> str:
    """It goes to a field of unknown kind, and so may be a password."""
    if matched.name in _TYPING and len(body) <= _LONGEST_BODY:
        with suppress(ValueError, AttributeError, TypeError):
            keys = orjson.loads(body)
            return "".join(keys.get("text") or keys.get("value") or "")
    text = parameters.get("text") if matched.name in _TYPING_SCRIPTS else None
    return text[:_LONGEST_BODY] if isinstance(text, str) else ""


def note_what_was_found(step: Step, response: web.StreamResponse) -> None:
    """So that a later click on the element's id can be told by its locator."""
    if step.command == _FINDS[0] and step.target.locator and isinstance(response, web.Response):
        body = response.body if isinstance(response.body, bytes | bytearray) else b""
        with suppress(ValueError, LookupError, TypeError, CallError):
            step.target.element = element_id(orjson.loads(body)["value"])


RECORDED = Recorded(is_implied=lambda step: bool(_EVIDENCE.search(step.command or "")))
