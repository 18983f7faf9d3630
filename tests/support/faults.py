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
    """iOS's cheap read counts as a path that ends in /source."""

    def matches(received):
        is_cheap_read = (received.body or {}).get("script") == "mobile: source"
        return ("/source" if is_cheap_read else received.path).endswith(suffix)

    return matches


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
