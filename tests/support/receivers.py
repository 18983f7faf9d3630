"""A receiver of alerts on loopback, for Apprise's json://."""

from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

from appium_mcp.server.sockets import listen, serving


@dataclass
class Inbox:
    url: str
    messages: list = field(default_factory=list)
    refusals: int = 0

    def lines(self, with_words=""):
        return [line for each in self.messages for line in each.splitlines() if with_words in line]


@asynccontextmanager
async def receiver():
    async def take(request):
        if inbox.refusals:
            inbox.refusals -= 1
            return web.Response(status=503)
        inbox.messages.append((await request.json())["message"])
        return web.Response()

    (app := web.Application()).router.add_post("/", take)
    with listen("127.0.0.1", 0) as listener:
        inbox = Inbox(f"json://127.0.0.1:{listener.getsockname()[1]}/")
        async with serving(app, listener):
            yield inbox
