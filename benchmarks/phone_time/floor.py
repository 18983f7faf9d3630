"""The least that a flow could take: a session that is ready, and one read and one action a step.

It reads the phone's state directly, so it needs no settling to be right. It does pay for a read
before each step, and waits until the app has reacted.

A true verdict needs more: a second read to show the screen at rest, and the app's time to react
before anything is found absent and before a flow ends. What is typed is read back, and on iOS a
target is confirmed to be displayed. `is_true` adds those.
"""

import asyncio
import time

import yaml

from appium_mcp_devices.drivers import touches
from appium_mcp_devices.screen.geometry import Point
from appium_mcp_devices.simulated.server import Received
from benchmarks.phone_time.bookshop import BOOKSHOP
from benchmarks.phone_time.model import ModelledAppium

_LONGEST_DRAG, _QUICKEST_DRAG_MS = 0.9, 200
_ACTIONS = ("activateApp", "tap", "clickGesture", "/value", "actions")
_REACTION_SECONDS = 2
_OF_A_TARGET = ("tapOn", "assertVisible")


class Floor:
    def __init__(self, appium: ModelledAppium, *, is_true: bool):
        self._is_true, self._acted_at, self._has_read = is_true, 0, False
        self._appium, self._phone, self._path = appium, appium.phone, ""

    async def seconds(self, files):
        settings = {"waitForIdleTimeout": 0, "animationCoolOffTimeout": 0}
        asked = {"platformName": self._phone.platform, "settings": settings}
        self._path = (await self._appium._create({"alwaysMatch": asked}))["sessionId"]
        began = time.monotonic()
        for file in files:
            for step in list(yaml.safe_load_all(file.read_text()))[1]:
                await self._step(*(step.popitem() if isinstance(step, dict) else (step, None)))
            await self._let_it_react()
        return time.monotonic() - began

    async def _let_it_react(self):
        if self._is_true and (seconds := self._acted_at + _REACTION_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(seconds)
            await self._read()

    async def _step(self, command, argument):
        if command == "launchApp":
            app = {"appId": BOOKSHOP, "bundleId": BOOKSHOP}
            await self._mobile("terminateApp", **app)
            return await self._mobile("activateApp", **app)
        if command == "inputText":
            field = self._appium.sessions[self._path].elements.active()["ELEMENT"]
            await self._send("POST", f"element/{field}/value", {"text": str(argument)})
            return self._is_true and await self._send("GET", f"element/{field}/text", None)
        while (seconds := self._phone.idle_at - time.monotonic()) > 0 or self._phone.has_work:
            await asyncio.sleep(seconds)
            self._phone.catch_up()
        await self._read_at_rest()
        if self._is_true and self._phone.platform == "ios" and command in _OF_A_TARGET:
            await self._send("POST", "elements", {"using": "name", "value": argument})
            await self._mobile("activeAppInfo")  # It costs what an element's `displayed` does.
        if command == "assertNotVisible":
            await self._let_it_react()
        elif command == "tapOn":
            x, y = self._shown(argument).rect.times(self._phone.screen.scene.unit).centre
            await self._mobile("tap" if self._phone.platform == "ios" else "clickGesture", x=x, y=y)
        elif command == "scrollUntilVisible":
            while not self._shown(argument["element"]):
                await self._scroll()
                await self._read_at_rest()
        return None

    def _shown(self, text):
        screen = self._phone.screen
        named = (view for view in screen.views.values() if text in (view.text, view.hint))
        return next((view for view in named if view in screen.under(*view.rect.centre)), None)

    async def _scroll(self):
        screen = self._phone.screen
        area = screen.view("books").rect.times(screen.scene.unit)
        start = Point(area.centre[0], area.y + area.height - 1)
        end = Point(start.x, start.y - round(area.height * _LONGEST_DRAG))
        stroke = touches.Stroke(start, end, move_ms=_QUICKEST_DRAG_MS)
        await self._send("POST", "actions", {"actions": touches.finger_actions([stroke])})

    async def _read_at_rest(self):
        """Two reads after an action, which then serve every step until the next."""
        for _ in range(2 * (not self._has_read) if self._is_true else 1):
            await self._read()
        self._has_read = True

    async def _read(self):
        if self._phone.platform == "ios":
            return await self._mobile("source", excludedAttributes="visible,accessible")
        return await self._send("GET", "source", None)

    async def _mobile(self, name, **arguments):
        await self._send("POST", "execute/sync", {"script": f"mobile: {name}", "args": [arguments]})

    async def _send(self, method, route, body):
        await self._appium._answer(Received(method, f"/session/{self._path}/{route}", body))
        if any(each in f"{route} {body}" for each in _ACTIONS):
            self._acted_at, self._has_read = time.monotonic(), False
