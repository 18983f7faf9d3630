"""What the session's trace says of a command. Text that was typed is never in it."""

import re
from contextlib import suppress
from typing import Any

import orjson
from aiohttp import web

from appium_mcp.doors.webdriver.matching import Matched
from appium_mcp.rules.record import Recorded, Step
from appium_mcp.rules.record.typed_steps import Alert, App, Back, SetValue, Tap, TypedStep
from appium_mcp.rules.use import ABOUT_TO_TYPE
from appium_mcp_base.errors import CallError
from appium_mcp_devices.webdriver import element_id

_FINDS = ("POST element", "POST elements")
_EVIDENCE = re.compile(r"(?i)(start|stop)\w*recording|pull_?f|log_event")
_LONGEST_BODY = 4096
_TYPING = ("POST element/*/value", "POST appium/element/*/value", "POST keys")
_TYPING_SCRIPTS = ("mobile: type", "mobile: replaceElementValue")


def facts_of(
    matched: Matched, path: str, body: bytes, parameters: dict[str, Any]
) -> dict[str, Any]:
    """The fields of a `Step` that are known before the command is sent."""
    facts: dict[str, Any] = {"command": matched.name}
    if "element/*" in matched.name:
        facts["element"] = path.partition("element/")[2].partition("/")[0]
    if matched.name in _TYPING:
        facts.update(secret=True, guest=True)
        with suppress(ValueError, AttributeError, TypeError):
            keys = orjson.loads(body) if len(body) <= _LONGEST_BODY else {}
            facts[ABOUT_TO_TYPE] = "".join(keys.get("text") or keys.get("value") or "")
    elif matched.name in _TYPING_SCRIPTS and isinstance(parameters.get("text"), str):
        facts[ABOUT_TO_TYPE] = parameters["text"][:_LONGEST_BODY]
        if isinstance(element := parameters.get("elementId"), str):
            facts["element"] = element[:256]
    elif matched.name in _FINDS and len(body) <= _LONGEST_BODY:
        with suppress(ValueError, LookupError, TypeError):
            query = orjson.loads(body)
            facts["name"] = f"{query['using']} {query['value']}"
            if matched.name == _FINDS[0]:
                facts["locator"] = (str(query["using"]), str(query["value"]))
    elif isinstance(app := parameters.get("appId") or parameters.get("bundleId"), str):
        facts["app"] = facts["name"] = app[:255]
    return facts


def note_what_was_found(facts: dict[str, Any], response: web.StreamResponse) -> None:
    """So that a later click on the element's id can be told by its locator."""
    if "locator" in facts and isinstance(response, web.Response):
        body = response.body if isinstance(response.body, bytes | bytearray) else b""
        with suppress(ValueError, LookupError, TypeError, CallError):
            facts["element"] = element_id(orjson.loads(body)["value"])


def _typed(step: Step) -> TypedStep | None:
    match step.command:
        case "POST element/*/click":
            return Tap(target=step.target)
        case "POST element/*/clear":
            return SetValue(target=step.target, clears=True)
        case "POST back":
            return Back()
        case "POST alert/accept":
            return Alert(action="accept")
        case "POST alert/dismiss":
            return Alert(action="dismiss")
        case "mobile: activateApp" if step.app:
            return App(action="activate", app_id=step.app)
        case "mobile: terminateApp" if step.app:
            return App(action="terminate", app_id=step.app)
    return SetValue(target=step.target, withheld="typed") if step.secret else None


RECORDED = Recorded(_typed, is_implied=lambda step: bool(_EVIDENCE.search(step.command or "")))
