"""Timing the same searches on a small store and a large one, on SQLite and on Redis.

Two servers, each with its own store, take turns. They are called below their HTTP door, and timed
by the clock, so that Redis's own work counts. Both stores end with the same thousand things, and so
a search gives both the same rows to write.
"""

import gc
import statistics
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import psutil
import uvloop

from appium_mcp.server.process import configure_logging
from appium_mcp.toolkit.context import Channel
from appium_mcp.toolkit.dispatcher import Dispatcher
from benchmarks.rig import Rig, ratios, row
from tests.support.lab import RunningLab, running_lab, token

FEW, MANY = 1_000, 1_000_000
ROUNDS, TURNS = 7, 20

Fill = Callable[[RunningLab, int, float], Awaitable[None]]
Searches = Callable[[float], dict[str, dict[str, Any]]]


def compare_stores(fill: Fill, searches: Searches, thing: str) -> None:
    configure_logging("warning")
    for on_redis in (False, True):
        uvloop.run(measure(fill, searches, thing, on_redis))


async def measure(fill: Fill, searches: Searches, thing: str, on_redis: bool) -> None:
    where, now = "Redis" if on_redis else "SQLite", time.time()
    async with AsyncExitStack() as stack:
        rig, labs = stack.enter_context(Rig()), []
        for count in (FEW, MANY):
            redis = rig.redis() if on_redis else None
            (folder := rig.folder / str(count)).mkdir()
            lab = await stack.enter_async_context(running_lab(folder, store=redis and redis.url))
            await fill(lab, count, now)
            labs.append(lab)
        gc.freeze()  # As in the server's own process.
        for name, arguments in searches(now).items():
            await compare(f"{name}, {where}", arguments, *labs)
        row(f"room for {thing}, {where}", [room_taken(folder, redis) / MANY], " B")


async def compare(name: str, arguments: dict[str, Any], *labs: RunningLab) -> None:
    few, many = [], []
    for _ in range(ROUNDS):
        pairs = [[await timed(lab, arguments) for lab in labs] for _ in range(TURNS)]
        assert all(one[1] == other[1] for one, other in pairs), "the answers differ"
        few.append(statistics.median(one[0] for one, _ in pairs))
        many.append(statistics.median(other[0] for _, other in pairs))
    row(name, ratios(many, few), note=f"{statistics.median(many) * 1000:.2f} ms")


async def timed(lab: RunningLab, arguments: dict[str, Any]) -> tuple[float, str]:
    dispatcher, channel = Dispatcher(lab.server.catalogue, lab.services), Channel("127.0.0.1", "")
    began = time.perf_counter()
    result = await dispatcher.call("appium_history", arguments, token("admin"), channel)
    return time.perf_counter() - began, str(result.data).replace(lab.origin, "")


def room_taken(folder: Path, redis: Any) -> int:
    if redis:
        return int(psutil.Process(redis.process.pid).memory_info().rss)
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
