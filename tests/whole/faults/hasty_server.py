"""The server with short heartbeats and locks, so that a pause need not last five seconds.

python -m tests.whole.faults.hasty_server ARGUMENTS
"""

import asyncio
import runpy
from contextlib import suppress

from appium_mcp_devices.lab import replica
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_store import StoreUnavailable
from appium_mcp_store.redis import locks
from appium_mcp_store.sqlite import locks as file_locks

LIFE_SECONDS = 0.3


def hurry():
    replica.HEARTBEAT_SECONDS = locks.LOCK_SECONDS = LIFE_SECONDS
    file_locks.FRESH_SECONDS = LIFE_SECONDS / 5
    start = Lab.start

    async def keep_house(lab):
        while True:
            for chore in lab.chores:
                with suppress(StoreUnavailable):
                    await chore()
            await asyncio.sleep(LIFE_SECONDS / 6)

    async def start_in_haste(lab):
        await start(lab)
        lab.hasty_upkeep = asyncio.create_task(keep_house(lab))

    Lab.start = start_in_haste


if __name__ == "__main__":
    hurry()
    runpy.run_module("appium_mcp", run_name="__main__")
