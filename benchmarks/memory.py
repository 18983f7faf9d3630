"""Resident memory: idle, with 1,000 sessions, and over a soak."""

import asyncio

import uvloop

from benchmarks.load import Caller, hammer, open_http
from benchmarks.rig import Rig, key, phone_names, row

SESSIONS = 1000
SOAK_SESSIONS = 5000
SOAK_CALLS = 200_000


async def measure() -> None:
    print("Resident memory")
    with Rig() as rig:
        appium = rig.phones(SESSIONS)
        idle = rig.server(appium, phone_names(2), keys=2)
        await asyncio.sleep(2)
        row("idle", [idle.megabytes()], " MB", "target: 100 MB")
        server, after = rig.server(appium, phone_names(SESSIONS), keys=SESSIONS), []
        async with open_http() as http:
            callers = [Caller(http, server.url, {"authToken": key(n)}) for n in range(SESSIONS)]
            groups = [callers[start : start + 50] for start in range(0, SESSIONS, 50)]
            for _ in range(SOAK_SESSIONS // SESSIONS):
                for group in groups:
                    await asyncio.gather(*(each.open_session() for each in group))
                for group in groups:
                    await hammer(group, SOAK_CALLS // SOAK_SESSIONS * len(group))
                after.append(server.megabytes())
                for group in groups:
                    await asyncio.gather(*(each.close_session() for each in group))
    row("with 1,000 sessions", after[:1], " MB", "target: 130 MB")
    note = " ".join(f"{each:.0f}" for each in after) + " MB, by the thousand sessions"
    row("end / start of 200,000 calls and 5,000 sessions", [after[-1] / after[0]], note=note)


def main() -> None:
    uvloop.run(measure())


if __name__ == "__main__":
    main()
