"""The simulated Appium as a process: python -m tests.whole.faults.appium_process PORT FILE

While FILE exists, each command but a GET is written to it and never answered.
"""

import asyncio
import sys
from pathlib import Path

from tests.standins.simulated import StandInAppium, StandInPhone

UDIDS = ("android-0", "android-1", "emulator-5554")


async def main(port, held):
    async def hold(received):
        if held.exists() and received.method != "GET":
            with held.open("a") as file:
                print(received.method, received.path, file=file)
            await asyncio.Future()

    appium = StandInAppium(StandInPhone("android", udid) for udid in UDIDS)
    appium.intercept = hold
    await appium.start(port)
    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), Path(sys.argv[2])))
