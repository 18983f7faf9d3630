"""What a long trace and a full artifact space add to the CPU of later calls.

The server runs in this process and is called below its HTTP door, so that each call and the flush
that stores its step can be timed together. The phones are in another process.
"""

import asyncio
import gc
import statistics
import time
from collections.abc import Awaitable, Callable

import uvloop

from appium_mcp.rules.record.recorder import MAX_SAVED_TRACES
from appium_mcp.rules.record.trace import MAX_STEPS
from appium_mcp.server.process import configure_logging
from appium_mcp.toolkit.context import Channel
from appium_mcp.toolkit.dispatcher import Dispatcher
from benchmarks.rig import Rig, phone_names, ratios, row
from tests.support.lab import REACTION_MS, RunningLab, inventory_for, running_lab, token

ARTIFACTS = 9_900
ROUNDS = 7
TURNS = 30
SESSIONS = "appium_session_management"


class Holder:
    def __init__(self, lab: RunningLab, name: str) -> None:
        self._lab, self._credential = lab, token(name)
        self._dispatcher = Dispatcher(lab.server.catalogue, lab.services)
        self._owner = f"key:{name}"

    async def call(self, tool: str, **arguments: object) -> None:
        channel = Channel("127.0.0.1", "benchmark")
        await self._dispatcher.call(tool, arguments, self._credential, channel)

    async def create(self) -> None:
        await self.call(SESSIONS, action="create", platform="android")

    async def tap(self) -> None:
        await self.call("appium_gesture", action="tap", x=1, y=1)
        await self._lab.services.traces.flush()

    async def delete(self) -> None:
        await self.call(SESSIONS, action="delete")
        await self._lab.settle()

    async def whole_session(self) -> None:
        await self.create()
        await self.tap()
        await self.delete()

    async def fill(self) -> None:
        """With as many traces as are kept, so that each session's end also deletes one."""
        artifacts = self._lab.services.artifacts
        for number in range(ARTIFACTS):
            name = f"trace-{number:032x}.json" if number < MAX_SAVED_TRACES else f"{number}.png"
            await artifacts.save(self._owner, name, str(number).encode())

    async def keep_one_artifact(self) -> None:
        artifacts = self._lab.services.artifacts
        _newest, *older = await artifacts.ledger.owned_by(self._owner)
        for each in older:
            await artifacts.delete(self._owner, each.id)


async def cpu_of(work: Callable[[], Awaitable[None]]) -> float:
    began = time.process_time()
    await work()
    return time.process_time() - began


async def cpu_of_a_tap(holder: Holder) -> float:
    await asyncio.sleep(3 * REACTION_MS / 1000)  # Or it would poll a screen that is still settling.
    return await cpu_of(holder.tap)


async def taps(young: Holder, old: Holder) -> tuple[float, float]:
    await young.create()
    await young.tap()  # A session's very first call fills caches, which would flatter the ratio.
    await old.tap()
    first, late = await cpu_of_a_tap(young), await cpu_of_a_tap(old)
    await young.delete()
    return first, late


async def sessions(sparse: Holder, crowded: Holder) -> tuple[float, float]:
    await sparse.keep_one_artifact()
    return await cpu_of(sparse.whole_session), await cpu_of(crowded.whole_session)


async def compare(name: str, turn: Callable[[], Awaitable[tuple[float, float]]]) -> None:
    small, large = [], []
    for _ in range(ROUNDS):
        pairs = [await turn() for _ in range(TURNS)]
        small.append(statistics.fmean(pair[0] for pair in pairs))
        large.append(statistics.fmean(pair[1] for pair in pairs))
    note = f"{statistics.median(large) * 1000:.2f} ms against {statistics.median(small) * 1000:.2f}"
    row(name, ratios(large, small), note=note)


async def measure(on_redis: bool) -> None:
    with Rig() as rig:
        inventory = inventory_for(rig.phones(2).origin, dict.fromkeys(phone_names(2), "android"))
        store = rig.redis().url if on_redis else None
        async with running_lab(rig.folder, inventory=inventory, store=store) as lab:
            gc.freeze()  # As in the server's own process.
            where = "Redis" if on_redis else "SQLite"
            one, other = Holder(lab, "first"), Holder(lab, "second")
            await other.create()
            for _ in range(MAX_STEPS):
                await other.tap()
            await compare(f"tap at step 2,000 / step 2, {where}", lambda: taps(one, other))
            await other.delete()
            await other.fill()
            name = f"session with {ARTIFACTS:,} artifacts / 1, {where}"
            await compare(name, lambda: sessions(one, other))


def main() -> None:
    configure_logging("warning")
    print("CPU of a tap (target: 1.2x), and of create, tap and delete (target: 1.3x)")
    for on_redis in (False, True):
        uvloop.run(measure(on_redis))


if __name__ == "__main__":
    main()
