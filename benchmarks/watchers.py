"""What live views cost when their frames come from screenshots of a screen that keeps moving."""

import asyncio
import json
import statistics
import time

import uvloop

from benchmarks.load import Caller, open_http
from benchmarks.rig import Rig, key, phone_names, row

SESSIONS, SECONDS, SCREENSHOTS = 50, 5, 5


async def watch(caller: Caller, sizes: list[int]) -> None:
    link = json.loads(await caller.call("appium_devices", action="live_view"))["url"]
    async with caller.http.get(f"{link}/frames", raise_for_status=True) as response:
        async for line in response.content:
            if size := json.loads(line).get("bytes"):
                sizes.append(len(await response.content.readexactly(size)))


async def screenshot_seconds(caller: Caller) -> float:
    waits = []
    for _ in range(SCREENSHOTS):
        began = time.perf_counter()
        await caller.call("appium_screenshot")
        waits.append(time.perf_counter() - began)
    return statistics.median(waits)


async def measure(kind: str, baseline: str | None) -> None:
    with Rig() as rig:
        appium = rig.module("benchmarks.references.moving_screens", "{port}", SESSIONS + 1, kind)
        server = rig.server(appium, phone_names(SESSIONS + 1), checkout=baseline)
        async with open_http() as http:
            other, *watched = [
                await Caller(http, server.url, {"authToken": key(n % 32)}).open_session()
                for n in range(SESSIONS + 1)
            ]
            alone, sizes = await screenshot_seconds(other), []
            watchers = [asyncio.create_task(watch(watched[0], sizes)) for _ in range(5)]
            before = server.cpu_seconds()
            await asyncio.sleep(SECONDS)
            share = 100 * (server.cpu_seconds() - before) / SECONDS
            note = f"{len(sizes) / 5 / SECONDS:.1f} frames a second, of {sizes[-1] // 1000} KB"
            row(f"five of one session, of a core: a {kind}", [share], "%", note)
            watchers += [asyncio.create_task(watch(each, [])) for each in watched[1:]]
            await asyncio.sleep(SECONDS)
            beside = await screenshot_seconds(other)
            note = f"{beside:.2f} s against {alone:.2f} s"
            row(
                f"a screenshot beside {SESSIONS} watched sessions / alone",
                [beside / alone],
                note=note,
            )
            for each in watchers:
                each.cancel()


def main(baseline: str | None = None) -> None:
    for checkout in dict.fromkeys((None, baseline)):
        print("Watchers by screenshots" + (", on the baseline" if checkout else ""))
        for kind in ("list", "photograph"):
            uvloop.run(measure(kind, checkout))


if __name__ == "__main__":
    main()
