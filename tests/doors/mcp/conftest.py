import asyncio

import pytest

from appium_mcp import Arguments, Plugin, Result, Tool, standalone
from appium_mcp_auth import Access
from tests.support.lab import running_lab


class Slow(Plugin):
    """A tool that reports progress and then waits to be let go."""

    def __init__(self):
        self.started, self.go, self.cancelled, self.finished = (asyncio.Event() for _ in range(4))
        self.tools = [Tool("slow", "Waits.", Arguments, standalone(self.slow, Access.USE))]

    async def slow(self, context, args):
        context.progress("begun")
        self.started.set()
        try:
            await self.go.wait()
        except asyncio.CancelledError:
            self.cancelled.set()
            raise
        self.finished.set()
        return Result("done")


@pytest.fixture
def slow():
    return Slow()


@pytest.fixture
async def lab(tmp_path, slow):
    async with running_lab(tmp_path, plugins=[slow], keep_alive=0.2) as lab:
        yield lab
        slow.go.set()
