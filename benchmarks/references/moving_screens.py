"""Simulated phones whose 1206x2622 screenshots change each time: of a list, or of a photograph."""

import asyncio
import base64
import io
import itertools
import sys
from collections import defaultdict

import orjson
import uvloop
from aiohttp import web
from PIL import Image, ImageDraw

from benchmarks.references.phones import SCREEN, photograph
from benchmarks.rig import phone_names
from tests.standins.simulated import StandInAppium, StandInPhone


def a_list(top: int) -> Image.Image:
    draw = ImageDraw.Draw(image := Image.new("RGB", SCREEN, "white"))
    for y in range(top, SCREEN[1], 130):
        draw.ellipse((40, y, 140, y + 100), (y % 255, 120, 200))
        draw.text((180, y + 20), f"Order {y * 7919} has left the warehouse", "black", font_size=51)
    return image


def reply_with(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "PNG")
    return orjson.dumps({"value": base64.b64encode(file.getvalue()).decode()})


async def serve(port: int, count: int, kind: str) -> None:
    replies = [reply_with(a_list(top) if kind == "list" else photograph()) for top in (0, 50)]
    by_session = defaultdict(lambda: itertools.cycle(replies))
    appium = StandInAppium(StandInPhone("android", udid) for udid in phone_names(count))

    async def intercept(received):
        if received.path.endswith("/screenshot"):
            body = next(by_session[received.path])
            return web.Response(body=body, content_type="application/json")
        return None

    appium.intercept = intercept
    await appium.start(port)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]))
