"""Simulated Android phones `phone-0`, `phone-1`... behind one simulated Appium.

The phone `hung` never answers a click, and screenshots are the size of a real one of a photograph.
A screenshot of the phone `huge` is 10 MB.
With a third argument of 1, every page source is a list of about 500 KB.
"""

import asyncio
import base64
import io
import sys
from functools import cache

import orjson
import uvloop
from aiohttp import web
from PIL import Image

from benchmarks.references.long_lists import android_list
from tests.standins.simulated import StandInAppium, StandInPhone

SCREEN = 1206, 2622
LARGE_SOURCE_NODES = 2_700
HUGE_SCREENSHOT_BYTES = 10 * 2**20


def photograph() -> Image.Image:
    bands = [Image.effect_noise((134, 291), 60) for _ in "RGB"]
    return Image.merge("RGB", bands).resize(SCREEN, Image.Resampling.BICUBIC)


@cache
def large_screenshot() -> bytes:
    photograph().save(file := io.BytesIO(), "PNG")
    return orjson.dumps({"value": base64.b64encode(file.getvalue()).decode()})


@cache
def large_source() -> bytes:
    return orjson.dumps({"value": android_list(LARGE_SOURCE_NODES)})


async def serve(port: int, count: int, large_screens: int = 0) -> None:
    udids = ["hung", "huge", *(f"phone-{number}" for number in range(count))]
    appium = StandInAppium(StandInPhone("android", udid) for udid in udids)

    def phone_of(received):
        session = appium.sessions.get(received.path.split("/")[2])
        return session and session.phone.udid

    async def intercept(received):
        if received.path.endswith("/screenshot") and phone_of(received) == "huge":
            return web.json_response({"value": "A" * HUGE_SCREENSHOT_BYTES})
        if received.path.endswith("/screenshot"):
            return web.Response(body=large_screenshot(), content_type="application/json")
        if received.path.endswith("/source") and large_screens:
            return web.Response(body=large_source(), content_type="application/json")
        if received.path.endswith("/click") and phone_of(received) == "hung":
            await asyncio.Event().wait()
        return None

    appium.intercept = intercept
    await appium.start(port)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(*map(int, sys.argv[1:])))
