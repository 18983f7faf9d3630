import base64
import io
import json
import random
import re

import pytest
from PIL import Image

from tests.tools.device.conftest import answers, download, hold

BUTTON_BLUE = (0x1F, 0x6F, 0xEB)


def picture_in(reply):
    return Image.open(io.BytesIO(base64.b64decode(reply.image["data"])))


def tap_point(reply, x, y):
    """Follow the reply's own words."""
    parts = re.findall(r"(?:([\d.]+) \+ )?[xy]\*([\d.]+)", reply.text)
    return tuple(float(at or 0) + v * float(by) for v, (at, by) in zip((x, y), parts, strict=True))


def as_screenshot(image):
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=0 if image.mode == "RGB" else 1)
    return base64.b64encode(file.getvalue()).decode()


async def test_a_point_in_the_picture_maps_to_the_tap_that_hits_it(held):
    for orientation, arguments in (("PORTRAIT", {}), ("LANDSCAPE", {"maxWidth": 500})):
        held.phone.orientation = orientation
        reply = await held.caller.call("appium_screenshot", **arguments)
        picture = picture_in(reply)
        assert max(picture.size) == arguments.get("maxWidth", 2000)
        x = picture.width * 9 // 10
        blue = [y for y in range(picture.height) if picture.getpixel((x, y)) == BUTTON_BLUE]
        for y, name in ((blue[1], "sign-in"), (blue[-2], "help")):
            assert held.phone.view_at(*tap_point(reply, x, y)).name == name


async def test_an_elements_picture_maps_to_taps_and_its_original_can_be_kept(held):
    element = await held.caller.find("sign-in")
    reply = await held.caller.call(
        "appium_screenshot", elementUUID=element, maxWidth=100, fullSize=True
    )
    assert reply.text.startswith(f"elementId '{element}'\n")
    for x, y in ((1, 1), (99, picture_in(reply).height - 1)):
        assert held.phone.view_at(*tap_point(reply, x, y)).name == "sign-in"
    original = await download(held.caller, reply.text.rpartition(" ")[2])
    assert Image.open(io.BytesIO(original)).height == 120


@pytest.mark.promise(24)
@pytest.mark.parametrize(("raw", "kind"), [(False, "JPEG"), (True, "PNG")])
async def test_even_noise_comes_in_under_a_megabyte(lab, raw, kind):
    held = await hold(lab, None, "ios")
    noise = Image.frombytes("RGB", (1206, 2622), random.Random(1).randbytes(1206 * 2622 * 3))
    answers(lab.appium, {"screenshot": as_screenshot(noise), "rect": {"width": 402, "height": 874}})
    reply = await held.caller.call("appium_screenshot", returnRawBase64=raw)
    picture = picture_in(reply)
    assert len(json.dumps(reply.result)) < 1_000_000
    assert (picture.format, reply.image["mimeType"]) == (kind, f"image/{kind.lower()}")
    assert tap_point(reply, *picture.size) == pytest.approx((402, 874), abs=1)


@pytest.mark.promise(24)
async def test_what_is_no_usable_picture_is_an_error(lab):
    held = await hold(lab, None, "android")
    whole = as_screenshot(Image.new("1", (7000, 7000)))
    huge = as_screenshot(Image.new("1", (9000, 9000)))
    for sent, code in (
        (whole, None),
        (huge, "too_large"),
        *((bad, "device_error") for bad in ("", "é", None, whole[:400])),
    ):
        answers(lab.appium, {"screenshot": sent})
        assert (await held.caller.attempt("appium_screenshot")).code == code


async def test_in_a_web_view_taps_are_in_that_contexts_units(driving):
    viewport = {"return [window.innerWidth, window.innerHeight]": [360, 700]}
    answers(
        driving.lab.appium, {"context": "WEBVIEW_1", "deviceScreenInfo": {"scale": 3}, **viewport}
    )
    reply = await driving.caller.call("appium_screenshot")
    width = driving.phone.screen.scene.window.width
    assert tap_point(reply, picture_in(reply).width, 0)[0] == pytest.approx(width, abs=0.1)
