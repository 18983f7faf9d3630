"""One call's exchanges with Appium, masked so that they can go into a public bug report.

Their shape is kept: routes, keys, numbers, and a page source's tags and bounds. A text is masked
unless it is known to be the protocol's own word.
"""

import re
import time
from typing import Any

import orjson

from appium_mcp_base.errors import CallError
from appium_mcp_base.masking import BULLET
from appium_mcp_devices.webdriver.connection import AppiumConnection
from appium_mcp_devices.webdriver.replies import Refused

MAX_EXCHANGES = 200
MAX_BYTES = 4 * 2**20
_LONGEST_TEXT, _LONGEST_SOURCE, _LONGEST_LIST, _DEEPEST = 200, 500_000, 50, 12
_PROTOCOL_WORDS = frozenset(
    {"using", "type", "origin", "pointerType", "orientation", "ELEMENT", "elementId"}
    | {"element-6066-11e4-a52e-4f735466cecf"}
)
_PLAIN_ANSWER = re.compile(r"true|false|PORTRAIT|LANDSCAPE|NATIVE_APP|mobile: \w+")
_PLAIN_KEY = re.compile(r"[A-Za-z_]+|element-6066-11e4-a52e-4f735466cecf")
_POSITION = frozenset({"latitude", "longitude", "altitude"})
_LAYOUT = frozenset(
    {"class", "type", "bounds", "x", "y", "width", "height", "index", "rotation", "traits"}
    | {"version", "encoding", "input-type", "max-text-length", "drawing-order", "window-id"}
)
_XML_PART = re.compile(r'([\w:-]+)="([^"]*)"|(</?[\w.$?-]+|<\?xml|[/?]?>|\s+)|(.)', re.DOTALL)
_PRIVATE_IN_MESSAGE = re.compile(
    r"""(?<!\w)'(?:.*'(?!\w)|.*)|"(?:.*"|.*)"""  # A quotation, closed or cut short.
    r"|\S*\d[.:]\d\S*|\S+:\d+\S*|\S+@\S+"  # An address.
    r"|\b(?=[\w-]*\d)[\w-]{8,}"  # A serial.
)


class RecordingConnection(AppiumConnection):
    """Sends through another connection, and adds what passed to `exchanges`."""

    def __init__(
        self, connection: AppiumConnection, exchanges: list[Any], serial: str | None
    ) -> None:
        vars(self).update(vars(connection))
        self._exchanges, self._room = exchanges, MAX_BYTES
        self._names = [name for name in (serial, self.server.url.host) if name]

    async def send(self, method: str, path: str, body: object = None, **options: Any) -> Any:
        began, outcome = time.monotonic(), {}
        try:
            value = await super().send(method, path, body, **options)
        except CallError as error:
            outcome = {"error": error.code}
            if isinstance(error, Refused) and not options.get("hide"):
                outcome["message"] = self._masked_message(error.said, body)
            raise
        else:
            outcome = {"answer": anonymised(value)}
            return value
        finally:
            route = re.sub(r"^/session/[^/]+", "", path)
            sent = "(withheld)" if options.get("hide") else anonymised(body)
            spent = round((time.monotonic() - began) * 1000)
            self._keep({"request": f"{method} {route}", "sent": sent, "ms": spent, **outcome})

    def _keep(self, exchange: dict[str, Any]) -> None:
        if self._room < 0:
            return
        self._room -= len(orjson.dumps(exchange))
        if self._room < 0 or len(self._exchanges) == MAX_EXCHANGES:
            exchange, self._room = {"request": "(the rest of this call is left out)"}, -1
        self._exchanges.append(exchange)

    def _masked_message(self, message: str, body: object) -> str:
        typed = body.get("text") if isinstance(body, dict) else None
        for private in filter(None, [*self._names, typed]):
            message = message.replace(str(private), "…")
        return _PRIVATE_IN_MESSAGE.sub("…", message)


def anonymised(value: object, key: str = "", depth: int = 0) -> Any:
    match value:
        case _ if key in _POSITION or depth > _DEEPEST:
            return "(withheld)"
        case dict():
            pairs = list(value.items())[: _LONGEST_LIST * 2]
            return {
                name if _PLAIN_KEY.fullmatch(name) else f"key {place}": anonymised(
                    each, name, depth + 1
                )
                for place, (name, each) in enumerate(pairs)
            }
        case list() | tuple():
            return [anonymised(each, key, depth + 1) for each in value[:_LONGEST_LIST]]
        case str() if key in _PROTOCOL_WORDS or _PLAIN_ANSWER.fullmatch(value):
            return value[:_LONGEST_TEXT]
        case str() if value.startswith("<?xml") and len(value) <= _LONGEST_SOURCE:
            return _XML_PART.sub(_masked_xml_part, value)
        case str():
            return _masked_text(value)
    return value


def _masked_xml_part(part: re.Match[str]) -> str:
    name, value, markup, _ = part.groups()
    if markup or name in _LAYOUT or value in {"true", "false"}:
        return part[0]
    return f'{name}="{_masked_text(value)}"' if name else "x"


def _masked_text(text: str) -> str:
    """Its length and its spaces stay, so that a lost letter can still be seen."""
    if BULLET in text:
        return "(password)"
    return re.sub(r"\S", "x", text) if len(text) <= _LONGEST_TEXT else f"({len(text)} characters)"
