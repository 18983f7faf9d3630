"""Making the simulated Appium slow or wrong."""

import asyncio

from aiohttp import web


def w3c_error(error="unknown error", message="It went wrong", status=500):
    return web.json_response({"value": {"error": error, "message": message}}, status=status)


def is_create(received):
    return (received.method, received.path) == ("POST", "/session")


def is_delete(received):
    return received.method == "DELETE" and received.path.count("/") == 2


def ends_with(suffix):
    """A cheap read and a flow's tap count as the plain commands that do the same."""
    alike = {"mobile: source": "/source", "mobile: clickGesture": "/click"}
    return lambda got: alike.get((got.body or {}).get("script"), got.path).endswith(suffix)


def answer_with(appium, matches, respond):
    async def intercept(received):
        return respond() if matches(received) else None

    appium.intercept = intercept


class Gate:
    """Holds matching commands until `open`."""

    def __init__(self, appium, matches):
        self.held = []
        self.reached = asyncio.Event()
        self._matches = matches
        self._opened = asyncio.Event()
        appium.intercept = self._intercept

    def open(self):
        self._opened.set()

    async def _intercept(self, received):
        if self._matches(received):
            self.held.append(received)
            self.reached.set()
            await self._opened.wait()
