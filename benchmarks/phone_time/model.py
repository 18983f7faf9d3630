"""An Appium whose phone charges for each command. benchmarks/README.md has the figures' sources.

None of them was measured on a phone here.
"""

import asyncio
import time
from dataclasses import dataclass

from aiohttp import web

from benchmarks.phone_time.bookshop import BOOKSHOP, BookshopPhone
from tests.standins.simulated import StandInAppium


@dataclass(frozen=True)
class Prices:
    """In milliseconds."""

    by_command: dict[str, int]
    other: int
    """For an attribute, a text, or whatever else the agent on the phone answers."""
    source: int
    node: float
    costly_attribute: float
    """For each node, and each of `visible` and `accessible`."""
    touch: int
    drag: int
    value: int
    value_letter: int
    keys: int
    key_letter: int


_BY_APPIUM = dict.fromkeys(("status", "timeouts", "context", "log", "capabilities"), 5)
_THROUGH_ADB = (
    *("queryAppState", "isAppInstalled", "getCurrentPackage", "isKeyboardShown", "hideKeyboard"),
    *("listApps", "backgroundApp", "getClipboard", "setClipboard", "getPermissions", "shell"),
)
PRICES = {
    "android": Prices(
        _BY_APPIUM
        | dict.fromkeys(_THROUGH_ADB, 100)
        | dict.fromkeys(("click", "clickGesture", "pressKey", "back"), 65)
        | {"session": 4000, "quit": 500, "terminateApp": 600, "activateApp": 1500}
        | {"changePermissions": 300, "clearApp": 500, "screenshot": 400, "find": 27},
        other=30,
        source=45,
        node=2,
        costly_attribute=0,
        touch=65,
        drag=65,
        value=100,
        value_letter=0,
        keys=65,
        key_letter=50,
    ),
    "ios": Prices(
        _BY_APPIUM
        | dict.fromkeys(("click", "tap", "pressButton", "backgroundApp"), 900)
        | {"session": 37_000, "quit": 500, "terminateApp": 1200, "activateApp": 2700}
        | {"launchApp": 2700, "screenshot": 180, "window": 170, "find": 150},
        other=80,
        source=150,
        node=0.7,
        costly_attribute=3.75,
        touch=890,
        drag=1800,
        value=700,
        value_letter=25,
        keys=700,
        key_letter=25,
    ),
}
STREAM_SLOWDOWN = 1.25
"""While the phone also serves a stream of its screen."""
_COSTLY = ("visible", "accessible")
_ROUTES = {"activate_app": "activateApp", "terminate_app": "terminateApp", "app_state": "other"}
_TOUCHES = ("click", "tap", "actions", "value")


class ModelledAppium(StandInAppium):
    """One phone, which does one thing at a time. `scale` multiplies every delay."""

    def __init__(self, platform, scale):
        self.phone = BookshopPhone(platform, "phone", scale)
        super().__init__([self.phone])
        self.charges = []
        """When each command began, its name and its seconds."""
        self._prices, self._scale = PRICES[platform], scale
        self._busy, self._streams = asyncio.Lock(), 0

    async def start(self, port=0):
        streams = web.ServerRunner(web.Server(self._stream), shutdown_timeout=0.05)
        await streams.setup()
        await web.TCPSite(streams, "127.0.0.1", 0).start()
        self.mjpeg_port = streams.addresses[0][1]
        return await super().start(port)

    async def _stream(self, request):
        response = web.StreamResponse(headers={"Content-Type": "multipart/x-mixed-replace"})
        await response.prepare(request)
        self._streams += 1
        try:
            while True:
                await response.write(b"\r\n")
                await asyncio.sleep(0.1)
        finally:
            self._streams -= 1

    async def _answer(self, received):
        name, body = _command(received)
        session = self.sessions.get([*received.path.split("/"), ""][2])
        if name in _BY_APPIUM:
            await asyncio.sleep(_BY_APPIUM[name] / 1000 * self._scale)
            return await super()._answer(received)
        async with self._busy:
            began = time.monotonic()
            await self._wait_for_idle(session, name)
            self.phone.catch_up()
            seconds = self._milliseconds(session, name, body) / 1000 * self._scale
            seconds *= STREAM_SLOWDOWN if self._streams else 1
            # A read shows the screen of its middle, and a touch lands there.
            await asyncio.sleep(seconds / 2)
            self.phone.catch_up()
            try:
                return await super()._answer(received)
            finally:
                await asyncio.sleep(seconds / 2)
                self.charges.append((began, name, time.monotonic() - began))

    async def _wait_for_idle(self, session, name):
        """Unless told not to, both agents wait for the app before they look or touch."""
        if session and name in ("source", "find", *_TOUCHES):
            settings = ("waitForIdleTimeout", "animationCoolOffTimeout")
            is_ios_read = self.phone.platform == "ios" and name == "source"
            if session.settings.get(settings[is_ios_read], 10):
                await asyncio.sleep(max(0, self.phone.idle_at - time.monotonic()))

    def _milliseconds(self, session, name, body):
        prices = self._prices
        match name:
            case "source":
                left_out = body.get("excludedAttributes") or session.settings.get(
                    "pageSourceExcludedAttributes", ""
                )
                return self._tree(sum(each not in left_out for each in _COSTLY))
            case "find" if body["using"] == "xpath":  # The agent writes a source to search in.
                return self._tree(sum(f"@{each}" in body["value"] for each in _COSTLY))
            case "value" | "replaceElementValue":
                return prices.value + prices.value_letter * len(body.get("text", ""))
            case "keys" | "type":
                return prices.keys + prices.key_letter * len(body.get("keys") or body["text"])
            case "terminateApp" if not self.phone.running & {BOOKSHOP}:
                return prices.by_command.get("queryAppState", prices.other)
            case "session" if BOOKSHOP in str(body):  # The driver goes on to start the app afresh.
                steps = ("session", "clearApp", "changePermissions", "activateApp")
                return sum(prices.by_command.get(step, 0) for step in steps)
            case "actions":
                return self._actions([a for source in body["actions"] for a in source["actions"]])
        return prices.by_command.get(name, prices.other)

    def _tree(self, costly_attributes):
        each = self._prices.node + costly_attributes * self._prices.costly_attribute
        return self._prices.source + each * len(self.phone.screen.views)

    def _actions(self, actions):
        prices, kinds = self._prices, [action["type"] for action in actions]
        if "keyDown" in kinds:
            return prices.keys + prices.key_letter * kinds.count("keyDown")
        is_drag = kinds.count("pointerMove") > kinds.count("pointerDown")
        lasts = sum(action.get("duration") or 0 for action in actions)
        return (prices.drag if is_drag else prices.touch) + lasts


def _command(received):
    """Its name in the prices, and its parameters."""
    route, body = received.path.strip("/").split("/"), received.body or {}
    if script := body.get("script"):
        return script.removeprefix("mobile:").strip(), (body.get("args") or [{}])[0]
    if len(route) == 2 and received.method == "DELETE":
        return "quit", body
    if kind := {"window", "attribute"}.intersection(route):
        return kind.pop(), body
    if route[-1] in ("element", "elements", "active"):
        return "find", {"using": ""} | body
    return _ROUTES.get(route[-1], route[-1]), body
